/* How a block's cut edges cross between ranks: the matrices `send` and `apply`, without the scales
 * of the nodes. All calls are collective. */
#ifndef TRAIN_GRAPH_EXCHANGE_PLAN_H
#define TRAIN_GRAPH_EXCHANGE_PLAN_H

#include "kernels/sparse.h"
#include "train/graph/halo.h"

/* The caller takes over all of it. */
typedef struct {
    Sparse send;                           /* [rows sent, sources] */
    Sparse apply;                          /* [targets, rows received] */
    int64_t *send_starts, *receive_starts; /* [ranks + 1] */
} ExchangePlan;

/* Both take over `cut`, the edges from the halo's members to the targets: [targets, members]. */

/* Each member's row travels. */
ExchangePlan exchange_plan_plain(Sparse cut, const Halo *halo, const RowOrder *order,
                                 int32_t sources);
/* An edge crosses in the row of its source, or in a mean that the source's rank takes over its
 * edges to the target. A minimum vertex cover of each two ranks' edges says which, so no exact
 * exchange of such rows has fewer. */
ExchangePlan exchange_plan_by_cover(Sparse cut, const Halo *halo, const RowOrder *order,
                                    int32_t sources);

#endif
