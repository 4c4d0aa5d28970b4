/* The table of features. It is read once for its nodes, and again, row by row, for its values. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/progress.h"
#include "data/import/tables.h"

/* So many columns do not count 0, 1, 2 and so on by chance. */
enum { SURELY_NUMBERED_COLUMNS = 8 };

/* Whether the first row is the header that pandas writes for an array. */
static bool has_numbered_header(const Table *table) {
    const int32_t *below = table->samples[0].kinds;
    if (below[CELL_TEXT] > 0)
        return table->columns > 3 && columns_are_numbered(table, 1);
    return columns_are_numbered(table, 0) && (table->columns >= SURELY_NUMBERED_COLUMNS ||
                                              (table->columns > 2 && below[CELL_FRACTION] > 0));
}

static Status list_nodes(Tables *tables) {
    Table *table = tables->features.table;
    int32_t column = tables->features.id_column;
    int64_t capacity = 0;
    table_rewind(table);
    for (int64_t row = 0; table_next(table); row++) {
        Node node = 0;
        TRY(nodes_read(&tables->nodes, table, column, &node));
        if (node != row)
            return FAIL_CELL(table, column, "already has a row, on line %" PRId64 "; keep one",
                             tables->feature_rows[node].line);
        tables->feature_rows =
            memory_reserve(tables->feature_rows, &capacity, row + 1, sizeof(TablePlace));
        tables->feature_rows[row] = table->place;
        progress_update(table->place.offset, NULL);
    }
    if (table->status == STATUS_OK && tables->nodes.ids.count == 0)
        return FAIL_INPUT("%s has a header, but no rows; check how it was written", table->path);
    return table->status;
}

static void close_nodes(Tables *tables) {
    NodeSet *nodes = &tables->nodes;
    nodes->origin = tables->features.table->path;
    int32_t *new_number = nodes_close(nodes, false);
    if (!new_number)
        return;
    TablePlace *places = NEW_ARRAY(TablePlace, nodes->count);
    for (int64_t row = 0; row < nodes->count; row++) {
        places[new_number[row]] = tables->feature_rows[row];
        nodes->reordered |= new_number[row] != row;
    }
    free(new_number);
    free(tables->feature_rows);
    tables->feature_rows = places;
}

Status table_features_open(Tables *tables) {
    const ImportOptions *options = tables->options;
    NodeTable *rows = &tables->features;
    TRY(node_table_open(options->features, options->id_column, options->label_column, rows));
    if (!rows->table->has_header && has_numbered_header(rows->table))
        node_table_assume_header(rows);
    int32_t class_column = NO_COLUMN;
    if (options->label_column &&
        (!options->labels || strcmp(options->labels, options->features) == 0))
        TRY(columns_choose(rows->table, "label-column", options->label_column, &class_column));
    TRY(node_table_find_ids(rows, options->id_column, class_column));
    if (rows->id_column == NO_COLUMN)
        return node_table_match_rows(rows, &tables->nodes);
    progress_begin("Reading nodes", rows->table->file_bytes);
    Status status = list_nodes(tables);
    progress_end();
    if (status == STATUS_OK)
        close_nodes(tables);
    return status;
}

/* Values */

typedef struct {
    Table *table;
    int32_t *columns; /* [width] */
    int32_t width;
    TablePlace *places; /* [nodes], or NULL where row i is node i */
    int64_t next_row;
} Reader;

static void close_reader(void *state) {
    Reader *reader = state;
    table_close(reader->table);
    free(reader->columns);
    free(reader->places);
    free(reader);
}

static Status fail_feature(const Table *table, int32_t column) {
    const char *cell = table->cells[column];
    CellKind kind = cell_kind(cell);
    if (kind == CELL_MISSING)
        return FAIL_CELL(table, column,
                         "is missing or NaN, but features must be finite numbers; "
                         "fill it in");
    if (kind != CELL_TEXT)
        return FAIL_CELL(table, column, "is not finite in float32; scale or replace it");
    if (cell_is_comma_number(cell))
        return FAIL_CELL(table, column,
                         "has a comma; write numbers with a decimal point, and "
                         "without thousands separators");
    return FAIL_CELL(table, column,
                     "is not a number, as a feature must be; encode or remove the "
                     "column, or name it with --id-column or --label-column");
}

static Status go_to_row(Reader *reader, int64_t row) {
    Table *table = reader->table;
    if (reader->places) {
        table_seek(table, reader->places[row]);
        reader->next_row = row;
    } else if (row < reader->next_row) {
        table_rewind(table);
        reader->next_row = 0;
    }
    for (; reader->next_row <= row; reader->next_row++) {
        if (table_next(table))
            continue;
        TRY(table->status);
        return FAIL_INPUT("%s changed while it was being read; try again", table->path);
    }
    return STATUS_OK;
}

static Status read_rows(void *state, int64_t first, int64_t count, float *rows) {
    Reader *reader = state;
    for (int64_t row = 0; row < count; row++) {
        TRY(go_to_row(reader, first + row));
        for (int32_t i = 0; i < reader->width; i++) {
            double value = 0;
            if (!cell_number(reader->table->cells[reader->columns[i]], &value) ||
                !isfinite((float)value))
                return fail_feature(reader->table, reader->columns[i]);
            rows[row * reader->width + i] = (float)value;
        }
    }
    return STATUS_OK;
}

/* Labels and split must not leak into the features, even where another file gives them. */
static bool is_target(const Tables *tables, int32_t column) {
    static const char *const NEVER[] = {"label", "labels", "split", NULL};
    const Table *table = tables->features.table;
    const Table *labels = tables->labels.table;
    if ((column == tables->class_column && table_is_same_file(table, labels)) ||
        (column == tables->split_column && table_is_same_file(table, tables->split.table)))
        return true;
    const char *name = columns_name(table, column);
    bool heads_classes = labels && labels->has_header && tables->class_column != NO_COLUMN &&
                         strcasecmp(name, columns_name(labels, tables->class_column)) == 0 &&
                         !columns_is_number(name) && strcasecmp(name, "y") != 0;
    if (!table->has_header || !(heads_classes || cell_is_one_of(name, NEVER)))
        return false;
    log_notice("%s: the column '%s' is not taken as a feature", table->path,
               table_excerpt(name).text);
    return true;
}

Status table_features_attach(Tables *tables, Dataset *dataset) {
    Table *table = tables->features.table;
    if (tables->class_column == NO_COLUMN && table_is_same_file(table, tables->labels.table))
        return FAIL_INPUT("%s gives both features and labels; name the column of classes with "
                          "--label-column, or put 0/1 labels in a file of their own",
                          table->path);
    if (table->columns > DATASET_MAX_FEATURES)
        return FAIL_INPUT("%s has more than 2^24 columns; give a row per node", table->path);
    Reader *reader = NEW_ZEROED(Reader, 1);
    reader->columns = NEW_ARRAY(int32_t, table->columns);
    for (int32_t column = 0; column < table->columns; column++) {
        if (!node_table_is_value(&tables->features, column) || is_target(tables, column))
            continue;
        reader->columns[reader->width++] = column;
        const char *name = columns_name(table, column);
        if (table->has_header)
            strings_append(&dataset->schema.feature_names, name, strlen(name));
    }
    if (reader->width == 0) {
        close_reader(reader);
        return STATUS_OK;
    }
    table_rewind(table);
    reader->table = table;
    reader->places = tables->feature_rows;
    tables->features.table = NULL;
    tables->feature_rows = NULL;
    dataset->schema.features = reader->width;
    dataset->features = (FeatureReader){read_rows, close_reader, reader};
    return STATUS_OK;
}
