/* Norms, and sums over rows. Sums go through partial ones in a fixed order, and use no atomics. */
#include "kernels/cuda/device/kernel.cuh"

DEVICE float inverse_deviation(const NormJob &job, int64_t row, int64_t column) {
    if (tensor_present(job.statistics))
        return at<float>(job.statistics, row, ROW_INVERSE_DEVIATION);
    return tensor_present(job.norm.variance)
               ? 1 / sqrtf(at<float>(job.norm.variance, 0, column) + NORM_EPSILON)
               : 1;
}

DEVICE float standardised(const NormJob &job, int64_t row, int64_t column, float value) {
    if (tensor_present(job.statistics))
        value -= at<float>(job.statistics, row, ROW_MEAN);
    else if (tensor_present(job.norm.mean))
        value -= at<float>(job.norm.mean, 0, column);
    return value * inverse_deviation(job, row, column);
}

LARGE_KERNEL row_statistics_kernel(const NormJob job) {
    int64_t columns = job.input.columns;
    FOR_EACH_WARP(row, job.input.rows) {
        float sum = 0, squares = 0, gradients = 0, products = 0;
        FOR_EACH_LANE(column, 0, columns) {
            sum += load(job.input, row, column);
        }
        float mean = warp_sum(sum) / (float)columns;
        FOR_EACH_LANE(column, 0, columns) {
            float centred = load(job.input, row, column) - mean;
            squares += centred * centred;
            if (tensor_present(job.gradient)) {
                float scaled =
                    load(job.gradient, row, column) * at<float>(job.norm.weight, 0, column);
                gradients += scaled;
                products += scaled * centred;
            }
        }
        float inverse = 1 / sqrtf(warp_sum(squares) / (float)columns + NORM_EPSILON);
        if (tensor_present(job.gradient)) {
            gradients = warp_sum(gradients) / (float)columns;
            products = warp_sum(products) * inverse / (float)columns;
        }
        if (lane_number() == 0)
            store_quad(job.statistics, {row, ROW_MEAN}, {{mean, inverse, gradients, products}});
    }
}

void launch_row_statistics(NormJob job, cudaStream_t stream) {
    LAUNCH_WARPS(row_statistics_kernel, job.input.rows, stream, job);
}

KERNEL normalize_kernel(const NormJob job) {
    FOR_EACH_THREAD(quad, quads_in(job.input.rows, job.input.columns)) {
        Place place = place_of(quad, job.input.columns);
        Quad values = load_quad(job.input, place);
#pragma unroll
        for (int i = 0; i < QUAD; i++) {
            int64_t column = place.column + i;
            if (column < job.input.columns)
                values.values[i] = standardised(job, place.row, column, values.values[i]) *
                                       at<float>(job.norm.weight, 0, column) +
                                   at<float>(job.norm.bias, 0, column);
        }
        epilogue_quad(job.out, place, values, job.ending);
    }
}

void launch_normalize(NormJob job, cudaStream_t stream) {
    LAUNCH_THREADS(normalize_kernel, quads_in(job.input.rows, job.input.columns), stream, job);
}

DEVICE float input_gradient(const NormJob &job, int64_t row, int64_t column, float input,
                            float gradient) {
    float inverse = inverse_deviation(job, row, column),
          weight = at<float>(job.norm.weight, 0, column);
    float value = standardised(job, row, column, input);
    if (tensor_present(job.statistics))
        return inverse * (gradient * weight - at<float>(job.statistics, row, ROW_GRADIENT_MEAN) -
                          value * at<float>(job.statistics, row, ROW_SLOPE));
    return inverse * weight *
           (gradient - at<float>(job.moments, 0, column) -
            value * inverse * at<float>(job.moments, 1, column));
}

KERNEL normalize_backward_kernel(const NormJob job) {
    FOR_EACH_THREAD(quad, quads_in(job.input.rows, job.input.columns)) {
        Place place = place_of(quad, job.input.columns);
        Quad inputs = load_quad(job.input, place), gradients = load_quad(job.gradient, place);
#pragma unroll
        for (int i = 0; i < QUAD; i++)
            if (place.column + i < job.input.columns)
                gradients.values[i] = input_gradient(job, place.row, place.column + i,
                                                     inputs.values[i], gradients.values[i]);
        store_quad(job.gradient, place, gradients);
    }
}

void launch_normalize_backward(NormJob job, cudaStream_t stream) {
    LAUNCH_THREADS(normalize_backward_kernel, quads_in(job.input.rows, job.input.columns), stream,
                   job);
}

/* Part p has every parts-th row, so that neighbouring threads read neighbouring memory. */
KERNEL partial_sums_kernel(const SumsJob job) {
    const Tensor &input = job.of.input;
    FOR_EACH_THREAD(item, job.partials.rows * input.columns) {
        int64_t part = item / input.columns, column = item % input.columns;
        int64_t factor_column = column / job.factor_span;
        float first = 0, second = 0;
        for (int64_t row = part; row < input.rows; row += job.partials.rows) {
            float value = standardised(job.of, row, column, load(input, row, column));
            float factor =
                tensor_present(job.factor) ? load(job.factor, row, factor_column) : value;
            first += factor;
            second += factor * value;
        }
        at<float>(job.partials, part, column) = first;
        at<float>(job.partials, part, input.columns + column) = second;
    }
}

void launch_partial_sums(SumsJob job, cudaStream_t stream) {
    LAUNCH_THREADS(partial_sums_kernel, job.partials.rows * job.of.input.columns, stream, job);
}

DEVICE void total_of(const SumsJob &job, const Tensor &out, int64_t column,
                     int64_t partial_column) {
    if (!tensor_present(out))
        return;
    double sum = 0;
    FOR_EACH_LANE(part, 0, job.partials.rows) {
        sum += at<float>(job.partials, part, partial_column);
    }
    float total = warp_sum((float)(sum * job.scale));
    if (lane_number() == 0)
        at<float>(out, 0, column) = job.keep ? at<float>(out, 0, column) + total : total;
}

KERNEL total_sums_kernel(const SumsJob job) {
    int64_t columns = job.of.input.columns;
    FOR_EACH_WARP(column, columns) {
        total_of(job, job.first, column, column);
        total_of(job, job.second, column, columns + column);
    }
}

void launch_total_sums(SumsJob job, cudaStream_t stream) {
    LAUNCH_WARPS(total_sums_kernel, job.of.input.columns, stream, job);
}
