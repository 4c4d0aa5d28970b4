/* Each part keeps the dataset's order of rows, so one pass serves all open parts, and every write
 * appends. Sparse rows take a pass before that, which counts each part's entries. */
#include "data/parts/parts_write_features.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "data/dataset/dataset_features.h"
#include "data/sparse_file.h"

enum { WRITE_BYTES = 4 << 20, MAX_READ_BYTES = 32 << 20 };

/* What one part takes of an array. */
typedef struct {
    H5File *file;
    const Node *rows; /* [count] rising */
    int64_t count, done;
    int64_t *entries; /* by type */
    SparseFile sparse;
} Share;

typedef struct {
    FeatureArray array;
    const char *name;
    const uint16_t *types; /* [array.rows], or NULL where all are of array.type */
    Share shares[MAX_OPEN_PARTS];
    int count;
    int64_t *progress;
} Copy;

/* A dense dataset of an earlier release gets sparse parts too. */
static bool is_sparse(FeatureArray array) {
    return array.width > 0 && (array.reader->is_stored_sparse || feature_array_suits_sparse(array));
}

bool parts_get_sparse_features(Dataset *dataset) {
    for (int32_t index = 0; index < dataset_feature_arrays(dataset); index++)
        if (is_sparse(dataset_feature_array(dataset, index)))
            return true;
    return false;
}

int64_t parts_feature_work(Dataset *dataset) {
    int64_t values = 0;
    for (int32_t index = 0; index < dataset_feature_arrays(dataset); index++) {
        FeatureArray array = dataset_feature_array(dataset, index);
        values += is_sparse(array) ? array.reader->entries : array.rows * array.width;
    }
    return values;
}

static void advance(const Copy *copy, int64_t values) {
    *copy->progress += values;
    progress_update(*copy->progress, NULL);
}

static void add_entries(const Copy *copy, const Share *share, Node row, int64_t entries) {
    share->entries[copy->types ? copy->types[row] : copy->array.type] += entries;
}

static bool needs_row_before(const Share *share, int64_t end) {
    return share->done < share->count && share->rows[share->done] < end;
}

/* The first row that a part still needs; the number of rows once all are done. */
static int64_t next_needed_row(const Copy *copy) {
    int64_t row = copy->array.rows;
    for (const Share *share = copy->shares; share < copy->shares + copy->count; share++)
        if (needs_row_before(share, row))
            row = share->rows[share->done];
    return row;
}

/* Dense */

/* The rows [first, end), and room to gather some of them. */
typedef struct {
    float *rows, *gathered;
    int64_t first, end, gather_capacity;
} DenseBlock;

static Status append_dense(const Copy *copy, Share *share, const DenseBlock *block) {
    int64_t width = copy->array.width;
    while (needs_row_before(share, block->end)) {
        int64_t start = share->done, count = 0;
        const Node *rows = share->rows + start;
        for (; count < block->gather_capacity && needs_row_before(share, block->end); count++)
            share->done++;
        bool are_consecutive = rows[count - 1] - rows[0] == count - 1;
        for (int64_t i = 0; i < count; i++) {
            const float *values = block->rows + (rows[i] - block->first) * width;
            add_entries(copy, share, rows[i], count_nonzero(values, width));
            if (!are_consecutive)
                memcpy(block->gathered + i * width, values, (size_t)width * sizeof *values);
        }
        H5Box box = {{start, 0}, H5_MATRIX(count, width)};
        TRY(h5_write_box(share->file, copy->name, H5_F32, box,
                         are_consecutive ? block->rows + (rows[0] - block->first) * width
                                         : block->gathered));
        advance(copy, count * width);
    }
    return STATUS_OK;
}

static Status copy_dense(Copy *copy) {
    const FeatureReader *reader = copy->array.reader;
    for (const Share *share = copy->shares; share < copy->shares + copy->count; share++)
        TRY(h5_declare(share->file, copy->name, H5_F32,
                       H5_MATRIX(share->count, copy->array.width)));
    int64_t rows = copy->array.rows, row_bytes = copy->array.width * (int64_t)sizeof(float);
    int64_t read_bytes = min_i64(MAX_READ_BYTES, (int64_t)copy->count * WRITE_BYTES);
    int64_t read_rows = max_i64(1, min_i64(rows, read_bytes / row_bytes));
    DenseBlock block = {.gather_capacity = max_i64(1, min_i64(rows, WRITE_BYTES / row_bytes))};
    block.rows = memory_alloc(read_rows, (size_t)row_bytes);
    block.gathered = memory_alloc(block.gather_capacity, (size_t)row_bytes);

    Status status = STATUS_OK;
    while (status == STATUS_OK && (block.first = next_needed_row(copy)) < rows) {
        block.end = min_i64(rows, block.first + read_rows);
        status = reader->read(reader->state, block.first, block.end - block.first, block.rows);
        for (int i = 0; i < copy->count && status == STATUS_OK; i++)
            status = append_dense(copy, &copy->shares[i], &block);
    }
    free(block.rows);
    free(block.gathered);
    return status;
}

