#include "train/predict/predict_rows.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/ops.h"
#include "train/task/task.h"

enum { WINDOW_VALUES = 1 << 20 };

OutputRows output_rows_of_pass(const Device *device, int32_t *row, Tensor logits, Tensor hidden,
                               const TargetScale *scale) {
    return (OutputRows){.classes = logits.columns,
                        .width = hidden.columns,
                        .row = row,
                        .device = device,
                        .logits = logits,
                        .hidden = hidden,
                        .scale = scale};
}

Status output_rows_keep(OutputRows *rows, const bool *wanted, int32_t nodes, int64_t classes,
                        int64_t width) {
    *rows = (OutputRows){.classes = classes, .width = width, .row = NEW_ARRAY(int32_t, nodes)};
    int32_t count = 0;
    for (int32_t node = 0; node < nodes; node++)
        rows->row[node] = wanted[node] ? count++ : -1;
    TRY_ARRAY(rows->kept, count * (classes + width));
    return STATUS_OK;
}

void output_rows_free(OutputRows *rows) {
    free(rows->row);
    free(rows->kept);
    *rows = (OutputRows){0};
}

int64_t output_rows_window(const OutputRows *rows) {
    return divide_up(WINDOW_VALUES, rows->classes + rows->width);
}

static void download(const OutputRows *rows, const int32_t *nodes, int64_t count, float *values) {
    const Device *device = rows->device;
    int32_t *places = NEW_ARRAY(int32_t, count);
    for (int64_t i = 0; i < count; i++)
        places[i] = rows->row[nodes[i]];
    RowPairs pairs = {.count = count,
                      .from =
                          device_tensor_from(device, tensor_packed(TYPE_I32, count, 1), places)};
    Tensor picked =
        device_tensor(device, tensor_padded(TYPE_F32, count, rows->classes + rows->width));
    ops_copy_rows(device, tensor_columns(picked, 0, rows->classes), rows->logits, &pairs);
    if (rows->width > 0)
        ops_copy_rows(device, tensor_columns(picked, rows->classes, rows->width), rows->hidden,
                      &pairs);
    device_download(device, values, picked);
    for (int64_t i = 0; i < count; i++)
        target_scale_undo(rows->scale, values + i * picked.columns);
    device_free(device, &picked);
    device_free(device, &pairs.from);
    free(places);
}

float *output_rows_fetch(const OutputRows *rows, const int32_t *nodes, int64_t count) {
    int64_t columns = rows->classes + rows->width;
    float *values = NEW_ARRAY(float, count *columns);
    if (rows->device != NULL && count > 0)
        download(rows, nodes, count, values);
    for (int64_t i = 0; rows->device == NULL && i < count; i++)
        memcpy(values + i * columns, rows->kept + rows->row[nodes[i]] * columns,
               (size_t)columns * sizeof(float));
    return values;
}

void output_rows_copy(const OutputRows *kept, const OutputRows *from, const int32_t *nodes,
                      int64_t count) {
    int64_t columns = kept->classes + kept->width, window = output_rows_window(from);
    for (int64_t first = 0; first < count; first += window) {
        int64_t some = min_i64(window, count - first);
        float *values = output_rows_fetch(from, nodes + first, some);
        for (int64_t i = 0; i < some; i++)
            memcpy(kept->kept + kept->row[nodes[first + i]] * columns, values + i * columns,
                   (size_t)columns * sizeof(float));
        free(values);
    }
}

/* Logits */

/* That of the mean of two probabilities. A NaN stays one, for the check of the rows to find. */
static double log_of_mean(double first, double second, double second_share) {
    return log((1 - second_share) * first + second_share * second + DBL_MIN);
}

static double sigmoid(double logit) {
    return 1 / (1 + exp(-logit));
}

void logits_average(float *mean, const float *logits, int64_t rows, int64_t earlier,
                    const Schema *trained) {
    int32_t classes = trained->classes;
    double share = 1 / (double)(earlier + 1);
    if (schema_is_regression(trained)) {
        for (int64_t at = 0; at < rows * classes; at++)
            mean[at] = (float)((1 - share) * mean[at] + share * logits[at]);
        return;
    }
    if (!schema_label_format(trained)->exclusive) {
        for (int64_t at = 0; at < rows * classes; at++)
            mean[at] = (float)(log_of_mean(sigmoid(mean[at]), sigmoid(logits[at]), share) -
                               log_of_mean(sigmoid(-mean[at]), sigmoid(-logits[at]), share));
        return;
    }
    double *first = NEW_ARRAY(double, 2 * (int64_t)classes), *second = first + classes;
    for (int64_t at = 0; at < rows * classes; at += classes) {
        task_of(trained)->decoder.probabilities(first, mean + at, classes);
        task_of(trained)->decoder.probabilities(second, logits + at, classes);
        for (int32_t c = 0; c < classes; c++)
            mean[at + c] = (float)log_of_mean(first[c], second[c], share);
    }
    free(first);
}

double logits_log_odds(const float *logits, int32_t chosen, const Schema *trained) {
    if (!schema_label_format(trained)->exclusive)
        return logits[chosen];
    double peak = -DBL_MAX, total = 0;
    for (int32_t c = 0; c < trained->classes; c++)
        peak = c != chosen && logits[c] > peak ? logits[c] : peak;
    for (int32_t c = 0; c < trained->classes; c++)
        total += c != chosen ? exp(logits[c] - peak) : 0;
    return logits[chosen] - peak - log(total);
}
