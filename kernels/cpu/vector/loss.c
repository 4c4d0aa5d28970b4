/* From logits to losses, their gradient, and predictions. */
#include <omp.h>

#include "kernels/cpu/vector/kernels.h"

INLINE Vec load_or_lowest(const float *values, int64_t column, int64_t count) {
    return vec_select(vec_first_lanes(count - column), vec_load(values + column),
                      vec_all(-INFINITY));
}

INLINE float largest_of(const float *values, int64_t count) {
    Vec largest = vec_all(-INFINITY);
    for (int64_t column = 0; column < count; column += LANES)
        largest = vec_max(largest, load_or_lowest(values, column, count));
    return vec_largest(largest);
}

/* `gradient` may be NULL, or the logits; `powers` is scratch for one padded row. */
static float cross_entropy(const Loss *loss, int64_t row, void *gradient, float *powers) {
    const float *logits = host_floats(loss->logits, row);
    int64_t classes = loss->logits.columns;
    int32_t label = *host_integers(loss->labels, row);
    if (label < 0) {
        if (gradient != NULL)
            memset(gradient, 0, (size_t)(classes * type_size(loss->gradient.type)));
        return 0;
    }
    float weight = loss->scale;
    if (tensor_present(loss->weights))
        weight *= host_floats(loss->weights, 0)[label];

    float largest = largest_of(logits, classes);
    Vec totals = {0};
    for (int64_t column = 0; column < classes; column += LANES) {
        Vec power = vec_exp(load_or_lowest(logits, column, classes) - largest);
        vec_store(powers + column, power);
        totals += power;
    }
    float total = vec_sum(totals);
    float result = weight * (logf(total) + (largest - logits[label]));
    for (int64_t column = 0; gradient != NULL && column < classes; column += LANES) {
        Vec chosen = vec_keep(vec_lane_numbers() == (int32_t)(label - column), vec_all(weight));
        vec_store_as(loss->gradient.type, gradient, column,
                     vec_load(powers + column) * (weight / total) - chosen, classes - column);
    }
    return result;
}

static float binary_cross_entropy(const Loss *loss, int64_t row, void *gradient) {
    int64_t classes = loss->logits.columns;
    Vec totals = {0};
    for (int64_t column = 0; column < classes; column += LANES) {
        Mask labels = vec_load_bytes(host_bytes(loss->labels, row) + column);
        Mask known = (labels >= 0) & vec_first_lanes(classes - column), positive = labels > 0;
        Vec weight = vec_all(loss->scale);
        if (tensor_present(loss->weights))
            weight *=
                vec_select(positive, vec_load(host_floats(loss->weights, 0) + column), vec_all(1));
        Vec logit = vec_load(host_floats(loss->logits, row) + column);
        Vec error = vec_select(positive, -logit, logit);
        Vec power = vec_exp(-vec_abs(error));
        totals += vec_keep(known, weight * (vec_max((Vec){0}, error) + vec_log1p(power)));
        if (gradient == NULL)
            continue;
        Vec slope = weight * vec_select(error > 0, vec_all(1), power) / (power + 1.0F);
        vec_store_as(loss->gradient.type, gradient, column,
                     vec_keep(known, vec_select(positive, -slope, slope)), classes - column);
    }
    return vec_sum(totals);
}

static float regression_loss(const Loss *loss, int64_t row, void *gradient) {
    int64_t targets = loss->logits.columns;
    Vec totals = {0};
    for (int64_t column = 0; column < targets; column += LANES) {
        Vec target = vec_load(host_floats(loss->labels, row) + column);
        Mask known = (vec_abs(target) >= 0) & vec_first_lanes(targets - column);
        Vec error = vec_keep(known, vec_load(host_floats(loss->logits, row) + column) - target);
        Vec sign = vec_keep(error > 0, vec_all(1)) - vec_keep(error < 0, vec_all(1));
        Vec slope = loss->kind == LOSS_MSE   ? 2.0F * error
                    : loss->kind == LOSS_MAE ? sign
                                             : vec_select(vec_abs(error) > 1, sign, error);
        totals += loss->kind == LOSS_MSE   ? error * error
                  : loss->kind == LOSS_MAE ? vec_abs(error)
                                           : slope * (error - 0.5F * slope);
        if (gradient != NULL)
            vec_store_as(loss->gradient.type, gradient, column, loss->scale * slope,
                         targets - column);
    }
    return loss->scale * vec_sum(totals);
}

void cpu_loss(const Loss *loss) {
    int64_t width = round_up(loss->logits.columns, LANES);
    Team team = team_gather(8 * loss->logits.rows * width, width);
#pragma omp parallel for num_threads(team.threads) schedule(dynamic, 256)
    for (int64_t row = 0; row < loss->logits.rows; row++) {
        void *gradient = tensor_address(loss->gradient, row, 0);
        *host_floats(loss->losses, row) =
            loss->labels.type == TYPE_I32
                ? cross_entropy(loss, row, gradient, team_scratch(&team, omp_get_thread_num()))
            : loss->labels.type == TYPE_F32 ? regression_loss(loss, row, gradient)
                                            : binary_cross_entropy(loss, row, gradient);
    }
}

static int32_t first_largest(const float *values, int64_t count) {
    float largest = largest_of(values, count);
    for (int32_t i = 0; i < count; i++)
        if (values[i] == largest)
            return i;
    return 0;
}

static void positive_bits(uint8_t *bits, const float *values, const float *thresholds,
                          int64_t count) {
    for (int64_t first = 0; first < count; first += 8) {
        unsigned byte = 0;
        for (int64_t i = 0; i < min_i64(8, count - first); i++)
            byte |= (unsigned)(values[first + i] > (thresholds != NULL ? thresholds[first + i] : 0))
                    << i;
        bits[first / 8] = (uint8_t)byte;
    }
}

void cpu_classify(Tensor out, Tensor logits, Tensor picks, Tensor thresholds) {
#pragma omp parallel for num_threads(team_gather(4 * out.rows * logits.columns, 0).threads)
    for (int64_t row = 0; row < out.rows; row++) {
        const float *values = host_floats(logits, *host_integers(picks, row));
        if (out.type == TYPE_I32)
            *host_integers(out, row) = first_largest(values, logits.columns);
        else
            positive_bits((uint8_t *)host_bytes(out, row), values, thresholds.data, logits.columns);
    }
}
