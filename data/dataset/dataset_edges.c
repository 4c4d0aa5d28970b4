#include "data/dataset/dataset_edges.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/edge_buckets.h"
#include "data/dataset/edge_features.h"
#include "data/dataset/edge_memory.h"

/* Lists */

Status edge_list_reserve(EdgeList *list, int64_t capacity) {
    if (capacity <= list->capacity)
        return STATUS_OK;
    TRY_RESIZE(list->sources, capacity);
    TRY_RESIZE(list->targets, capacity);
    if (list->weighted)
        TRY_RESIZE(list->weights, capacity);
    if (list->typed)
        TRY_RESIZE(list->types, capacity);
    list->capacity = capacity;
    return STATUS_OK;
}

Status edge_list_grow(EdgeList *list, int64_t count) {
    TRY(edge_memory_check_list(list, count));
    return edge_list_reserve(list, max_i64(1024, memory_room_to_grow(count)));
}

Status edge_list_add(EdgeList *list, Node source, Node target, float weight) {
    if (list->count == list->capacity)
        TRY(edge_list_grow(list, list->count + 1));
    list->sources[list->count] = source;
    list->targets[list->count] = target;
    if (list->weighted)
        list->weights[list->count] = weight;
    list->count++;
    return STATUS_OK;
}

Status edge_list_add_typed(EdgeList *list, Node source, Node target, float weight, uint16_t type) {
    TRY(edge_list_add(list, source, target, weight));
    list->types[list->count - 1] = type;
    return STATUS_OK;
}

static Status read_list(void *state, const EdgeBlock *block) {
    const EdgeList *list = state;
    if (block->sources)
        memcpy(block->sources, list->sources + block->first, block->count * sizeof(Node));
    memcpy(block->targets, list->targets + block->first, block->count * sizeof(Node));
    if (block->weights)
        memcpy(block->weights, list->weights + block->first, block->count * sizeof(float));
    if (block->types)
        memcpy(block->types, list->types + block->first, block->count * sizeof(uint16_t));
    return STATUS_OK;
}

EdgeStream edge_list_stream(EdgeList *list, const char *name) {
    return (EdgeStream){name, list->count, list->weighted, read_list,
                        list, list->typed, true,           &list->features};
}

void edge_list_free(EdgeList *list) {
    free(list->sources);
    free(list->targets);
    free(list->weights);
    free(list->types);
    edge_features_close(&list->features);
    *list = (EdgeList){0};
}

/* Rows */

/* Of the edges [first, end), which repeat one another. */
static float add_weights(const float *weights, int64_t first, int64_t end) {
    double sum = 0;
    for (int64_t i = first; i < end; i++)
        sum += weights[i];
    return (float)sum;
}

/* A sorted bucket on its way to rows, which begin at the bucket's start and have sources in the
 * place of keys. They never overtake the keys that are still to be read. */
typedef struct {
    KeyedEdges from, to;
    int64_t length; /* of `from` */
    int source_bits;
    int64_t first_row, rows;
    int64_t *ends; /* [rows] counted from the bucket's start; 0 for an empty row */
} RowMaker;

static void merge_bare_repeats(RowMaker maker) {
    int64_t kept = 0, previous = -1;
    for (int64_t i = 0; i < maker.length; i++) {
        uint32_t key = maker.from.keys[i];
        maker.to.keys[kept] = (uint32_t)key_source(key, maker.source_bits);
        kept += key != previous;
        maker.ends[key >> maker.source_bits] = kept;
        previous = key;
    }
}

static void merge_repeats(RowMaker maker) {
    KeyedEdges from = maker.from, to = maker.to;
    for (int64_t first = 0, end = 1, kept = 0; first < maker.length; first = end++) {
        uint32_t key = from.keys[first];
        while (end < maker.length && from.keys[end] == key &&
               (!from.types || from.types[end] == from.types[first]))
            end++;
        to.keys[kept] = (uint32_t)key_source(key, maker.source_bits);
        if (from.weights && to.weights)
            to.weights[kept] =
                end > first + 1 ? add_weights(from.weights, first, end) : from.weights[first];
        if (from.types && to.types)
            to.types[kept] = from.types[first];
        maker.ends[key >> maker.source_bits] = ++kept;
    }
}

/* Merges the bucket with the dataset's rows. Which of the two has the next edge cannot be
 * predicted, so nothing branches on that. */
static void merge_with_rows(RowMaker maker, const Dataset *dataset) {
    const Node *sources = dataset->sources;
    const float *weights = dataset->weights;
    KeyedEdges from = maker.from, to = maker.to;
    int64_t kept = 0, at = 0, edge = dataset->offsets[maker.first_row];
    for (int64_t row = 0; row < maker.rows; row++) {
        int64_t end = dataset->offsets[maker.first_row + row + 1], base = row << maker.source_bits;
        for (; edge < end && at < maker.length; kept++) {
            int64_t own = sources[edge], other = from.keys[at] - base;
            to.keys[kept] = (uint32_t)min_i64(own, other);
            if (weights && from.weights && to.weights)
                to.weights[kept] = own <= other ? weights[edge] : from.weights[at];
            edge += own <= other;
            at += other <= own;
        }
        for (; edge < end; edge++, kept++) {
            to.keys[kept] = (uint32_t)sources[edge];
            if (weights && to.weights)
                to.weights[kept] = weights[edge];
        }
        for (; at < maker.length && from.keys[at] >> maker.source_bits == row; at++, kept++) {
            to.keys[kept] = (uint32_t)(from.keys[at] - base);
            if (from.weights && to.weights)
                to.weights[kept] = from.weights[at];
        }
        maker.ends[row] = kept;
    }
}

