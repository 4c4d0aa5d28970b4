/* Finds the nodes that the model of --init was trained on. For rank 0 alone. */
#ifndef TRAIN_RUN_INIT_NODES_H
#define TRAIN_RUN_INIT_NODES_H

#include "train/model/node_record.h"
#include "train/step/settings.h"

/* From the resumed run's copy, else from the model, else from the data of the model's run, which
 * may be `now`. Tells where some are not known. Free the record whatever the result. */
MUST_CHECK Status init_nodes_find(const TrainOptions *options, const PartSet *now,
                                  NodeRecord *record);
/* Writes the copy. */
MUST_CHECK Status init_nodes_write(const char *path, const NodeRecord *record);

#endif