/* Sparse */

typedef struct {
    SparseRows rows, gathered;
    int64_t first;
} SparseBlock;

typedef Status ShareAction(const Copy *copy, Share *share, SparseBlock *block);

static Status count_sparse(const Copy *copy, Share *share, SparseBlock *block) {
    while (needs_row_before(share, block->first + block->rows.count)) {
        Node row = share->rows[share->done++];
        const int64_t *offsets = block->rows.offsets + (row - block->first);
        add_entries(copy, share, row, offsets[1] - offsets[0]);
        share->sparse.entries += offsets[1] - offsets[0];
    }
    return STATUS_OK;
}

static Status append_sparse(const Copy *copy, Share *share, SparseBlock *block) {
    sparse_rows_clear(&block->gathered);
    while (needs_row_before(share, block->first + block->rows.count))
        sparse_rows_append_row(&block->gathered, &block->rows,
                               share->rows[share->done++] - block->first);
    advance(copy, sparse_rows_entries(&block->gathered));
    return block->gathered.count > 0 ? sparse_file_append(&share->sparse, &block->gathered)
                                     : STATUS_OK;
}

static Status pass_sparse(Copy *copy, ShareAction *action) {
    FeatureArray array = copy->array;
    SparseBlock block = {0};
    Status status = STATUS_OK;
    while (status == STATUS_OK && (block.first = next_needed_row(copy)) < array.rows) {
        status = feature_reader_sparse(array.reader, array.width, block.first,
                                       array.rows - block.first, &block.rows);
        for (int i = 0; i < copy->count && status == STATUS_OK; i++)
            status = action(copy, &copy->shares[i], &block);
    }
    sparse_rows_free(&block.rows);
    sparse_rows_free(&block.gathered);
    return status;
}

static Status copy_sparse(Copy *copy) {
    for (Share *share = copy->shares; share < copy->shares + copy->count; share++)
        share->sparse =
            (SparseFile){share->file, copy->name, share->count, .width = copy->array.width};
    TRY(pass_sparse(copy, count_sparse));
    for (Share *share = copy->shares; share < copy->shares + copy->count; share++) {
        TRY(sparse_file_declare(&share->sparse));
        share->done = 0;
    }
    return pass_sparse(copy, append_sparse);
}

/* Narrows the shares to the nodes of the array's type, whose rows count among themselves. Returns
 * what they then point into, which the caller frees. */
static Node *keep_type(const Dataset *dataset, Copy *copy) {
    Node *row_of = NEW_ARRAY(Node, dataset->nodes), *rows = NEW_ARRAY(Node, copy->array.rows);
    for (Node index = 0, row = 0; index < dataset->nodes; index++)
        row_of[index] = dataset->node_types[index] == copy->array.type ? row++ : -1;
    Node *next = rows;
    for (Share *share = copy->shares; share < copy->shares + copy->count; share++) {
        const Node *start = next;
        for (int64_t i = 0; i < share->count; i++)
            if (row_of[share->rows[i]] >= 0)
                *next++ = row_of[share->rows[i]];
        share->rows = start;
        share->count = next - start;
    }
    free(row_of);
    return rows;
}

static Status copy_array(const Dataset *dataset, const OpenPart *parts, Copy *copy) {
    for (int i = 0; i < copy->count; i++) {
        copy->shares[i] =
            (Share){parts[i].file, parts[i].indices, parts[i].rows, .entries = parts[i].entries};
        TRY(feature_array_create_parent(parts[i].file, copy->name));
    }
    bool is_shared = dataset->schema.features > 0;
    copy->types = is_shared ? dataset->node_types : NULL;
    Node *rows = is_shared ? NULL : keep_type(dataset, copy);
    Status status = is_sparse(copy->array) ? copy_sparse(copy) : copy_dense(copy);
    free(rows);
    return status;
}

Status parts_write_features(Dataset *dataset, const OpenPart *parts, int count, int64_t *progress) {
    REQUIRE(count <= MAX_OPEN_PARTS);
    for (int32_t index = 0; index < dataset_feature_arrays(dataset); index++) {
        FeatureArray array = dataset_feature_array(dataset, index);
        if (array.width == 0)
            continue;
        char *name = feature_array_name(&dataset->schema, array.type, is_sparse(array));
        Copy copy = {array, name, .count = count};
        copy.progress = progress;
        Status status = copy_array(dataset, parts, &copy);
        free(name);
        TRY(status);
    }
    return STATUS_OK;
}
