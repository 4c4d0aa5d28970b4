#include "data/dataset/dataset_mirror.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/csr.h"
#include "data/dataset/edge_buckets.h"
#include "data/dataset/edge_features.h"

/* Counting one-way edges. Of an edge and its reverse, one comes from a lower node and one from a
 * higher one, so it is enough to look for the reverses of the rarer kind. */

/* Some edges of each row. */
typedef struct {
    const Dataset *dataset;
    const int64_t *offsets; /* [nodes + 1] of the chosen edges */
    bool are_last;          /* in their rows, and else first */
} Choice;

static Status read_chosen_reverses(void *state, const EdgeBlock *block) {
    enum { STRIDE = 16 };
    const Choice *choice = state;
    const Dataset *dataset = choice->dataset;
    const int64_t *offsets = choice->offsets;
    int64_t first = block->first, count = block->count;
    if (block->sources)
        csr_list_rows(offsets, dataset->nodes, first, count, block->sources);
    for (int64_t row = csr_find_row(offsets, dataset->nodes, first), i = 0; i < count; row++) {
        int64_t end = min_i64(count, offsets[row + 1] - first), side = row + choice->are_last;
        int64_t edge = first + i + dataset->offsets[side] - offsets[side];
        /* A copy of a fixed size is faster, and the next row overwrites what is too much. */
        if (end - i <= STRIDE && i + STRIDE <= count && edge + STRIDE <= dataset->edges)
            memcpy(block->targets + i, dataset->sources + edge, STRIDE * sizeof(Node));
        else
            memcpy(block->targets + i, dataset->sources + edge, (size_t)(end - i) * sizeof(Node));
        i = end;
    }
    return STATUS_OK;
}

/* Also leaves each row's count of one kind in lengths[nodes], unless that is NULL. */
static Directions count_directions(const Dataset *dataset, bool from_higher, int64_t *lengths) {
    int64_t lower = 0, higher = 0;
#pragma omp parallel for reduction(+ : lower, higher) if (dataset->edges >= THREADED_EDGES)
    for (int64_t row = 0; row < dataset->nodes; row++) {
        Directions found = edges_directions_at(dataset, row);
        lower += found.from_lower;
        higher += found.from_higher;
        if (lengths)
            lengths[row] = from_higher ? found.from_higher : found.from_lower;
    }
    return (Directions){lower, dataset->edges - lower - higher, higher};
}

/* Passes edges up to `end` that come from below `source`, but not the graph's last few. How many
 * there are cannot be predicted, so they are counted a span at a time. */
static inline int64_t skip_below(const Dataset *dataset, int64_t edge, int64_t end, Node source) {
    enum { SPAN = 8 };
    for (int below = SPAN; below == SPAN && edge + SPAN <= dataset->edges; edge += below) {
        const Node *sources = dataset->sources + edge;
        int left = (int)min_i64(end - edge, SPAN);
        below = 0;
        for (int i = 0; i < SPAN; i++)
            below += (i < left) & (sources[i] < source);
    }
    return edge;
}

/* The bucket's reverses that are edges too, and those edges. Each row meets its reverses by rising
 * source, so a cursor for each row finds them without a search. */
static int64_t count_two_way_in(const Dataset *dataset, const EdgeBuckets *reverses, int64_t bucket,
                                int64_t *cursors) {
    int64_t first_row = bucket << reverses->row_bits, last = dataset->edges - 1, found = 0;
    int64_t rows = min_i64(INT64_C(1) << reverses->row_bits, dataset->nodes - first_row);
    const int64_t *offsets = dataset->offsets + first_row;
    const Node *sources = dataset->sources;
    memcpy(cursors, offsets, (size_t)rows * sizeof *cursors);
    for (int64_t i = reverses->starts[bucket]; i < reverses->starts[bucket + 1]; i++) {
        uint32_t key = reverses->edges.keys[i], row = key >> reverses->source_bits;
        Node source = key_source(key, reverses->source_bits);
        int64_t at = skip_below(dataset, cursors[row], offsets[row + 1], source);
        for (; (at < offsets[row + 1]) & (sources[min_i64(at, last)] <= source); at++)
            found += sources[at] == source;
        found += (at > offsets[row]) & (sources[max_i64(at - 1, 0)] == source);
        cursors[row] = at;
    }
    return found;
}

