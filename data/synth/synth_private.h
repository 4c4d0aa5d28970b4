/* What the untyped and the typed generator share. */
#ifndef DATA_SYNTH_SYNTH_PRIVATE_H
#define DATA_SYNTH_SYNTH_PRIVATE_H

#include "base/random.h"
#include "data/dataset/dataset_edges.h"

/* Shares of the edges, and of the nodes. */
#define IN_SMALL_COMMUNITY 0.6
#define IN_LARGE_COMMUNITY 0.3
#define CLASS_FOLLOWS_COMMUNITY 0.8

static inline double unit_at(uint64_t key, int64_t position) {
    return random_unit(random_at(key, position));
}

/* Samples places in proportion to their weights. */
typedef struct {
    int64_t nodes;
    double *below; /* [nodes + 1] the weight of all earlier places */
    Node *guide;   /* [total weight + 1] the place at each whole weight; no place weighs below 1 */
} Sampler;

/* The weights follow Pareto's law with this shape, up to `most`. */
Sampler sampler_new(uint64_t key, int64_t nodes, double shape, double most);
Node sampler_sample(const Sampler *sampler, int64_t first, int64_t end, double unit);
void sampler_free(Sampler *sampler);

typedef struct {
    int64_t nodes; /* every place is below this */
    int64_t pairs;
    bool two_types; /* so equal places make no loop */
    uint64_t sample_key, thinning_key;
    /* Fills sources[count] and targets[count] with places. Loops and repeats are allowed. */
    void (*sample)(const void *state, uint64_t key, int64_t count, Node *sources, Node *targets);
    const void *state;
    const Node *source_index, *target_index; /* by place */
} PairRequest;

/* Fills an empty list with distinct pairs of indices, at least 99% of those asked for unless it
 * gives notice. */
MUST_CHECK Status synth_pairs(const PairRequest *request, EdgeList *pairs);
/* [nodes] the index of each place. The caller frees it. */
Node *synth_shuffle(uint64_t key, int64_t nodes);
/* For the dataset's nodes, width and count of classes. Copies classes[nodes]. */
FeatureReader synth_features(uint64_t key, const Dataset *dataset, const int32_t *classes);
MUST_CHECK Status synth_check_scale(double scale, int64_t nodes);

MUST_CHECK Status synth_mag(double scale, uint64_t seed, Dataset *dataset);

#endif
