/* The undirected graph that partitioning and ordering work on. */
#ifndef PARTITION_GRAPH_H
#define PARTITION_GRAPH_H

#include "data/dataset.h"

/* Each edge is listed at both ends, once. There are no self loops. */
typedef struct {
    int32_t nodes;
    int64_t *offsets; /* [nodes + 1] */
    Node *neighbors;  /* [offsets[nodes]] */
    /* A contracted graph has these three. In a plain one they are NULL: use the functions below. */
    float *weights;   /* [offsets[nodes]] the plain edges that an edge stands for */
    int32_t *sizes;   /* [nodes] the plain nodes that a node stands for */
    int64_t *volumes; /* [nodes] the sum of their degrees */
    bool borrowed;    /* offsets and neighbors belong to someone else */
} Graph;

static inline float graph_weight(const Graph *graph, int64_t edge) {
    return graph->weights ? graph->weights[edge] : 1.0F;
}

static inline int32_t graph_size(const Graph *graph, Node node) {
    return graph->sizes ? graph->sizes[node] : 1;
}

static inline int64_t graph_volume(const Graph *graph, Node node) {
    return graph->volumes ? graph->volumes[node] : graph->offsets[node + 1] - graph->offsets[node];
}

/* The dataset's edges in both directions, without weights. Where the dataset has that form already
 * the graph borrows its arrays, so it must not outlive the dataset. */
Graph graph_from_dataset(const Dataset *dataset);
/* One node for each group; group_of[nodes] is below `groups`. */
Graph graph_contract(const Graph *graph, const int32_t *group_of, int32_t groups);
void graph_free(Graph *graph);

/* The weights of some nodes' edges, summed by the group at their other end. */
typedef struct {
    float *weights;  /* by group; 0 where there is no edge */
    int32_t *groups; /* [count] those with an edge, in the order met */
    int32_t count;
} Ties;

Ties ties_new(int32_t groups);
void ties_add_edges(Ties *ties, const Graph *graph, Node node, const int32_t *group_of);
void ties_clear(Ties *ties);
void ties_free(Ties *ties);

/* The nodes of group g are members[starts[g]] up to members[starts[g + 1]]. */
typedef struct {
    int64_t *starts; /* [groups + 1] */
    Node *members;   /* [nodes] */
} Members;

/* Within a group the nodes keep their place in order[nodes]; NULL stands for 0, 1, 2, ... */
Members members_list(const int32_t *group_of, int32_t nodes, int32_t groups, const Node *order);
void members_free(Members *members);

#endif
