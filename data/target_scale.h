/* A regression's model works on standardised targets. This turns the user's units into those, and
 * back. */
#ifndef DATA_TARGET_SCALE_H
#define DATA_TARGET_SCALE_H

#include "data/h5/h5.h"

/* Zeroed where the labels are classes. */
typedef struct {
    int32_t targets;
    double *mean, *deviation; /* [targets]; a constant target has the deviation 0 */
} TargetScale;

/* Of zeros. */
TargetScale target_scale_new(int32_t targets);
void target_scale_free(TargetScale *scale);

/* Each changes one node's values[targets] in place, and does nothing with a zeroed scale. NaN stays
 * NaN. */
void target_scale_apply(const TargetScale *scale, float *values);
void target_scale_undo(const TargetScale *scale, float *values);

/* As the arrays target_mean and target_deviation. Free the scale whatever the result. */
MUST_CHECK Status target_scale_write(H5File *file, const TargetScale *scale);
MUST_CHECK Status target_scale_read(H5File *file, int32_t targets, TargetScale *scale);

#endif
