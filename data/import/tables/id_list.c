#include "data/import/tables/id_list.h"

#include <inttypes.h>
#include <strings.h>

#include "base/log.h"
#include "data/import/tables/tables.h"

static bool heads_mask(const char *name, Split split) {
    Split named = SPLIT_NONE;
    if (!table_split_parse(name + (text_starts_with(name, "is_") ? 3 : 0), &named))
        return strcasecmp(name, "mask") == 0;
    return named != SPLIT_NONE && (split == SPLIT_NONE || named == split);
}

/* A mask beside ids, as pandas writes one with its index. Other flags there may be labels. */
static Status find_flags(const IdListRequest *request, IdList *ids) {
    const Table *table = ids->table;
    for (int32_t column = 0; table->has_header && column < table->columns; column++) {
        if (column == ids->first || table->samples[column].kinds[CELL_FLAG] < table->sampled_rows ||
            !heads_mask(columns_name(table, column), request->split))
            continue;
        if (ids->flags != NO_COLUMN && request->split == SPLIT_NONE)
            return FAIL_INPUT("%s has the masks '%s' and '%s'; keep one", table->path,
                              columns_name(table, ids->flags), columns_name(table, column));
        ids->flags = column;
    }
    return STATUS_OK;
}

static Status find_columns(const IdListRequest *request, IdList *ids) {
    Table *table = ids->table;
    const char *choice = request->column;
    bool has_index = table->columns == 2 && columns_count_indices(table) > 0;
    ids->first = columns_find(table, ID_NAMES);
    if (columns_has_name(table, choice) || (choice && columns_is_number(choice) && ids->first < 0 &&
                                            table->columns > 1 && table->sampled_rows > 0)) {
        TRY(columns_choose(table, request->column_option, choice, &ids->first));
        ids->took_column = true;
    }
    table->has_header |= has_index || columns_find(table, ID_NAMES) != NO_COLUMN ||
                         columns_has_name(table, choice) || columns_have_text_over_numbers(table);
    columns_find_numbered_header(table);
    bool is_row = ids->first == NO_COLUMN && table->sampled_rows == 0;
    if (ids->first == NO_COLUMN && !is_row && table->columns - has_index > 1)
        return FAIL_INPUT("%s has %" PRId32 " columns, and none is headed id; give a list of "
                          "nodes, or name their column with --%s",
                          table->path, table->columns, request->column_option);
    ids->first = ids->first == NO_COLUMN ? has_index : ids->first;
    ids->end = is_row ? table->columns : ids->first + 1;
    return STATUS_OK;
}

static void settle_header(const IdListRequest *request, const IdList *ids) {
    Table *table = ids->table;
    const char *first = columns_name(table, ids->first);
    if (!table->has_header && table->kind == TABLE_TEXT && table->sampled_rows > 0 &&
        cell_kind(first) == CELL_TEXT && !request->is_node(request->context, first)) {
        table->has_header = true;
        if (!request->is_quiet)
            log_notice("%s: took line %" PRId64 " as a header, since '%s' is no node", table->path,
                       table->first_line, table_excerpt(first).text);
    }
}

/* No list of ids repeats 0 and 1, nor has True and False. */
static bool is_mask(const IdList *ids) {
    const Table *table = ids->table;
    int32_t rows = table->sampled_rows + !table->has_header;
    bool is_word = cell_is_one_of(columns_name(table, ids->first),
                                  (const char *const[]){"true", "false", NULL});
    return ids->end == ids->first + 1 && columns_count(table, ids->first, CELL_FLAG) == rows &&
           (rows > 2 || is_word);
}

Status id_list_begin(Table *table, const IdListRequest *request, IdList *list) {
    *list = (IdList){.table = table, .flags = NO_COLUMN};
    TRY(find_columns(request, list));
    if (is_mask(list)) {
        /* An index that does not count the rows holds the ids. */
        list->is_mask =
            list->first == 0 || columns_count_indices(table) == 0 || columns_counts_rows(table, 0);
        list->flags = list->first;
        list->first = 0;
        list->end = !list->is_mask;
    } else {
        settle_header(request, list);
        TRY(find_flags(request, list));
        if (!request->is_quiet && request->split != SPLIT_NONE &&
            !columns_counts_rows(table, list->first))
            columns_notice_numbered_row(table, split_name(request->split));
    }
    table_rewind(table);
    return STATUS_OK;
}

Status id_list_read_flag(const IdList *list, bool *is_set) {
    *is_set = true;
    return list->flags != NO_COLUMN ? table_split_read_flag(list->table, list->flags, is_set)
                                    : STATUS_OK;
}
