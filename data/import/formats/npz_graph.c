/* A graph in one .npz, with the names of PyTorch Geometric or of heterophilous-graphs. */
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/matrix/matrix_edges.h"
#include "data/import/matrix/matrix_features.h"
#include "data/import/matrix/matrix_labels.h"
#include "data/import/streams/sniff.h"

/* The arrays from X to TEST_MASK have a row per node. */
typedef enum {
    X,
    Y,
    TRAIN_MASK,
    VAL_MASK,
    TEST_MASK,
    EDGE_INDEX,
    EDGE_WEIGHT,
    NUM_NODES,
    EDGE_TYPE,
    TRAIN_NODES,
    VAL_NODES,
    TEST_NODES,
    KEY_COUNT
} Key;

typedef struct {
    const char *keys[KEY_COUNT];
    EdgeLayout edges;
    int mask_axis; /* in a mask of several splits, the one that counts nodes */
    bool stores_edges_once;
} Layout;

static const Layout PYG = {.keys = {"x", "y", "train_mask", "val_mask", "test_mask", "edge_index",
                                    "edge_weight", "num_nodes", "edge_type"},
                           .edges = EDGES_IN_COLUMNS,
                           .mask_axis = 0};
static const Layout HETEROPHILOUS = {.keys = {"node_features", "node_labels", "train_masks",
                                              "val_masks", "test_masks", "edges", "edge_weight",
                                              "num_nodes", "edge_type"},
                                     .edges = EDGES_IN_ROWS,
                                     .mask_axis = 1,
                                     .stores_edges_once = true};

/* Tried in turn where an array is absent under its usual name. */
static const char *const OTHER_KEYS[KEY_COUNT][6] = {
    [VAL_MASK] = {"valid_mask", "validation_mask", "eval_mask"},
    [EDGE_WEIGHT] = {"edge_weights", "weight", "weights"},
    [TRAIN_NODES] = {"train_idx", "idx_train", "train_index"},
    [VAL_NODES] = {"val_idx", "valid_idx", "idx_val", "val_index", "valid_index"},
    [TEST_NODES] = {"test_idx", "idx_test", "test_index"}};

typedef struct {
    Npz *npz;
    const char *path;
    const Layout *layout;
    Matrix *arrays[KEY_COUNT]; /* NULL where absent */
    int64_t nodes;
    const char *nodes_from; /* the array that gave their number, or NULL */
} Source;

static int node_axis(const Source *source, Key key) {
    bool is_mask = key >= TRAIN_MASK && key <= TEST_MASK;
    return is_mask && matrix_info(source->arrays[key])->rank == 2 ? source->layout->mask_axis : 0;
}

/* The values per node: features, labels or splits. */
static int64_t width_of(const Source *source, Key key) {
    const MatrixInfo *info = matrix_info(source->arrays[key]);
    return node_axis(source, key) == 0 ? info->columns : info->rows;
}

/* Arrays and their shapes */

static Status open_arrays(Source *source) {
    const char *const *keys = source->layout->keys;
    if (!npz_has(source->npz, keys[EDGE_INDEX])) {
        char *names = npz_list_others(source->npz, NULL, 0);
        error_record("%s has no array edge_index (it holds %s); import reads PyG's names: "
                     "edge_index, x, y, train_mask, val_mask, test_mask and edge_weight; those "
                     "of heterophilous-graphs: edges, node_features, node_labels, train_masks, "
                     "val_masks and test_masks; and those of gnn-benchmark. A single matrix goes "
                     "after --edges, --features or --labels",
                     source->path, *names ? names : "nothing");
        free(names);
        return STATUS_BAD_INPUT;
    }
    const char *used[KEY_COUNT];
    for (int key = 0; key < KEY_COUNT; key++) {
        const char *const *other = OTHER_KEYS[key];
        for (used[key] = keys[key];
             *other && !(used[key] && matrix_is_member(source->npz, used[key])); other++)
            used[key] = *other;
    }
    npz_notice_others(source->npz, used, KEY_COUNT);
    for (int key = 0; key < KEY_COUNT; key++)
        if ((used[key] && matrix_is_member(source->npz, used[key])) || key == EDGE_INDEX)
            TRY(matrix_open_member(source->npz, used[key], &source->arrays[key]));
    return STATUS_OK;
}

