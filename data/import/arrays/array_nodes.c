/* The arrays that have a row for each node, or list some nodes. */
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/arrays/array_graph.h"
#include "data/import/matrix/matrix_features.h"
#include "data/import/matrix/matrix_labels.h"

/* Tried in turn where an array is absent under its usual name. */
static const char *const OTHER_KEYS[ARRAY_KEY_COUNT][4] = {
    [ARRAY_VAL_MASK] = {"valid_mask", "validation_mask", "eval_mask"},
    [ARRAY_TRAIN_NODES] = {"idx_train", "train_index"},
    [ARRAY_VAL_NODES] = {"valid_idx", "idx_val", "val_index", "valid_index"},
    [ARRAY_TEST_NODES] = {"idx_test", "test_index"}};

static int node_axis(const ArrayNodes *source, ArrayKey key) {
    bool is_mask = key >= ARRAY_TRAIN_MASK && key <= ARRAY_TEST_MASK;
    return is_mask && matrix_info(source->arrays[key])->rank == 2 ? source->graph->layout->mask_axis
                                                                  : 0;
}

/* The values per node: features, labels or splits. */
static int64_t width_of(const ArrayNodes *source, ArrayKey key) {
    const MatrixInfo *info = matrix_info(source->arrays[key]);
    return node_axis(source, key) == 0 ? info->columns : info->rows;
}

/* Arrays and their shapes */

static Status open_array(ArrayNodes *source, const char *prefix, ArrayKey key) {
    ArrayGraph *graph = source->graph;
    const char *const *other = OTHER_KEYS[key];
    const char *const names[] = {
        graph->layout->keys[key], other[0], other[1], other[2], other[3], NULL};
    char *name = array_graph_find(graph, prefix, names);
    if (!name && key != ARRAY_X && key != ARRAY_NUM_NODES)
        name = array_graph_find(graph, "", names);
    bool has_texts = false;
    Status status = STATUS_OK;
    if (name && key == ARRAY_Y)
        status = array_names_read_texts(graph, name, &has_texts, &source->text_labels);
    if (name && !has_texts)
        status = matrix_open_member(graph->npz, name, &source->arrays[key]);
    free(name);
    return status;
}

static Status check_length(ArrayNodes *source, const char *prefix, const char *key,
                           int64_t length) {
    if (!source->count_from) {
        source->count = length;
        source->count_from = text_copy(key);
    }
    if (length == source->count)
        return STATUS_OK;
    return FAIL_INPUT("%s: %s%s has %s rows, but %s gives %s nodes; it needs one row per node",
                      npz_path(source->graph->npz), prefix, key, text_count(length).text,
                      source->count_from, text_count(source->count).text);
}

static Status check_node_array(ArrayNodes *source, ArrayKey key) {
    const MatrixInfo *info = matrix_info(source->arrays[key]);
    int axis = node_axis(source, key);
    if (key >= ARRAY_TRAIN_MASK && (info->rank == 0 || info->sparse || width_of(source, key) < 1))
        return matrix_fail_shape(source->arrays[key], source->graph->layout->mask_axis == 0
                                                          ? "(nodes,) or (nodes, splits)"
                                                          : "(nodes,) or (splits, nodes)");
    if (info->rank == 0)
        return matrix_fail_shape(source->arrays[key], "(nodes,) or (nodes, columns)");
    if (!source->count_from) {
        /* It is checked when it is read, once something else has given the nodes. */
        if (key < ARRAY_TRAIN_MASK && !matrix_vouches_for_rows(source->arrays[key]))
            return STATUS_OK;
        source->count = axis == 0 ? info->rows : info->columns;
        source->count_from = text_copy(source->graph->layout->keys[key]);
    }
    if (axis == 0)
        return matrix_check_rows(source->arrays[key], source->count, source->count_from);
    if (info->columns != source->count)
        return FAIL_INPUT("%s has %s columns, but %s gives %s nodes; it needs one column per node",
                          info->name, text_count(info->columns).text, source->count_from,
                          text_count(source->count).text);
    return STATUS_OK;
}

static Status count_nodes(ArrayNodes *source, const char *prefix) {
    const char *const *keys = source->graph->layout->keys;
    if (source->arrays[ARRAY_NUM_NODES]) {
        TRY(matrix_read_count(source->arrays[ARRAY_NUM_NODES], &source->count));
        source->count_from = text_copy(keys[ARRAY_NUM_NODES]);
    }
    for (ArrayKey key = ARRAY_X; key <= ARRAY_TEST_MASK; key++) {
        if (source->arrays[key])
            TRY(check_node_array(source, key));
        else if (key == ARRAY_Y && source->text_labels.count > 0)
            TRY(check_length(source, prefix, keys[key], source->text_labels.count));
    }
    int64_t ids = 0;
    TRY(array_names_read_ids(source->graph, prefix, &source->ids, &ids));
    if (ids >= 0)
        TRY(check_length(source, prefix, "node_id", ids));
    if (source->count > MAX_NODES)
        return FAIL_INPUT("%s: %s gives %s nodes, but a graph needs 1 to %s",
                          npz_path(source->graph->npz), source->count_from,
                          text_count(source->count).text, text_count(MAX_NODES).text);
    return STATUS_OK;
}

