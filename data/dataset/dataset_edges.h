/* Builds a dataset's in-edges from edges in any order. Threaded, with one result for any number of
 * threads. */
#ifndef DATA_DATASET_DATASET_EDGES_H
#define DATA_DATASET_DATASET_EDGES_H

#include "data/csr.h"
#include "data/dataset/dataset.h"

/* Fewer are not worth a team of threads. */
enum { THREADED_EDGES = 1 << 16 };

/* Consecutive edges of a stream. A reader leaves out the arrays that are NULL. */
typedef struct {
    int64_t first, count;
    Node *sources, *targets; /* each in [0, nodes) */
    float *weights;          /* finite and not negative */
    uint16_t *types;
} EdgeBlock;

/* A row for each edge of a stream or a list, in its order. Zeroed where edges have no features. */
typedef struct {
    StringList names;     /* of the columns */
    FeatureReader reader; /* gives NaN for a missing value */
} EdgeFeatures;

/* Edges that can be read several times, front to back, so that nobody has to hold them: first the
 * targets alone, then everything, and once more to place their features. */
typedef struct {
    const char *name; /* for messages */
    int64_t count;
    bool weighted;
    Status (*read)(void *state, const EdgeBlock *block);
    void *state;
    bool typed;
    bool is_in_memory;            /* so threads may read any blocks at once, and no read fails */
    const EdgeFeatures *features; /* or NULL */
} EdgeStream;

static inline int64_t edge_stream_width(const EdgeStream *stream) {
    return stream->features ? stream->features->names.count : 0;
}

/* Edges in memory. A zeroed list is empty, unweighted and untyped. */
typedef struct {
    bool weighted, typed;
    int64_t count, capacity;
    Node *sources, *targets;
    float *weights;
    uint16_t *types;
    EdgeFeatures features; /* set once the list is complete */
} EdgeList;

MUST_CHECK Status edge_list_reserve(EdgeList *list, int64_t capacity);
/* For a list that is being read and has no room for `count` edges. It leaves room for more. */
MUST_CHECK Status edge_list_grow(EdgeList *list, int64_t count);
MUST_CHECK Status edge_list_add(EdgeList *list, Node source, Node target, float weight);
MUST_CHECK Status edge_list_add_typed(EdgeList *list, Node source, Node target, float weight,
                                      uint16_t type);
/* The stream borrows the list and the name. */
EdgeStream edge_list_stream(EdgeList *list, const char *name);
void edge_list_free(EdgeList *list);

/* Fills edges, offsets, sources, weights, features and types of a dataset that has its `nodes`.
 * Self loops stay. Repeats are merged, with their weights added and their features averaged;
 * *merged is how many edges that removed. */
MUST_CHECK Status edges_build(const EdgeStream *stream, Dataset *dataset, int64_t *merged);
/* Fills `united` in the same way, with the untyped edges of `dataset` and those of a stream that
 * has no repeats. An edge of both keeps the dataset's weight. `label` is for progress. */
MUST_CHECK Status edges_unite(const Dataset *dataset, const EdgeStream *stream, const char *label,
                              Dataset *united);
/* The edges from or to a node, which takes a pass over all. *other is the far end of one, if any.
 */
int64_t edges_count_at(const Dataset *dataset, Node node, Node *other);
/* Frees what edges_build filled. */
void edges_free(Dataset *dataset);

/* The place of an edge, or -1. `type` counts only where edges have types. */
static inline int64_t edges_find(const Dataset *dataset, Node source, Node target, uint16_t type) {
    const uint16_t *types = dataset->edge_types;
    int64_t low = dataset->offsets[target], end = dataset->offsets[(int64_t)target + 1];
    for (int64_t high = end; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (dataset->sources[middle] < source ||
            (types && dataset->sources[middle] == source && types[middle] < type))
            low = middle + 1;
        else
            high = middle;
    }
    return low < end && dataset->sources[low] == source && (!types || types[low] == type) ? low
                                                                                          : -1;
}

/* Counts of in-edges by their source. A node may have a loop in each relation. */
typedef struct {
    int64_t from_lower, loops, from_higher;
} Directions;

static inline Directions edges_directions_at(const Dataset *dataset, int64_t node) {
    const Node *sources = dataset->sources + dataset->offsets[node];
    int64_t count = dataset->offsets[node + 1] - dataset->offsets[node];
    int64_t lower = csr_count_below(sources, sizeof *sources, count, node), end = lower;
    while (end < count && sources[end] == node)
        end++;
    return (Directions){lower, end - lower, count - end};
}

#endif
