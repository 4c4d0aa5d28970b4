#include "data/import/tables/table_edge_features.h"

#include <string.h>

#include "base/memory.h"
#include "data/dataset/edge_features.h"
#include "data/import/features/encoding.h"
#include "data/import/steps/edge_attr.h"
#include "data/import/tables/feature_rows.h"

/* An import whose nodes are the table's rows, and whose model had the edge features for theirs. It
 * points into itself. */
typedef struct {
    Schema trained;
    ImportOptions options;
    Dataset dataset;
    Import import;
    Tables tables;
} RowImport;

static void begin_rows(const Import *import, Table *table, RowImport *own) {
    const Schema *trained = import->options->trained;
    *own = (RowImport){.options = *import->options, .import = *import};
    if (trained) {
        own->trained.features = trained->edge_features;
        own->trained.feature_names = trained->edge_feature_names;
        own->options.trained = &own->trained;
    }
    own->options.missing = (int)edge_attr_missing_rule(import->options);
    own->import.options = &own->options;
    own->import.dataset = &own->dataset;
    own->import.source = table->path;
    own->import.type_name = NULL;
    own->tables = (Tables){&own->options, &own->import,
                           .features = {&own->options, .table = table, .id_column = NO_COLUMN}};
}

/* Choosing */

static void match_trained(const EdgeColumns *layout, const Import *import, ColumnList *columns) {
    RowImport own;
    begin_rows(import, layout->table, &own);
    TrainedColumns known = trained_columns(&own.import, layout->table);
    for (int32_t column = 0; column < layout->table->columns; column++)
        if (trained_column_kind(&known, layout->table, column, &(ColumnKind){0}))
            column_list_add(columns, column);
    trained_columns_free(&known);
}

/* Only some relations of a typed graph may have a column. */
static void match_some(const Table *table, const char *choice, Tables *tables,
                       ColumnList *columns) {
    StringList items = columns_split_choice(choice);
    for (int64_t i = 0; i < items.count; i++)
        if (columns_match(table, strings_at(&items, i), columns))
            id_table_add(&tables->edge_feature_items, (Id){.text = strings_at(&items, i)});
    strings_free(&items);
}

/* Adds the columns that the names in an option of the nodes' tables match, and notes those names as
 * used. Its numbers count the columns of the nodes. `taken` has names to pass over, or is NULL. */
static void match_names(const Table *table, const char *choice, const ColumnList *among,
                        const IdTable *taken, IdTable *used, ColumnList *columns) {
    StringList items = choice ? columns_split_choice(choice) : (StringList){0};
    for (int64_t i = 0; i < items.count; i++) {
        Id item = {.text = strings_at(&items, i)};
        ColumnList matches = {0};
        if (!columns_are_numbers(item.text) && !(taken && id_table_find(taken, item) != ID_ABSENT))
            columns_match(table, item.text, &matches);
        for (int64_t k = 0; k < matches.count; k++) {
            if (!column_list_has(among, matches.columns[k]))
                continue;
            column_list_add(columns, matches.columns[k]);
            id_table_add(used, item);
        }
        column_list_free(&matches);
    }
    strings_free(&items);
}

static bool has_other_role(const EdgeColumns *layout, int32_t column) {
    return column == layout->source || column == layout->target || column == layout->type ||
           column < layout->indices || layout->table->samples[column].is_no_data;
}

Status table_edge_features_choose(const EdgeColumns *layout, const RelationTable *relation,
                                  ColumnList *columns) {
    const Table *table = layout->table;
    const ImportOptions *options = relation->options;
    const char *choice = edge_feature_choice(options);
    Tables *tables = relation->tables;
    if (!edge_attr_is_wanted(options) || tables->import->source || (!choice && !options->trained))
        return STATUS_OK;
    ColumnList matches = {0}, dropped = {0};
    Status status = STATUS_OK;
    if (!choice)
        match_trained(layout, tables->import, &matches);
    else if (relation->source_type)
        match_some(table, choice, tables, &matches);
    else
        status = columns_choose_many(table, "edge-feature-columns", choice, &matches);
    match_names(table, options->trained ? NULL : options->drop_columns, &matches,
                &tables->dropped_items, &tables->dropped_edge_items, &dropped);
    for (int32_t *column = matches.columns; column && column < matches.columns + matches.count;
         column++)
        if (!has_other_role(layout, *column) && !column_list_has(&dropped, *column) &&
            !column_list_has(columns, *column))
            column_list_add(columns, *column);
    column_list_free(&matches);
    column_list_free(&dropped);
    if (status == STATUS_OK && choice && !relation->source_type && columns->count == 0)
        return FAIL_INPUT("--edge-feature-columns %s leaves no feature, since the ends and the "
                          "relation never are; choose other columns of %s",
                          choice, table->path);
    return status;
}

