#include "data/import/import.h"

#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/graph_ids.h"
#include "data/import/features/missing.h"
#include "data/import/formats/source_files.h"
#include "data/import/graph_files/graph_file.h"
#include "data/import/import_memory.h"
#include "data/import/steps/direction.h"
#include "data/import/steps/drop_features.h"
#include "data/import/steps/edge_attr.h"
#include "data/import/steps/labels.h"
#include "data/import/steps/plausible.h"
#include "data/import/streams/sniff.h"
#include "data/import/table_form.h"
#include "data/import/tables/typed_tables.h"

static const ImportFormat *const FORMATS[] = {
    &GRAPHSAINT_FORMAT, &GRAPHSAGE_FORMAT,  &DGL_PPI_FORMAT,       &REDDIT_FORMAT,
    &OGB_TYPED_FORMAT,  &OGB_BINARY_FORMAT, &GNN_BENCHMARK_FORMAT, &NPZ_GRAPH_FORMAT,
    &PLANETOID_FORMAT,  &OGB_CSV_FORMAT,    &LINQS_FORMAT,         &RDF_FORMAT};

static const char SOURCES[] =
    "a source is a folder of OGB, Planetoid, GraphSAINT, GraphSAGE, LINQS, N-Triples, or DGL's "
    "Reddit or PPI, "
    "an .npz of PyG, gnn-benchmark or heterophilous-graphs, or a file of GraphML, GML, node-link "
    "JSON or MATLAB, and tables and arrays go after "
    "--edges, --features, --labels and --split";

static const char *first_table_option(const ImportOptions *options) {
    const struct {
        const char *name;
        bool given;
    } table_options[] = {{"edges", options->edges},
                         {"nodes", options->nodes},
                         {"features", options->features},
                         {"labels", options->labels},
                         {"split", options->split},
                         {"train", options->train},
                         {"val", options->val},
                         {"test", options->test},
                         {"edge-columns", options->edge_columns},
                         {"weight-column", options->weight_column},
                         {"type-column", options->type_column},
                         {"id-column", options->id_column},
                         {"label-column", options->label_column},
                         {"feature-columns", options->feature_columns},
                         {"categorical", options->categorical},
                         {"date-order", options->date_order},
                         {"split-column", options->split_column},
                         {"split-at", options->split_at},
                         {"first-id", options->first_id},
                         {"edges-as", options->edges_as},
                         {"features-as", options->features_as},
                         {"graph-column", options->graph_column},
                         {"encoding", options->encoding},
                         {"delimiter", options->delimiter},
                         {"skip-rows", options->skip_rows},
                         {"header", options->header},
                         {"no-header", options->no_header},
                         {"row-order", options->row_order},
                         {"lists", options->lists},
                         {"unknown-nodes", options->unknown_nodes == UNKNOWN_NODES_DROP},
                         {"unlisted", options->unlisted == UNLISTED_NEGATIVE},
                         {"decimal", options->decimal}};
    for (int i = 0; i < COUNT_OF(table_options); i++)
        if (table_options[i].given)
            return table_options[i].name;
    return NULL;
}

static const ImportFormat *find_format(const char *source) {
    for (int i = 0; i < COUNT_OF(FORMATS); i++)
        if (FORMATS[i]->layout ? source_detect(source, FORMATS[i]->layout)
                               : FORMATS[i]->detect(source))
            return FORMATS[i];
    return NULL;
}

/* GraphSAGE and DGL have node-link JSON among their files. */
static bool is_graph_file(const char *source, const char *encoding) {
    return graph_file_detect(source, encoding) && !find_format(source);
}

static Status check_options(const char *source, const ImportOptions *options) {
    if (options->undirected && options->directed)
        return FAIL_INPUT("--undirected and --directed contradict each other; give one of them");
    if (options->edge_variables && !(source && sniff_file(source).kind == FILE_MAT))
        return FAIL_INPUT(
            "--edge-variables is for a source that is a .mat; give one, or leave the option out");
    TRY(graph_file_refuse_as_table("edges", options->edges));
    if (source && first_table_option(options) && !is_graph_file(source, options->encoding) &&
        (options->edges || find_format(source)))
        return FAIL_INPUT("--%s is for tables, and cannot go with the source %s; give either a "
                          "source or tables",
                          first_table_option(options), source);
    if (!source && !options->edges)
        return FAIL_INPUT("there is nothing to import without a source or --edges; %s", SOURCES);
    return STATUS_OK;
}

