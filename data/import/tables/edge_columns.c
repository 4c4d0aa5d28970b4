#include "data/import/tables/edge_columns.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/layouts/exports.h"
#include "data/import/layouts/graph_column.h"
#include "data/import/layouts/neighbours.h"
#include "data/import/layouts/text_matrix.h"
#include "data/import/tables/table_edge_features.h"

/* Without names, a table of MATRIX_COLUMNS that is no longer than wide, or any table beyond
 * MAX_PLAIN_COLUMNS, is taken for a matrix. */
enum { MATRIX_COLUMNS = 4, MAX_PLAIN_COLUMNS = 256 };
enum { MAX_KEYED_COLUMNS = 16, SURELY_COUNTED_ROWS = 20 };
/* One edge in CLOSE_SHARE between ids that differ by CLOSE_IDS or less is no chance. */
enum { TELLING_EDGES = 8, CLOSE_IDS = 2, CLOSE_SHARE = 20 };

static bool find_pair(const Table *table, const char *from, const char *to, int32_t *source,
                      int32_t *target) {
    *source = columns_find_for_type(table, from);
    *target = columns_find_for_type(table, to);
    return *source != NO_COLUMN && *target != NO_COLUMN && *source != *target;
}

/* Whether the first row names both ends, whose columns are then set: by the usual names, by those
 * of triples, or by the relation's two node types. */
static bool find_named_ends(const Table *table, const RelationTable *relation, int32_t *source,
                            int32_t *target) {
    *source = columns_find(table, SOURCE_NAMES);
    *target = columns_find(table, TARGET_NAMES);
    if (*source != NO_COLUMN && *target != NO_COLUMN)
        return true;
    if (relation->options->type_column)
        return find_pair(table, "head", "tail", source, target) ||
               find_pair(table, "subject", "object", source, target);
    return find_pair(table, relation->source_type, relation->target_type, source, target);
}

static Status choose_columns(EdgeColumns *layout, const char *choice) {
    const char *comma = strchr(choice, ',');
    if (!comma || comma == choice || comma[1] == '\0' || strchr(comma + 1, ','))
        return FAIL_INPUT("--edge-columns %s: give two names or numbers, such as source,target",
                          choice);
    Table *table = layout->table;
    char *first = text_format("%.*s", (int)(comma - choice), choice);
    Status status = columns_choose(table, "edge-columns", first, &layout->source);
    table->has_header |= columns_has_name(table, first) || columns_has_name(table, comma + 1);
    free(first);
    TRY(status);
    return columns_choose(table, "edge-columns", comma + 1, &layout->target);
}

/* Triples often have the relation in the middle, so the ends are the first two other columns. */
static void pass_over_other_roles(EdgeColumns *layout) {
    int32_t ends[2], found = 0;
    for (int32_t column = layout->source; column < layout->table->columns && found < 2; column++)
        if (column != layout->type && column != layout->weight &&
            !layout->table->samples[column].is_no_data)
            ends[found++] = column;
    if (found == 2) {
        layout->source = ends[0];
        layout->target = ends[1];
    }
}

static Status apply_choices(EdgeColumns *layout, const RelationTable *relation) {
    const ImportOptions *options = relation->options;
    Table *table = layout->table;
    if (options->type_column) {
        TRY(columns_choose(table, "type-column", options->type_column, &layout->type));
        table->has_header |= columns_has_name(table, options->type_column);
    }
    if (options->edge_columns)
        TRY(choose_columns(layout, options->edge_columns));
    /* Only some relations of a typed graph may have the column. */
    const char *weights = edge_weight_choice(options);
    if (weights &&
        (!relation->source_type || columns_is_number(weights) || columns_has_name(table, weights)))
        TRY(columns_choose(table, "weight-column", options->weight_column, &layout->weight));
    return STATUS_OK;
}

/* read_csv takes the first edge of a file without a header for one. */
static Status check_typed_header(const EdgeColumns *layout) {
    const Table *table = layout->table;
    if (table->kind != TABLE_TYPED || layout->chosen || layout->target >= table->columns)
        return STATUS_OK;
    const char *source = columns_name(table, layout->source);
    const char *target = columns_name(table, layout->target);
    if (!columns_is_number(source) || !columns_is_number(target) ||
        (strcmp(source, "0") == 0 && strcmp(target, "1") == 0))
        return STATUS_OK;
    return FAIL_INPUT("%s: the names of the columns, %s and %s, look like an edge; read its file "
                      "with header=None if they are one, or else give --edge-columns %s,%s",
                      table->path, source, target, columns_option_name(table, layout->source).text,
                      columns_option_name(table, layout->target).text);
}

