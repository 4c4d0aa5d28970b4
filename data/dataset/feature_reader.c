#include "data/dataset/feature_reader.h"

#include "base/memory.h"
#include "base/numbers.h"

enum { BLOCK_VALUES = 1 << 16 };

Status feature_reader_sparse(const FeatureReader *reader, int64_t width, int64_t first,
                             int64_t most, SparseRows *rows) {
    if (reader->read_sparse)
        return reader->read_sparse(reader->state, first, most, rows);
    int64_t block = min_i64(most, divide_up(BLOCK_VALUES, width));
    float *dense = NEW_ARRAY(float, block *width);
    Status status = reader->read(reader->state, first, block, dense);
    sparse_rows_clear(rows);
    if (status == STATUS_OK)
        sparse_rows_append_dense(rows, dense, block, width);
    free(dense);
    return status;
}

Status feature_reader_expand(SparseRead *read, void *state, int64_t width, int64_t first,
                             int64_t count, float *dense) {
    SparseRows rows = {0};
    Status status = STATUS_OK;
    for (int64_t done = 0; done < count && status == STATUS_OK; done += rows.count) {
        status = read(state, first + done, count - done, &rows);
        if (status == STATUS_OK)
            sparse_rows_expand(&rows, 0, rows.count, width, dense + done * width);
    }
    sparse_rows_free(&rows);
    return status;
}