Status array_nodes_open(ArrayGraph *graph, const char *prefix, bool is_target, ArrayNodes *nodes) {
    *nodes = (ArrayNodes){.graph = graph};
    for (ArrayKey key = 0; key < ARRAY_KEY_COUNT; key++)
        if (is_target || key == ARRAY_X || key == ARRAY_NUM_NODES)
            TRY(open_array(nodes, prefix, key));
    TRY(count_nodes(nodes, prefix));
    const Matrix *features = nodes->arrays[ARRAY_X];
    if (features)
        TRY(array_names_read(graph, prefix, "feature_names", &nodes->feature_names));
    int64_t names = nodes->feature_names.count;
    if (!features || names == 0 || names == matrix_info(features)->columns)
        return STATUS_OK;
    return FAIL_INPUT("%s has %s columns, but feature_names has %s names; name each of them",
                      matrix_info(features)->name, text_count(matrix_info(features)->columns).text,
                      text_count(names).text);
}

void array_nodes_close(ArrayNodes *nodes) {
    for (int key = 0; key < ARRAY_KEY_COUNT; key++)
        matrix_close(nodes->arrays[key]);
    strings_free(&nodes->text_labels);
    strings_free(&nodes->feature_names);
    node_ids_free(&nodes->ids);
    free(nodes->count_from);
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
static Status count_splits(const ArrayNodes *source, int64_t *splits) {
    *splits = 0;
    for (ArrayKey key = ARRAY_TRAIN_MASK; key <= ARRAY_TEST_MASK; key++) {
        int64_t width = source->arrays[key] ? width_of(source, key) : 0;
        if (width > 1 && *splits > 1 && width != *splits)
            return FAIL_INPUT(
                "%s: %s has %s splits, but an earlier mask has %s; save as many in each",
                npz_path(source->graph->npz), source->graph->layout->keys[key],
                text_count(width).text, text_count(*splits).text);
        *splits = max_i64(*splits, width);
    }
    return STATUS_OK;
}

static Status read_masks(const ArrayNodes *source, Import *import) {
    int64_t splits = 0, chosen = 0;
    TRY(count_splits(source, &splits));
    TRY(split_choose_stored(import->split, npz_path(source->graph->npz), splits, &chosen));
    if (splits > 0)
        TRY(split_make_room(import->split, splits, import->dataset));
    for (ArrayKey key = ARRAY_TRAIN_MASK; key <= ARRAY_TEST_MASK; key++) {
        if (!source->arrays[key])
            continue;
        Mask mask = {.matrix = source->arrays[key],
                     .import = import,
                     .marks = (Split)(SPLIT_TRAIN + key - ARRAY_TRAIN_MASK),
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
static Status read_list(const ArrayNodes *source, Split value, Import *import) {
    Dataset *dataset = import->dataset;
    Matrix *list = source->arrays[ARRAY_TRAIN_NODES + value - SPLIT_TRAIN];
    if (!list || source->arrays[ARRAY_TRAIN_MASK + value - SPLIT_TRAIN])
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

/* All of them */

static Status read_labels(const ArrayNodes *nodes, Import *import) {
    if (nodes->text_labels.count > 0)
        return array_names_make_classes(&nodes->text_labels, npz_path(nodes->graph->npz),
                                        import->dataset);
    if (!nodes->arrays[ARRAY_Y])
        return STATUS_OK;
    TRY(array_names_read(nodes->graph, "", "class_names", &import->origin->class_names));
    return matrix_labels_read(nodes->arrays[ARRAY_Y], nodes->count_from, import->options,
                              import->dataset);
}

Status array_nodes_read(ArrayNodes *nodes, Import *import) {
    Dataset *dataset = import->dataset;
    dataset->nodes = nodes->count;
    dataset->ids = nodes->ids;
    dataset->schema.feature_names = nodes->feature_names;
    nodes->ids = (NodeIds){0};
    nodes->feature_names = (StringList){0};
    TRY(read_labels(nodes, import));
    TRY(read_masks(nodes, import));
    for (Split value = SPLIT_TRAIN; value <= SPLIT_TEST; value++)
        TRY(read_list(nodes, value, import));
    Matrix *features = nodes->arrays[ARRAY_X];
    nodes->arrays[ARRAY_X] = NULL;
    return features ? matrix_features_import(features, nodes->count_from, import) : STATUS_OK;
}
