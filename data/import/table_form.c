#include "data/import/table_form.h"

#include <string.h>

#include "base/json.h"
#include "base/json_tree.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/rows/columns.h"
#include "data/import/tables/typed_tables.h"

/* An attribute of HDF5 holds less than 64 KiB. A longer list of columns or relations is left out;
 * features and relations are matched by name or count all the same. */
enum { MOST_VALUE_BYTES = 1 << 12, MOST_RELATION_BYTES = 1 << 14 };

typedef struct {
    const char *name;
    size_t offset;
    const char *const *choices; /* NULL for a text */
    bool is_for_sources;        /* as well as for tables */
} FormOption;

#define FIELD(name) offsetof(ImportOptions, name)

static const FormOption OPTIONS[] = {
    {"edges-as", FIELD(edges_as), NULL, false},
    {"features-as", FIELD(features_as), NULL, false},
    {"graph-column", FIELD(graph_column), NULL, false},
    {"edge-columns", FIELD(edge_columns), NULL, false},
    {"edge-variables", FIELD(edge_variables), NULL, false},
    {"weight-column", FIELD(weight_column), NULL, false},
    {"type-column", FIELD(type_column), NULL, false},
    {"edge-feature-columns", FIELD(edge_feature_columns), NULL, true},
    {"id-column", FIELD(id_column), NULL, false},
    {"first-id", FIELD(first_id), NULL, false},
    {"row-order", FIELD(row_order), ROW_ORDERS, false},
    {"unknown-nodes", FIELD(unknown_nodes), UNKNOWN_NODE_RULES, false},
    {"header", FIELD(header), NULL, false},
    {"no-header", FIELD(no_header), NULL, false},
    {"delimiter", FIELD(delimiter), NULL, false},
    {"skip-rows", FIELD(skip_rows), NULL, false},
    {"decimal", FIELD(decimal), DECIMAL_MARKS, false},
    {"encoding", FIELD(encoding), NULL, false},
    {"feature-columns", FIELD(feature_columns), NULL, false},
    {"drop-columns", FIELD(drop_columns), NULL, true},
    {"date-order", FIELD(date_order), DATE_ORDERS, false},
    {"missing", FIELD(missing), MISSING_RULES, true},
    {"lists", FIELD(lists), LIST_KINDS, false},
    {"label-column", FIELD(label_column), NULL, false},
    {"label-type", FIELD(label_type), NULL, true},
    {"task", FIELD(task), TASK_CHOICES, true},
    {"unlabelled", FIELD(unlabelled), NULL, true},
    {"unlisted", FIELD(unlisted), UNLISTED_RULES, false},
    {"split-column", FIELD(split_column), NULL, false},
    {"split-at", FIELD(split_at), NULL, false},
};

/* NULL unless the option is set. */
static const char *get_value(const ImportOptions *options, const FormOption *option) {
    const void *field = (const char *)options + option->offset;
    if (!option->choices)
        return *(const char *const *)field;
    return *(const int *)field > 0 ? option->choices[*(const int *)field] : NULL;
}

static void set_value(ImportOptions *options, const FormOption *option, const char *value) {
    void *field = (char *)options + option->offset;
    if (!option->choices)
        *(const char **)field = value;
    for (int i = 0; option->choices && option->choices[i]; i++)
        if (strcmp(option->choices[i], value) == 0)
            *(int *)field = i;
}

/* Whether the labels have a file apart from the features and the nodes. */
static bool has_label_file(const ImportOptions *options) {
    const TextValues *others[] = {&options->all_features, &options->all_nodes};
    for (int list = 0; list < COUNT_OF(others) && options->labels; list++)
        for (int i = 0; i < others[list]->count; i++)
            if (strcmp(others[list]->of[i], options->labels) == 0)
                return false;
    return options->labels != NULL;
}

/* Recording */

