/* Labels as the targets of a regression. */
#include <math.h>

#include "data/import/rows/cell_list.h"
#include "data/import/steps/label_values.h"
#include "data/import/tables/table_labels.h"

typedef struct {
    Tables *tables;
    Dataset *dataset;
    ValueWriter writer;
    CellList items;
} Reading;

/* `text` is this cell of the current row, or an item of it. */
static Status read_value(Reading *reading, int32_t column, const char *text, Node node,
                         int64_t target) {
    const Table *table = reading->tables->labels.table;
    const char *subject = text == table->cells[column] ? "is" : "has an item that is";
    double value = NAN;
    if (!table_number(table, text, &value)) {
        const char *doubt = table_number_doubt(table, text);
        if (labels_is_word_for_unknown(reading->tables->options, text))
            return STATUS_OK;
        if (doubt)
            return FAIL_CELL(table, column, "%s", doubt);
        return FAIL_CELL(table, column,
                         "%s no number, as the target of a regression must be; mend it, or name a "
                         "mark for unknown with --unlabelled, or other targets with --label-column",
                         subject);
    }
    const char *fault = values_put(&reading->writer, node, target, value);
    return fault ? FAIL_CELL(table, column, "cannot be taken: %s", fault) : STATUS_OK;
}

/* The first list gives the number of targets. */
static Status read_list(Reading *reading, int32_t column, Node node) {
    const Table *table = reading->tables->labels.table;
    const ImportOptions *options = reading->tables->options;
    if (labels_is_word_for_unknown(options, table->cells[column]))
        return STATUS_OK;
    cell_list_split(&reading->items, table->cells[column]);
    int64_t count = reading->items.count;
    if (count > 0 && !reading->writer.dataset)
        TRY(values_begin(&reading->writer, options, table->path, count, reading->dataset));
    if (count > 0 && count != reading->dataset->schema.classes)
        return FAIL_CELL(table, column,
                         "has %s values, but earlier lists have %s; give each node one for each "
                         "target, and NaN where it is unknown",
                         text_count(count).text, text_count(reading->dataset->schema.classes).text);
    for (int64_t i = 0; i < count; i++)
        TRY(read_value(reading, column, reading->items.items[i], node, i));
    return STATUS_OK;
}

static Status begin_columns(Reading *reading) {
    const Table *table = reading->tables->labels.table;
    const ColumnList *columns = &reading->tables->label_columns;
    TRY(values_begin(&reading->writer, reading->tables->options, table->path, columns->count,
                     reading->dataset));
    StringList *names = &reading->dataset->schema.class_names;
    for (int64_t i = 0; table->has_header && i < columns->count; i++) {
        const char *name = columns_name(table, columns->columns[i]);
        if (strings_hold(names, name))
            return FAIL_INPUT("%s: two targets are headed '%s'; give each a name of its own",
                              table->path, table_excerpt(name).text);
        strings_append(names, name, strlen(name));
    }
    return STATUS_OK;
}

static Status read_rows(Reading *reading) {
    Tables *tables = reading->tables;
    const NodeTable *rows = &tables->labels;
    const ColumnList *columns = &tables->label_columns;
    const Table *table = rows->table;
    const ColumnSample *sample = &table->samples[columns->columns[0]];
    bool has_lists = columns->count == 1 &&
                     2 * sample->lists > table->sampled_rows - sample->kinds[CELL_MISSING];
    labels_drop(reading->dataset);
    if (!has_lists)
        TRY(begin_columns(reading));
    tables->nodes.dropped = 0;
    node_table_rewind(rows, columns);
    for (int64_t row = 0; node_table_next(rows, &tables->nodes, row); row++) {
        Node node = 0;
        TRY(node_table_node(rows, &tables->nodes, row, &node));
        for (int64_t i = 0; node != ID_ABSENT && i < columns->count; i++) {
            int32_t column = columns->columns[i];
            TRY(has_lists ? read_list(reading, column, node)
                          : read_value(reading, column, table->cells[column], node, i));
        }
    }
    tables->met_lists |= has_lists;
    return table->status;
}

Status labels_read_values(Tables *tables, Dataset *dataset, bool *are_clear) {
    Reading reading = {.tables = tables, .dataset = dataset};
    Status status = read_rows(&reading);
    *are_clear = values_are_clear(&reading.writer, tables->options->label_column ||
                                                       tables->label_columns.count == 1);
    cell_list_free(&reading.items);
    return values_end(&reading.writer, tables->labels.table->path, status);
}
