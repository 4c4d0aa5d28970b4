#include "data/import/import.h"

#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/direction.h"
#include "data/import/sniff.h"
#include "data/import/tables/typed_tables.h"

static const ImportFormat *const FORMATS[] = {
    &GRAPHSAINT_FORMAT, &GRAPHSAGE_FORMAT,  &DGL_PPI_FORMAT,       &REDDIT_FORMAT,
    &OGB_TYPED_FORMAT,  &OGB_BINARY_FORMAT, &GNN_BENCHMARK_FORMAT, &NPZ_GRAPH_FORMAT,
    &PLANETOID_FORMAT,  &OGB_CSV_FORMAT,    &LINQS_FORMAT,         &RDF_FORMAT};

static const char SOURCES[] =
    "a source is a folder of OGB, Planetoid, GraphSAINT, GraphSAGE, LINQS, N-Triples, or DGL's "
    "Reddit or PPI, "
    "or an .npz of PyG, gnn-benchmark or heterophilous-graphs, and tables and arrays go after "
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
                         {"drop-columns", options->drop_columns},
                         {"split-column", options->split_column},
                         {"split-at", options->split_at},
                         {"first-id", options->first_id},
                         {"encoding", options->encoding},
                         {"header", options->header},
                         {"lists", options->lists},
                         {"unknown-nodes", options->unknown_nodes},
                         {"unlisted", options->unlisted},
                         {"decimal", options->decimal}};
    for (int i = 0; i < COUNT_OF(table_options); i++)
        if (table_options[i].given)
            return table_options[i].name;
    return NULL;
}

static Status check_options(const char *source, const ImportOptions *options) {
    if (options->undirected && options->directed)
        return FAIL_INPUT("--undirected and --directed contradict each other; give one of them");
    if (source && first_table_option(options))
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
           text_ends_with(name, ".txt");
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

static Status read_source(const char *source, Import *import) {
    if (!source)
        return typed_tables_are_given(import->options) ? typed_tables_read(import)
                                                       : tables_read(import);
    for (int i = 0; i < COUNT_OF(FORMATS); i++)
        if (FORMATS[i]->detect(source))
            return FORMATS[i]->read(source, import);
    return refuse_source(source);
}

bool import_is_one_file(const char *source) {
    for (int i = 0; i < COUNT_OF(FORMATS); i++)
        if (FORMATS[i]->detect(source))
            return FORMATS[i] == &GNN_BENCHMARK_FORMAT || FORMATS[i] == &NPZ_GRAPH_FORMAT;
    return false;
}

/* Labels of which none is known are no labels. */
static void drop_unknown_labels(Dataset *dataset) {
    Schema *schema = &dataset->schema;
    if (schema->labels == LABELS_NONE)
        return;
    for (int64_t node = 0; node < dataset->nodes; node++)
        if (dataset_has_label(dataset, node))
            return;
    log_notice("every label is unknown, so the dataset has no labels");
    free(dataset->labels);
    dataset->labels = NULL;
    schema->labels = LABELS_NONE;
    schema->classes = 0;
    strings_free(&schema->class_names);
}

static void notice_classes(const Dataset *dataset) {
    int32_t classes = dataset->schema.classes;
    const int32_t *labels = dataset->labels;
    bool *occurs = NEW_ZEROED(bool, classes);
    int32_t used = 0;
    for (int64_t node = 0; node < dataset->nodes; node++) {
        if (labels[node] != LABEL_UNKNOWN && !occurs[labels[node]]) {
            occurs[labels[node]] = true;
            used++;
        }
    }
    free(occurs);
    if (used == 1)
        log_notice("all labelled nodes have the same class; note that -1 means unknown");
    else if (used < classes)
        log_notice("only %s of the classes 0 to %d occur; the model still gets an output for each",
                   text_count(used).text, classes - 1);
}

static void notice_one_hot(const Dataset *dataset) {
    int64_t classes = dataset->schema.classes;
    const int8_t *flags = dataset->labels;
    for (int64_t node = 0; node < dataset->nodes; node++) {
        int64_t set = 0;
        for (int64_t column = 0; column < classes; column++)
            set += flags[node * classes + column] == 1;
        if (set != 1 && dataset_has_label(dataset, node))
            return;
    }
    log_notice("the labels are multilabel, though every node has exactly one; for a single-label "
               "task, give one column of classes");
}

static Status import_into(const char *source, Import *import) {
    const ImportOptions *options = import->options;
    Dataset *dataset = import->dataset;
    TRY(check_options(source, options));
    TRY(split_parse_request(options, import->split));
    TRY(read_source(source, import));
    drop_unknown_labels(dataset);
    if (options->missing != MISSING_ERROR && !options->trained &&
        schema_feature_values(&dataset->schema, dataset->nodes) == 0)
        return FAIL_INPUT("--missing is for features, but there are none; leave it out");
    TRY(split_settle(import->split, source ? source : split_origin(options), dataset));
    if (dataset->schema.labels == LABELS_SINGLE)
        notice_classes(dataset);
    if (dataset->schema.labels == LABELS_MULTI)
        notice_one_hot(dataset);
    dataset->merged_edges = import->merged_edges;
    if (import->merged_edges > 0)
        log_notice("merged %s repeated edges%s", text_count(import->merged_edges).text,
                   dataset->weights ? ", adding their weights" : "");
    return direction_settle(import);
}

Status import_dataset(const char *source, const ImportOptions *options, const char *scratch_folder,
                      Dataset *dataset) {
    *dataset = (Dataset){0};
    SplitRequest split;
    Import import = {.source = source,
                     .options = options,
                     .split = &split,
                     .dataset = dataset,
                     .scratch_folder = scratch_folder};
    Status status = import_into(source, &import);
    free(import.crosses);
    if (status != STATUS_OK)
        dataset_free(dataset);
    return status;
}
