/* Labels as one class per node. */
#include <string.h>

#include "base/memory.h"
#include "data/import/rows/cell_list.h"
#include "data/import/steps/labels.h"
#include "data/import/tables/table_labels.h"

bool classes_is_blank(const Table *table, int32_t column, const char *text) {
    if (table_type(table, column).kind == VALUE_TEXT)
        return *text == '\0';
    return cell_is_one_of(text, (const char *const[]){"", "nan", "-nan", "\\N", NULL});
}

Status classes_read(IdTable *classes, const Table *table, int32_t column, const char *text,
                    int32_t *label) {
    Id id;
    ValueKind kind = table_type(table, column).kind;
    if (kind == VALUE_OTHER)
        return FAIL_CELL(table, column, "is a nested value; give a column of classes, or of lists");
    bool has_plus = kind == VALUE_UNTYPED && *text == '+' && columns_is_number(text + 1);
    bool is_whole = table_cell_id(table, column, text + has_plus, &id);
    *label = LABEL_UNKNOWN;
    if (id.text && classes_is_blank(table, column, text))
        return STATUS_OK;
    if (!is_whole ||
        (id.text && table_cell_kind(table, column, text) == CELL_FRACTION && !strchr(text, ',')))
        return FAIL_CELL(table, column,
                         "%s no class; classes are whole numbers or names, so mend it, or give "
                         "--task regression if these are quantities to predict",
                         text == table->cells[column] ? "is" : "has an item that is");
    *label = id_table_add(classes, id);
    if (classes->count > DATASET_MAX_CLASSES)
        return FAIL_CELL(table, column, "is one class more than the limit of 2^20");
    return STATUS_OK;
}

/* Whether any name is a list of classes. Names do have commas and brackets, so it takes a sign:
 * all items are numbers or classes themselves, or an item comes again in another cell. *divisible
 * is a name of several items, and *doubtful one that has too weak a sign. */
static bool has_list(const IdTable *classes, const char **divisible, const char **doubtful) {
    CellList list = {0};
    IdTable items = {0};
    bool found = false;
    for (int64_t i = 0; i < classes->texts.count && !found; i++) {
        const char *name = strings_at(&classes->texts, i);
        cell_list_split(&list, name);
        int64_t known = 0, met_before = 0;
        for (int64_t j = 0; list.count > 1 && j < list.count; j++) {
            Id id;
            known += cell_id(list.items[j], &id) &&
                     (!id.text || id_table_find(classes, id) != ID_ABSENT);
            int64_t count = items.count;
            met_before += id_table_add(&items, id) < count;
        }
        found = (name[0] == '[' && cell_is_bracketed(name)) ||
                (list.count > 1 &&
                 (known == list.count || (known + met_before > 0 && strpbrk(name, ";|"))));
        *divisible = list.count > 1 ? name : *divisible;
        *doubtful = known + met_before > 0 ? name : *doubtful;
    }
    cell_list_free(&list);
    id_table_free(&items);
    return found;
}

static Status read_rows(Tables *tables, IdTable *classes, Several *several, int32_t *labels) {
    const NodeTable *rows = &tables->labels;
    int32_t column = tables->label_columns.columns[0];
    bool has_comma = false, has_plain = false;
    node_table_rewind(rows, &tables->label_columns);
    for (int64_t row = 0; node_table_next(rows, &tables->nodes, row); row++) {
        Node node = 0;
        int32_t label = 0;
        const char *cell = rows->table->cells[column];
        TRY(node_table_node(rows, &tables->nodes, row, &node));
        if (node == ID_ABSENT)
            continue;
        TRY(classes_read(classes, rows->table, column, cell, &label));
        if (label >= 0 && !classes->is_text[label])
            *(strchr(cell, ',') ? &has_comma : &has_plain) = true;
        if (labels[node] >= 0 && label >= 0 && labels[node] != label)
            *several = SEVERAL_IN_ROWS;
        if (labels[node] < 0)
            labels[node] = label;
    }
    /* 3,0 is a number only where all are written so. */
    if (has_comma && has_plain && tables->options->lists != LISTS_NONE)
        *several = SEVERAL_IN_A_CELL;
    return rows->table->status;
}

static Status read_classes(Tables *tables, IdTable *classes, Several *several, Dataset *dataset) {
    int32_t *labels = dataset->labels = NEW_ARRAY(int32_t, dataset->nodes);
    for (int64_t node = 0; node < dataset->nodes; node++)
        labels[node] = NOT_LISTED;
    TRY(read_rows(tables, classes, several, labels));
    const ImportOptions *options = tables->options;
    const char *divisible = NULL, *doubtful = NULL;
    bool says_lists =
        (options->lists == LISTS_INDICES && !tables->met_lists) || options->task == TASK_MULTILABEL;
    bool may_be_lists = options->lists != LISTS_NONE && options->task != TASK_CLASSES;
    bool has_lists = may_be_lists && has_list(classes, &divisible, &doubtful);
    /* A declared string is divided only on request. */
    if (has_lists && !says_lists && !options->trained &&
        table_type(tables->labels.table, tables->label_columns.columns[0]).kind == VALUE_TEXT)
        doubtful = doubtful ? doubtful : divisible;
    else if (has_lists || (divisible && says_lists))
        *several = SEVERAL_IN_A_CELL;
    if (*several != SEVERAL_NO)
        return STATUS_OK;
    if (doubtful && !options->trained)
        return FAIL_INPUT("%s: '%s' could be one class or a list of labels; give --task classes or "
                          "--task multilabel",
                          tables->labels.table->path, table_excerpt(doubtful).text);
    labels_number_classes(classes, dataset);
    return STATUS_OK;
}

Status labels_read_classes(Tables *tables, Several *several, Dataset *dataset) {
    IdTable classes = {0};
    *several = SEVERAL_NO;
    Status status = read_classes(tables, &classes, several, dataset);
    id_table_free(&classes);
    return status;
}