static Status find_columns(EdgeColumns *layout, const RelationTable *relation) {
    const ImportOptions *options = relation->options;
    Table *table = layout->table;
    int32_t source = NO_COLUMN, target = NO_COLUMN;
    bool may_have_header = table->stated.header != HEADER_ABSENT;
    bool named = may_have_header && find_named_ends(table, relation, &source, &target);
    if (may_have_header)
        layout->indices = (int32_t)min_i64(columns_count_indices(table), table->columns - 2);
    table->has_header |= named || layout->indices > 0 ||
                         columns_has_name(table, edge_weight_choice(options)) ||
                         columns_has_name(table, edge_feature_choice(options));
    columns_find_numbered_header(table);
    layout->source = named ? source : layout->indices;
    layout->target = named ? target : layout->indices + 1;
    layout->chosen = named || options->edge_columns;
    TRY(apply_choices(layout, relation));
    if ((options->type_column || table->has_graphs) && !layout->chosen)
        pass_over_other_roles(layout);
    if (layout->type != NO_COLUMN &&
        (layout->type == layout->source || layout->type == layout->target ||
         layout->type == layout->weight))
        return FAIL_INPUT("%s: the relation needs a column of its own; check --type-column and "
                          "--edge-columns",
                          table->path);
    if (layout->source == layout->target || layout->weight == layout->source ||
        layout->weight == layout->target)
        return FAIL_INPUT("%s: source, target and weight each need a column of their own; check "
                          "--edge-columns and --weight-column",
                          table->path);
    return check_typed_header(layout);
}

/* As "Table 1" above numbers, whose word would become a node. */
static Status check_word_over_numbers(const EdgeColumns *layout) {
    Table *table = layout->table;
    bool has_word = false;
    for (int end = 0; end < 2; end++) {
        int32_t column = end == 0 ? layout->source : layout->target;
        if (table->samples[column].kinds[CELL_TEXT] > 0)
            return STATUS_OK;
        has_word |= columns_count(table, column, CELL_TEXT) > 0;
    }
    if (!has_word || table->sampled_rows < 2)
        return STATUS_OK;
    return FAIL_INPUT("%s: line %" PRId64 " could be a title or an edge; give --header edges to "
                      "pass over it, or --edge-columns %" PRId32 ",%" PRId32 " if it is an edge",
                      table->path, table->first_line, layout->source + 1, layout->target + 1);
}

static Status settle_header(const EdgeColumns *layout, const RelationTable *relation) {
    Table *table = layout->table;
    const NodeSet *nodes =
        relation->sources->mode != NODES_OPEN ? relation->sources : relation->targets;
    const char *source = strings_at(&table->first_row, layout->source);
    const char *target = strings_at(&table->first_row, layout->target);
    if (table->has_header || table->kind != TABLE_TEXT || table->stated.header == HEADER_ABSENT ||
        nodes_have(relation->sources, source) || nodes_have(relation->targets, target) ||
        cell_kind(source) != CELL_TEXT || cell_kind(target) != CELL_TEXT)
        return STATUS_OK;
    table->has_header = columns_names_type(source, relation->source_type) &&
                        columns_names_type(target, relation->target_type);
    if (table->has_header)
        return STATUS_OK;
    if (nodes->mode != NODES_OPEN) {
        table->has_header = true;
        if (nodes->ids.texts.count > 0 && !columns_have_text_over_numbers(table))
            log_notice("%s: took line %" PRId64 " as a header, since neither '%s' nor '%s' is a "
                       "node",
                       table->path, table->first_line, table_excerpt(source).text,
                       table_excerpt(target).text);
        return STATUS_OK;
    }
    bool recurs = false;
    TRY(columns_first_row_recurs(table, layout->source, layout->target, &recurs));
    table->has_header = !recurs && columns_have_text_over_numbers(table);
    if (recurs || table->has_header)
        return STATUS_OK;
    if (!relation->options->edge_columns)
        return FAIL_INPUT("%s: line %" PRId64 " could be a header or an edge; give --edge-columns "
                          "'%s,%s' if it is a header, or --edge-columns 1,2 if not",
                          table->path, table->first_line, table_excerpt(source).text,
                          table_excerpt(target).text);
    if (strcmp(relation->options->edge_columns, "1,2") == 0 || table->takes_usual_reading)
        return STATUS_OK;
    return FAIL_INPUT("%s: line %" PRId64 " could be a header, or an edge from '%s' to '%s'; give "
                      "--header edges or --no-header edges",
                      table->path, table->first_line, table_excerpt(source).text,
                      table_excerpt(target).text);
}