/* Leaves where each of the bucket's rows ends in the dataset's offsets, as in a RowMaker. */
static void make_rows(const EdgeBuckets *buckets, int64_t bucket, const Dataset *others,
                      BucketScratch *scratch, Dataset *dataset) {
    int64_t first_row = bucket << buckets->row_bits;
    RowMaker maker = {.from = edge_buckets_sort(buckets, bucket, scratch),
                      .to = edge_buckets_from(buckets, buckets->starts[bucket]),
                      .length = edge_buckets_length(buckets, bucket),
                      .source_bits = buckets->source_bits,
                      .first_row = first_row,
                      .rows = min_i64(INT64_C(1) << buckets->row_bits, dataset->nodes - first_row),
                      .ends = dataset->offsets + first_row + 1};
    memset(maker.ends, 0, (size_t)maker.rows * sizeof *maker.ends);
    if (others)
        merge_with_rows(maker, others);
    else if (maker.from.weights || maker.from.types)
        merge_repeats(maker);
    else
        merge_bare_repeats(maker);
    for (int64_t row = 1; row < maker.rows; row++)
        maker.ends[row] = max_i64(maker.ends[row], maker.ends[row - 1]);
}

static void move_values(void *values, size_t size, int64_t from, int64_t to, int64_t count) {
    if (values && from != to)
        memmove((char *)values + to * size, (char *)values + from * size, count * size);
}

/* Takes over the buckets' arrays, and closes the gaps that repeats have left. */
static void join_buckets(EdgeBuckets *buckets, Dataset *dataset) {
    KeyedEdges edges = buckets->edges;
    int64_t *offsets = dataset->offsets, rows = INT64_C(1) << buckets->row_bits;
    offsets[0] = 0;
    for (int64_t bucket = 0; bucket < buckets->count; bucket++) {
        int64_t first = bucket * rows, end = min_i64(first + rows, dataset->nodes);
        int64_t from = buckets->starts[bucket], to = offsets[first];
        move_values(edges.keys, sizeof *edges.keys, from, to, offsets[end]);
        move_values(edges.weights, sizeof *edges.weights, from, to, offsets[end]);
        move_values(edges.types, sizeof *edges.types, from, to, offsets[end]);
        for (int64_t row = first; row < end; row++)
            offsets[row + 1] += to;
    }
    int64_t kept = dataset->edges = offsets[dataset->nodes];
    dataset->sources = memory_resize(edges.keys, kept, sizeof(Node));
    dataset->weights = edges.weights ? memory_resize(edges.weights, kept, sizeof(float)) : NULL;
    dataset->edge_types = edges.types ? memory_resize(edges.types, kept, sizeof(uint16_t)) : NULL;
    buckets->edges = (KeyedEdges){0};
}

/* `others` has further edges, or is NULL. */
static Status build(const EdgeStream *stream, const Dataset *others, const char *label,
                    Dataset *dataset) {
    EdgeBuckets buckets;
    Status status =
        edge_buckets_fill(stream, dataset->nodes, others ? others->offsets : NULL, label, &buckets);
    if (status == STATUS_OK)
        status = memory_try_aligned((void *)&dataset->offsets,
                                    (dataset->nodes + 1) * (int64_t)sizeof(int64_t));
    if (status == STATUS_OK) {
#pragma omp parallel if (stream->count >= THREADED_EDGES)
        {
            BucketScratch scratch = {0};
#pragma omp for schedule(dynamic, 4)
            for (int64_t bucket = 0; bucket < buckets.count; bucket++)
                make_rows(&buckets, bucket, others, &scratch, dataset);
            bucket_scratch_free(&scratch);
        }
        join_buckets(&buckets, dataset);
    }
    edge_buckets_free(&buckets);
    return status;
}

Status edges_build(const EdgeStream *stream, Dataset *dataset, int64_t *merged) {
    TRY(edge_memory_check_stream(stream, dataset->nodes));
    TRY(build(stream, NULL, "Ordering edges", dataset));
    *merged = stream->count - dataset->edges;
    for (int64_t edge = 0; dataset->weights && edge < dataset->edges; edge++)
        if (!isfinite(dataset->weights[edge]))
            return FAIL_INPUT("%s: the weights of a repeated edge add up to more than float32 "
                              "holds; scale the weights down",
                              stream->name);
    return edge_stream_width(stream) > 0 ? edge_features_place(stream, dataset) : STATUS_OK;
}

Status edges_unite(const Dataset *dataset, const EdgeStream *stream, const char *label,
                   Dataset *united) {
    REQUIRE(!stream->typed && stream->weighted == (dataset->weights != NULL));
    *united = (Dataset){.nodes = dataset->nodes};
    return build(stream, dataset, label, united);
}

int64_t edges_count_at(const Dataset *dataset, Node node, Node *other) {
    int64_t count = 0;
    for (Node target = 0; target < dataset->nodes; target++) {
        for (int64_t edge = dataset->offsets[target]; edge < dataset->offsets[target + 1]; edge++) {
            if (target == node || dataset->sources[edge] == node) {
                *other = target == node ? dataset->sources[edge] : target;
                count++;
            }
        }
    }
    return count;
}

void edges_free(Dataset *dataset) {
    free(dataset->offsets);
    free(dataset->sources);
    free(dataset->weights);
    free(dataset->edge_types);
    free(dataset->edge_attr);
    dataset->edge_attr = NULL;
    dataset->edge_types = NULL;
    dataset->offsets = NULL;
    dataset->sources = NULL;
    dataset->weights = NULL;
    dataset->edges = 0;
}
