/* Edge dropout for a block that outlasts the steps. Each step thins a copy of it on the device, and
 * the layers take that copy. No rank hears from another: all compute the same hashes.
 *
 * Each row that travels is given a node: its source, or for a partial sum its target. An entry
 * that only passes a row on thus looks like a self loop, and is always kept. */
#ifndef TRAIN_GRAPH_EDGE_DROPOUT_THINNED_BLOCK_H
#define TRAIN_GRAPH_EDGE_DROPOUT_THINNED_BLOCK_H

#include "train/graph/block.h"
#include "train/graph/edge_dropout/dataset_sources.h"

typedef struct ThinnedBlock ThinnedBlock;

/* All but the first must outlast the thinned block. */
typedef struct {
    const DatasetSources *sources;
    const RowOrder *order;
    Tensor nodes; /* I32 [the order's rows, 1]: their indices in the dataset */
    Block *full;
    BlockShape shape; /* that it was built with */
    /* Or NULL: that of an earlier layer, which is thinned first and lends the nodes' scales. */
    const ThinnedBlock *lender;
} ThinnedBlockRequest;

/* Collective. */
ThinnedBlock *thinned_block_new(const Device *device, const ThinnedBlockRequest *request);
/* For the layers. It has all edges, and no valid scales, until it is first thinned. */
Block *thinned_block_of(ThinnedBlock *thinned);
/* Local, and for inside a pass. */
void thinned_block_update(const ThinnedBlock *thinned, const Device *device, EdgeDropout dropout);
/* After the step, likewise. Until then the full block is not fit for use. */
void thinned_block_restore(const ThinnedBlock *thinned, const Device *device);
/* Accepts NULL. */
void thinned_block_free(ThinnedBlock *thinned, const Device *device);

/* For a counted graph: all memory but that of the copies, which block_count has. */
void thinned_block_count(const RankGraph *graph, const Block *full, BlockShape shape,
                         int targets_level, int sources_level);

#endif
