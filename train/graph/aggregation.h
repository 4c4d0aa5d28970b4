/* What a layer needs of the graph. Blocks, plans and samples know a layer's type only by this. */
#ifndef TRAIN_GRAPH_AGGREGATION_H
#define TRAIN_GRAPH_AGGREGATION_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    EDGE_NORM_NONE,      /* the sum */
    EDGE_NORM_MEAN,      /* over a target's in-edges */
    EDGE_NORM_SYMMETRIC, /* by the roots of both ends' degrees, which count one self loop */
} EdgeNorm;

/* Zeroed for a layer that looks at no edges, and so has neither a block nor a halo. */
typedef struct {
    bool uses_edges;
    EdgeNorm norm;
    bool adds_loops;   /* each node gets exactly one self loop */
    bool adds_own_row; /* as one more entry, beside any self loop that the graph has */
    bool uses_weights;
    bool by_relation; /* a mean for each relation, as in train/graph/type_segments.h */
    /* Its messages depend on both ends of an edge, as with attention. So the halo has the sources'
     * own rows and no partial sums, and in training their indices in the dataset too. */
    bool per_edge;
    bool takes_max; /* of the sources, in each column. Needs `per_edge` */
    /* It takes Shard.edge_attr itself. Other models get each node's mean over its in-edges. */
    bool uses_edge_features;
    /* The columns of the edges' features that its block's entries have, or 0. A model sets it from
     * its data. An added loop gets the mean of its node's other edges in the block. */
    int32_t edge_features;
} Aggregation;

/* Whether a block has an entry for each target's own row. */
static inline bool aggregation_has_diagonal(Aggregation aggregation) {
    return aggregation.adds_loops || aggregation.adds_own_row;
}

/* Whether its results grow with the degrees. */
static inline bool aggregation_sums(Aggregation aggregation) {
    return aggregation.uses_edges && aggregation.norm == EDGE_NORM_NONE && !aggregation.per_edge &&
           !aggregation.by_relation;
}

#endif