static Status check_node_array(Source *source, Key key) {
    const MatrixInfo *info = matrix_info(source->arrays[key]);
    int axis = node_axis(source, key);
    if (key >= TRAIN_MASK && (info->rank == 0 || info->sparse || width_of(source, key) < 1))
        return matrix_fail_shape(source->arrays[key], source->layout->mask_axis == 0
                                                          ? "(nodes,) or (nodes, splits)"
                                                          : "(nodes,) or (splits, nodes)");
    if (info->rank == 0)
        return matrix_fail_shape(source->arrays[key], "(nodes,) or (nodes, columns)");
    if (!source->nodes_from) {
        /* It is checked when it is read, once something else has given the nodes. */
        if (key < TRAIN_MASK && !matrix_vouches_for_rows(source->arrays[key]))
            return STATUS_OK;
        source->nodes = axis == 0 ? info->rows : info->columns;
        source->nodes_from = source->layout->keys[key];
    }
    if (axis == 0)
        return matrix_check_rows(source->arrays[key], source->nodes, source->nodes_from);
    if (info->columns != source->nodes)
        return FAIL_INPUT("%s has %s columns, but %s gives %s nodes; it needs one column per node",
                          info->name, text_count(info->columns).text, source->nodes_from,
                          text_count(source->nodes).text);
    return STATUS_OK;
}

static Status count_nodes(Source *source) {
    if (source->arrays[NUM_NODES]) {
        TRY(matrix_read_count(source->arrays[NUM_NODES], &source->nodes));
        source->nodes_from = source->layout->keys[NUM_NODES];
    }
    for (Key key = X; key <= TEST_MASK; key++)
        if (source->arrays[key])
            TRY(check_node_array(source, key));
    if (source->nodes_from && (source->nodes < 1 || source->nodes > MAX_NODES))
        return FAIL_INPUT("%s: %s gives %s nodes, but a graph needs 1 to %s", source->path,
                          source->nodes_from, text_count(source->nodes).text,
                          text_count(MAX_NODES).text);
    return STATUS_OK;
}

/* Masks */

typedef struct {
    const Matrix *matrix;
    Import *import;
    Split marks;
    int node_axis;
    bool serves_all; /* it has a single split */
} Mask;

static Status mark_node(const Mask *mask, const MatrixEntries *entries, int64_t at, int64_t node,
                        int64_t index) {
    const Dataset *dataset = mask->import->dataset;
    uint8_t *split = dataset_split_at(dataset, index);
    if (split[node] == SPLIT_NONE) {
        split[node] = (uint8_t)mask->marks;
        return STATUS_OK;
    }
    return split_excuse(
        mask->import->split, dataset, index,
        matrix_fail_value(mask->matrix, entries, at,
                          split[node] == SPLIT_TRAIN
                              ? "and so is the train mask there; splits must not overlap"
                              : "and so is the val mask there; splits must not overlap"));
}

static Status take_mask(void *context, const MatrixEntries *entries) {
    const Mask *mask = context;
    const int64_t *nodes = mask->node_axis == 0 ? entries->rows : entries->columns;
    const int64_t *splits = mask->node_axis == 0 ? entries->columns : entries->rows;
    int32_t held = dataset_held_splits(mask->import->dataset);
    for (int64_t i = 0; i < entries->count; i++) {
        if (entries->values[i] != 0 && entries->values[i] != 1)
            return matrix_fail_value(mask->matrix, entries, i,
                                     "but a mask holds only 0 and 1, or False and True");
        if (entries->values[i] == 0)
            continue;
        for (int32_t index = 0; mask->serves_all && index < held; index++)
            TRY(mark_node(mask, entries, i, nodes[i], index));
        if (!mask->serves_all && splits[i] < held)
            TRY(mark_node(mask, entries, i, nodes[i], splits[i]));
    }
    return STATUS_OK;
}

/* A mask with a single split serves all the splits of the others. */
static Status count_splits(const Source *source, int64_t *splits) {
    *splits = 0;
    for (Key key = TRAIN_MASK; key <= TEST_MASK; key++) {
        int64_t width = source->arrays[key] ? width_of(source, key) : 0;
        if (width > 1 && *splits > 1 && width != *splits)
            return FAIL_INPUT(
                "%s: %s has %s splits, but an earlier mask has %s; save as many in each",
                source->path, source->layout->keys[key], text_count(width).text,
                text_count(*splits).text);
        *splits = max_i64(*splits, width);
    }
    return STATUS_OK;
}

