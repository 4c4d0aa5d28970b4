/* The plan of one batch: some seeds, and the neighbours sampled for them through some layers.
 *
 * It grows from the last layer back. Each graph layer takes a local turn, which any thread may
 * take, and then an exchange of ids. One more turn ends it. */
#ifndef TRAIN_SAMPLE_BATCH_H
#define TRAIN_SAMPLE_BATCH_H

#include "train/graph/edge_dropout/thinned_sample.h"
#include "train/plan/plan.h"
#include "train/sample/neighbour_sampler.h"

/* What all batches of a graph share. It borrows all but the last three. */
typedef struct {
    const Stack *stack;
    const RankGraph *graph; /* with its edges */
    const InputTables *inputs;
    const LabelTable *labels; /* NULL, until its maker sets it for a model that takes labels */
    const int32_t *fanouts;   /* [layers], for the graph layers; NULL takes all neighbours */
    bool training;
    bool drops_input; /* false, until its maker sets it */
    double edge_dropout;
    DatasetSources dataset_sources; /* with edge dropout */
    NeighbourSampler neighbour_sampler;
    float *node_scales;
} BatchSource;

BatchSource batch_source_make(const Stack *stack, const RankGraph *graph, const InputTables *inputs,
                              const int32_t *fanouts, bool training);
/* Before any batch is opened. Collective. */
void batch_source_drop_edges(BatchSource *source, double rate);
/* Accepts a zeroed source. */
void batch_source_free(BatchSource *source);

typedef struct {
    const BatchSource *source;
    const InputTables *inputs; /* of its first layer */
    Plan plan;
    uint64_t key;
    EdgeDropout edge_dropout; /* zeroed, until its maker sets it */
    KeptScales kept_scales;   /* in the place of the source's, with edge dropout */
    int layer;                /* the one being sampled; below the plan's first once it is whole */
    RowEdges sampled;
    Halo halo;
    Node *halo_nodes;
    Node *nodes; /* the plan's, until they are uploaded */
} Batch;

/* Its memory serves one batch after another. */
void batch_open(Batch *batch, const BatchSource *source);
/* Accepts a zeroed batch. */
void batch_close(Batch *batch, const Device *device);

/* Whether layer k, as the first of a batch, aggregates the rows of `inputs` where they lie. Its
 * sources then need neither rows in the batch nor copies. */
bool batch_reads_table(const BatchSource *source, const InputTables *inputs, int k);

/* Starts an empty batch for the layers [first_layer, end_layer), the first of which reads `inputs`.
 * Add the seeds to its order. */
void batch_begin(Batch *batch, const Device *device, uint64_t key, const InputTables *inputs,
                 int first_layer, int end_layer);
/* After a failure the batch can only be begun anew, or closed. */
MUST_CHECK Status batch_take_turn(Batch *batch);
/* Collective. */
void batch_exchange(Batch *batch);

/* In the place of the turns, for a batch of one layer that reads its table. The block is that of an
 * earlier batch with the same seeds and edges, and is borrowed. */
void batch_take_block(Batch *batch, Block *block);

/* For a counted graph, in the place of the seeds and the turns: the largest whole batch that has so
 * many seeds of the level on all ranks and on this one, and at most so many edges in a rank's
 * layer. */
void batch_count(Batch *batch, int level, int64_t all_seeds, int64_t seeds, int64_t most_edges);

static inline bool batch_is_whole(const Batch *batch) {
    return batch->layer < batch->plan.first_layer;
}

/* Makes the plan of a whole batch fit to run. Collective. */
void batch_upload(Batch *batch, const Engine *engine);

#endif
