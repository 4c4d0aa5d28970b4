/* The options that serve several tables. Each must be of use to one of them. */
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/layouts/layout_choice.h"
#include "data/import/steps/edge_attr.h"
#include "data/import/tables/tables.h"

Status table_options_check(const ImportOptions *options) {
    options = import_stated(options);
    TRY(table_roles_check(options));
    TRY(layout_check_choices(options));
    bool has_node_table = options->nodes || options->features || options->labels;
    bool has_lists = options->train || options->val || options->test;
    if (options->label_column && !has_node_table)
        return FAIL_INPUT("--label-column needs --labels or --features, the table that has it");
    if (options->id_column && !has_node_table && !options->split && !has_lists)
        return FAIL_INPUT("--id-column is for --features, --labels and --split; choose the columns "
                          "of --edges with --edge-columns");
    if (options->feature_columns && !options->features)
        return FAIL_INPUT("--feature-columns needs --features, the table that has them");
    if (has_lists && (options->split || options->split_column))
        return FAIL_INPUT(
            "--train, --val and --test give the split, and so does --%s; leave one out",
            options->split ? "split" : "split-column");
    if (options->first_id && strcmp(options->first_id, "0") != 0 &&
        strcmp(options->first_id, "1") != 0)
        return FAIL_INPUT("--first-id %s: give 0 or 1, or list other ids with --nodes",
                          options->first_id);
    return STATUS_OK;
}

/* A number means a column of the features, if there are any. */
void tables_drop_columns(Tables *tables, const Table *table, ColumnList *columns) {
    if (!tables->options->drop_columns || tables->import->source)
        return;
    StringList items = columns_split_choice(tables->options->drop_columns);
    ColumnList dropped = {0};
    bool takes_numbers =
        !tables->features.table || table_is_same_file(table, tables->features.table);
    for (int64_t i = 0; i < items.count; i++) {
        const char *item = strings_at(&items, i);
        if ((takes_numbers || columns_has_name(table, item)) &&
            columns_match(table, item, &dropped))
            id_table_add(&tables->dropped_items, (Id){.text = item});
    }
    bool *is_dropped = NEW_ZEROED(bool, table->columns);
    for (int64_t i = 0; i < dropped.count; i++)
        is_dropped[dropped.columns[i]] = true;
    int64_t kept = 0;
    for (int64_t i = 0; i < columns->count; i++)
        if (!is_dropped[columns->columns[i]])
            columns->columns[kept++] = columns->columns[i];
    columns->count = kept;
    free(is_dropped);
    column_list_free(&dropped);
    strings_free(&items);
}

bool tables_drops_column(Tables *tables, const Table *table, int32_t column) {
    ColumnList one = {0};
    column_list_add(&one, column);
    tables_drop_columns(tables, table, &one);
    bool is_dropped = one.count == 0;
    column_list_free(&one);
    return is_dropped;
}

/* Lists */

void list_shape_add(ListShape *shape, const ListShape *other) {
    if (other->lists == 0)
        return;
    shape->shortest =
        shape->lists > 0 ? min_i64(shape->shortest, other->shortest) : other->shortest;
    shape->longest = max_i64(shape->longest, other->longest);
    shape->has_fractions |= other->has_fractions;
    shape->lists += other->lists;
}

Status tables_judge_lists(Tables *tables, const char *path, const ListShape *shape,
                          ListKind *kind) {
    ListKind choice = (ListKind)tables->options->lists;
    bool is_ragged = shape->shortest < shape->longest;
    tables->met_lists = true;
    if (is_ragged && shape->has_fractions)
        return FAIL_INPUT("%s has lists of %s to %s numbers, and not all are indices; give every "
                          "node as many values, or whole numbers from 0",
                          path, text_count(shape->shortest).text, text_count(shape->longest).text);
    if (!is_ragged && !shape->has_fractions) {
        *kind = choice;
        tables->lists_settled = true;
        if (choice == LISTS_INDICES || choice == LISTS_VALUES)
            return STATUS_OK;
        return FAIL_INPUT(
            "%s: every list has %s whole numbers; give --lists values if they are "
            "the node's values in order, or --lists indices if they say which are set",
            path, text_count(shape->longest).text);
    }
    *kind = is_ragged ? LISTS_INDICES : LISTS_VALUES;
    if (choice != LISTS_AUTO && choice != *kind && !tables->lists_conflict)
        tables->lists_conflict =
            is_ragged
                ? text_format("%s has lists of %s to %s numbers, but --lists values needs "
                              "them equally long; mend them, or give --lists indices",
                              path, text_count(shape->shortest).text,
                              text_count(shape->longest).text)
                : text_format("%s has lists with numbers that are no indices, against --lists "
                              "indices; leave the option out",
                              path);
    return STATUS_OK;
}

/* Use */

static Status check_id_column(const Tables *tables) {
    const char *choice = import_stated(tables->options)->id_column;
    if (!choice || tables->listed.took_id_option || tables->features.took_id_option ||
        tables->labels.took_id_option || tables->split.took_id_option)
        return STATUS_OK;
    if (strcmp(choice, "none") == 0)
        return FAIL_INPUT("--id-column none fits no table, since each has a column of ids or is an "
                          "array; leave the option out, or rename that column");
    return FAIL_INPUT("--id-column %s: no table of features, labels or split has such a column "
                      "that can hold node ids",
                      choice);
}

/* `lack` comes before an item that is in neither table of used ones. */
static Status check_items(const char *choice, const IdTable *used, const IdTable *also_used,
                          const char *lack, const char *purpose) {
    StringList items = columns_split_choice(choice);
    Status status = STATUS_OK;
    for (int64_t i = 0; i < items.count && status == STATUS_OK; i++)
        if (id_table_find(used, (Id){.text = strings_at(&items, i)}) == ID_ABSENT &&
            id_table_find(also_used, (Id){.text = strings_at(&items, i)}) == ID_ABSENT)
            status =
                FAIL_INPUT("%s '%s' %s; check its spelling", lack, strings_at(&items, i), purpose);
    strings_free(&items);
    return status;
}

Status table_options_check_used(const Tables *tables) {
    const ImportOptions *options = import_stated(tables->options);
    if (tables->lists_conflict && options->lists != LISTS_AUTO && !tables->lists_settled)
        return FAIL_INPUT("%s", tables->lists_conflict);
    /* The reader of a source gives options for all that the source may hold. */
    if (tables->import->source)
        return STATUS_OK;
    TRY(check_id_column(tables));
    /* New data may lack a column that was dropped in training. */
    if (options->drop_columns && !options->trained)
        TRY(check_items(options->drop_columns, &tables->dropped_items, &tables->dropped_edge_items,
                        "--drop-columns: neither the features nor the labels have one column",
                        "to leave out"));
    if (options->categorical && !options->trained && !import_refuses_categories(options))
        TRY(check_items(options->categorical, &tables->categorical_items, &(IdTable){0},
                        "--categorical: there is no column", "among the features"));
    if (tables->import->type_name && !tables->import->source && edge_feature_choice(options) &&
        edge_attr_is_wanted(options))
        TRY(check_items(options->edge_feature_columns, &tables->edge_feature_items, &(IdTable){0},
                        "--edge-feature-columns: there is no column", "in any file of --edges"));
    if ((options->lists == LISTS_INDICES || options->lists == LISTS_VALUES) && !tables->met_lists)
        log_notice("--lists has no effect, since neither features nor labels have lists");
    return STATUS_OK;
}
