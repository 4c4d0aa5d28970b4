/* The kernels in which each element stands alone, or nearly. */
#include "kernels/cuda/device/epilogue.cuh"

KERNEL epilogue_kernel(const EpilogueJob job) {
    const Layout layout = layout_for(lanes_for(job.out.columns), job.out, job.sums);
    FOR_EACH_GROUP(item, job.rows * panels_in(job.out.columns), layout.lanes) {
        auto [row, slice] = place_of(item, job.rows, job.out.columns, layout);
        Values sum = tensor_present(job.sums) ? load(job.sums, row, slice) : Values{};
        if (job.row_scale != nullptr) {
            FOR_EACH_VALUE(i) sum.of[i] *= job.row_scale[job.first + row];
        }
        finish(job.out, job.ending, job.first + row, slice, sum);
    }
}

void launch_epilogue(EpilogueJob job, cudaStream_t stream) {
    LAUNCH_GROUPS(epilogue_kernel, job.rows * panels_in(job.out.columns),
                  lanes_for(job.out.columns), stream, job);
}

KERNEL copy_rows_kernel(const CopyJob job) {
    const Layout layout = layout_for(lanes_for(job.out.columns), job.out, job.input);
    FOR_EACH_GROUP(item, job.rows.count * panels_in(job.out.columns), layout.lanes) {
        auto [pair, slice] = place_of(item, job.rows.count, job.out.columns, layout);
        store(job.out, listed_row(job.rows.to, pair), slice,
              load(job.input, listed_row(job.rows.from, pair), slice));
    }
}

void launch_copy_rows(CopyJob job, cudaStream_t stream) {
    LAUNCH_GROUPS(copy_rows_kernel, job.rows.count * panels_in(job.out.columns),
                  lanes_for(job.out.columns), stream, job);
}

KERNEL raise_maximum(const RunningMaxJob job) {
    const RunningMax &maximum = job.maximum;
    const Layout layout = layout_for(lanes_for(job.rows.columns), job.rows, maximum.values);
    const bool begins = maximum.number == 0, has_winners = tensor_present(maximum.winners);
    FOR_EACH_GROUP(item, job.rows.rows * panels_in(job.rows.columns), layout.lanes) {
        auto [row, slice] = place_of(item, job.rows.rows, job.rows.columns, layout);
        Values input = load(job.rows, row, slice);
        Values largest = begins ? input : load(maximum.values, row, slice);
        Values winners = begins || !has_winners ? Values{} : load(maximum.winners, row, slice);
        FOR_EACH_VALUE(i) {
            if (!(input.of[i] <= largest.of[i] || isnan(largest.of[i]))) {
                largest.of[i] = input.of[i];
                winners.of[i] = (float)maximum.number;
            }
        }
        store(maximum.values, row, slice, largest);
        if (has_winners)
            store(maximum.winners, row, slice, winners);
    }
}

void launch_raise_maximum(RunningMaxJob job, cudaStream_t stream) {
    LAUNCH_GROUPS(raise_maximum, job.rows.rows * panels_in(job.rows.columns),
                  lanes_for(job.rows.columns), stream, job);
}

KERNEL pick_winners(const RunningMaxJob job) {
    const RunningMax &maximum = job.maximum;
    const Layout layout = layout_for(lanes_for(job.rows.columns), job.rows, maximum.values);
    FOR_EACH_GROUP(item, job.rows.rows * panels_in(job.rows.columns), layout.lanes) {
        auto [row, slice] = place_of(item, job.rows.rows, job.rows.columns, layout);
        Values values = load(maximum.values, row, slice),
               winners = load(maximum.winners, row, slice);
        FOR_EACH_VALUE(i) values.of[i] = winners.of[i] == (float)maximum.number ? values.of[i] : 0;
        finish(job.rows, job.ending, row, slice, values);
    }
}

void launch_pick_winners(RunningMaxJob job, cudaStream_t stream) {
    LAUNCH_GROUPS(pick_winners, job.rows.rows * panels_in(job.rows.columns),
                  lanes_for(job.rows.columns), stream, job);
}

HOST_DEVICE static inline int64_t most_elements(const StagingJob &job) {
    int64_t most = job.bias.columns;
    for (const Tensor &weight : job.staged)
        most = max_i64(most, weight.rows * weight.columns);
    return most;
}

KERNEL staging_kernel(const StagingJob job) {
    FOR_EACH_THREAD(i, most_elements(job)) {
#pragma unroll
        for (int term = 0; term < MAX_TERMS; term++) {
            const Tensor &to = job.staged[term];
            if (i < to.rows * to.columns)
                store(to, i / to.columns, i % to.columns,
                      at<float>(job.weights[term], i / to.columns, i % to.columns));
        }
        if (i >= job.bias.columns)
            continue;
        float sum = 0;
#pragma unroll
        for (const Tensor &bias : job.biases)
            sum += tensor_present(bias) ? at<float>(bias, 0, i) : 0;
        store(job.bias, 0, i, sum);
    }
}

void launch_staging(StagingJob job, cudaStream_t stream) {
    LAUNCH_THREADS(staging_kernel, most_elements(job), stream, job);
}

KERNEL transpose_kernel(const TransposeJob job) {
    FOR_EACH_THREAD(i, job.out.rows * job.out.columns) {
        int64_t row = i / job.out.columns, column = i % job.out.columns;
        at<float>(job.out, row, column) = at<float>(job.input, column, row);
    }
}

