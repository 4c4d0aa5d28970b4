/* --fanouts and --eval-fanouts: how many neighbours each layer samples. */
#ifndef TRAIN_MODEL_FANOUTS_H
#define TRAIN_MODEL_FANOUTS_H

#include "train/model/model.h"
#include "train/sample/neighbour_sampler.h"

/* Reads the value of `option`, the seeds' own fanout first. Gives one for each layer of the model,
 * which the caller frees whatever the result. */
MUST_CHECK Status fanouts_parse(const char *option, const char *text, const ModelSpec *spec,
                                int32_t **fanouts);

#endif
