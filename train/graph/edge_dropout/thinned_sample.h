/* Edge dropout for a batch, which drops edges on the host before it has blocks. On any thread. */
#ifndef TRAIN_GRAPH_EDGE_DROPOUT_THINNED_SAMPLE_H
#define TRAIN_GRAPH_EDGE_DROPOUT_THINNED_SAMPLE_H

#include "kernels/dropout.h"
#include "train/graph/edge_dropout/dataset_sources.h"

/* Leaves the kept edges in a sample that owns its arrays. nodes[its rows] are in the shard. */
void thin_sample(RowEdges *sample, const int32_t *nodes, const DatasetSources *sources,
                 EdgeDropout dropout);

/* As block_node_scales in the thinned graph, for the nodes that a batch has met. */
typedef struct {
    RowOrder met;
    int32_t scaled; /* the leading ones of those */
    float *scales;  /* [the shard's nodes] */
} KeptScales;

KeptScales kept_scales_make(const RankGraph *graph);
/* Sets the scales of the nodes that have been added to `met`. */
void kept_scales_update(KeptScales *kept, const DatasetSources *sources, EdgeDropout dropout);
/* Both accept zeroed scales. */
void kept_scales_clear(KeptScales *kept);
void kept_scales_free(KeptScales *kept);

#endif