/* The ":REL:" of SRC:REL:DST=FILE and its length, or 0 for any other value. */
static size_t find_relation(const char *value, const char **relation) {
    const char *mark = strchr(value, '=');
    const char *last = mark != NULL ? memrchr(value, ':', (size_t)(mark - value)) : NULL;
    *relation = strchr(value, ':');
    return last != NULL && last > *relation ? (size_t)(last - *relation) + 1 : 0;
}

/* Without their files, whose paths are not for those who get the model. Returns their bytes. */
static size_t record_relations(const ImportOptions *options, Json *json) {
    size_t bytes = 0;
    json_begin_array(json, "edges");
    for (int i = 0; i < options->all_edges.count && bytes < MOST_RELATION_BYTES; i++) {
        const char *relation = NULL, *value = options->all_edges.of[i];
        if (import_file_of(options, value) == value || find_relation(value, &relation) == 0)
            continue;
        char *ends = text_format("%.*s=", (int)strcspn(value, "="), value);
        bytes += strlen(ends);
        if (bytes < MOST_RELATION_BYTES)
            json_string(json, NULL, ends);
        free(ends);
    }
    json_end_array(json);
    return bytes;
}

char *table_form_record(const Import *import) {
    const ImportOptions *options = import->options;
    Json *json = json_new(false);
    json_begin_object(json, NULL);
    bool has_some = false;
    for (int i = 0; i < COUNT_OF(OPTIONS); i++) {
        const char *value = get_value(options, &OPTIONS[i]);
        /* Names find the ends again where the columns have changed places. */
        if (OPTIONS[i].offset == FIELD(edge_columns) && import->origin->edge_names)
            value = import->origin->edge_names;
        if (OPTIONS[i].offset == FIELD(date_order) && import->origin->date_order != DATES_AUTO)
            value = DATE_ORDERS[import->origin->date_order];
        /* The fills show the other rules, but not for edges. */
        if (OPTIONS[i].offset == FIELD(missing) && options->missing != MISSING_ERROR &&
            !(options->missing == MISSING_ZERO && import->dataset->edge_attr))
            value = NULL;
        /* A table's columns are found again by the names of the model's edge features. */
        if (OPTIONS[i].offset == FIELD(edge_feature_columns) &&
            !(import->source && import->dataset->edge_attr))
            value = NULL;
        if (OPTIONS[i].offset == FIELD(label_type))
            value = import->origin->label_type;
        if (value && strlen(value) <= MOST_VALUE_BYTES) {
            json_string(json, OPTIONS[i].name, value);
            has_some = true;
        }
    }
    has_some |= import->origin->decimal != DECIMAL_AUTO;
    if (import->origin->decimal != DECIMAL_AUTO)
        json_string(json, "shown_decimal", DECIMAL_MARKS[import->origin->decimal]);
    if (options->caller_note && strlen(options->caller_note) <= MOST_VALUE_BYTES) {
        json_string(json, "caller_note", options->caller_note);
        has_some = true;
    }
    if (!options->edges)
        json_integer(json, "source", 1);
    if (has_label_file(options))
        json_integer(json, "label_file", 1);
    if (options->split)
        json_integer(json, "split_file", 1);
    has_some |= record_relations(options, json) > 0;
    json_end_object(json);
    char *record = has_some ? text_copy(json_text(json)) : NULL;
    json_free(json);
    return record;
}

/* Recalling. Next week's files may lack a column that training had no use for as a feature. */

static JsonValue parse_record(const Schema *trained) {
    const char *text = trained->table_form;
    return text ? tree_parse_object(text, (int64_t)strlen(text)) : NULL;
}

/* Whether the table has all these columns. One that cannot be read fails later, by itself. */
static bool has_columns(const ImportOptions *options, const char *file, const char *choice) {
    Table *table = NULL;
    ColumnList columns = {0};
    bool has_all = file && choice &&
                   table_open(import_file_of(options, file), options, &table) == STATUS_OK &&
                   columns_choose_many(table, "", choice, &columns) == STATUS_OK;
    table_close(table);
    column_list_free(&columns);
    return has_all;
}

