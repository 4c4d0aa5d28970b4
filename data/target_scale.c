#include "data/target_scale.h"

#include <math.h>

#include "base/memory.h"

static const char MEAN[] = "target_mean", DEVIATION[] = "target_deviation";

/* Its square is far from overflow, so that one wild validation or test value fails no run. */
static const double FARTHEST = 1e15;

TargetScale target_scale_new(int32_t targets) {
    return (TargetScale){targets, NEW_ZEROED(double, targets), NEW_ZEROED(double, targets)};
}

void target_scale_free(TargetScale *scale) {
    free(scale->mean);
    free(scale->deviation);
    *scale = (TargetScale){0};
}

void target_scale_apply(const TargetScale *scale, float *values) {
    for (int32_t c = 0; c < scale->targets; c++) {
        if (isnan(values[c]))
            continue;
        double deviation = scale->deviation[c];
        double standard = deviation > 0 ? (values[c] - scale->mean[c]) / deviation : 0;
        values[c] = (float)(fabs(standard) < FARTHEST ? standard : copysign(FARTHEST, standard));
    }
}

void target_scale_undo(const TargetScale *scale, float *values) {
    for (int32_t c = 0; c < scale->targets; c++)
        values[c] = (float)(scale->mean[c] + scale->deviation[c] * values[c]);
}

Status target_scale_write(H5File *file, const TargetScale *scale) {
    if (scale->targets == 0)
        return STATUS_OK;
    TRY(h5_write(file, MEAN, H5_F64, H5_VECTOR(scale->targets), scale->mean));
    return h5_write(file, DEVIATION, H5_F64, H5_VECTOR(scale->targets), scale->deviation);
}

Status target_scale_read(H5File *file, int32_t targets, TargetScale *scale) {
    *scale = (TargetScale){0};
    TRY(h5_expect(file, MEAN, H5_VECTOR(targets)));
    *scale = target_scale_new(targets);
    TRY(h5_read(file, MEAN, H5_F64, H5_VECTOR(targets), scale->mean));
    TRY(h5_read(file, DEVIATION, H5_F64, H5_VECTOR(targets), scale->deviation));
    for (int32_t c = 0; c < targets; c++)
        if (!isfinite(scale->mean[c]) || !isfinite(scale->deviation[c]) || scale->deviation[c] < 0)
            return FAIL_INPUT("%s: target %d has mean %g and deviation %g; train the model again",
                              h5_path(file), c, scale->mean[c], scale->deviation[c]);
    return STATUS_OK;
}