/* Sets *is_typical where the next rows go on as a list that begins with the edge 0,1 would: from
 * the first nodes, and with many edges between close numbers. Also where it has the reverse. */
static Status judge_first_edge(Table *table, bool *is_typical) {
    int64_t rows = 0, close = 0;
    bool goes_on = false;
    *is_typical = table->sampled_rows < TELLING_EDGES;
    table->has_header = true;
    for (table_rewind(table); rows < table->sampled_rows && table_next(table); rows++) {
        Id source, target;
        if (!cell_id(table->cells[0], &source) || !cell_id(table->cells[1], &target) ||
            source.text || target.text)
            continue;
        int64_t low = min_i64(source.number, target.number);
        int64_t high = max_i64(source.number, target.number);
        goes_on |= rows == 0 && low <= CLOSE_IDS;
        close += low >= 0 && high - low <= CLOSE_IDS;
        *is_typical |= (rows == 0 && high <= 2 * (int64_t)CLOSE_IDS) ||
                       (source.number == 1 && target.number == 0);
    }
    table->has_header = false;
    *is_typical |= goes_on && close * CLOSE_SHARE >= rows;
    return table->status;
}

/* The row 0,1 is an edge, or the header that pandas writes for an array. */
static Status settle_numbered_row(Table *table, const RelationTable *relation) {
    if (!columns_may_be_numbered_header(table))
        return STATUS_OK;
    if ((relation->sources->mode == NODES_LISTED && !nodes_have(relation->sources, "0")) ||
        (relation->targets->mode == NODES_LISTED && !nodes_have(relation->targets, "1"))) {
        columns_assume_header(table);
        return STATUS_OK;
    }
    bool is_typical = false;
    TRY(judge_first_edge(table, &is_typical));
    return is_typical ? STATUS_OK : columns_ask_numbered_row(table, "edges");
}

static bool is_unused(const EdgeColumns *layout, int32_t column) {
    return column >= layout->indices && column != layout->source && column != layout->target &&
           column != layout->type && !layout->table->samples[column].is_no_data;
}

static bool may_hold_weights(const EdgeColumns *layout, int32_t column) {
    const Table *table = layout->table;
    const char *name = columns_name(table, column);
    if (!is_unused(layout, column) || column_list_has(&layout->features, column) ||
        columns_count(table, column, CELL_TEXT) > 0)
        return false;
    if (table->has_header && !columns_is_number(name))
        return strcasestr(name, "weight") || text_ends_with(name, "_wt") ||
               cell_is_one_of(name,
                              (const char *const[]){"w", "wt", "strength", "similarity", NULL});
    return table->columns - layout->indices - (layout->type != NO_COLUMN) == 3 &&
           (table->samples[column].repeats < table->sampled_rows ||
            cell_kind(name) == CELL_FRACTION);
}

static const char *const WEIGHT_NAMES[] = {
    "weight", "weights", "edge_weight", "edge_weights", "edge weight", "edgeweight", NULL};

Status edge_columns_find_chosen(EdgeColumns *layout, const RelationTable *relation) {
    const ImportOptions *options = relation->options;
    if (!options->weight_column && !options->ignores_weights && layout->table->has_header)
        layout->weight = columns_find(layout->table, WEIGHT_NAMES);
    return apply_choices(layout, relation);
}

