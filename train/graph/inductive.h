/* The graph that an inductive training step sees. */
#ifndef TRAIN_GRAPH_INDUCTIVE_H
#define TRAIN_GRAPH_INDUCTIVE_H

#include "train/graph/rank_graph.h"

typedef struct {
    RankGraph graph; /* has edges of its own, and borrows the rest */
    bool *seen;      /* [the shard's nodes]: neither validation nor test */
} InductiveGraph;

/* Keeps the edges between seen nodes. Collective. Free the graph whatever the result. */
MUST_CHECK Status inductive_graph_make(InductiveGraph *inductive, const RankGraph *whole);
/* Accepts a zeroed one. */
void inductive_graph_free(InductiveGraph *inductive);

#endif
