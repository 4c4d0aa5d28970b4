/* The split from --train, --val and --test: each a column or a row of ids, or a mask. */
#include "base/log.h"
#include "data/import/tables/id_list.h"
#include "data/import/tables/tables.h"

static Status read_mask(const NodeSet *nodes, const IdList *ids, Split value, uint8_t *split) {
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
        TRY(id_list_read_flag(ids, &is_set));
        if (row < nodes->count && is_set)
            TRY(table_split_assign(table, ids->flags, nodes, (Node)row, value, split));
    }
    TRY(table->status);
    if (row != nodes->count)
        return FAIL_INPUT("%s is a mask of %s rows, but there are %s nodes; give it a row per node",
                          table->path, text_count(row).text, text_count(nodes->count).text);
    return STATUS_OK;
}

static bool is_node(void *nodes, const char *word) {
    return nodes_have(nodes, word);
}

static Status read_list(Tables *tables, Table *table, Split value, uint8_t *split) {
    NodeSet *nodes = &tables->nodes;
    if (table->columns == 0) {
        if (split)
            log_notice("%s is empty, so there are no %s nodes", table->path, split_name(value));
        return STATUS_OK;
    }
    IdListRequest request = {"id-column", tables->options->id_column, value, !split, is_node,
                             nodes};
    IdList ids;
    TRY(id_list_begin(table, &request, &ids));
    tables->split.took_id_option |= ids.took_column;
    if (ids.is_mask)
        return read_mask(nodes, &ids, value, split);
    while (table_next(table)) {
        bool is_set = true;
        TRY(id_list_read_flag(&ids, &is_set));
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
