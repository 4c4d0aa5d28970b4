#include "kernels/cuda/resident.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/cuda/scratch.h"
#include "kernels/cuda/storage.h"
#include "kernels/half.h"

/* A longer row is a block of its own, and has fewer than 2^31 entries as it has columns. */
#ifndef SPMM_BLOCK_ENTRIES
#define SPMM_BLOCK_ENTRIES (1 << 28)
#endif

static bool same_scales(const float *a, const float *b, int64_t count) {
    return a == NULL || b == NULL ? a == b : memcmp(a, b, (size_t)count * sizeof(float)) == 0;
}

static Resident *resident_new(const Sparse *matrix) {
    Resident *resident = NEW_ZEROED(Resident, 1);
    resident->host = *matrix;
    return resident;
}

void resident_place(SparsePair *pair) {
    Sparse *forward = &pair->forward, *backward = &pair->backward;
    forward->resident = resident_new(forward);
    if (backward->offsets == forward->offsets &&
        same_scales(forward->row_scale, forward->column_scale, forward->rows))
        backward->resident = forward->resident;
    else if (backward->offsets != NULL)
        backward->resident = resident_new(backward);
}

static void free_product(Product *product, int64_t blocks) {
    for (Descriptors *block = product->blocks; block < product->blocks + blocks; block++) {
        if (block->matrix == NULL)
            continue;
        storage_release(block->buffer);
        CUSPARSE(cusparseDestroySpMat(block->matrix));
        CUSPARSE(cusparseDestroyDnMat(block->input));
        CUSPARSE(cusparseDestroyDnMat(block->sums));
    }
    free(product->blocks);
    free(product);
}

static void resident_free(Resident *resident) {
    if (resident == NULL)
        return;
    while (resident->products != NULL) {
        Product *product = resident->products;
        resident->products = product->next;
        free_product(product, resident->block_count);
    }
    for (int64_t i = 0; i < resident->block_count; i++) {
        RowBlock *block = &resident->blocks[i];
        storage_release(block->row_indices);
        storage_release(block->columns);
        for (int type = 0; type < COUNT_OF(block->values); type++)
            storage_release(block->values[type]);
    }
    const Segments *segments = &resident->segments;
    const void *arrays[] = {resident->half_row_scale, segments->offsets,    segments->indices,
                            segments->extra_starts,   segments->extra_rows, resident->values};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        storage_release((void *)arrays[i]);
    free(resident->blocks);
    free(resident);
}

void resident_unplace(SparsePair *pair) {
    if (pair->backward.resident != pair->forward.resident)
        resident_free(pair->backward.resident);
    resident_free(pair->forward.resident);
    pair->forward.resident = pair->backward.resident = NULL;
}

/* Frees the host's array. */
static void *move_to_gpu(void *array, int64_t count, size_t size) {
    void *copy = storage_from_host(array, count * (int64_t)size);
    free(array);
    return copy;
}

static RowBlock make_block(const Sparse *matrix, int64_t first) {
    const int64_t *offsets = matrix->offsets + first;
    RowBlock block = {.first = first, .rows = 1};
    while (block.rows < min_i64(SPMM_BLOCK_ROWS, matrix->rows - first) &&
           offsets[block.rows + 1] - offsets[0] <= SPMM_BLOCK_ENTRIES)
        block.rows++;
    block.entries = offsets[block.rows] - offsets[0];

    bool coo = gpu.settings.spmm == SPMM_COO || gpu.settings.spmm == SPMM_COO_FAST;
    int64_t count = coo ? block.entries : block.rows + 1;
    int32_t *indices = NEW_ARRAY(int32_t, count);
    for (int32_t row = 0; !coo && row <= block.rows; row++)
        indices[row] = narrow_i32(offsets[row] - offsets[0]);
    for (int32_t row = 0; coo && row < block.rows; row++)
        for (int64_t at = offsets[row]; at < offsets[row + 1]; at++)
            indices[at - offsets[0]] = row;
    block.row_indices = move_to_gpu(indices, count, sizeof(int32_t));
    block.columns =
        storage_from_host(matrix->indices + offsets[0], block.entries * (int64_t)sizeof(int32_t));
    return block;
}

