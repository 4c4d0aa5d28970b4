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

void counter_add_sparse_product(MemoryCounter *counter, Tensor out, Tensor input) {
    if (counter == NULL)
        return;
    if (!counter->platform.gpu) {
        grow(counter, &counter->sparse_scratch,
             cpu_is_slice(input) ? input.rows * PANEL_COLUMNS : 0);
        return;
    }
    grow(counter, &counter->sparse_scratch,
         gpu_hub_scratch_floats(counter->most_entries, out.columns));
    if (counter->platform.cusparse)
        grow(counter, &counter->sparse_scratch, gpu_cusparse_scratch_floats(out, input.rows));
}

/* A GPU's hubs keep their maxima and their ties. */
void counter_add_maxima(MemoryCounter *counter, Tensor gathered) {
    if (counter != NULL)
        grow(counter, &counter->sparse_scratch,
             counter->platform.gpu
                 ? 2 * gpu_hub_scratch_floats(counter->most_entries, gathered.columns)
             : cpu_is_slice(gathered) ? gathered.rows * PANEL_COLUMNS
                                      : 0);
}

void counter_add_scattered_sums(MemoryCounter *counter, Tensor out) {
    if (counter != NULL && !counter->platform.gpu)
        grow(counter, &counter->sparse_scratch,
             out.rows * min_i64(round_up(out.columns, SCATTER_COLUMNS),
                                (int64_t)counter->platform.threads * SCATTER_COLUMNS));
}

void counter_add_attention(MemoryCounter *counter, Tensor out, int64_t heads) {
    if (counter != NULL && counter->platform.gpu)
        grow(counter, &counter->sparse_scratch,
             gpu_attention_scratch_floats(counter->most_entries, out, heads));
}

/* A GPU's partial sums of their gradient, or a CPU's transpose and each thread's gradient. */
void counter_add_edge_vectors(MemoryCounter *counter, Tensor vectors) {
    if (counter == NULL)
        return;
    int64_t copies = counter->platform.gpu ? divide_up(MOST_SUM_BLOCKS, vectors.rows)
                                           : counter->platform.threads + 1;
    grow(counter, &counter->sparse_scratch, copies * round_up(vectors.rows, 4) * vectors.columns);
}

void counter_add_attention_v2(MemoryCounter *counter, const Attention *attention,
                              const AttentionSide *sides, int count) {
    if (counter == NULL)
        return;
    Tensor targets = attention->target_rows;
    int64_t remote = count > 1 ? sides[1].rows.rows : 0, features = attention->edge_weight.rows;
    grow(counter, &counter->sparse_scratch,
         counter->platform.gpu
             ? gpu_attention_v2_scratch_floats(counter->most_entries, targets, attention->heads,
                                               features, sides[0].rows.rows, remote)
             : cpu_attention_v2_scratch_floats(targets.columns, attention->heads, features,
                                               counter->platform.threads));
}

/* The transposed weight, and a GPU's sums of hubs or a CPU's dropout keys. */
void counter_add_sparse_linear(MemoryCounter *counter, int64_t rows, Tensor weight) {
    if (counter != NULL)
        grow(counter, &counter->sparse_scratch,
             weight.columns * round_up(weight.rows, 16) +
                 (counter->platform.gpu ? gpu_hub_scratch_floats(counter->most_entries, weight.rows)
                                        : 2 * rows));
}

void counter_add_panels(MemoryCounter *counter, int64_t columns, int64_t entries) {
    if (counter != NULL && !counter->platform.gpu)
        grow(counter, &counter->sparse_scratch, cpu_sparse_scratch_floats(columns, entries));
}

void counter_add_placed_matrix(MemoryCounter *counter, int64_t rows, int64_t entries,
                               int64_t entry_bytes) {
    if (counter == NULL || !counter->platform.gpu)
        return;
    counter->most_entries = max_i64(counter->most_entries, entries);
    /* Attention and sparse features take the own kernels' form, whatever aggregates. */
    int64_t bytes = gpu_matrix_bytes(rows, entries, entry_bytes);
    if (counter->platform.cusparse)
        bytes =
            max_i64(bytes, gpu_cusparse_matrix_bytes(rows, entries, counter->platform.rows_type));
    counter_hold(counter, PLACE_DEVICE, bytes);
}
