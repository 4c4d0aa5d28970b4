#include "data/import/tables/feature_store.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/as_trained.h"
#include "data/import/streams/scratch.h"

enum { BLOCK_VALUES = 1 << 18 };

struct FeatureStore {
    Scratch *scratch;
    int64_t scalars, rows;
    int64_t *starts; /* [rows + 1] in values, where there are lists */
    int64_t start_capacity;

    FeatureLayout layout;
    float *fills; /* [width] for missing values; NULL where there are none */
    float *stored;
    int64_t stored_capacity;
};

Status feature_store_open(const char *folder, int64_t scalars, bool has_lists,
                          FeatureStore **store) {
    *store = NULL;
    Scratch *scratch = NULL;
    TRY(scratch_open(folder, &scratch));
    *store = NEW_ARRAY(FeatureStore, 1);
    **store = (FeatureStore){.scratch = scratch,
                             .scalars = scalars,
                             .starts = has_lists ? NEW_ZEROED(int64_t, 1) : NULL,
                             .start_capacity = has_lists};
    return STATUS_OK;
}

void feature_store_close(FeatureStore *store) {
    if (!store)
        return;
    scratch_close(store->scratch);
    free(store->starts);
    free(store->layout.row_of);
    free(store->fills);
    free(store->stored);
    free(store);
}

static int64_t start_of(const FeatureStore *store, int64_t row) {
    return store->starts ? store->starts[row] : row * store->scalars;
}

Status feature_store_append(FeatureStore *store, const float *values, int64_t rows,
                            const int32_t *list_lengths) {
    int64_t first = start_of(store, store->rows);
    if (store->starts) {
        store->starts = memory_reserve(store->starts, &store->start_capacity,
                                       store->rows + rows + 1, sizeof(int64_t));
        int64_t *starts = store->starts + store->rows;
        for (int64_t row = 0; row < rows; row++)
            starts[row + 1] = starts[row] + store->scalars + list_lengths[row];
    }
    store->rows += rows;
    return scratch_write(store->scratch, first * (int64_t)sizeof(float), values,
                         (start_of(store, store->rows) - first) * (int64_t)sizeof(float));
}

static void fill_with(float *values, int64_t count, float value) {
    for (int64_t i = 0; i < count; i++)
        values[i] = value;
}

/* Reads rows that follow each other in the file. */
static Status read_run(FeatureStore *store, int64_t first, int64_t count, float *rows) {
    int64_t start = start_of(store, first), size = start_of(store, first + count) - start;
    if (store->starts)
        store->stored =
            memory_reserve(store->stored, &store->stored_capacity, size + 1, sizeof(float));
    TRY(scratch_read(store->scratch, start * (int64_t)sizeof(float),
                     store->starts ? store->stored : rows, size * (int64_t)sizeof(float)));
    const FeatureLayout *layout = &store->layout;
    bool has_indices = layout->lists == LISTS_INDICES;
    for (int64_t row = first; store->starts && row < first + count; row++) {
        const float *stored = store->stored + (store->starts[row] - start);
        int64_t length = store->starts[row + 1] - store->starts[row];
        fill_with(rows + store->scalars, layout->list_width, has_indices ? 0 : NAN);
        memcpy(rows, stored, (size_t)(has_indices ? store->scalars : length) * sizeof(float));
        for (int64_t i = store->scalars; has_indices && i < length; i++)
            if ((int64_t)stored[i] < layout->list_width)
                rows[store->scalars + (int64_t)stored[i]] = 1;
        rows += store->scalars + layout->list_width;
    }
    return STATUS_OK;
}

static Status read_rows(void *state, int64_t first, int64_t count, float *rows) {
    FeatureStore *store = state;
    const int32_t *row_of = store->layout.row_of;
    int64_t width = store->scalars + store->layout.list_width;
    for (int64_t done = 0, run = 0; done < count; done += run) {
        int64_t row = row_of ? row_of[first + done] : first + done;
        run = row_of ? 1 : count;
        while (row_of && row >= 0 && done + run < count && row_of[first + done + run] == row + run)
            run++;
        if (row < 0)
            fill_with(rows + done * width, width, NAN);
        else
            TRY(read_run(store, row, run, rows + done * width));
    }
    for (int64_t row = 0; store->fills && row < count; row++)
        for (int64_t column = 0; column < width; column++)
            if (isnan(rows[row * width + column]))
                rows[row * width + column] = store->fills[column];
    return STATUS_OK;
}

/* A column without any value gets 0. */
static Status find_means(FeatureStore *store, int64_t width, float *means) {
    int64_t block_rows = divide_up(BLOCK_VALUES, width);
    float *rows = NEW_ARRAY(float, block_rows *width);
    double *sums = NEW_ZEROED(double, width);
    int64_t *counts = NEW_ZEROED(int64_t, width);
    Status status = STATUS_OK;
    for (int64_t first = 0; first < store->layout.nodes && status == STATUS_OK;
         first += block_rows) {
        int64_t count = min_i64(block_rows, store->layout.nodes - first);
        status = read_rows(store, first, count, rows);
        for (int64_t i = 0; i < count * width && status == STATUS_OK; i++) {
            sums[i % width] += isnan(rows[i]) ? 0 : rows[i];
            counts[i % width] += !isnan(rows[i]);
        }
    }
    for (int64_t column = 0; column < width; column++)
        means[column] = (float)(sums[column] / (double)max_i64(1, counts[column]));
    free(rows);
    free(sums);
    free(counts);
    return status;
}

static void close_store(void *state) {
    feature_store_close(state);
}

Status feature_store_reader(FeatureStore *store, const FeatureLayout *layout,
                            const Import *import) {
    MissingRule missing = (MissingRule)import->options->missing;
    store->layout = *layout;
    import->dataset->features = (FeatureReader){read_rows, close_store, store};
    if (missing == MISSING_ERROR)
        return STATUS_OK;
    int64_t width = store->scalars + layout->list_width;
    float *fills = NEW_ZEROED(float, width);
    Status status = missing == MISSING_MEAN ? find_means(store, width, fills) : STATUS_OK;
    import_settle_fills(import, fills, width);
    store->fills = fills;
    return status;
}