/* The table that may have labels and split beside other columns, or NULL. */
static const char *find_beside(const ImportOptions *options) {
    if (!options->label_type)
        return options->features ? options->features : options->nodes;
    const TextValues *lists[] = {&options->all_features, &options->all_nodes};
    for (int list = 0; list < COUNT_OF(lists); list++)
        for (const char *const *at = lists[list]->of; at < lists[list]->of + lists[list]->count;
             at++)
            if (text_starts_with(*at, options->label_type) &&
                (*at)[strlen(options->label_type)] == '=')
                return *at;
    return NULL;
}

/* Whether the option only repeats that of training, for a column that these nodes lack. */
static bool is_repeated_in_vain(JsonValue record, const char *name, const char *given,
                                const ImportOptions *options) {
    return given && strcmp(given, tree_text(tree_member(record, name))) == 0 && !options->labels &&
           !options->split && !options->needs_split && !options->shows_labels &&
           !has_columns(options, find_beside(options), given);
}

static void fit_targets(JsonValue record, ImportOptions *options) {
    const ImportOptions *stated = options->stated;
    const char *beside = find_beside(options);
    bool is_needed = options->labels || options->label_type || !typed_tables_are_given(options);
    bool had_label_file = tree_integer(tree_member(record, "label_file")) == 1;
    if (!stated->label_column &&
        !(options->labels ? had_label_file == has_label_file(options) &&
                                has_columns(options, options->labels, options->label_column)
                          : is_needed && !had_label_file &&
                                has_columns(options, beside, options->label_column)))
        options->label_column = NULL;

    bool had_split_file = tree_integer(tree_member(record, "split_file")) == 1;
    bool is_same_place = had_split_file == (options->split != NULL) && !options->train &&
                         !options->val && !options->test && (is_needed || options->split);
    const char *column = options->split_column;
    bool has_column = options->split ? !column || has_columns(options, options->split, column)
                                     : has_columns(options, beside, column) ||
                                           has_columns(options, options->labels, column);
    if (stated->split_column
            ? strcmp(stated->split_column, tree_text(tree_member(record, "split-column"))) != 0
            : !is_same_place || !has_column) {
        options->split_column = stated->split_column;
        options->split_at = stated->split_at;
    }
}

static void fit_to_tables(JsonValue record, ImportOptions *options) {
    const ImportOptions *stated = options->stated;
    const Schema *trained = options->trained;
    bool has_names = trained->feature_names.count > 0 || trained->type_feature_names;
    for (int mark = DECIMAL_POINT; mark <= DECIMAL_COMMA; mark++)
        if (strcmp(tree_text(tree_member(record, "shown_decimal")), DECIMAL_MARKS[mark]) == 0)
            options->usual_decimal = mark;
    if (stated->header || stated->no_header) {
        options->header = stated->header;
        options->no_header = stated->no_header;
    }
    if ((has_names && !options->features_as) || !options->features)
        options->feature_columns = stated->feature_columns;
    if (trained->feature_names.count > 0)
        options->drop_columns = stated->drop_columns;
    if (options->ignores_weights)
        options->weight_column = stated->weight_column;
    bool is_typed = typed_tables_are_given(options);
    if (is_typed)
        options->type_column = stated->type_column;
    else
        options->label_type = stated->label_type;
    const char **edge_options[] = {&options->edge_columns, &options->weight_column};
    const char *const given[] = {stated->edge_columns, stated->weight_column};
    for (int i = 0; i < COUNT_OF(given); i++)
        if (!given[i] && !(is_typed && *edge_options[i] && strchr(*edge_options[i], '=')) &&
            !has_columns(options, options->edges, *edge_options[i]))
            *edge_options[i] = NULL;
    fit_targets(record, options);
    if (is_repeated_in_vain(record, "label-column", stated->label_column, options))
        options->label_column = NULL;
    if (is_repeated_in_vain(record, "split-column", stated->split_column, options))
        options->split_column = options->split_at = NULL;
}