static float or_one(const float *values, int64_t index) {
    return values != NULL ? values[index] : 1;
}

static float coefficient(const Sparse *matrix, int64_t at) {
    return or_one(matrix->values, at) * or_one(matrix->column_scale, matrix->indices[at]);
}

/* 1 where all are 0. */
static float largest_coefficient(const Sparse *matrix, int64_t row) {
    float largest = 0;
    for (int64_t at = matrix->offsets[row]; at < matrix->offsets[row + 1]; at++)
        largest = fmaxf(largest, fabsf(coefficient(matrix, at)));
    return largest > 0 ? largest : 1;
}

static void *make_values(const Sparse *matrix, const RowBlock *block, ElementType type) {
    void *values = memory_alloc(block->entries, (size_t)type_size(type));
    int64_t start = matrix->offsets[block->first];
    for (int64_t row = block->first; row < block->first + block->rows; row++) {
        float largest = type == TYPE_F32 ? 1 : largest_coefficient(matrix, row);
        for (int64_t at = matrix->offsets[row]; at < matrix->offsets[row + 1]; at++) {
            if (type == TYPE_F32)
                ((float *)values)[at - start] =
                    coefficient(matrix, at) * or_one(matrix->row_scale, row);
            else
                ((uint16_t *)values)[at - start] =
                    half_from_float(type, coefficient(matrix, at) / largest);
        }
    }
    return move_to_gpu(values, block->entries, (size_t)type_size(type));
}

void resident_need_blocks(Resident *resident, ElementType type) {
    const Sparse *matrix = &resident->host;
    if (resident->block_count == 0) {
        for (int64_t first = 0, capacity = 0; first < matrix->rows;) {
            RowBlock block = make_block(matrix, first);
            resident->blocks = memory_reserve(resident->blocks, &capacity,
                                              resident->block_count + 1, sizeof block);
            resident->blocks[resident->block_count++] = block;
            resident->most_block_rows = max_i64(resident->most_block_rows, block.rows);
            first += block.rows;
        }
    }
    for (int64_t i = 0; i < resident->block_count; i++)
        if (resident->blocks[i].values[type] == NULL)
            resident->blocks[i].values[type] = make_values(matrix, &resident->blocks[i], type);
    if (type == TYPE_F32 || resident->half_row_scale != NULL)
        return;
    float *scales = NEW_ARRAY(float, matrix->rows);
    for (int64_t row = 0; row < matrix->rows; row++)
        scales[row] = or_one(matrix->row_scale, row) * largest_coefficient(matrix, row);
    resident->half_row_scale = move_to_gpu(scales, matrix->rows, sizeof(float));
}

Segments resident_segments(Resident *resident) {
    const Sparse *matrix = &resident->host;
    Segments *segments = &resident->segments;
    if (segments->offsets != NULL)
        return *segments;
    int64_t rows = matrix->rows;
    int32_t *starts = NEW_ZEROED(int32_t, rows + 1);
    for (int64_t row = 0; row < rows; row++)
        starts[row + 1] = narrow_i32(
            starts[row] +
            max_i64(matrix->offsets[row + 1] - matrix->offsets[row] - 1, 0) / SEGMENT_EDGES);
    int64_t extras = starts[rows];
    int32_t *owners = NEW_ARRAY(int32_t, extras);
    for (int32_t row = 0; row < rows; row++)
        for (int32_t extra = starts[row]; extra < starts[row + 1]; extra++)
            owners[extra] = row;
    *segments = (Segments){.rows = rows, .count = rows + extras};
    segments->offsets = storage_from_host(matrix->offsets, (rows + 1) * (int64_t)sizeof(int64_t));
    segments->indices =
        storage_from_host(matrix->indices, sparse_entries(matrix) * (int64_t)sizeof(int32_t));
    segments->extra_starts = move_to_gpu(starts, rows + 1, sizeof(int32_t));
    segments->extra_rows = move_to_gpu(owners, extras, sizeof(int32_t));
    return *segments;
}

const float *resident_values(Resident *resident) {
    const Sparse *matrix = &resident->host;
    if (resident->values == NULL && matrix->values != NULL)
        resident->values =
            storage_from_host(matrix->values, sparse_entries(matrix) * (int64_t)sizeof(float));
    return resident->values;
}