static Status find_weights(EdgeColumns *layout, const ImportOptions *options) {
    const Table *table = layout->table;
    if (options->weight_column || options->ignores_weights || options->lack_headers)
        return STATUS_OK;
    int32_t named = table->has_header ? columns_find(table, WEIGHT_NAMES) : NO_COLUMN;
    if (named != NO_COLUMN && is_unused(layout, named)) {
        layout->weight = named;
        return STATUS_OK;
    }
    for (int32_t column = 0; column < table->columns && !table->has_header; column++)
        if (is_unused(layout, column) && strstr(columns_name(table, column), "'weight':"))
            return FAIL_INPUT("%s has its weights in dictionaries; save it with NetworkX's "
                              "write_weighted_edgelist, or give --weight-column none to go without",
                              table->path);
    for (int32_t column = 0; column < table->columns && !options->trained; column++)
        if (may_hold_weights(layout, column))
            return FAIL_INPUT(
                "%s: the column '%s' could be edge weights; give --weight-column '%s' "
                "if it is, or --weight-column none",
                table->path, columns_option_name(table, column).text,
                columns_option_name(table, column).text);
    return STATUS_OK;
}

static bool looks_like_matrix(const EdgeColumns *layout) {
    const Table *table = layout->table;
    int32_t width = table->columns - layout->indices;
    int32_t rows = table->sampled_rows + !table->has_header;
    if (width < MATRIX_COLUMNS || (rows > width && width <= MAX_PLAIN_COLUMNS))
        return false;
    /* pandas numbers the columns, or heads them with the ids that the index has. */
    return !table->has_header || columns_are_numbered(table, layout->indices) ||
           (layout->indices > 0 && rows >= min_i64(width, MAX_PLAIN_COLUMNS) &&
            columns_count(table, layout->source, CELL_TEXT) == 0);
}

static Status ask_about_matrix(const EdgeColumns *layout) {
    return FAIL_INPUT("%s has %s columns and looks like a matrix; give --edges-as matrix if it is "
                      "one, or --edge-columns %" PRId32 ",%" PRId32 " if each row is an edge",
                      layout->table->path, text_count(layout->table->columns).text,
                      layout->source + 1, layout->target + 1);
}

/* As {"source": [..], "target": [..]}, which would make nodes of its keys. */
static Status check_not_keyed_by_column(Table *table) {
    if (table->kind != TABLE_JSON || !table->has_header || table->sampled_rows > MAX_KEYED_COLUMNS)
        return STATUS_OK;
    bool has_source = false, has_target = false;
    for (table_rewind(table); table_next(table);) {
        has_source |= cell_is_one_of(table->cells[0], SOURCE_NAMES);
        has_target |= cell_is_one_of(table->cells[0], TARGET_NAMES);
    }
    if ((has_source && has_target) || (table->columns > 2 && columns_are_numbered(table, 1)))
        return FAIL_INPUT("%s is keyed by column, not by node; save a list of edges, as pandas "
                          "does with orient='records'",
                          table->path);
    return table->status;
}

/* A first column that numbers the rows is seldom the sources, where two more follow. */
static Status check_not_edge_numbers(const EdgeColumns *layout) {
    const Table *table = layout->table;
    int32_t first = layout->source;
    if (first + 2 >= table->columns || table->has_graphs || first + 2 == layout->weight ||
        layout->type != NO_COLUMN || columns_count(table, first + 2, CELL_FRACTION) > 0 ||
        !columns_counts_rows(table, first))
        return STATUS_OK;
    bool is_named_so = table->has_header && columns_sounds_like_ids(columns_name(table, first)) &&
                       !columns_sounds_like_ids(columns_name(table, first + 1));
    bool is_chain = 2 * table->samples[first + 1].counting > table->sampled_rows;
    if (!is_named_so &&
        (table->has_header || is_chain || table->sampled_rows < SURELY_COUNTED_ROWS ||
         table->samples[first + 2].kinds[CELL_FLAG] == table->sampled_rows))
        return STATUS_OK;
    return FAIL_INPUT("%s: column %" PRId32 " numbers the rows, and may not be the sources; give "
                      "--edge-columns %" PRId32 ",%" PRId32 " to pass over it, or --edge-columns "
                      "%" PRId32 ",%" PRId32 " if it is. If each row has a node and all its "
                      "neighbours, give --edges-as neighbours",
                      table->path, first + 1, first + 2, first + 3, first + 1, first + 2);
}

