/* Node features on their way from the part files to the device. */
#ifndef TRAIN_INPUT_FEATURES_H
#define TRAIN_INPUT_FEATURES_H

#include "kernels/device.h"
#include "train/input/scaling.h"

/* Fills `out` with the scaled features of a group: node i's go to row places[i], where there is
 * such a row. The graph's added features follow them, unscaled. The group's own width does not
 * count. Collective. */
MUST_CHECK Status features_load(const Device *device, Tensor out, const RankGraph *graph,
                                FeatureGroup group, const int32_t *places, const Scaling *scaling);

#endif
