/* Draws neighbours, on the host or on a device. A node's sample is a function of the key and its
 * place in the dataset, so it is the same on any device and number of ranks and threads. Local. */
#ifndef TRAIN_SAMPLE_NEIGHBOUR_SAMPLER_H
#define TRAIN_SAMPLE_NEIGHBOUR_SAMPLER_H

#include "kernels/device.h"
#include "train/graph/rows.h"
#include "train/sample/fanouts.h"

/* What all draws from one graph for one kind of layer share. */
typedef struct {
    DrawGraph graph; /* the shard's arrays, and loop places of its own */
    LayerKind kind;
    const Accelerator *accelerator;
    Drawer *drawer; /* where the accelerator draws */
} Urn;

Urn urn_make(const Shard *shard, LayerKind kind);
/* Pins the graph where it lies, and from now on has the device draw from it. Does nothing on the
 * host's own back ends. The shard must outlast the urn. */
void urn_hand_to(Urn *urn, const Device *device);
void urn_free(Urn *urn);

/* Up to `fanout` in-edges for each of nodes[count], without replacement and in their own order. For
 * GCN they weigh as much more as they are fewer. Free the result with drawn_free. On any thread,
 * but on one at a time for each urn. */
RowEdges urn_draw(const Urn *urn, uint64_t key, int32_t fanout, const int32_t *nodes,
                  int32_t count);
void drawn_free(RowEdges *edges);

#endif
