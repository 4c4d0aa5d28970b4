/* The batches of sampled training, prepared on another thread while the steps before them run. They
 * depend on the seed and the data alone. Making one and taking a batch are collective. */
#ifndef TRAIN_SAMPLE_BATCH_SAMPLER_H
#define TRAIN_SAMPLE_BATCH_SAMPLER_H

#include "train/graph/targets.h"
#include "train/sample/batch.h"

typedef struct BatchSampler BatchSampler;

/* What a train node adds to the divisor of the loss. class_weights[classes] may be NULL. */
double loss_share(const RankGraph *graph, const float *class_weights, int32_t node);

/* A batch leaves out the seeds whose labels its step shows, at the rate `label_input`. The source
 * outlives the sampler. */
BatchSampler *batch_sampler_new(const BatchSource *source, const Targets *targets,
                                const float *class_weights, int64_t batch_size, double label_input);
int64_t batch_sampler_steps_per_epoch(const BatchSampler *sampler);

/* It lasts until the next one is taken. */
typedef struct {
    Plan *plan;
    double loss_divisor; /* of the seeds of all ranks */
    double seconds;      /* that both threads spent on sampling since the last batch */
} SampledBatch;

/* Steps count from 1, through all epochs. Fastest when they follow each other. After a failure the
 * sampler can only be freed. */
MUST_CHECK Status batch_sampler_take(BatchSampler *sampler, const Engine *engine, int64_t seed,
                                     int64_t step, SampledBatch *batch);
/* In its place for a counted graph: fills the sampler with the largest batches, and gives one. */
Plan *batch_sampler_count(BatchSampler *sampler, const Engine *engine);
/* Accepts NULL. */
void batch_sampler_free(BatchSampler *sampler, const Device *device);

#endif