/* Reading */

/* Lists are tags, or else vectors. */
static Status sort_columns(Table *table, const ColumnList *columns, Tables *tables,
                           FeatureColumns *chosen) {
    const ImportOptions *options = tables->options;
    bool may_be_categories = !import_refuses_categories(options);
    match_names(table, may_be_categories ? options->categorical : NULL, columns, NULL,
                &tables->categorical_items, &chosen->categorical);
    for (int64_t i = 0; i < columns->count; i++) {
        int32_t column = columns->columns[i];
        const ColumnSample *sample = &table->samples[column];
        column_list_add(&chosen->scalars, column);
        if (sample->lists == 0 || 2 * sample->lists < sample->kinds[CELL_TEXT] ||
            options->lists == LISTS_NONE || column_list_has(&chosen->categorical, column))
            continue;
        ListContent content = HOLDS_VALUES;
        TRY(column_survey_lists(table, column, &content, &(int64_t){0}));
        column_list_add(content == HOLDS_TAGS && may_be_categories ? &chosen->categorical
                                                                   : &chosen->vectors,
                        column);
    }
    return STATUS_OK;
}

/* Takes over *row_of if it gets so far. */
static Status encode_rows(FeatureRows *reading, int64_t rows, int32_t **row_of, EdgeList *edges) {
    Table *table = reading->tables->features.table;
    Dataset *dataset = reading->tables->import->dataset;
    TRY(feature_rows_store(reading));
    if (reading->rows != rows)
        return FAIL_INPUT("%s has %s rows of features, but there are %s edges; give each edge one",
                          table->path, text_count(reading->rows).text, text_count(rows).text);
    dataset->features =
        feature_store_reader(reading->store, &(FeatureLayout){edges->count, .row_of = *row_of});
    reading->store = NULL;
    *row_of = NULL;
    /* The ends have settled whether there is a header. */
    table->stated.header = table->has_header ? HEADER_PRESENT : HEADER_ABSENT;
    Status status =
        encoding_apply(reading->tables->import, table, &reading->kinds, NO_COLUMN, 0, false);
    edges->features = (EdgeFeatures){dataset->schema.feature_names, dataset->features};
    StringList *names = &edges->features.names;
    while (status == STATUS_OK && names->count < dataset->schema.features)
        strings_adopt(names, feature_column_name(table, reading->kinds.of[names->count].column));
    return status;
}

Status table_edge_features_read(Table *table, const ColumnList *columns, int64_t rows,
                                int32_t *row_of, Tables *tables, EdgeList *edges) {
    RowImport *own = NEW_ARRAY(RowImport, 1);
    begin_rows(tables->import, table, own);
    FeatureRows reading = {&own->tables, .columns.list = NO_COLUMN};
    Status status = sort_columns(table, columns, tables, &reading.columns);
    if (status == STATUS_OK)
        status = encode_rows(&reading, rows, &row_of, edges);
    feature_rows_free(&reading);
    free(row_of);
    free(own);
    return status;
}

Status table_edge_features_read_file(const char *path, const Import *import, EdgeList *edges) {
    /* A model may have only some of the columns, and finds those later by their numbers. */
    ImportOptions options = *import->options;
    options.missing = (int)edge_attr_missing_rule(&options);
    options.trained = NULL;
    options.categorical = NULL;
    Import own = *import;
    own.options = &options;
    Tables *tables = &(Tables){.options = &options, .import = &own};
    Table *table = NULL;
    TRY(table_open(path, &options, &table));
    ColumnList columns = {0};
    for (int32_t column = 0; column < table->columns; column++)
        column_list_add(&columns, column);
    Status status = columns.count > 0 ? table_edge_features_read(table, &columns, edges->count,
                                                                 NULL, tables, edges)
                                      : STATUS_OK;
    int64_t width = edges->features.names.count;
    strings_free(&edges->features.names);
    edges->features.names = edge_features_numbered(EDGE_ATTR, width);
    column_list_free(&columns);
    table_close(table);
    return status;
}
