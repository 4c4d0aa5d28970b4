#include "data/dataset/dataset_edges.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "data/csr.h"

enum {
    BLOCK_EDGES = 1 << 20,
    INSERTION_SORT_LENGTH = 32,
    RADIX_BITS = 8,
    RADIX = 1 << RADIX_BITS,
};

/* Edges in any order miss the cache at every step, so loops fetch this many edges ahead. */
static const int64_t AHEAD = 16;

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

Status edge_list_add(EdgeList *list, Node source, Node target, float weight) {
    if (list->count == list->capacity)
        TRY(edge_list_reserve(list, max_i64(1024, 2 * list->capacity)));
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
    return (EdgeStream){name, list->count, list->weighted, read_list, list, list->typed};
}

void edge_list_free(EdgeList *list) {
    free(list->sources);
    free(list->targets);
    free(list->weights);
    free(list->types);
    *list = (EdgeList){0};
}

/* Count, sum and scatter */

static Status count_in_edges(const EdgeStream *stream, Node *targets, Dataset *dataset) {
    for (int64_t first = 0; first < stream->count; first += BLOCK_EDGES) {
        EdgeBlock block = {first, min_i64(BLOCK_EDGES, stream->count - first), .targets = targets};
        TRY(stream->read(stream->state, &block));
        for (int64_t i = 0; i < block.count; i++) {
            __builtin_prefetch(dataset->offsets + targets[min_i64(i + 2 * AHEAD, block.count - 1)]);
            dataset->offsets[(int64_t)targets[i] + 1]++;
        }
        progress_update(first + block.count, NULL);
    }
    csr_sum_lengths(dataset->offsets, dataset->nodes);
    return STATUS_OK;
}

/* Returns false if a row overflows, which means that the second reading differs from the first. */
static bool scatter_block(const EdgeBlock *block, int64_t *next, Dataset *dataset) {
    bool fits = true;
    for (int64_t i = 0; i < block->count && fits; i++) {
        if (i + 2 * AHEAD < block->count) {
            __builtin_prefetch(next + block->targets[i + 2 * AHEAD]);
            __builtin_prefetch(dataset->offsets + block->targets[i + AHEAD] + 1);
            __builtin_prefetch(dataset->sources + next[block->targets[i + AHEAD]]);
        }
        int64_t target = block->targets[i];
        int64_t edge = next[target]++;
        fits = edge < dataset->offsets[target + 1];
        if (fits)
            dataset->sources[edge] = block->sources[i];
        if (fits && block->weights && dataset->weights)
            dataset->weights[edge] = block->weights[i];
        if (fits && block->types && dataset->edge_types)
            dataset->edge_types[edge] = block->types[i];
    }
    return fits;
}

static Status scatter_edges(const EdgeStream *stream, EdgeBlock block, Dataset *dataset) {
    int64_t *next = csr_copy_starts(dataset->offsets, dataset->nodes);
    Status status = STATUS_OK;
    for (; block.first < stream->count && status == STATUS_OK; block.first += BLOCK_EDGES) {
        block.count = min_i64(BLOCK_EDGES, stream->count - block.first);
        status = stream->read(stream->state, &block);
        if (status == STATUS_OK && !scatter_block(&block, next, dataset))
            status = FAIL_INPUT("%s changed while it was being read; try again", stream->name);
        progress_update(stream->count + block.first + block.count, NULL);
    }
    free(next);
    return status;
}

/* Sort and merge */

typedef struct {
    Node source;
    float weight;
} InEdge;

typedef struct {
    int64_t key; /* the source above the type */
    float weight;
} TypedEdge;

typedef struct {
    InEdge *edges; /* a row, and as much again to sort it in */
    TypedEdge *typed_edges;
    int64_t capacity; /* of the one in use */
} RowScratch;

static void insertion_sort(InEdge *edges, int64_t length) {
    for (int64_t i = 1; i < length; i++) {
        InEdge edge = edges[i];
        int64_t at = i;
        for (; at > 0 && edges[at - 1].source > edge.source; at--)
            edges[at] = edges[at - 1];
        edges[at] = edge;
    }
}

/* Returns the one of the two arrays that holds the result. */
static InEdge *radix_sort(InEdge *edges, InEdge *spare, int64_t length, int64_t nodes) {
    for (int shift = 0; (nodes - 1) >> shift > 0; shift += RADIX_BITS) {
        int64_t next[RADIX + 1] = {0};
        for (int64_t i = 0; i < length; i++)
            next[((edges[i].source >> shift) & (RADIX - 1)) + 1]++;
        csr_sum_lengths(next, RADIX);
        for (int64_t i = 0; i < length; i++)
            spare[next[(edges[i].source >> shift) & (RADIX - 1)]++] = edges[i];
        InEdge *sorted = spare;
        spare = edges;
        edges = sorted;
    }
    return edges;
}

static bool rises_strictly(const Node *sources, int64_t length) {
    for (int64_t i = 1; i < length; i++)
        if (sources[i - 1] >= sources[i])
            return false;
    return true;
}