/* The first two columns are the default, unless something speaks against them. */
static Status check_default_columns(const EdgeColumns *layout, bool is_stated) {
    Table *table = layout->table;
    TRY(check_not_keyed_by_column(table));
    if (!is_stated && looks_like_matrix(layout))
        return ask_about_matrix(layout);
    TRY(check_not_edge_numbers(layout));
    int32_t source = table->has_header ? columns_find(table, SOURCE_NAMES) : NO_COLUMN;
    int32_t target = table->has_header ? columns_find(table, TARGET_NAMES) : NO_COLUMN;
    if ((source == NO_COLUMN || source == layout->source) &&
        (target == NO_COLUMN || target == layout->target))
        return STATUS_OK;
    char *names = columns_list(table);
    error_record("%s: the header (%s) names only one end of an edge; give source and target with "
                 "--edge-columns",
                 table->path, names);
    free(names);
    return STATUS_BAD_INPUT;
}

static void notice_unused_columns(const EdgeColumns *layout) {
    const Table *table = layout->table;
    int32_t unused = table->columns - 2 - (layout->weight != NO_COLUMN) -
                     (layout->type != NO_COLUMN) - (layout->source > 0 ? layout->indices : 0) -
                     table->has_graphs - (layout->direction > 0);
    unused -= (int32_t)layout->features.count - column_list_has(&layout->features, layout->weight);
    if (unused > 0 && table->kind == TABLE_GIVEN)
        log_notice("%s: %" PRId32 " of their attributes %s not read", table->path, unused,
                   unused == 1 ? "is" : "are");
    else if (unused > 0)
        log_notice("%s: edges run from column %" PRId32 " to column %" PRId32 ", and %" PRId32
                   " more %s not read",
                   table->path, layout->source + 1, layout->target + 1, unused,
                   unused == 1 ? "column is" : "columns are");
}

static bool has_first_cell_only(const Table *table) {
    for (int32_t column = 1; column < table->columns; column++)
        if (*columns_name(table, column) != '\0')
            return false;
    return true;
}

Status edge_columns_settle(Table *table, const RelationTable *relation, EdgeColumns *layout) {
    if (table->columns == 1 && table->kind == TABLE_TYPED)
        return FAIL_INPUT("%s has one column, but an edge needs a source and a target",
                          table->path);
    if (table->columns == 1)
        return neighbours_ask_instead(
            relation,
            FAIL_INPUT("%s, line %" PRId64 " has one column, but an edge needs a source and a "
                       "target; divide them by a comma, semicolon, tab or space",
                       table->path, table->first_line));
    if (has_first_cell_only(table))
        return neighbours_ask_instead(
            relation, FAIL_INPUT("%s, line %" PRId64
                                 " has only its first cell filled; remove it if it is a title",
                                 table->path, table->first_line));
    *layout = (EdgeColumns){.table = table, .weight = NO_COLUMN, .type = NO_COLUMN};
    TRY(find_columns(layout, relation));
    /* JSON keyed by node has lists of neighbours, unless its entries have named fields. */
    layout->needs_brackets = layout->has_lists = table->kind == TABLE_JSON && table->has_header &&
                                                 table->columns == 2 &&
                                                 strcmp(columns_name(table, 1), "value") == 0;
    /* Only rows that are edges have features. */
    const Schema *trained = relation->options->trained;
    bool is_stated = relation->layout == AS_PAIRS || edge_feature_choice(relation->options) ||
                     (trained && trained->edge_features > 0);
    if (!layout->chosen && !is_stated && table->kind != TABLE_JSON &&
        text_matrix_has_same_names(table))
        return ask_about_matrix(layout);
    if (!layout->has_lists && !is_stated)
        TRY(neighbours_ask(layout, relation));
    TRY(settle_header(layout, relation));
    if (!layout->chosen && !table->has_header && table->kind == TABLE_TEXT &&
        table->stated.header == HEADER_UNSTATED &&
        (relation->sources->mode == NODES_OPEN || relation->targets->mode == NODES_OPEN))
        TRY(check_word_over_numbers(layout));
    TRY(graph_column_ask(relation->options, table));
    if (!relation->source_type)
        TRY(export_check_id_groups(table, layout->source, layout->target));
    if (!relation->options->directed && relation->sources == relation->targets)
        layout->direction = (int32_t)max_i64(0, table->database.direction);
    if (!layout->chosen)
        TRY(check_default_columns(layout, is_stated));
    TRY(settle_numbered_row(table, relation));
    if (!layout->has_lists)
        TRY(table_edge_features_choose(layout, relation, &layout->features));
    TRY(find_weights(layout, relation->options));
    notice_unused_columns(layout);
    return STATUS_OK;
}
