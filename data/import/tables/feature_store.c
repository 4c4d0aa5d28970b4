#include "data/import/tables/feature_store.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/as_trained.h"
#include "data/import/streams/scratch.h"

struct FeatureStore {
    Scratch *scratch;
    int64_t scalars, rows;
    int64_t *starts; /* [rows + 1] in values, where there are lists */
    int64_t start_capacity;

    FeatureLayout layout;
    float *fills;      /* [width] for missing values; NULL where there are none */
    SparseRows filled; /* with lists of indices and fills: the one row of a node that has none */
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
    sparse_rows_free(&store->filled);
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

static int64_t row_of_node(const FeatureStore *store, int64_t node) {
    return store->layout.row_of ? store->layout.row_of[node] : node;
}

/* How many of up to `most` nodes from `node` on have rows that follow each other in the file. */
static int64_t count_run(const FeatureStore *store, int64_t node, int64_t most) {
    const int32_t *row_of = store->layout.row_of;
    int64_t run = row_of ? 1 : most;
    while (run < most && row_of[node] >= 0 && row_of[node + run] == row_of[node] + run)
        run++;
    return run;
}

/* Reads such rows into store->stored where there are lists, and else into `rows`. */
static Status load_run(FeatureStore *store, int64_t first, int64_t count, float *rows) {
    int64_t start = start_of(store, first), size = start_of(store, first + count) - start;
    if (store->starts)
        store->stored =
            memory_reserve(store->stored, &store->stored_capacity, size + 1, sizeof(float));
    return scratch_read(store->scratch, start * (int64_t)sizeof(float),
                        store->starts ? store->stored : rows, size * (int64_t)sizeof(float));
}

static Status read_run(FeatureStore *store, int64_t first, int64_t count, float *rows) {
    TRY(load_run(store, first, count, rows));
    int64_t start = start_of(store, first);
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
    int64_t width = store->scalars + store->layout.list_width;
    for (int64_t done = 0, run = 0; done < count; done += run) {
        int64_t row = row_of_node(store, first + done);
        run = count_run(store, first + done, count - done);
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

/* Lists of indices, as sparse rows */

static void add_sparse_row(const FeatureStore *store, const float *stored, int64_t length,
                           SparseRows *rows) {
    for (int32_t i = 0; i < store->scalars; i++)
        sparse_rows_add(rows, i, isnan(stored[i]) && store->fills ? store->fills[i] : stored[i]);
    for (int64_t i = store->scalars; i < length; i++)
        if ((int64_t)stored[i] < store->layout.list_width)
            sparse_rows_add(rows, (int32_t)(store->scalars + (int64_t)stored[i]), 1);
    sparse_rows_end_row(rows);
    /* An index that is listed twice still means 1. */
    int64_t start = rows->offsets[rows->count - 1] + store->scalars;
    fill_with(rows->values + start, sparse_rows_entries(rows) - start, 1);
}

static Status add_sparse_run(FeatureStore *store, int64_t first, int64_t run, SparseRows *rows) {
    const int64_t *starts = store->starts + first;
    int64_t count = 1;
    while (count < run && starts[count] - starts[0] < SPARSE_BLOCK_ENTRIES)
        count++;
    TRY(load_run(store, first, count, NULL));
    for (int64_t i = 0; i < count; i++)
        add_sparse_row(store, store->stored + (starts[i] - starts[0]), starts[i + 1] - starts[i],
                       rows);
    return STATUS_OK;
}

/* Until there are fills, a node without a row has no entries. */
static Status read_sparse_rows(void *state, int64_t first, int64_t most, SparseRows *rows) {
    FeatureStore *store = state;
    most = min_i64(most, SPARSE_BLOCK_ROWS);
    sparse_rows_clear(rows);
    while (rows->count < most && !sparse_rows_fill_block(rows)) {
        int64_t node = first + rows->count, row = row_of_node(store, node);
        if (row >= 0)
            TRY(add_sparse_run(store, row, count_run(store, node, most - rows->count), rows));
        else if (store->fills)
            sparse_rows_append_row(rows, &store->filled, 0);
        else
            sparse_rows_end_row(rows);
    }
    sparse_rows_drop_zeros(rows);
    return STATUS_OK;
}

/* A column without any value gets 0. */
static Status find_means(const FeatureReader *reader, int64_t width, float *means) {
    const FeatureStore *store = reader->state;
    int64_t nodes = store->layout.nodes, given = nodes;
    for (int64_t node = 0; reader->read_sparse && node < nodes; node++)
        given -= row_of_node(store, node) < 0;
    double *sums = NEW_ZEROED(double, width);
    int64_t *missing = NEW_ZEROED(int64_t, width);
    SparseRows rows = {0};
    Status status = STATUS_OK;
    for (int64_t first = 0; first < nodes && status == STATUS_OK; first += rows.count) {
        status = feature_reader_sparse(reader, width, first, nodes - first, &rows);
        for (int64_t at = 0; status == STATUS_OK && at < sparse_rows_entries(&rows); at++) {
            sums[rows.columns[at]] += isnan(rows.values[at]) ? 0 : rows.values[at];
            missing[rows.columns[at]] += isnan(rows.values[at]) != 0;
        }
    }
    for (int64_t column = 0; column < width; column++)
        means[column] = (float)(sums[column] / (double)max_i64(1, given - missing[column]));
    sparse_rows_free(&rows);
    free(sums);
    free(missing);
    return status;
}

static void close_store(void *state) {
    feature_store_close(state);
}

Status feature_store_reader(FeatureStore *store, const FeatureLayout *layout,
                            const Import *import) {
    MissingRule missing = (MissingRule)import->options->missing;
    store->layout = *layout;
    FeatureReader *reader = &import->dataset->features;
    *reader = (FeatureReader){read_rows, close_store, .state = store};
    if (store->starts && layout->lists == LISTS_INDICES)
        reader->read_sparse = read_sparse_rows;
    if (missing == MISSING_ERROR)
        return STATUS_OK;
    int64_t width = store->scalars + layout->list_width;
    float *fills = NEW_ZEROED(float, width);
    Status status = missing == MISSING_MEAN ? find_means(reader, width, fills) : STATUS_OK;
    import_settle_fills(import, fills, width);
    store->fills = fills;
    if (reader->read_sparse)
        sparse_rows_append_dense(&store->filled, fills, 1, width);
    return status;
}