static Status read_masks(const Source *source, Import *import) {
    int64_t splits = 0, chosen = 0;
    TRY(count_splits(source, &splits));
    TRY(split_choose_stored(import->split, source->path, splits, &chosen));
    if (splits > 0)
        TRY(split_make_room(import->split, splits, import->dataset));
    for (Key key = TRAIN_MASK; key <= TEST_MASK; key++) {
        if (!source->arrays[key])
            continue;
        Mask mask = {.matrix = source->arrays[key],
                     .import = import,
                     .marks = (Split)(SPLIT_TRAIN + key - TRAIN_MASK),
                     .serves_all = width_of(source, key) == 1,
                     .node_axis = node_axis(source, key)};
        TRY(matrix_visit(source->arrays[key], take_mask, &mask));
    }
    return STATUS_OK;
}

static Status mark_listed(const Matrix *list, const int64_t *nodes, Split value, int64_t count,
                          uint8_t *split) {
    for (int64_t i = 0; i < matrix_info(list)->rows; i++) {
        bool is_node = nodes[i] >= 0 && nodes[i] < count;
        if (!is_node || (split[nodes[i]] != SPLIT_NONE && split[nodes[i]] != value))
            return FAIL_INPUT("%s[%lld] is %lld, %s", matrix_info(list)->name, (long long)i,
                              (long long)nodes[i],
                              is_node ? "a node of another part too; splits must not overlap"
                                      : "which is no node; they count from 0");
        split[nodes[i]] = (uint8_t)value;
    }
    return STATUS_OK;
}

/* A list of nodes serves where its part of the split has no mask. */
static Status read_list(const Source *source, Split value, Import *import) {
    Dataset *dataset = import->dataset;
    Matrix *list = source->arrays[TRAIN_NODES + value - SPLIT_TRAIN];
    if (!list || source->arrays[TRAIN_MASK + value - SPLIT_TRAIN])
        return STATUS_OK;
    if (!dataset->split)
        TRY(split_make_room(import->split, 1, dataset));
    int64_t *nodes = NULL;
    Status status = matrix_read_integers(list, &nodes);
    for (int32_t index = 0; index < dataset_held_splits(dataset) && status == STATUS_OK; index++)
        status = split_excuse(
            import->split, dataset, index,
            mark_listed(list, nodes, value, dataset->nodes, dataset_split_at(dataset, index)));
    free(nodes);
    return status;
}

static void count_relations(Dataset *dataset) {
    int64_t largest = 0;
    for (int64_t edge = 0; edge < dataset->edges; edge++)
        largest = max_i64(largest, dataset->edge_types[edge]);
    dataset->schema.edge_types = narrow_i32(largest + 1);
}

static Status read_arrays(Source *source, Import *import) {
    TRY(open_arrays(source));
    TRY(count_nodes(source));
    MatrixEdges edges = {source->arrays[EDGE_INDEX],  source->layout->edges,
                         source->arrays[EDGE_WEIGHT], source->nodes,
                         source->nodes_from,          source->arrays[EDGE_TYPE]};
    TRY(matrix_edges_settle(&edges));
    import->dataset->nodes = edges.nodes;
    if (source->arrays[Y])
        TRY(matrix_labels_read(source->arrays[Y], edges.nodes_from, import->dataset));
    TRY(read_masks(source, import));
    for (Split value = SPLIT_TRAIN; value <= SPLIT_TEST; value++)
        TRY(read_list(source, value, import));
    import->stores_edges_once = source->layout->stores_edges_once;
    TRY(matrix_edges_import(&edges, import));
    if (edges.types)
        count_relations(import->dataset);
    Matrix *features = source->arrays[X];
    source->arrays[X] = NULL;
    return features ? matrix_features_import(features, edges.nodes_from, import) : STATUS_OK;
}

static const Layout *find_layout(const Npz *npz) {
    const char *const *keys = HETEROPHILOUS.keys;
    bool is_heterophilous = !npz_has(npz, PYG.keys[EDGE_INDEX]) && npz_has(npz, keys[EDGE_INDEX]) &&
                            (npz_has(npz, keys[X]) || npz_has(npz, keys[Y]));
    return is_heterophilous ? &HETEROPHILOUS : &PYG;
}

static Status read_npz(const char *path, Import *import) {
    Source source = {.path = path};
    TRY(npz_open(path, &source.npz));
    source.layout = find_layout(source.npz);
    Status status = read_arrays(&source, import);
    for (int key = 0; key < KEY_COUNT; key++)
        matrix_close(source.arrays[key]);
    npz_close(source.npz);
    return status;
}

static bool is_zip(const char *path) {
    return sniff_file(path).kind == FILE_ZIP;
}

const ImportFormat NPZ_GRAPH_FORMAT = {.detect = is_zip, .read = read_npz};
