#include "data/dataset/dataset_mirror.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/csr.h"
#include "data/dataset/edge_buckets.h"

/* Some edges of each row, as a stream */

typedef struct {
    const Dataset *dataset;
    const int64_t *offsets; /* [nodes + 1] of the chosen edges */
    bool are_last;          /* in their rows, and else first */
} Choice;

static int64_t find_row(const int64_t *offsets, int64_t rows, int64_t edge) {
    int64_t row = 0;
    for (int64_t left = rows; left > 1; left -= left / 2)
        row += offsets[row + left / 2] <= edge ? left / 2 : 0;
    return row;
}

static void read_choice(const Choice *choice, EdgeBlock block) {
    const Dataset *dataset = choice->dataset;
    const int64_t *offsets = choice->offsets;
    int64_t row = find_row(offsets, dataset->nodes, block.first);
    for (int64_t i = 0; i < block.count; row++) {
        int64_t end = min_i64(block.count, offsets[row + 1] - block.first);
        int64_t side = row + choice->are_last;
        int64_t shift = block.first + dataset->offsets[side] - offsets[side];
        for (; i < end; i++) {
            if (block.sources)
                block.sources[i] = dataset->sources[shift + i];
            if (block.targets)
                block.targets[i] = (Node)row;
            if (block.weights)
                block.weights[i] = dataset->weights[shift + i];
        }
    }
}

static Status read_reverses(void *choice, const EdgeBlock *block) {
    read_choice(choice, (EdgeBlock){block->first, block->count, block->targets, block->sources,
                                    .weights = block->weights});
    return STATUS_OK;
}

/* Counting one-way edges. Of an edge and its reverse, one comes from a lower node and one from a
 * higher one, so it is enough to look for the reverses of the rarer kind. */

typedef struct {
    int64_t from_lower, from_higher;
} Directions;

static int64_t count_below(const Dataset *dataset, int64_t row, int64_t bound) {
    const Node *sources = dataset->sources + dataset->offsets[row];
    int64_t left = dataset->offsets[row + 1] - dataset->offsets[row], below = 0;
    for (; left > 1; left -= left / 2)
        below += sources[below + left / 2] < bound ? left / 2 : 0;
    return below + (left > 0 && sources[below] < bound);
}

static Directions directions_in_row(const Dataset *dataset, int64_t row) {
    int64_t lower = count_below(dataset, row, row), edge = dataset->offsets[row] + lower;
    while (edge < dataset->offsets[row + 1] && dataset->sources[edge] == row)
        edge++;
    return (Directions){lower, dataset->offsets[row + 1] - edge};
}

static Directions count_directions(const Dataset *dataset) {
    int64_t lower = 0, higher = 0;
#pragma omp parallel for reduction(+ : lower, higher) if (dataset->edges >= THREADED_EDGES)
    for (int64_t row = 0; row < dataset->nodes; row++) {
        Directions found = directions_in_row(dataset, row);
        lower += found.from_lower;
        higher += found.from_higher;
    }
    return (Directions){lower, higher};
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

static Status count_two_way(const Dataset *dataset, Directions directions, int64_t *two_way) {
    int64_t nodes = dataset->nodes, *offsets = NULL, found = 0;
    bool from_higher = directions.from_higher < directions.from_lower;
    TRY(memory_try_aligned((void *)&offsets, (nodes + 1) * (int64_t)sizeof *offsets));
    offsets[0] = 0;
#pragma omp parallel for if (dataset->edges >= THREADED_EDGES)
    for (int64_t row = 0; row < nodes; row++) {
        Directions in_row = directions_in_row(dataset, row);
        offsets[row + 1] = from_higher ? in_row.from_higher : in_row.from_lower;
    }
    csr_sum_lengths(offsets, nodes);
    Choice rarer = {dataset, offsets, from_higher};
    EdgeStream stream = {
        .count = offsets[nodes], .read = read_reverses, .state = &rarer, .is_in_memory = true};
    EdgeBuckets reverses;
    Status status = edge_buckets_fill(&stream, nodes, "Finding one-way edges", &reverses);
    free(offsets);
    if (status == STATUS_OK) {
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
    *two_way = found;
    return status;
}

int64_t edges_count_one_way(const Dataset *dataset) {
    Directions directions = count_directions(dataset);
    int64_t two_way = 0;
    if (directions.from_lower > 0 && directions.from_higher > 0 &&
        count_two_way(dataset, directions, &two_way) != STATUS_OK)
        error_fatal("%s", error_message());
    return directions.from_lower + directions.from_higher - two_way;
}

/* Mirroring */

/* The edges, and then their reverses. */
static Status read_both_ways(void *state, const EdgeBlock *block) {
    const Choice *all = state;
    int64_t edges = all->dataset->edges;
    EdgeBlock forward = *block;
    int64_t split = forward.count = min_i64(block->count, max_i64(0, edges - block->first));
    read_choice(all, forward);
    return read_reverses(
        state, &(EdgeBlock){block->first + split - edges, block->count - split,
                            block->sources ? block->sources + split : NULL, block->targets + split,
                            .weights = block->weights ? block->weights + split : NULL});
}

static Status copy_with_reverses(const Dataset *dataset, Dataset *copy) {
    Choice all = {dataset, dataset->offsets, false};
    EdgeStream stream = {.count = 2 * dataset->edges,
                         .weighted = dataset->weights != NULL,
                         .read = read_both_ways,
                         .state = &all,
                         .is_in_memory = true};
    *copy = (Dataset){.nodes = dataset->nodes};
    return edges_build_distinct(&stream, "Adding reverse edges", copy);
}

Dataset edges_mirrored_copy(const Dataset *dataset) {
    Dataset copy;
    if (copy_with_reverses(dataset, &copy) != STATUS_OK)
        error_fatal("%s", error_message());
    return copy;
}

Status edges_mirror(Dataset *dataset) {
    REQUIRE(!dataset->edge_types);
    Directions directions = count_directions(dataset);
    if (directions.from_lower == directions.from_higher) {
        int64_t two_way = 0;
        TRY(count_two_way(dataset, directions, &two_way));
        if (two_way == 2 * directions.from_lower)
            return STATUS_OK;
    }
    Dataset mirrored;
    TRY(copy_with_reverses(dataset, &mirrored));
    edges_free(dataset);
    dataset->edges = mirrored.edges;
    dataset->offsets = mirrored.offsets;
    dataset->sources = mirrored.sources;
    dataset->weights = mirrored.weights;
    return STATUS_OK;
}
