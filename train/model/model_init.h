/* --init: an earlier model's weights and scaling, for data whose features may be in another order,
 * and may have other categories and indicators. A new one starts with weights of 0, unscaled. */
#ifndef TRAIN_MODEL_MODEL_INIT_H
#define TRAIN_MODEL_MODEL_INIT_H

#include "train/model/model_file.h"

/* Fills flat `values`, as model->values. Refuses a file whose parameters are not the model's, or
 * are for other features or classes. `now` describes the model and its data. Collective. */
MUST_CHECK Status model_init_values(const char *path, const Model *model, const ModelCard *now,
                                    const Device *device, float *values);
/* Free the scaling whatever the result. Local. */
MUST_CHECK Status model_init_scaling(const char *path, const Schema *data, Scaling *scaling);

/* `scale` comes as that of the train nodes, and takes the model's for each target where the two are
 * of a like size, so that the run starts with the model's predictions. `path` is
 * the model, or a copy of its scale. Local. */
MUST_CHECK Status model_init_target_scale(const char *path, bool is_copy, TargetScale *scale);

#endif
