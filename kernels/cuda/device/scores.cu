/* From logits to losses, their gradient, predictions and counts. */
#include "kernels/cuda/device/column_sums.cuh"

#if defined(__CUDA_ARCH__) || !defined(__CUDACC__)
#define CONFUSION_ADD(count) atomicAdd(count, 1)
#endif
#include "kernels/confusion.h"

#define FOR_EACH_PANEL(first, logits)                                                              \
    for (int64_t first = 0; (first) < (logits).columns; (first) += PANEL)

/* A row's logits, as its group sees them. Later looks at them find them in the cache. */
typedef struct {
    int64_t row;
    int64_t end; /* of its columns; 0 for a group without a row */
    Layout layout;
} Row;

DEVICE float largest_logit(const Tensor &logits, Row of) {
    float largest = -INFINITY;
    FOR_EACH_PANEL(first, logits) {
        Slice slice = slice_of(of.layout, first, of.end);
        Values values = load_floats(logits, of.row, slice);
        FOR_EACH_VALUE(i) largest = has(slice, i) ? fmaxf(largest, values.of[i]) : largest;
    }
    return group_max(largest, of.layout.lanes);
}

/* The gradient may overwrite the logits, so a lane reads no column but its own. */
DEVICE float cross_entropy(const Loss &loss, Row of) {
    int32_t label = at<int32_t>(loss.labels, of.row);
    float weight = loss.scale;
    if (label >= 0 && tensor_present(loss.weights))
        weight *= at<float>(loss.weights, 0, label);
    Row known = {of.row, label >= 0 ? of.end : 0, of.layout};
    float largest = largest_logit(loss.logits, known), total = 0, shortfall = 0;
    FOR_EACH_PANEL(first, loss.logits) {
        Slice slice = slice_of(of.layout, first, known.end);
        Values values = load_floats(loss.logits, of.row, slice);
        FOR_EACH_VALUE(i) {
            total += has(slice, i) ? expf(values.of[i] - largest) : 0;
            if (has(slice, i) && slice.column + offset_of(slice, i) == label)
                shortfall = largest - values.of[i];
        }
    }
    total = group_sum(total, of.layout.lanes);
    shortfall = group_sum(shortfall, of.layout.lanes);
    FOR_EACH_PANEL(first, loss.gradient) {
        Slice slice = slice_of(of.layout, first, of.end);
        Values values = load_floats(loss.logits, of.row, only_if(label >= 0, slice));
        FOR_EACH_VALUE(i) {
            float wanted = slice.column + offset_of(slice, i) == label;
            values.of[i] =
                label >= 0 ? weight * (expf(values.of[i] - largest) / total - wanted) : 0;
        }
        store(loss.gradient, of.row, slice, values);
    }
    return label >= 0 ? weight * (logf(total) + shortfall) : 0;
}

DEVICE float binary_cross_entropy(const Loss &loss, Row of) {
    float sum = 0;
    FOR_EACH_PANEL(first, loss.logits) {
        Slice slice = slice_of(of.layout, first, of.end);
        Values values = load_floats(loss.logits, of.row, slice);
        FOR_EACH_VALUE(i) {
            int64_t column = slice.column + offset_of(slice, i);
            int8_t label = has(slice, i) ? at<int8_t>(loss.labels, of.row, column) : (int8_t)-1;
            float sign = label > 0 ? -1.0F : 1.0F, weight = loss.scale;
            if (label > 0 && tensor_present(loss.weights))
                weight *= at<float>(loss.weights, 0, column);
            float error = sign * values.of[i], power = expf(-fabsf(error));
            sum += label >= 0 ? weight * (fmaxf(error, 0) + log1pf(power)) : 0;
            values.of[i] = label >= 0 ? weight * sign * (error > 0 ? 1 : power) / (1 + power) : 0;
        }
        if (tensor_present(loss.gradient))
            store(loss.gradient, of.row, slice, values);
    }
    return group_sum(sum, of.layout.lanes);
}

