/* From logits to losses, their gradient, predictions and counts. */
#include "kernels/cuda/device/kernel.cuh"

#if defined(__CUDA_ARCH__) || !defined(__CUDACC__)
#define CONFUSION_ADD(count) atomicAdd(count, 1)
#endif
#include "kernels/confusion.h"

DEVICE float largest_logit(const Tensor &logits, int64_t row) {
    float largest = -INFINITY;
    FOR_EACH_LANE(column, 0, logits.columns) {
        largest = fmaxf(largest, at<float>(logits, row, column));
    }
    return warp_max(largest);
}

/* The gradient may overwrite the logits, so a lane reads no column but its own. */
DEVICE float cross_entropy(const Loss &loss, int64_t row) {
    int32_t label = at<int32_t>(loss.labels, row);
    if (label < 0) {
        FOR_EACH_LANE(column, 0, loss.gradient.columns) {
            store(loss.gradient, row, column, 0);
        }
        return 0;
    }
    float weight =
        loss.scale * (tensor_present(loss.weights) ? at<float>(loss.weights, 0, label) : 1);
    float largest = largest_logit(loss.logits, row), total = 0, shortfall = 0;
    FOR_EACH_LANE(column, 0, loss.logits.columns) {
        float relative = at<float>(loss.logits, row, column) - largest;
        total += expf(relative);
        shortfall -= column == label ? relative : 0;
    }
    total = warp_sum(total);
    FOR_EACH_LANE(column, 0, loss.gradient.columns) {
        float share = expf(at<float>(loss.logits, row, column) - largest) / total;
        store(loss.gradient, row, column, weight * (share - (float)(column == label)));
    }
    return weight * (logf(total) + warp_sum(shortfall));
}

DEVICE float binary_cross_entropy(const Loss &loss, int64_t row) {
    float sum = 0;
    FOR_EACH_LANE(column, 0, loss.logits.columns) {
        int8_t label = at<int8_t>(loss.labels, row, column);
        float gradient = 0;
        if (label >= 0) {
            float sign = label > 0 ? -1.0F : 1.0F, weight = loss.scale;
            if (label > 0 && tensor_present(loss.weights))
                weight *= at<float>(loss.weights, 0, column);
            float error = sign * at<float>(loss.logits, row, column), power = expf(-fabsf(error));
            sum += weight * (fmaxf(error, 0) + log1pf(power));
            gradient = weight * sign * (error > 0 ? 1 : power) / (1 + power);
        }
        if (tensor_present(loss.gradient))
            store(loss.gradient, row, column, gradient);
    }
    return warp_sum(sum);
}

KERNEL loss_kernel(const Loss loss) {
    FOR_EACH_WARP(row, loss.logits.rows) {
        float result = loss.labels.type == TYPE_I32 ? cross_entropy(loss, row)
                                                    : binary_cross_entropy(loss, row);
        if (lane_number() == 0)
            at<float>(loss.losses, row) = result;
    }
}

void launch_loss(Loss job, cudaStream_t stream) {
    LAUNCH_WARPS(loss_kernel, job.logits.rows, stream, job);
}

KERNEL best_class_kernel(const ClassifyJob job) {
    FOR_EACH_WARP(row, job.out.rows) {
        int64_t picked = at<int32_t>(job.picks, row);
        float largest = largest_logit(job.logits, picked);
        int best = INT32_MAX;
        FOR_EACH_LANE(column, 0, job.logits.columns) {
            if (best == INT32_MAX && at<float>(job.logits, picked, column) == largest)
                best = (int)column;
        }
        for (int distance = WARP / 2; distance > 0; distance /= 2) {
            int other = __shfl_xor_sync(0xffffffffU, best, distance);
            best = other < best ? other : best;
        }
        if (lane_number() == 0)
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
        LAUNCH_WARPS(best_class_kernel, job.out.rows, stream, job);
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
