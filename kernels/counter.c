#include "kernels/counter.h"

#include <stddef.h>

#include "kernels/cpu/scratch.h"
#include "kernels/cuda/scratch.h"

void counter_hold(MemoryCounter *counter, Place place, int64_t bytes) {
    if (counter == NULL)
        return;
    place = counter->platform.gpu ? place : PLACE_HOST;
    counter->held[place] += bytes;
    counter->peak[place] = max_i64(counter->peak[place], counter->held[place]);
}

void counter_hold_briefly(MemoryCounter *counter, Place place, int64_t bytes) {
    counter_hold(counter, place, bytes);
    counter_hold(counter, place, -bytes);
}

static void grow(MemoryCounter *counter, int64_t *scratch, int64_t floats) {
    counter_hold(counter, PLACE_DEVICE, max_i64(floats - *scratch, 0) * FLOAT_BYTES);
    *scratch = max_i64(*scratch, floats);
}

void counter_add_dense_product(MemoryCounter *counter, int64_t rows, const Tensor *weights,
                               int terms) {
    if (counter == NULL)
        return;
    const Platform *platform = &counter->platform;
    int64_t floats = 0;
    for (int i = 0; i < terms; i++)
        floats += platform->gpu ? gpu_dense_scratch_floats(rows, weights[i])
                                : cpu_dense_scratch_floats(rows, weights[i], platform->threads);
    grow(counter, &counter->dense_scratch, floats);
}

void counter_add_sparse_product(MemoryCounter *counter, Tensor out) {
    if (counter != NULL && counter->platform.gpu)
        grow(counter, &counter->sparse_scratch, gpu_sparse_scratch_floats(out));
}

/* The transposed weight, and two numbers a row: a CPU's dropout keys, or a GPU's segments' sums. */
void counter_add_sparse_linear(MemoryCounter *counter, int64_t rows, Tensor weight) {
    if (counter != NULL)
        grow(counter, &counter->sparse_scratch,
             weight.columns * round_up(weight.rows, 16) + 2 * rows);
}

void counter_add_panels(MemoryCounter *counter, int64_t columns, int64_t entries) {
    if (counter != NULL && !counter->platform.gpu)
        grow(counter, &counter->sparse_scratch, cpu_sparse_scratch_floats(columns, entries));
}

void counter_add_placed_matrix(MemoryCounter *counter, int64_t rows, int64_t entries) {
    if (counter != NULL && counter->platform.gpu)
        counter_hold(counter, PLACE_DEVICE,
                     gpu_matrix_bytes(rows, entries, counter->platform.rows_type));
}