Status edges_try_count_one_way(const Dataset *dataset, int64_t *one_way) {
    int64_t nodes = dataset->nodes, *offsets = NULL, found = 0;
    TRY(memory_try_aligned((void *)&offsets, (nodes + 1) * (int64_t)sizeof *offsets));
    offsets[0] = 0;
    Directions all = count_directions(dataset, false, offsets + 1);
    /* A small difference would not repay another pass. */
    bool from_higher = all.from_higher < all.from_lower - all.from_lower / 8;
    if (from_higher)
        count_directions(dataset, true, offsets + 1);
    csr_sum_lengths(offsets, nodes);
    Choice rarer = {dataset, offsets, from_higher};
    EdgeStream stream = {.count = offsets[nodes],
                         .read = read_chosen_reverses,
                         .state = &rarer,
                         .is_in_memory = true};
    EdgeBuckets reverses;
    Status status = edge_buckets_fill(&stream, nodes, NULL, "Finding one-way edges", &reverses);
    free(offsets);
    if (status == STATUS_OK && stream.count > 0) {
#pragma omp parallel reduction(+ : found) if (dataset->edges >= THREADED_EDGES)
        {
            int64_t *cursors = NEW_ARRAY(int64_t, INT64_C(1) << reverses.row_bits);
#pragma omp for schedule(dynamic, 4)
            for (int64_t bucket = 0; bucket < reverses.count; bucket++)
                found += count_two_way_in(dataset, &reverses, bucket, cursors);
            free(cursors);
        }
    }
    edge_buckets_free(&reverses);
    *one_way = all.from_lower + all.from_higher - found;
    return status;
}

int64_t edges_count_one_way(const Dataset *dataset) {
    int64_t one_way = 0;
    if (edges_try_count_one_way(dataset, &one_way) != STATUS_OK)
        error_fatal("%s", error_message());
    return one_way;
}

/* Mirroring */

static Status read_reverses(void *state, const EdgeBlock *block) {
    const Dataset *dataset = state;
    size_t count = (size_t)block->count;
    if (block->sources)
        csr_list_rows(dataset->offsets, dataset->nodes, block->first, block->count, block->sources);
    memcpy(block->targets, dataset->sources + block->first, count * sizeof(Node));
    if (block->weights)
        memcpy(block->weights, dataset->weights + block->first, count * sizeof(float));
    return STATUS_OK;
}

static Status copy_with_reverses(const Dataset *dataset, Dataset *copy) {
    EdgeStream stream = {.count = dataset->edges,
                         .weighted = dataset->weights != NULL,
                         .read = read_reverses,
                         .state = (void *)dataset,
                         .is_in_memory = true};
    return edges_unite(dataset, &stream, "Adding reverse edges", copy);
}

Dataset edges_mirrored_copy(const Dataset *dataset) {
    Dataset copy;
    if (copy_with_reverses(dataset, &copy) != STATUS_OK)
        error_fatal("%s", error_message());
    return copy;
}

Status edges_mirror(Dataset *dataset) {
    REQUIRE(!dataset->edge_types);
    Directions directions = count_directions(dataset, false, NULL);
    if (directions.from_lower == directions.from_higher) {
        int64_t one_way = 0;
        TRY(edges_try_count_one_way(dataset, &one_way));
        if (one_way == 0)
            return STATUS_OK;
    }
    Dataset mirrored;
    Status status = copy_with_reverses(dataset, &mirrored);
    if (status == STATUS_OK && dataset->edge_attr)
        status = edge_features_mirror(dataset, &mirrored);
    edges_free(status == STATUS_OK ? dataset : &mirrored);
    TRY(status);
    dataset->edge_attr = mirrored.edge_attr;
    dataset->edges = mirrored.edges;
    dataset->offsets = mirrored.offsets;
    dataset->sources = mirrored.sources;
    dataset->weights = mirrored.weights;
    return STATUS_OK;
}
