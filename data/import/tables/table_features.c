/* The table of features. It is read once, into a store. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/features/encoding.h"
#include "data/import/tables/feature_rows.h"

static Status match_positions(FeatureRows *reading) {
    NodeTable *rows = &reading->tables->features;
    NodeSet *nodes = &reading->tables->nodes;
    Table *table = rows->table;
    if (table->empty_rows == 0 && reading->rows > 0 && nodes->mode == NODES_OPEN)
        nodes_number(nodes, reading->rows, table->path);
    if (table->empty_rows == 0 && nodes->mode == NODES_NUMBERED && reading->rows == nodes->count &&
        !nodes->reordered)
        return STATUS_OK;
    /* Where values are said to be missing, an empty row may be a node. */
    if (nodes->mode == NODES_OPEN && reading->tables->options->missing >= MISSING_ZERO) {
        RowCounts counts;
        TRY(node_table_count(rows, &counts));
        if (counts.with_empty > counts.filled && counts.with_empty <= MAX_NODES)
            nodes_number(nodes, counts.with_empty, table->path);
    }
    TRY(node_table_match_rows(rows, nodes));
    return table->keep_empty_rows ? feature_rows_store(reading) : STATUS_OK;
}

static Status match_ids(FeatureRows *reading) {
    NodeSet *nodes = &reading->tables->nodes;
    const char *path = reading->tables->features.table->path;
    if (reading->rows == 0)
        return FAIL_INPUT("%s has a header, but no rows; check how it was written", path);
    if (nodes->mode == NODES_OPEN) {
        nodes->origin = path;
        int32_t *node_of = nodes_close(nodes, false);
        reading->row_of = nodes->reordered ? NEW_ARRAY(int32_t, nodes->count) : NULL;
        for (int32_t row = 0; reading->row_of && row < nodes->count; row++)
            reading->row_of[node_of[row]] = row;
        free(node_of);
        return STATUS_OK;
    }
    int64_t without_row = reading->without_row = nodes->count - (reading->rows - nodes->dropped);
    nodes_notice_dropped(nodes, path, "rows");
    if (without_row > 0 && reading->tables->options->missing == MISSING_ERROR) {
        Node node = 0;
        while (reading->row_of[node] >= 0)
            node++;
        return FAIL_INPUT("%s has no row for %s of the nodes of %s, such as '%s'; add the rows, or "
                          "give --missing zero or --missing mean",
                          path, text_count(without_row).text, nodes->origin,
                          nodes_name(nodes, node).text);
    }
    if (without_row > 0)
        log_notice("%s has no row for %s nodes, so all their features are filled in", path,
                   text_count(without_row).text);
    return STATUS_OK;
}

/* How many features a column of indices gives, where this table alone would give `seen`. */
static int64_t count_index_features(const Tables *tables, int32_t column, int64_t scalars,
                                    int64_t seen) {
    const Table *table = tables->features.table;
    TypeFeatures trained = trained_features(tables->import);
    int64_t known = trained.names->count > 0 && table->has_header
                        ? trained_list_width(&trained, columns_name(table, column))
                        : trained.count - scalars;
    if (known <= 0)
        return seen;
    if (seen != known)
        log_notice("%s: the indices in column %" PRId32 " go up to %" PRId64
                   ", and in training to %" PRId64 "; %s",
                   table->path, column + 1, seen - 1, known - 1,
                   seen > known ? "the model leaves out the new ones" : "the others are 0");
    return known;
}

/* A vector of another length than in training comes from another encoder, so no part of it fits. */
static Status count_value_features(const FeatureRows *reading, int64_t *width) {
    const Table *table = reading->tables->features.table;
    TypeFeatures trained = trained_features(reading->tables->import);
    char *name = feature_column_name(table, reading->columns.list);
    int64_t known = trained_list_width(&trained, name);
    free(name);
    *width = reading->lists.lists > 0 ? reading->lists.longest : known;
    if (known == 0 || *width == known)
        return STATUS_OK;
    return FAIL_INPUT("%s: the lists in the column '%s' have %" PRId64 " values, and had %" PRId64
                      " in training; make them in the same way, or train a new model",
                      table->path, columns_option_name(table, reading->columns.list).text, *width,
                      known);
}

static Status settle_lists(FeatureRows *reading, FeatureLayout *layout) {
    Table *table = reading->tables->features.table;
    /* A declared vector holds values, even if all are whole. */
    reading->lists.has_fractions |= table_type(table, reading->columns.list).is_vector &&
                                    reading->lists.shortest == reading->lists.longest &&
                                    reading->tables->options->lists != LISTS_INDICES;
    TRY(tables_judge_lists(reading->tables, table->path, &reading->lists, &layout->lists));
    if (layout->lists == LISTS_INDICES) {
        if (reading->largest_item >= (float)DATASET_MAX_FEATURES)
            return FAIL_INPUT(
                "%s has the index %.0f, but the limit is 2^24 features; number them "
                "from 0 without wide gaps%s",
                table->path, (double)reading->largest_item,
                table->kind == TABLE_TEXT ? "" : ", or name the column with --categorical");
        layout->list_width = count_index_features(reading->tables, reading->columns.list,
                                                  reading->columns.scalars.count,
                                                  (int64_t)reading->largest_item + 1);
        if (table->kind == TABLE_TEXT && reading->tables->options->lists == LISTS_AUTO)
            log_notice("%s: column %" PRId32
                       " is read as lists that say which of %s features are 1",
                       table->path, reading->columns.list + 1, text_count(layout->list_width).text);
        return STATUS_OK;
    }
    TRY(count_value_features(reading, &layout->list_width));
    if (reading->missing_list_row < 0 || reading->tables->options->missing != MISSING_ERROR)
        return STATUS_OK;
    TRY(table_go_to_row(table, reading->missing_list_row));
    return FAIL_CELL(table, reading->columns.list,
                     "is missing; fill in the list, or give --missing zero or --missing mean");
}

static Status read_features(FeatureRows *reading, Dataset *dataset) {
    const Tables *tables = reading->tables;
    TRY(feature_columns_choose(reading->tables, &reading->columns));
    TRY(feature_rows_store(reading));
    TRY(tables->features.id_column == NO_COLUMN ? match_positions(reading) : match_ids(reading));
    FeatureLayout layout = {.nodes = tables->nodes.count, .row_of = reading->row_of};
    if (reading->columns.list != NO_COLUMN)
        TRY(settle_lists(reading, &layout));
    if (reading->kinds.slots + layout.list_width == 0)
        return STATUS_OK;
    bool has_indices = layout.lists == LISTS_INDICES;
    layout.absent_lists_are_empty = has_indices && tables->options->missing != MISSING_MEAN;
    dataset->features = feature_store_reader(reading->store, &layout);
    dataset->features.is_complete = reading->missing_values == 0 && reading->without_row == 0 &&
                                    (has_indices || reading->missing_list_row < 0);
    reading->store = NULL;
    reading->row_of = NULL;
    return encoding_apply(tables->import, tables->features.table, &reading->kinds,
                          reading->columns.list, layout.list_width, reading->without_row > 0);
}

Status table_features_read(Tables *tables, Dataset *dataset) {
    FeatureRows reading = {.tables = tables};
    Status status = read_features(&reading, dataset);
    feature_rows_free(&reading);
    return status;
}