DEVICE float regression_loss(const Loss &loss, Row of) {
    float sum = 0;
    FOR_EACH_PANEL(first, loss.logits) {
        Slice slice = slice_of(of.layout, first, of.end);
        Values values = load_floats(loss.logits, of.row, slice);
        FOR_EACH_VALUE(i) {
            int64_t column = slice.column + offset_of(slice, i);
            float target = has(slice, i) ? at<float>(loss.labels, of.row, column) : NAN;
            float error = fabsf(target) >= 0 ? values.of[i] - target : 0; /* unless it is NaN */
            float sign = (float)((error > 0) - (error < 0));
            float slope = loss.kind == LOSS_MSE                       ? 2 * error
                          : loss.kind == LOSS_MAE || fabsf(error) > 1 ? sign
                                                                      : error;
            sum += loss.kind == LOSS_MSE   ? error * error
                   : loss.kind == LOSS_MAE ? fabsf(error)
                                           : slope * (error - slope / 2);
            values.of[i] = loss.scale * slope;
        }
        if (tensor_present(loss.gradient))
            store(loss.gradient, of.row, slice, values);
    }
    return loss.scale * group_sum(sum, of.layout.lanes);
}

LARGE_KERNEL(7) loss_kernel(const LossJob job) {
    const Loss &loss = job.loss;
    const Layout layout = layout_for(lanes_for(loss.logits.columns), loss.logits, loss.gradient);
    FOR_EACH_BLOCK(part, job.sums) {
        Values total = {};
        FOR_EACH_ROW_OF(row, part, job.sums, loss.logits.rows, layout.lanes) {
            bool present = row < loss.logits.rows;
            Row of = {present ? row : 0, present ? loss.logits.columns : 0, layout};
            float result = loss.labels.type == TYPE_I32   ? cross_entropy(loss, of)
                           : loss.labels.type == TYPE_F32 ? regression_loss(loss, of)
                                                          : binary_cross_entropy(loss, of);
            if (present && lane_number(layout.lanes) == 0)
                total.of[0] += at<float>(loss.losses, row) = result;
        }
        if (tensor_present(loss.total))
            store_partial(job.sums, 0, {part, 0, {0, RUN, 1}}, 1, total);
    }
}

void launch_loss(LossJob job, cudaStream_t stream) {
    LAUNCH_PARTS(loss_kernel, job.sums, stream, job);
}

KERNEL best_class_kernel(const ClassifyJob job) {
    const Layout layout = layout_for(lanes_for(job.logits.columns), job.logits, job.logits);
    FOR_EACH_GROUP(row, job.out.rows, layout.lanes) {
        bool present = row < job.out.rows;
        Row of = {present ? at<int32_t>(job.picks, row) : 0, present ? job.logits.columns : 0,
                  layout};
        float largest = largest_logit(job.logits, of);
        int best = INT32_MAX;
        FOR_EACH_PANEL(first, job.logits) {
            Slice slice = slice_of(layout, first, of.end);
            Values values = load_floats(job.logits, of.row, slice);
            FOR_EACH_VALUE(i) {
                if (best == INT32_MAX && has(slice, i) && values.of[i] == largest)
                    best = (int)slice.column + offset_of(slice, i);
            }
        }
        for (int distance = layout.lanes / 2; distance > 0; distance /= 2)
            best = (int)min_i64(best, __shfl_xor_sync(ALL_LANES, best, distance));
        if (present && lane_number(layout.lanes) == 0)
            at<int32_t>(job.out, row) = best == INT32_MAX ? 0 : best;
    }
}

KERNEL label_bits_kernel(const ClassifyJob job) {
    FOR_EACH_THREAD(item, job.out.rows * job.out.columns) {
        int64_t row = item / job.out.columns, byte = item % job.out.columns;
        int64_t picked = at<int32_t>(job.picks, row);
        unsigned bits = 0;
        for (int64_t column = 8 * byte; column < 8 * byte + 8 && column < job.logits.columns;
             column++) {
            float threshold =
                tensor_present(job.thresholds) ? at<float>(job.thresholds, 0, column) : 0;
            bits |= (unsigned)(at<float>(job.logits, picked, column) > threshold) << column % 8;
        }
        at<uint8_t>(job.out, row, byte) = (uint8_t)bits;
    }
}

void launch_classify(ClassifyJob job, cudaStream_t stream) {
    if (job.out.type == TYPE_I32)
        LAUNCH_GROUPS(best_class_kernel, job.out.rows, lanes_for(job.logits.columns), stream, job);
    else
        LAUNCH_THREADS(label_bits_kernel, job.out.rows * job.out.columns, stream, job);
}

KERNEL confusion_kernel(const ConfusionJob job) {
    FOR_EACH_THREAD(node, job.confusion.groups.rows) {
        confusion_add_node(job.counts, &job.confusion, node);
    }
}

void launch_count_confusion(ConfusionJob job, cudaStream_t stream) {
    LAUNCH_THREADS(confusion_kernel, job.confusion.groups.rows, stream, job);
}