static int compare_keys(const void *left, const void *right) {
    const TypedEdge *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

static int64_t tidy_typed_row(Node *sources, uint16_t *types, float *weights, int64_t length,
                              RowScratch *scratch) {
    TypedEdge *edges = scratch->typed_edges =
        memory_reserve(scratch->typed_edges, &scratch->capacity, length, sizeof(TypedEdge));
    bool rises = true;
    for (int64_t i = 0; i < length; i++) {
        edges[i] = (TypedEdge){(int64_t)sources[i] << 16 | types[i], weights ? weights[i] : 0};
        rises = rises && (i == 0 || edges[i - 1].key < edges[i].key);
    }
    if (rises)
        return length;
    qsort(edges, (size_t)length, sizeof *edges, compare_keys);
    int64_t kept = 0;
    for (int64_t i = 0; i < length; kept++) {
        int64_t key = edges[i].key;
        double sum = 0;
        for (; i < length && edges[i].key == key; i++)
            sum += edges[i].weight;
        sources[kept] = (Node)(key >> 16);
        types[kept] = (uint16_t)key;
        if (weights)
            weights[kept] = (float)sum;
    }
    return kept;
}

/* Sorts a row and merges its repeats, in place. Returns its new length. */
static int64_t tidy_row(Dataset *dataset, int64_t node, RowScratch *scratch) {
    int64_t length = dataset->offsets[node + 1] - dataset->offsets[node];
    Node *sources = dataset->sources + dataset->offsets[node];
    float *weights = dataset->weights ? dataset->weights + dataset->offsets[node] : NULL;
    if (rises_strictly(sources, length))
        return length;
    if (dataset->edge_types)
        return tidy_typed_row(sources, dataset->edge_types + dataset->offsets[node], weights,
                              length, scratch);

    scratch->edges = memory_reserve(scratch->edges, &scratch->capacity, 2 * length, sizeof(InEdge));
    InEdge *edges = scratch->edges;
    for (int64_t i = 0; i < length; i++)
        edges[i] = (InEdge){sources[i], weights ? weights[i] : 0};
    if (length <= INSERTION_SORT_LENGTH)
        insertion_sort(edges, length);
    else
        edges = radix_sort(edges, edges + length, length, dataset->nodes);

    int64_t kept = 0;
    for (int64_t i = 0; i < length; kept++) {
        sources[kept] = edges[i].source;
        double sum = 0;
        for (; i < length && edges[i].source == sources[kept]; i++)
            sum += edges[i].weight;
        if (weights)
            weights[kept] = (float)sum;
    }
    return kept;
}

static void close_gaps(Dataset *dataset, const int32_t *lengths) {
    int64_t nodes = dataset->nodes, *offsets = dataset->offsets;
    dataset->sources = csr_pack_values(dataset->sources, sizeof(Node), offsets, lengths, nodes);
    dataset->weights = csr_pack_values(dataset->weights, sizeof(float), offsets, lengths, nodes);
    dataset->edge_types =
        csr_pack_values(dataset->edge_types, sizeof(uint16_t), offsets, lengths, nodes);
    csr_pack_offsets(offsets, lengths, nodes);
    dataset->edges = offsets[nodes];
}

static void tidy_rows(Dataset *dataset) {
    int32_t *lengths = NEW_ARRAY(int32_t, dataset->nodes);
    int64_t kept = 0;
#pragma omp parallel reduction(+ : kept) if (dataset->edges >= THREADED_EDGES)
    {
        RowScratch scratch = {0};
#pragma omp for schedule(dynamic, 256)
        for (int64_t node = 0; node < dataset->nodes; node++) {
            lengths[node] = (int32_t)tidy_row(dataset, node, &scratch);
            kept += lengths[node];
        }
        free(scratch.edges);
        free(scratch.typed_edges);
    }
    if (kept < dataset->edges)
        close_gaps(dataset, lengths);
    free(lengths);
}

static Status order_edges(const EdgeStream *stream, EdgeList *buffer, Dataset *dataset) {
    int64_t offset_bytes = (dataset->nodes + 1) * (int64_t)sizeof(int64_t);
    TRY(edge_list_reserve(buffer, min_i64(stream->count, BLOCK_EDGES)));
    TRY(memory_try_aligned((void *)&dataset->offsets, offset_bytes));
    memset(dataset->offsets, 0, (size_t)offset_bytes);
    TRY(count_in_edges(stream, buffer->targets, dataset));
    dataset->edges = stream->count;
    TRY(memory_try_aligned((void *)&dataset->sources, stream->count * (int64_t)sizeof(Node)));
    dataset->weights = NULL;
    dataset->edge_types = NULL;
    if (stream->weighted)
        TRY_ARRAY(dataset->weights, stream->count);
    if (stream->typed)
        TRY_ARRAY(dataset->edge_types, stream->count);
    EdgeBlock block = {0, 0, buffer->sources, buffer->targets, buffer->weights, buffer->types};
    return scatter_edges(stream, block, dataset);
}

Status edges_build(const EdgeStream *stream, Dataset *dataset, int64_t *merged) {
    EdgeList buffer = {.weighted = stream->weighted, .typed = stream->typed};
    progress_begin("Ordering edges", 2 * stream->count);
    Status status = order_edges(stream, &buffer, dataset);
    progress_end();
    edge_list_free(&buffer);
    TRY(status);

    tidy_rows(dataset);
    *merged = stream->count - dataset->edges;
    for (int64_t edge = 0; dataset->weights && edge < dataset->edges; edge++)
        if (!isfinite(dataset->weights[edge]))
            return FAIL_INPUT("%s: the weights of a repeated edge add up to more than float32 "
                              "holds; scale the weights down",
                              stream->name);
    return STATUS_OK;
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
    dataset->edge_types = NULL;
    dataset->offsets = NULL;
    dataset->sources = NULL;
    dataset->weights = NULL;
    dataset->edges = 0;
}
