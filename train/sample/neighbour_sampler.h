/* Samples neighbours, on the host or on a device. A node's sample is a function of the key and its
 * place in the dataset, so it is the same on any device and number of ranks and threads. Local. */
#ifndef TRAIN_SAMPLE_NEIGHBOUR_SAMPLER_H
#define TRAIN_SAMPLE_NEIGHBOUR_SAMPLER_H

#include "kernels/device.h"
#include "train/graph/aggregation.h"
#include "train/graph/rows.h"

enum { ALL_NEIGHBOURS = -1 }; /* as a fanout */

/* What all samples from one graph for one aggregation share. */
typedef struct {
    SampleGraph graph; /* the shard's arrays, and loop places of its own */
    bool weighs;       /* the sampled edges */
    const Accelerator *accelerator;
    DeviceSampler *on_device; /* where the accelerator samples */
} NeighbourSampler;

NeighbourSampler neighbour_sampler_make(const Shard *shard, Aggregation aggregation);
/* Pins the graph where it lies, and from now on has the device sample from it. Does nothing on the
 * host's own back ends. The shard must outlast the sampler. */
void neighbour_sampler_use_device(NeighbourSampler *sampler, const Device *device);
void neighbour_sampler_free(NeighbourSampler *sampler);

/* Up to `fanout` in-edges for each of nodes[count], without replacement and in their own order.
 * Where weights are used, they weigh as much more as they are fewer. Free them with
 * neighbours_free, whatever the result. On any thread, but on one at a time for each sampler. */
MUST_CHECK Status neighbours_sample(const NeighbourSampler *sampler, uint64_t key, int32_t fanout,
                                    const int32_t *nodes, int32_t count, RowEdges *sampled);
void neighbours_free(RowEdges *edges);

#endif