/* Refusals */

static bool is_table_name(const char *name) {
    return text_ends_with(name, ".csv") || text_ends_with(name, ".tsv") ||
           text_ends_with(name, ".txt") || text_ends_with(name, ".parquet") ||
           text_ends_with(name, ".feather") || text_ends_with(name, ".arrow");
}

/* The shortest name of a table that holds the word, or NULL. */
static const char *find_table(const StringList *names, const char *word) {
    const char *best = NULL;
    for (int64_t i = 0; i < names->count; i++) {
        const char *name = strings_at(names, i);
        if (is_table_name(name) && strcasestr(name, word) && (!best || strlen(name) < strlen(best)))
            best = name;
    }
    return best;
}

/* The options that would import a folder's tables, as far as their names tell. */
static char *suggest_options(const char *folder, const StringList *names) {
    static const struct {
        const char *option, *word, *other_word;
    } ROLES[] = {{"edges", "edge", "link"},
                 {"features", "feat", "attr"},
                 {"labels", "label", "target"},
                 {"split", "split", "mask"}};
    char *options = text_copy("");
    for (int i = 0; i < COUNT_OF(ROLES); i++) {
        const char *name = find_table(names, ROLES[i].word);
        name = name ? name : find_table(names, ROLES[i].other_word);
        if (!name && i > 0)
            continue;
        char *path = name ? path_join(folder, name) : text_copy("FILE");
        const char *quote = strpbrk(path, " ()&;") ? "'" : "";
        char *longer = text_format("%s --%s %s%s%s", options, ROLES[i].option, quote, path, quote);
        free(path);
        free(options);
        options = longer;
    }
    return options;
}

static Status refuse_folder(const char *folder) {
    StringList names = {0};
    Status status = folder_list(folder, &names);
    if (status == STATUS_OK && find_table(&names, ".")) {
        char *options = suggest_options(folder, &names);
        status = FAIL_INPUT("%s is a folder of loose tables; say which is which: halograph "
                            "import%s -o DATA.h5",
                            folder, options);
        free(options);
    } else if (status == STATUS_OK) {
        status = FAIL_INPUT("%s is not a folder that import reads; %s", folder, SOURCES);
    }
    strings_free(&names);
    return status;
}

static Status refuse_source(const char *path) {
    if (path_is_folder(path))
        return refuse_folder(path);
    if (dataset_is_file(path))
        return FAIL_INPUT("%s is a dataset already; give it to partition or train", path);
    Sniffed file = sniff_file(path);
    if (file.kind == FILE_UNREADABLE || file.kind == FILE_EMPTY)
        return FAIL_INPUT("cannot read %s: it is %s; %s", path, file.description, file.remedy);
    if (file.kind == FILE_HDF5)
        return FAIL_INPUT("%s is an HDF5 file, but not a halograph dataset, or a truncated one; %s",
                          path, SOURCES);
    return FAIL_INPUT("cannot import %s: it is %s; %s", path, file.description, SOURCES);
}

/* What every format shares */

static Status read_tables(Import *import) {
    return typed_tables_are_given(import->options) ? typed_tables_read(import)
                                                   : tables_read(import);
}

static Status read_source(const char *source, Import *import) {
    const ImportFormat *format = find_format(source);
    if (!format)
        return refuse_source(source);
    TRY(format->layout ? source_read(source, format->layout, format->read_files, import)
                       : format->read(source, import));
    bool drops = import->options->drop_columns && !import->has_dropped_columns;
    return drops ? drop_features(import) : STATUS_OK;
}

bool import_is_one_file(const char *source) {
    const ImportFormat *format = find_format(source);
    return format == &GNN_BENCHMARK_FORMAT || format == &NPZ_GRAPH_FORMAT ||
           is_graph_file(source, NULL);
}

