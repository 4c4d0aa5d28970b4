/* The split from --train, --val and --test: each a column or a row of ids, or a mask. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "data/import/tables/tables.h"

typedef struct {
    Table *table;
    int32_t first, end; /* the columns with ids */
    int32_t flags;      /* the column that says which of them count, or NO_COLUMN */
} IdColumns;

/* A mask beside ids, as pandas writes one with its index. Other flags there may be labels. */
static void find_flags(IdColumns *ids, Split value) {
    const Table *table = ids->table;
    for (int32_t column = 0; table->has_header && column < table->columns; column++) {
        const char *name = columns_name(table, column);
        if (column == ids->first || table->samples[column].kinds[CELL_FLAG] < table->sampled_rows)
            continue;
        Split named = SPLIT_NONE;
        if (table_split_parse(name + (text_starts_with(name, "is_") ? 3 : 0), &named)
                ? named == value
                : strcasecmp(name, "mask") == 0)
            ids->flags = column;
    }
}

static Status find_columns(Tables *tables, IdColumns *ids) {
    Table *table = ids->table;
    const char *choice = tables->options->id_column;
    bool has_index = table->columns == 2 && columns_count_indices(table) > 0;
    ids->first = columns_find(table, ID_NAMES);
    if (columns_has_name(table, choice) || (choice && columns_is_number(choice) && ids->first < 0 &&
                                            table->columns > 1 && table->sampled_rows > 0)) {
        TRY(columns_choose(table, "id-column", choice, &ids->first));
        tables->split.took_id_option = true;
    }
    table->has_header |= has_index || columns_find(table, ID_NAMES) != NO_COLUMN ||
                         columns_has_name(table, choice) || columns_have_text_over_numbers(table);
    columns_find_numbered_header(table);
    bool is_row = ids->first == NO_COLUMN && table->sampled_rows == 0;
    if (ids->first == NO_COLUMN && !is_row && table->columns - has_index > 1)
        return FAIL_INPUT("%s has %" PRId32 " columns, and none is headed id; give a list of "
                          "nodes, or name their column with --id-column",
                          table->path, table->columns);
    ids->first = ids->first == NO_COLUMN ? has_index : ids->first;
    ids->end = is_row ? table->columns : ids->first + 1;
    return STATUS_OK;
}

/* A word that is no node heads the list. */
static void settle_header(const NodeSet *nodes, const IdColumns *ids) {
    Table *table = ids->table;
    const char *first = columns_name(table, ids->first);
    if (!table->has_header && table->kind == TABLE_TEXT && table->sampled_rows > 0 &&
        cell_kind(first) == CELL_TEXT && !nodes_have(nodes, first)) {
        table->has_header = true;
        if (nodes->mode != NODES_OPEN)
            log_notice("%s: took line %" PRId64 " as a header, since '%s' is no node", table->path,
                       table->first_line, table_excerpt(first).text);
    }
}

/* No list of ids repeats 0 and 1, nor has True and False. */
static bool is_mask(const IdColumns *ids) {
    const Table *table = ids->table;
    int32_t rows = table->sampled_rows + !table->has_header;
    bool is_word = cell_is_one_of(columns_name(table, ids->first),
                                  (const char *const[]){"true", "false", NULL});
    return ids->end == ids->first + 1 && columns_count(table, ids->first, CELL_FLAG) == rows &&
           (rows > 2 || is_word);
}

static Status read_mask(const NodeSet *nodes, const IdColumns *ids, Split value, uint8_t *split) {
    Table *table = ids->table;
    if (!split)
        return STATUS_OK;
    if (!nodes->origin && nodes->mode == NODES_LISTED)
        return FAIL_INPUT("%s is a mask, but nothing gives the order of the nodes; list them with "
                          "--nodes, or give ids in the place of the mask",
                          table->path);
    nodes_notice_order(nodes, table->path);
    int64_t row = 0;
    for (; table_next(table); row++) {
        bool is_set = false;
        TRY(table_split_read_flag(table, ids->first, &is_set));
        if (row < nodes->count && is_set)
            TRY(table_split_assign(table, ids->first, nodes, (Node)row, value, split));
    }
    TRY(table->status);
    if (row != nodes->count)
        return FAIL_INPUT("%s is a mask of %s rows, but there are %s nodes; give it a row per node",
                          table->path, text_count(row).text, text_count(nodes->count).text);
    return STATUS_OK;
}

static Status read_list(Tables *tables, Table *table, Split value, uint8_t *split) {
    NodeSet *nodes = &tables->nodes;
    IdColumns ids = {.table = table, .flags = NO_COLUMN};
    if (table->columns == 0) {
        if (split)
            log_notice("%s is empty, so there are no %s nodes", table->path, split_name(value));
        return STATUS_OK;
    }
    TRY(find_columns(tables, &ids));
    bool holds_mask = is_mask(&ids);
    if (holds_mask && ids.first > 0 && columns_count_indices(table) > 0 &&
        !columns_counts_rows(table, 0)) {
        ids = (IdColumns){.table = table, .first = 0, .end = 1, .flags = ids.first};
        holds_mask = false;
    } else if (!holds_mask) {
        settle_header(nodes, &ids);
        find_flags(&ids, value);
        if (split && !columns_counts_rows(table, ids.first))
            columns_notice_numbered_row(table, split_name(value));
    }
    table_rewind(table);
    if (holds_mask)
        return read_mask(nodes, &ids, value, split);
    while (table_next(table)) {
        bool is_set = true;
        if (ids.flags != NO_COLUMN)
            TRY(table_split_read_flag(table, ids.flags, &is_set));
        for (int32_t column = ids.first; is_set && column < ids.end; column++) {
            Node node = 0;
            TRY(nodes_read(nodes, table, column, table->cells[column], &node));
            TRY(table_split_assign(table, column, nodes, node, value, split));
        }
    }
    nodes_notice_dropped(nodes, table->path, "rows");
    return table->status;
}

Status table_split_read_lists(Tables *tables, uint8_t *split) {
    const ImportOptions *options = tables->options;
    const char *paths[SPLIT_COUNT] = {NULL, options->train, options->val, options->test};
    for (Split value = SPLIT_TRAIN; value <= SPLIT_TEST; value++) {
        if (!paths[value])
            continue;
        Table *table = NULL;
        TRY(table_open(paths[value], options, &table));
        Status status = read_list(tables, table, value, split);
        table_close(table);
        TRY(status);
    }
    return STATUS_OK;
}
