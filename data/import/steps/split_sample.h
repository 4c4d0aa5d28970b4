/* Draws a split of the labelled nodes, stratified by class and stable by id. */
#ifndef DATA_IMPORT_STEPS_SPLIT_SAMPLE_H
#define DATA_IMPORT_STEPS_SPLIT_SAMPLE_H

#include "data/dataset/dataset.h"

/* Returns [nodes] of Split, which the caller frees. fractions[SPLIT_COUNT] are shares of the
 * labelled nodes. The Python package draws the same split. */
uint8_t *split_sample(const Dataset *dataset, const double *fractions, uint64_t seed);

#endif