/* Where no option gives a split, it may have stood beside the labels. */
static const char *find_split_origin(const Import *import) {
    const char *given = import->source ? import->source : split_origin(import->options);
    return given ? given : import->origin->labels;
}

static Status import_into(const char *source, Import *import) {
    const ImportOptions *options = import->options;
    Dataset *dataset = import->dataset;
    TRY(labels_check_task(options));
    TRY(split_parse_request(options, import->split));
    TRY(source ? read_source(source, import) : read_tables(import));
    if (import->origin->has_graphs)
        dataset->schema.graph_ids = graph_ids_describe(&dataset->ids.strings);
    TRY(import_memory_check_nodes(dataset));
    if (import_stated(options)->label_type && !import->origin->label_type)
        return FAIL_INPUT("--label-type chooses among node types whose tables or arrays may have "
                          "labels, and these have no such choice; leave it out");
    TRY(labels_settle(import));
    if (options->missing >= MISSING_ZERO && !options->trained &&
        schema_feature_values(&dataset->schema, dataset->nodes) == 0 && !dataset->edge_attr)
        log_notice("--missing has no effect, since there are no features");
    TRY(split_settle(import->split, find_split_origin(import), dataset));
    TRY(missing_fill(import));
    TRY(edge_attr_settle(import));
    TRY(plausible_check(import));
    dataset->merged_edges = import->merged_edges;
    if (import->merged_edges > 0)
        log_notice("merged %s repeated edges%s%s", text_count(import->merged_edges).text,
                   dataset->weights ? ", adding their weights" : "",
                   dataset->edge_attr ? ", averaging their features" : "");
    return direction_settle(import);
}

static Status import_as_given(const char *source, const ImportOptions *options,
                              bool stores_edges_once, const char *scratch_folder,
                              Dataset *dataset) {
    RecalledOptions *recalled = options->trained ? table_form_recall(source, options) : NULL;
    SplitRequest split = {0};
    ImportOrigin origin = {0};
    Import import = {.source = source,
                     .options = recalled ? &recalled->options : options,
                     .split = &split,
                     .origin = &origin,
                     .dataset = dataset,
                     .scratch_folder = scratch_folder,
                     .stores_edges_once = stores_edges_once};
    Status status = import_into(source, &import);
    dataset->schema.table_form = table_form_record(&import);
    table_form_free(recalled);
    split_request_free(&split);
    free(import.crosses);
    column_list_free(&origin.feature_columns);
    strings_free(&origin.feature_headers);
    free(origin.edge_names);
    free(origin.label_type);
    strings_free(&origin.class_names);
    if (status != STATUS_OK)
        dataset_free(dataset);
    return status;
}

Status import_dataset(const char *source, const ImportOptions *options, const char *scratch_folder,
                      Dataset *dataset) {
    *dataset = (Dataset){0};
    TRY(check_options(source, options));
    if (!source || !is_graph_file(source, options->encoding))
        return import_as_given(source, options, false, scratch_folder, dataset);
    GraphFile *file = NULL;
    Status status = graph_file_open(source, options, scratch_folder, &file);
    if (status == STATUS_OK)
        status =
            import_as_given(NULL, &file->options, file->stores_edges_once, scratch_folder, dataset);
    graph_file_close(file);
    return status;
}

static Status import_and_write(const char *source, const ImportOptions *options, const char *path,
                               Dataset *dataset, DatasetCounts **counts) {
    char *folder = path_parent(path);
    Status status = import_dataset(source, options, folder, dataset);
    free(folder);
    TRY(status);
    return dataset_write_and_count(dataset, path, counts);
}

Status import_to_file(const char *source, const ImportOptions *options, const char *path,
                      Dataset *dataset, DatasetCounts **counts) {
    *dataset = (Dataset){0};
    *counts = NULL;
    ImportBudget budget;
    TRY(import_memory_begin(options, &budget));
    TRY(import_memory_end(budget, import_and_write(source, options, path, dataset, counts)));
    direction_notice_one_way(dataset, options);
    return STATUS_OK;
}