void launch_transpose(TransposeJob job, cudaStream_t stream) {
    LAUNCH_THREADS(transpose_kernel, job.out.rows * job.out.columns, stream, job);
}

KERNEL blend_kernel(const BlendJob job) {
    FOR_EACH_THREAD(i, job.out.columns) {
        at<float>(job.out, 0, i) =
            at<float>(job.out, 0, i) * job.out_share + at<float>(job.input, 0, i) * job.input_share;
    }
}

void launch_blend(BlendJob job, cudaStream_t stream) {
    LAUNCH_THREADS(blend_kernel, job.out.columns, stream, job);
}

DEVICE Levels row_levels(const Tensor &rows, int64_t row, int bits) {
    float lowest = INFINITY, highest = -INFINITY;
    FOR_EACH_LANE(column, 0, rows.columns) {
        float value = load(rows, row, column);
        lowest = fminf(lowest, value);
        highest = isfinite(value) ? fmaxf(highest, value) : INFINITY;
    }
    lowest = -group_max(-lowest, WARP);
    highest = group_max(highest, WARP);
    return levels_spanning(isfinite(highest) ? lowest : 0, highest, bits);
}

/* A lane takes two columns, which with 4 bits share a byte. */
KERNEL pack_kernel(const PackJob job) {
    int bits = job.quantisation.bits;
    FOR_EACH_GROUP(row, job.rows.rows, WARP) {
        uint8_t *out = &at<uint8_t>(job.packed, row);
        Levels levels = bits < 16 ? row_levels(job.rows, row, bits) : Levels{};
        if (bits < 16 && lane_number() == 0)
            levels_store(out, levels);
        out += bits < 16 ? QUANTISATION_HEADER_BYTES : 0;
        uint64_t key = random_at(job.quantisation.key, row);
        FOR_EACH_LANE(pair, 0, (job.rows.columns + 1) / 2) {
            uint32_t codes = 0;
            int used = 0;
            for (int64_t column = 2 * pair; used < 2 * bits && column < job.rows.columns;
                 column++) {
                float value = load(job.rows, row, column);
                uint32_t noise = quantisation_noise(key, (uint32_t)column);
                codes |= (bits < 16 ? levels_choose(levels, bits, value, noise)
                                    : quantisation_narrow(value, noise))
                         << used;
                used += bits;
            }
            for (int byte = 0; 8 * byte < used; byte++)
                out[pair * bits / 4 + byte] = (uint8_t)(codes >> 8 * byte);
        }
    }
}

void launch_pack(PackJob job, cudaStream_t stream) {
    LAUNCH_GROUPS(pack_kernel, job.rows.rows, WARP, stream, job);
}

KERNEL unpack_kernel(const PackJob job) {
    FOR_EACH_THREAD(i, job.rows.rows * job.rows.columns) {
        int64_t row = i / job.rows.columns, column = i % job.rows.columns;
        store(job.rows, row, column,
              quantisation_unpack(&at<uint8_t>(job.packed, row), job.quantisation.bits, column));
    }
}

void launch_unpack(PackJob job, cudaStream_t stream) {
    LAUNCH_THREADS(unpack_kernel, job.rows.rows * job.rows.columns, stream, job);
}

KERNEL adam_kernel(const AdamStep step) {
    float clipping = 1;
    if (tensor_present(step.square_norm)) {
        float square_norm = at<float>(step.square_norm, 0);
        if (!isfinite(square_norm))
            return;
        clipping = fminf(1, step.max_norm / (sqrtf(square_norm) + CLIP_EPSILON));
    }
    FOR_EACH_THREAD(i, step.values.columns) {
        float &value = at<float>(step.values, 0, i), &mean = at<float>(step.means, 0, i);
        float &square = at<float>(step.squares, 0, i);
        float gradient = at<float>(step.gradients, 0, i) * clipping + step.decay * value;
        mean += step.beta1_rest * (gradient - mean);
        square += step.beta2_rest * (gradient * gradient - square);
        value = value * step.shrink -
                step.step * mean / (sqrtf(square) * step.square_scale + step.epsilon);
    }
}

void launch_adam(AdamStep job, cudaStream_t stream) {
    LAUNCH_THREADS(adam_kernel, job.values.columns, stream, job);
}

KERNEL sparse_adam_kernel(const SparseAdamStep step) {
    if (tensor_present(step.square_norm) && !isfinite(at<float>(step.square_norm, 0)))
        return;
    FOR_EACH_THREAD(i, step.rows.count * step.values.columns) {
        int64_t pair = i / step.values.columns, column = i % step.values.columns;
        float gradient =
            load(step.gradients, listed_row(step.rows.to, pair), column) * step.gradient_scale;
        if (!isfinite(gradient))
            continue;
        int64_t row = listed_row(step.rows.from, pair);
        float mean = at<float>(step.means, row, column),
              square = at<float>(step.squares, row, column);
        at<float>(step.means, row, column) = mean += step.beta1_rest * (gradient - mean);
        at<float>(step.squares, row, column) = square +=
            step.beta2_rest * (gradient * gradient - square);
        at<float>(step.values, row, column) -= step.step * mean / (sqrtf(square) + step.epsilon);
    }
}

void launch_sparse_adam(SparseAdamStep job, cudaStream_t stream) {
    LAUNCH_THREADS(sparse_adam_kernel, job.rows.count * job.values.columns, stream, job);
}
