/* The validation and test nodes that the model of --init was trained on. */
#ifndef TRAIN_RUN_OVERLAP_H
#define TRAIN_RUN_OVERLAP_H

#include "train/model/node_record.h"
#include "train/step/settings.h"

/* Sets left_out[the shard's nodes], which comes zeroed, for those that count in no score. Equal ids
 * may be chance, so this weighs labels and degrees, and asks where they leave it open. `earlier` is
 * rank 0's; `keys` and `positional` are from node_keys_of_shard. Collective, with the same status
 * on every rank. */
MUST_CHECK Status overlap_find(const TrainOptions *options, const NodeRecord *earlier,
                               const Shard *shard, const int64_t *keys, bool positional,
                               bool *left_out);

#endif
