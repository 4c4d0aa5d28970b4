/* A folder of the Open Graph Benchmark in CSV form, with one type of node: headerless tables in
 * raw/, in which row i is node i, and lists of nodes in split/. */
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset_mirror.h"
#include "data/import/formats/ogb.h"
#include "data/import/formats/source_files.h"
#include "data/import/steps/edge_attr.h"

enum { EDGES, NODE_COUNT, EDGE_COUNT, FEATURES, EDGE_FEATURES, LABELS };

static const SourceLayout LAYOUT = {
    .name = "OGB",
    .packed = true,
    .files = {[EDGES] = {.ending = "/edge.csv"},
              [NODE_COUNT] = {"/num-node-list.csv", .telling = true},
              [EDGE_COUNT] = {"/num-edge-list.csv", .telling = true},
              [FEATURES] = {"/node-feat.csv", .optional = true},
              [EDGE_FEATURES] = {"/edge-feat.csv", .optional = true},
              [LABELS] = {"/node-label.csv", .optional = true}}};

/* Whether an edge means both directions is not in the folder, but in OGB's Python package. */
typedef struct {
    const char *name;
    int64_t nodes, edges;
    bool mirrored;
} KnownGraph;

static const KnownGraph KNOWN_GRAPHS[] = {{"arxiv", 169343, 1166243, false},
                                          {"products", 2449029, 61859140, true},
                                          {"proteins", 132534, 39561252, true},
                                          {"ddi", 4267, 1067911, true}};

/* The archive unpacks to arxiv, which the package renames to ogbn_arxiv or ogbn_arxiv_pyg. */
static bool is_named(const char *folder, const char *graph) {
    char *real = realpath(folder, NULL);
    const char *name = real ? strrchr(real, '/') + 1 : "";
    if (text_starts_with(name, "ogb") && strlen(name) > strlen("ogbn_") && strchr("_-", name[4]))
        name += strlen("ogbn_");
    const char *rest = text_starts_with(name, graph) ? name + strlen(graph) : NULL;
    bool named = rest && (!*rest || strcmp(rest, "_pyg") == 0 || strcmp(rest, "_dgl") == 0);
    free(real);
    return named;
}

static const KnownGraph *recognise(const char *folder, int64_t nodes, int64_t edges) {
    for (int i = 0; i < COUNT_OF(KNOWN_GRAPHS); i++)
        if (KNOWN_GRAPHS[i].nodes == nodes && KNOWN_GRAPHS[i].edges == edges)
            return &KNOWN_GRAPHS[i];
    for (int i = 0; i < COUNT_OF(KNOWN_GRAPHS); i++)
        if (is_named(folder, KNOWN_GRAPHS[i].name))
            return &KNOWN_GRAPHS[i];
    return NULL;
}

static Status read_count(const char *path, int64_t least, int64_t most, int64_t *count) {
    int64_t *numbers = NULL;
    int64_t rows = 0;
    Status status = ogb_read_numbers(path, &numbers, &rows);
    *count = rows > 0 ? numbers[0] : -1;
    free(numbers);
    TRY(status);
    if (rows > 1)
        return FAIL_INPUT("%s lists %s graphs, but a dataset is one graph; use a folder of OGB's "
                          "node tasks (ogbn)",
                          path, text_count(rows).text);
    if (*count < least || *count > most)
        return FAIL_INPUT("%s should hold one count, from %s to %s; unpack the download again",
                          path, text_count(least).text, text_count(most).text);
    return STATUS_OK;
}

static Status read_tables(const SourcePaths *paths, int64_t edges, Import *import) {
    ImportOptions tables = *import->options;
    tables.edges = paths->of[EDGES];
    tables.features = paths->of[FEATURES];
    tables.labels = paths->of[LABELS];
    tables.id_column = tables.features || tables.labels ? "none" : NULL;
    tables.decimal = DECIMAL_POINT;
    tables.lack_headers = true;
    const char *edge_features = paths->of[EDGE_FEATURES];
    import->edge_feature_file = edge_attr_is_wanted(&tables) ? edge_features : NULL;
    TRY(source_read_tables(&tables, import));
    int64_t rows = import->dataset->edges + import->merged_edges;
    if (rows != edges)
        return FAIL_INPUT("%s has %s rows, but %s says %s; unpack the download again", tables.edges,
                          text_count(rows).text, paths->of[EDGE_COUNT], text_count(edges).text);

    if (!edge_features || tables.features)
        return STATUS_OK;
    import->dataset->schema.holds_edge_means = import->dataset->edge_attr != NULL;
    log_notice("each node's features are the mean of its edges' features in %s", edge_features);
    return ogb_average_edge_features(tables.edges, edge_features, import->dataset);
}

/* Where some edges have their reverse, the file spells both directions out. */
static Status check_direction(const char *folder, const Import *import) {
    const ImportOptions *options = import->options;
    const Dataset *dataset = import->dataset;
    if (options->directed || options->undirected || options->trained)
        return STATUS_OK;
    int64_t links = 0;
    for (Node node = 0; node < dataset->nodes; node++)
        for (int64_t edge = dataset->offsets[node]; edge < dataset->offsets[node + 1]; edge++)
            links += dataset->sources[edge] != node;
    int64_t one_way = 0;
    TRY(edges_try_count_one_way(dataset, &one_way));
    if (links == 0 || one_way < links)
        return STATUS_OK;
    return FAIL_INPUT(
        "%s lists no edge in both directions, and is not arxiv, products, proteins or "
        "ddi; give --undirected if an edge means both directions, else --directed",
        folder);
}

static Status read_folder(const char *folder, const SourcePaths *paths, Import *import) {
    int64_t edges = 0;
    TRY(read_count(paths->of[NODE_COUNT], 1, MAX_NODES, &import->known_nodes));
    TRY(read_count(paths->of[EDGE_COUNT], 0, INT64_MAX, &edges));
    /* The split is small, so its faults show before the long read. */
    import->dataset->nodes = import->known_nodes;
    TRY(ogb_read_split(folder, import));
    Dataset *dataset = import->dataset, early = *dataset;
    dataset->split = dataset->splits = NULL;
    dataset->schema.splits = (Splits){0};
    Status status = read_tables(paths, edges, import);
    free(dataset->split);
    free(dataset->splits);
    dataset->split = early.split;
    dataset->splits = early.splits;
    dataset->schema.splits = early.schema.splits;
    TRY(status);

    const KnownGraph *known = recognise(folder, import->known_nodes, edges);
    import->stores_edges_once = known && known->mirrored;
    return known ? STATUS_OK : check_direction(folder, import);
}

static Status read_files(const SourcePaths *paths, Import *import) {
    char *raw = path_parent(paths->of[EDGES]);
    bool is_plain = text_ends_with(raw, "/raw");
    char *folder = is_plain ? path_parent(raw) : path_join(raw, "..");
    Status status = read_folder(folder, paths, import);
    free(folder);
    free(raw);
    return status;
}

static bool is_ogb_csv(const char *path) {
    /* Packed, this name is OGB's own, and tells a folder that has lost both counts. */
    return folder_holds(path, "raw/edge.csv.gz") || source_detect(path, &LAYOUT);
}

static Status read_ogb_csv(const char *path, Import *import) {
    if (!source_detect(path, &LAYOUT))
        return FAIL_INPUT("%s lacks OGB's files raw/num-node-list.csv.gz and "
                          "raw/num-edge-list.csv.gz; unpack the download again",
                          path);
    return source_read(path, &LAYOUT, read_files, import);
}

const ImportFormat OGB_CSV_FORMAT = {.detect = is_ogb_csv, .read = read_ogb_csv};
