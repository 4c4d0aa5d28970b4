/* A graph in one .npz, with the names of PyTorch Geometric or of heterophilous-graphs. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset_edges.h"
#include "data/import/format.h"
#include "data/import/npz.h"
#include "data/import/sniff.h"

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
    KEY_COUNT
} Key;

typedef struct {
    const char *keys[KEY_COUNT];
    int edge_axis; /* of the two in EDGE_INDEX, the one that counts edges */
    int mask_axis; /* in a mask of several splits, the one that counts nodes */
    bool stores_edges_once;
} Layout;

static const Layout PYG = {.keys = {"x", "y", "train_mask", "val_mask", "test_mask", "edge_index",
                                    "edge_weight", "num_nodes"},
                           .edge_axis = 1,
                           .mask_axis = 0};
static const Layout HETEROPHILOUS = {.keys = {"node_features", "node_labels", "train_masks",
                                              "val_masks", "test_masks", "edges", "edge_weight",
                                              "num_nodes"},
                                     .edge_axis = 0,
                                     .mask_axis = 1,
                                     .stores_edges_once = true};

/* Where only the edges tell how many nodes there are, how many of them may be in no edge. */
enum { MAX_UNSEEN_NODES = 1 << 24 };

typedef struct {
    Npz *npz;
    const char *path;
    const Layout *layout;
    NpzArray *arrays[KEY_COUNT]; /* NULL where absent */
    NpzArray *edge_sources;      /* edge_index once more, to read both of its rows in step */
    int64_t nodes;
    const char *nodes_from; /* the array that gave their number */
    float *held_features;   /* all of x, where its order rules out streaming */
} Source;

static void close_source(void *state) {
    Source *source = state;
    for (int key = 0; key < KEY_COUNT; key++)
        npz_array_close(source->arrays[key]);
    npz_array_close(source->edge_sources);
    npz_close(source->npz);
    free(source->held_features);
    free(source);
}

static const NpyHeader *header_of(const Source *source, Key key) {
    return npz_array_header(source->arrays[key]);
}

static int node_axis(const Source *source, Key key) {
    bool is_mask = key >= TRAIN_MASK && key <= TEST_MASK;
    return is_mask && header_of(source, key)->rank == 2 ? source->layout->mask_axis : 0;
}

/* The values per node: features, labels or splits. */
static int64_t width_of(const Source *source, Key key) {
    const NpyHeader *header = header_of(source, key);
    return header->rank == 2 ? header->dims[1 - node_axis(source, key)] : 1;
}

static bool is_whole_below(double value, int64_t end) {
    return value >= 0 && value < (double)end && value == (double)(int64_t)value;
}

static Status fail_shape(const Source *source, Key key, const char *wanted) {
    return FAIL_INPUT("%s: %s has the shape %s, but must be %s", source->path,
                      source->layout->keys[key], npy_shape_text(header_of(source, key)).text,
                      wanted);
}

/* `element` counts in the stored order. */
static Status fail_value(const Source *source, Key key, int64_t element, double value,
                         const char *complaint) {
    const NpyHeader *header = header_of(source, key);
    char *place = NULL;
    if (header->rank < 2)
        place = text_format("%" PRId64, element);
    else if (header->fortran_order)
        place = text_format("%" PRId64 ", %" PRId64, element % header->dims[0],
                            element / header->dims[0]);
    else
        place = text_format("%" PRId64 ", %" PRId64, element / header->dims[1],
                            element % header->dims[1]);
    char *shown = isnan(value) ? text_copy("NaN") : text_format("%.12g", value);
    error_record("%s: %s[%s] is %s, %s", source->path, source->layout->keys[key], place, shown,
                 complaint);
    free(place);
    free(shown);
    return STATUS_BAD_INPUT;
}

/* Takes the value with this index in C order, and returns a complaint about it, or NULL. */
typedef const char *Visitor(void *context, int64_t index, double value);

