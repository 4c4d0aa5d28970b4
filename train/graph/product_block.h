/* An R-GCN block for a layer that first multiplies every source by every relation's weight. */
#ifndef TRAIN_GRAPH_PRODUCT_BLOCK_H
#define TRAIN_GRAPH_PRODUCT_BLOCK_H

#include "train/graph/block.h"

/* Fills a zeroed block, as block_make. Its input has the product of source i with relation r in row
 * i * relations + r, and a row that travels takes all its products along. */
void product_block_fill(Block *block, const Shard *shard, const RowOrder *order,
                        const RowEdges *edges, const Halo *halo, BlockShape shape);

#endif