static void notice_recalled(const ImportOptions *options) {
    StringList added = {0};
    for (int i = 0; i < COUNT_OF(OPTIONS); i++) {
        const char *value = get_value(options, &OPTIONS[i]);
        if (!value || get_value(options->stated, &OPTIONS[i]))
            continue;
        char *option = text_format("--%s %s", OPTIONS[i].name, table_excerpt(value).text);
        strings_adopt(&added, option);
    }
    char *list = strings_join(&added, " ");
    if (added.count > 0)
        log_notice("the input is read as in training, with %s", list);
    free(list);
    strings_free(&added);
}

static RecalledOptions *recall(const char *source, const ImportOptions *stated) {
    RecalledOptions *recalled = NEW_ARRAY(RecalledOptions, 1);
    JsonValue record = parse_record(stated->trained);
    ImportOptions *options = &recalled->options;
    *options = *stated;
    options->stated = stated;
    recalled->record = record;
    for (int i = 0; i < COUNT_OF(OPTIONS); i++) {
        JsonValue value = tree_member(record, OPTIONS[i].name);
        if (value && !get_value(stated, &OPTIONS[i]) && (!source || OPTIONS[i].is_for_sources))
            set_value(options, &OPTIONS[i], tree_text(value));
    }
    return recalled;
}

RecalledOptions *table_form_recall_all(const ImportOptions *stated) {
    return recall(NULL, stated);
}

RecalledOptions *table_form_recall(const char *source, const ImportOptions *stated) {
    RecalledOptions *recalled = recall(source, stated);
    ImportOptions *options = &recalled->options;
    JsonValue record = recalled->record;
    /* A column's number means one thing in a table, and another in a source. */
    if ((source != NULL) != (tree_integer(tree_member(record, "source")) == 1))
        options->drop_columns = stated->drop_columns;
    if (!source)
        options->edge_feature_columns = stated->edge_feature_columns;
    if (!source)
        fit_to_tables(record, options);
    notice_recalled(options);
    return recalled;
}

void table_form_free(RecalledOptions *recalled) {
    if (recalled)
        tree_free(recalled->record);
    free(recalled);
}

MissingRule table_form_missing_rule(const Schema *trained) {
    JsonValue record = parse_record(trained);
    const char *text = tree_text(tree_member(record, "missing"));
    MissingRule rule = strcmp(text, MISSING_RULES[MISSING_ERROR]) == 0  ? MISSING_ERROR
                       : strcmp(text, MISSING_RULES[MISSING_ZERO]) == 0 ? MISSING_ZERO
                                                                        : MISSING_AUTO;
    tree_free(record);
    return rule;
}

/* Relations */

/* `then` is the record's list of edges. */
static Status check_ends(const char *run, JsonValue then, const char *now) {
    const char *relation = NULL, *other_ends = NULL;
    size_t length = find_relation(now, &relation), ends = strcspn(now, "=") + 1;
    for (size_t i = 0; i < tree_child_count(then) && length > 0; i++) {
        const char *earlier = tree_text(tree_child(then, i));
        const char *name = NULL;
        if (strncmp(earlier, now, ends) == 0)
            return STATUS_OK;
        if (find_relation(earlier, &name) == length && strncmp(name, relation, length) == 0)
            other_ends = earlier;
    }
    if (other_ends == NULL)
        return STATUS_OK;
    return FAIL_INPUT(
        "--edges %s: %s was trained on this relation as %.*s; give it the same source "
        "and target",
        now, run, (int)strcspn(other_ends, "="), other_ends);
}

Status table_form_check_relations(const char *run, const ImportOptions *options) {
    JsonValue record = parse_record(options->trained);
    Status status = STATUS_OK;
    for (int i = 0; i < options->all_edges.count && status == STATUS_OK; i++)
        status = check_ends(run, tree_member(record, "edges"), options->all_edges.of[i]);
    tree_free(record);
    return status;
}