static Status visit_values(const Source *source, Key key, Visitor *visit, void *context) {
    const NpyHeader *header = header_of(source, key);
    bool transposed = header->fortran_order && header->rank == 2;
    int64_t rows = header->dims[0];
    for (int64_t first = 0; first < header->elements; first += NPZ_BLOCK) {
        int64_t count = min_i64(NPZ_BLOCK, header->elements - first);
        const double *values = NULL;
        TRY(npz_array_read(source->arrays[key], first, count, &values));
        for (int64_t at = first; at < first + count; at++) {
            int64_t index = transposed ? at % rows * header->dims[1] + at / rows : at;
            const char *complaint = visit(context, index, values[at - first]);
            if (complaint)
                return fail_value(source, key, at, values[at - first], complaint);
        }
    }
    return STATUS_OK;
}

/* Arrays and their shapes */

/* The first few names in the file, with or without those that we read. */
static char *list_arrays(const Source *source, bool with_ours) {
    const StringList *names = npz_names(source->npz);
    char *list = text_copy("");
    for (int64_t i = 0; i < names->count && strlen(list) < 200; i++) {
        bool ours = false;
        for (int key = 0; key < KEY_COUNT; key++)
            ours |= strcmp(strings_at(names, i), source->layout->keys[key]) == 0;
        if (ours && !with_ours)
            continue;
        char *longer = text_format("%s%s%.40s", list, *list ? ", " : "", strings_at(names, i));
        free(list);
        list = longer;
    }
    for (char *at = list; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = '?';
    return list;
}

static Status open_arrays(Source *source) {
    bool has_edges = npz_has(source->npz, source->layout->keys[EDGE_INDEX]);
    char *names = list_arrays(source, !has_edges);
    if (!has_edges)
        error_record("%s has no array edge_index (it holds %s); import reads PyG's names: "
                     "edge_index, x, y, train_mask, val_mask, test_mask and edge_weight; and those "
                     "of heterophilous-graphs: edges, node_features, node_labels, train_masks, "
                     "val_masks and test_masks",
                     source->path, *names ? names : "nothing");
    else if (*names)
        log_notice("%s: left out the arrays %s", source->path, names);
    free(names);
    if (!has_edges)
        return STATUS_BAD_INPUT;
    if (npz_has(source->npz, "edge_type"))
        return FAIL_INPUT("%s has edge_type, but this version reads no typed graphs; leave it out "
                          "to treat all edges alike",
                          source->path);
    for (int key = 0; key < KEY_COUNT; key++)
        if (npz_has(source->npz, source->layout->keys[key]))
            TRY(npz_array_open(source->npz, source->layout->keys[key], &source->arrays[key]));
    return npz_array_open(source->npz, source->layout->keys[EDGE_INDEX], &source->edge_sources);
}

static Status check_edge_shapes(const Source *source) {
    const NpyHeader *ends = header_of(source, EDGE_INDEX);
    static const char *const WANTED[2][2] = {{"(edges, 2)", "(edges, 2); save its transpose"},
                                             {"(2, edges)", "(2, edges); save its transpose"}};
    int axis = source->layout->edge_axis;
    if (ends->elements > 0 && (ends->rank != 2 || ends->dims[1 - axis] != 2))
        return fail_shape(source, EDGE_INDEX,
                          WANTED[axis][ends->rank == 2 && ends->dims[axis] == 2]);
    if (!source->arrays[EDGE_WEIGHT])
        return STATUS_OK;
    const NpyHeader *weights = header_of(source, EDGE_WEIGHT);
    if (weights->rank < 1 || weights->rank > 2 || width_of(source, EDGE_WEIGHT) != 1)
        return fail_shape(source, EDGE_WEIGHT, "(edges,)");
    if (weights->elements != ends->elements / 2)
        return FAIL_INPUT("%s: edge_weight has %s values, but %s has %s edges; give one "
                          "weight per edge",
                          source->path, text_count(weights->elements).text,
                          source->layout->keys[EDGE_INDEX], text_count(ends->elements / 2).text);
    return STATUS_OK;
}

static Status check_node_array(Source *source, Key key) {
    const NpyHeader *header = header_of(source, key);
    int64_t width = header->rank == 1 || header->rank == 2 ? width_of(source, key) : -1;
    if (key == X && (width < 0 || width > DATASET_MAX_FEATURES))
        return fail_shape(source, key, "(nodes, features), with at most 2^24 features");
    if (key == Y && (width < 1 || width > DATASET_MAX_CLASSES))
        return fail_shape(source, key, "(nodes,) or (nodes, labels), with at most 2^20 labels");
    if (key >= TRAIN_MASK && width < 1)
        return fail_shape(source, key,
                          source->layout->mask_axis == 0 ? "(nodes,) or (nodes, splits)"
                                                         : "(nodes,) or (splits, nodes)");
    int axis = node_axis(source, key);
    const char *unit = axis == 0 ? "row" : "column";
    if (!source->nodes_from) {
        source->nodes = header->dims[axis];
        source->nodes_from = source->layout->keys[key];
    }
    if (header->dims[axis] != source->nodes)
        return FAIL_INPUT("%s: %s has %s %ss, but %s gives %s nodes; it needs one %s per node",
                          source->path, source->layout->keys[key],
                          text_count(header->dims[axis]).text, unit, source->nodes_from,
                          text_count(source->nodes).text, unit);
    return STATUS_OK;
}

static const char *take_node_count(void *context, int64_t index, double value) {
    (void)index;
    if (!is_whole_below(value, (int64_t)MAX_NODES + 1))
        return "but must be a whole number from 1 to 2^31 - 1";
    *(int64_t *)context = (int64_t)value;
    return NULL;
}

static const char *cover_id(void *context, int64_t index, double value) {
    (void)index;
    if (!is_whole_below(value, MAX_NODES))
        return "out of range; ids are whole numbers from 0 to 2^31 - 2";
    *(int64_t *)context = max_i64(*(int64_t *)context, (int64_t)value + 1);
    return NULL;
}

static Status count_nodes(Source *source) {
    if (source->arrays[NUM_NODES]) {
        if (header_of(source, NUM_NODES)->elements != 1)
            return fail_shape(source, NUM_NODES, "a single number");
        TRY(visit_values(source, NUM_NODES, take_node_count, &source->nodes));
        source->nodes_from = source->layout->keys[NUM_NODES];
    }
    for (Key key = X; key <= TEST_MASK; key++)
        if (source->arrays[key])
            TRY(check_node_array(source, key));
    if (!source->nodes_from) {
        source->nodes_from = source->layout->keys[EDGE_INDEX];
        TRY(visit_values(source, EDGE_INDEX, cover_id, &source->nodes));
        if (source->nodes > header_of(source, EDGE_INDEX)->elements + MAX_UNSEEN_NODES)
            return FAIL_INPUT("%s: %s has ids up to %s, so nearly all nodes would have no "
                              "edge; number the nodes from 0, or save num_nodes to confirm",
                              source->path, source->nodes_from, text_count(source->nodes - 1).text);
    }
    if (source->nodes < 1 || source->nodes > MAX_NODES)
        return FAIL_INPUT("%s: %s gives %s nodes, but a graph needs 1 to %s", source->path,
                          source->nodes_from, text_count(source->nodes).text,
                          text_count(MAX_NODES).text);
    return STATUS_OK;
}

/* Edges */

static Status fail_id(const Source *source, int64_t element, double value) {
    char *complaint = text_format("out of range for the %s nodes of %s; ids are whole numbers "
                                  "that count from 0",
                                  text_count(source->nodes).text, source->nodes_from);
    Status status = fail_value(source, EDGE_INDEX, element, value, complaint);
    free(complaint);
    return status;
}

/* Reads the sources or the targets, which the file may store in turns. */
static Status read_edge_ends(const Source *source, int end, const EdgeBlock *block, Node *ids) {
    NpzArray *array = end == 0 ? source->edge_sources : source->arrays[EDGE_INDEX];
    const NpyHeader *header = npz_array_header(array);
    bool in_turns = header->fortran_order == (source->layout->edge_axis == 1);
    int64_t step = in_turns ? 2 : 1;
    int64_t start = in_turns ? end : end * (header->elements / 2);
    for (int64_t done = 0; done < block->count; done += NPZ_BLOCK / 2) {
        int64_t count = min_i64(NPZ_BLOCK / 2, block->count - done);
        int64_t first = start + (block->first + done) * step;
        const double *values = NULL;
        TRY(npz_array_read(array, first, min_i64(count * step, header->elements - first), &values));
        for (int64_t i = 0; i < count; i++) {
            if (!is_whole_below(values[i * step], source->nodes))
                return fail_id(source, first + i * step, values[i * step]);
            ids[done + i] = (Node)values[i * step];
        }
    }
    return STATUS_OK;
}

static const char BAD_WEIGHT[] = "but weights must not be negative, and finite in float32";
static const char BAD_FEATURE[] =
    "but features must be finite in float32; fill in, scale or remove such values";

/* Reads features or weights in their stored order. */
static Status read_floats(const Source *source, Key key, int64_t first, int64_t count,
                          float *floats) {
    double least = key == EDGE_WEIGHT ? 0 : -INFINITY;
    for (int64_t done = 0; done < count; done += NPZ_BLOCK) {
        int64_t length = min_i64(NPZ_BLOCK, count - done);
        const double *values = NULL;
        TRY(npz_array_read(source->arrays[key], first + done, length, &values));
        for (int64_t i = 0; i < length; i++) {
            floats[done + i] = (float)values[i];
            if (!isfinite(floats[done + i]) || values[i] < least)
                return fail_value(source, key, first + done + i, values[i],
                                  key == EDGE_WEIGHT ? BAD_WEIGHT : BAD_FEATURE);
        }
    }
    return STATUS_OK;
}

static Status read_edge_block(void *state, const EdgeBlock *block) {
    if (block->sources)
        TRY(read_edge_ends(state, 0, block, block->sources));
    TRY(read_edge_ends(state, 1, block, block->targets));
    if (block->weights)
        TRY(read_floats(state, EDGE_WEIGHT, block->first, block->count, block->weights));
    return STATUS_OK;
}

/* Features, labels and masks */

static Status read_features(void *state, int64_t first, int64_t count, float *rows) {
    const Source *source = state;
    int64_t width = width_of(source, X);
    if (!source->held_features)
        return read_floats(source, X, first * width, count * width, rows);
    for (int64_t column = 0; column < width; column++)
        for (int64_t row = 0; row < count; row++)
            rows[row * width + column] =
                source->held_features[column * source->nodes + first + row];
    return STATUS_OK;
}

static Status prepare_features(Source *source, Dataset *dataset) {
    const NpyHeader *header = header_of(source, X);
    dataset->schema.features = (int32_t)width_of(source, X);
    if (!header->fortran_order)
        return STATUS_OK;
    source->held_features = NEW_ARRAY(float, header->elements);
    return read_floats(source, X, 0, header->elements, source->held_features);
}

static bool is_unknown(double label) {
    return isnan(label) || label == LABEL_UNKNOWN;
}

static const char *take_class(void *context, int64_t node, double value) {
    Dataset *dataset = context;
    if (!is_unknown(value) && !is_whole_below(value, DATASET_MAX_CLASSES))
        return "but a class is a whole number from 0 to 2^20 - 1, and -1 or NaN is unknown";
    int32_t label = is_unknown(value) ? LABEL_UNKNOWN : (int32_t)value;
    ((int32_t *)dataset->labels)[node] = label;
    if (label >= dataset->schema.classes)
        dataset->schema.classes = label + 1;
    return NULL;
}

static const char *take_flag(void *context, int64_t index, double value) {
    Dataset *dataset = context;
    if (!is_unknown(value) && !is_whole_below(value, 2))
        return "but several columns of labels must be 0 or 1, with -1 or NaN for unknown";
    ((int8_t *)dataset->labels)[index] = (int8_t)(is_unknown(value) ? LABEL_UNKNOWN : value);
    return NULL;
}

static Status read_labels(const Source *source, Dataset *dataset) {
    Schema *schema = &dataset->schema;
    bool multi = width_of(source, Y) > 1;
    schema->labels = multi ? LABELS_MULTI : LABELS_SINGLE;
    schema->classes = multi ? (int32_t)width_of(source, Y) : 0;
    dataset->labels = memory_alloc(dataset->nodes, schema_label_bytes(schema));
    return visit_values(source, Y, multi ? take_flag : take_class, dataset);
}

typedef struct {
    uint8_t *split;
    Split marks;
    int64_t nodes, splits, chosen;
    int node_axis;
} Mask;

static const char *take_mask(void *context, int64_t index, double value) {
    const Mask *mask = context;
    int64_t node = mask->node_axis == 0 ? index / mask->splits : index % mask->nodes;
    int64_t stored = mask->node_axis == 0 ? index % mask->splits : index / mask->nodes;
    if (!is_whole_below(value, 2))
        return "but a mask holds only 0 and 1, or False and True";
    if (value == 0 || stored != mask->chosen)
        return NULL;
    if (mask->split[node] != SPLIT_NONE)
        return mask->split[node] == SPLIT_TRAIN
                   ? "and so is the train mask there; splits must not overlap"
                   : "and so is the val mask there; splits must not overlap";
    mask->split[node] = (uint8_t)mask->marks;
    return NULL;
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
    Dataset *dataset = import->dataset;
    int64_t splits = 0, chosen = 0;
    TRY(count_splits(source, &splits));
    TRY(split_choose_stored(import->split, source->path, splits, &chosen));
    for (Key key = TRAIN_MASK; key <= TEST_MASK; key++) {
        if (!source->arrays[key])
            continue;
        if (!dataset->split)
            dataset->split = NEW_ZEROED(uint8_t, dataset->nodes);
        Mask mask = {.split = dataset->split,
                     .marks = (Split)(SPLIT_TRAIN + key - TRAIN_MASK),
                     .nodes = dataset->nodes,
                     .splits = width_of(source, key),
                     .chosen = width_of(source, key) > 1 ? chosen : 0,
                     .node_axis = node_axis(source, key)};
        TRY(visit_values(source, key, take_mask, &mask));
    }
    return STATUS_OK;
}

static Status read_arrays(Source *source, Import *import) {
    Dataset *dataset = import->dataset;
    TRY(open_arrays(source));
    TRY(check_edge_shapes(source));
    TRY(count_nodes(source));
    dataset->nodes = source->nodes;
    if (source->arrays[Y])
        TRY(read_labels(source, dataset));
    TRY(read_masks(source, import));
    import->stores_edges_once = source->layout->stores_edges_once;
    EdgeStream edges = {source->path, header_of(source, EDGE_INDEX)->elements / 2,
                        source->arrays[EDGE_WEIGHT] != NULL, read_edge_block, source};
    TRY(edges_build(&edges, dataset, &import->merged_edges));
    return source->arrays[X] ? prepare_features(source, dataset) : STATUS_OK;
}

static const Layout *find_layout(const Npz *npz) {
    const char *const *keys = HETEROPHILOUS.keys;
    bool is_heterophilous = !npz_has(npz, PYG.keys[EDGE_INDEX]) && npz_has(npz, keys[EDGE_INDEX]) &&
                            (npz_has(npz, keys[X]) || npz_has(npz, keys[Y]));
    return is_heterophilous ? &HETEROPHILOUS : &PYG;
}

static Status read_npz(const char *path, Import *import) {
    Npz *npz = NULL;
    TRY(npz_open(path, &npz));
    Source *source = NEW_ZEROED(Source, 1);
    source->npz = npz;
    source->path = npz_path(npz);
    source->layout = find_layout(npz);
    Status status = read_arrays(source, import);
    if (status == STATUS_OK && import->dataset->schema.features > 0)
        import->dataset->features = (FeatureReader){read_features, close_source, source};
    else
        close_source(source);
    return status;
}

static bool is_zip(const char *path) {
    return sniff_file(path).kind == FILE_ZIP;
}

const ImportFormat NPZ_GRAPH_FORMAT = {is_zip, read_npz};
