/* Updates of parameters and running statistics. */
#include "kernels/cpu/vector/kernels.h"

void cpu_blend(Tensor out, float out_share, Tensor input, float input_share) {
    float *to = out.data;
    for (int64_t i = 0; i < out.columns; i++)
        to[i] = to[i] * out_share + host_floats(input, 0)[i] * input_share;
}

void cpu_adam(const AdamStep *step) {
    float *values = step->values.data, *means = step->means.data, *squares = step->squares.data;
    const float *gradients = step->gradients.data;
    int64_t count = step->values.columns;
    float clipping = 1;
    if (tensor_present(step->square_norm) && !isfinite(*host_floats(step->square_norm, 0)))
        return;
    if (tensor_present(step->square_norm))
        clipping =
            fminf(1, step->max_norm / (sqrtf(*host_floats(step->square_norm, 0)) + CLIP_EPSILON));
#pragma omp parallel for num_threads(team_gather(2 * count, 0).threads)
    for (int64_t i = 0; i < count; i += LANES) {
        Vec value = vec_load(values + i), mean = vec_load(means + i);
        Vec square = vec_load(squares + i);
        Vec gradient = vec_load(gradients + i) * clipping + step->decay * value;
        mean += step->beta1_rest * (gradient - mean);
        square += step->beta2_rest * (gradient * gradient - square);
        value = value * step->shrink -
                step->step * mean / (vec_sqrt(square) * step->square_scale + step->epsilon);
        vec_store_first(means + i, mean, count - i);
        vec_store_first(squares + i, square, count - i);
        vec_store_first(values + i, value, count - i);
    }
}
