/* The table of the split: node and split, or the split alone with a row per node. */
#include <inttypes.h>

#include "base/memory.h"
#include "data/import/tables.h"

static bool parse_split(const char *cell, Split *split) {
    static const char *const WORDS[SPLIT_COUNT][5] = {
        [SPLIT_NONE] = {"none"},
        [SPLIT_TRAIN] = {"train", "training"},
        [SPLIT_VAL] = {"val", "valid", "validation", "dev"},
        [SPLIT_TEST] = {"test", "testing"},
    };
    for (*split = SPLIT_TEST; *split > SPLIT_NONE; (*split)--)
        if (cell_is_one_of(cell, WORDS[*split]))
            return true;
    return cell_is_one_of(cell, WORDS[SPLIT_NONE]) || cell_kind(cell) == CELL_MISSING;
}

/* The last column whose first cell names a split. */
static int32_t find_split_word(const Table *table) {
    int32_t column = table->columns - 1;
    Split split = SPLIT_NONE;
    while (column >= 0 && !parse_split(columns_name(table, column), &split))
        column--;
    return column;
}

Status table_split_open(Tables *tables) {
    const ImportOptions *options = tables->options;
    NodeTable *rows = &tables->split;
    TRY(node_table_open(options->split, options->id_column, NULL, rows));
    Table *table = rows->table;
    const char *first = columns_name(table, 0);
    if (!table->has_header && find_split_word(table) == NO_COLUMN &&
        cell_kind(first) == CELL_TEXT && !nodes_have(&tables->nodes, first))
        node_table_assume_header(rows);

    int32_t column = table->has_header ? columns_find(table, SPLIT_NAMES) : find_split_word(table);
    if (column == NO_COLUMN && table->columns - rows->first_column <= 2) {
        column = table->columns - 1;
        column -= column > 0 && column == columns_find(table, ID_NAMES);
    }
    if (column == NO_COLUMN || (!table->has_header && table->columns > 2))
        return FAIL_INPUT("%s has %" PRId32 " columns, and none is headed split; a split table has "
                          "the columns node,split, with train, val or test in the second",
                          table->path, table->columns);
    tables->split_column = column;
    if (table->columns != 2 || table_is_same_file(table, tables->features.table) ||
        table_is_same_file(table, tables->labels.table))
        return node_table_find_ids(rows, options->id_column, column);
    /* Beside the split, a single other column can only be the nodes. */
    rows->id_column = 1 - column;
    rows->took_id_option =
        options->id_column && (columns_has_name(table, options->id_column) ||
                               strtol(options->id_column, NULL, 10) == 2 - column);
    return STATUS_OK;
}

Status table_split_read(Tables *tables, Dataset *dataset) {
    const NodeTable *rows = &tables->split;
    Table *table = rows->table;
    dataset->split = NEW_ZEROED(uint8_t, dataset->nodes);
    table_rewind(table);
    for (int64_t row = 0; node_table_next(rows, &tables->nodes, row); row++) {
        Node node = 0;
        Split split = SPLIT_NONE;
        if (!parse_split(table->cells[tables->split_column], &split))
            return FAIL_CELL(table, tables->split_column,
                             "is no split; write train, val or test, or leave it empty");
        TRY(node_table_node(rows, &tables->nodes, row, &node));
        Split earlier = (Split)dataset->split[node];
        if (split != SPLIT_NONE && earlier != SPLIT_NONE && split != earlier)
            return FAIL_CELL(table, rows->id_column,
                             "is in %s here and in %s above; splits must not overlap",
                             split_name(split), split_name(earlier));
        if (split != SPLIT_NONE)
            dataset->split[node] = (uint8_t)split;
    }
    return table->status;
}
