/* Synthetic stand-ins for well-known benchmark graphs: a degree-corrected block model with
 * heavy-tailed degrees, two levels of communities, labels that follow the larger ones, and shuffled
 * node order. */
#ifndef DATA_SYNTH_SYNTH_H
#define DATA_SYNTH_SYNTH_H

#include "data/dataset/dataset.h"

typedef enum {
    SYNTH_ARXIV,
    SYNTH_REDDIT,
    SYNTH_PRODUCTS,
    SYNTH_YELP,
    SYNTH_MAG, /* typed */
} SynthShape;

/* By SynthShape; ends with NULL. */
extern const char *const SYNTH_SHAPE_NAMES[];

/* `scale` multiplies nodes and edges. The result is the same for any number of threads, and its
 * features are made when they are read. */
MUST_CHECK Status synth_dataset(SynthShape shape, double scale, uint64_t seed, Dataset *dataset);

#endif
