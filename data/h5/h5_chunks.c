/* Moves whole chunks past the library's filters and its cache, and takes their checksums here. */
#include "data/h5/h5_private.h"

#include <endian.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

enum { CHECKSUM_BYTES = 4 };

H5Shape h5_plain_chunk(hid_t array) {
    hid_t creation = H5Dget_create_plist(array);
    hsize_t dims[H5_MAX_RANK] = {0};
    H5Shape chunk = {0};
    if (creation >= 0 && H5Pget_layout(creation) == H5D_CHUNKED && H5Pget_nfilters(creation) == 1 &&
        H5Pget_filter2(creation, 0, NULL, NULL, NULL, 0, NULL, NULL) == H5Z_FILTER_FLETCHER32)
        chunk.rank = H5Pget_chunk(creation, H5_MAX_RANK, dims);
    h5_release(creation);
    for (int axis = 0; axis < H5_MAX_RANK; axis++)
        chunk.dims[axis] = (int64_t)dims[axis];
    return chunk;
}

H5ChunkRun h5_find_chunks(const H5Array *array, hid_t memory_type, H5Box box) {
    const H5ChunkRun none = {0};
    H5Shape chunk = array->chunk;
    if (chunk.rank != box.count.rank || H5Tequal(memory_type, array->stored_type) <= 0)
        return none;
    int64_t step_bytes = (int64_t)H5Tget_size(memory_type);
    int axis = chunk.rank - 1;
    for (; axis >= 0 && chunk.dims[axis] == array->shape.dims[axis]; axis--) {
        if (box.count.dims[axis] != chunk.dims[axis])
            return none;
        step_bytes *= chunk.dims[axis];
    }
    if (axis < 0 || chunk.dims[axis] < 1 || step_bytes < 1 ||
        chunk.dims[axis] > H5_CHUNK_BYTES / step_bytes)
        return none;
    for (int outer = 0; outer < axis; outer++)
        if (box.count.dims[outer] != 1 || chunk.dims[outer] != 1)
            return none;
    int64_t length = chunk.dims[axis], start = box.start[axis];
    int64_t first = round_up(start, length), end = (start + box.count.dims[axis]) / length * length;
    if (first >= end)
        return none;
    H5ChunkRun run = {.count = (end - first) / length,
                      .bytes = length * step_bytes,
                      .axis = axis,
                      .before = box,
                      .after = box,
                      .offset = (first - start) * step_bytes,
                      .after_offset = (end - start) * step_bytes};
    run.before.count.dims[axis] = first - start;
    run.after.start[axis] = end;
    run.after.count.dims[axis] -= end - start;
    return run;
}

static void find_corner(const H5Array *array, const H5ChunkRun *run, int64_t index,
                        hsize_t *corner) {
    for (int axis = 0; axis < array->chunk.rank; axis++)
        corner[axis] = (hsize_t)run->after.start[axis];
    corner[run->axis] -= (hsize_t)((run->count - index) * array->chunk.dims[run->axis]);
}

static bool read_chunk(const H5Array *array, const hsize_t *corner, size_t size, uint8_t *chunk) {
    hsize_t stored = 0;
    uint32_t skipped_filters = 0;
    if (H5Dget_chunk_storage_size(array->id, corner, &stored) < 0 || stored != size)
        return false;
#if H5_VERSION_GE(2, 0, 0)
    herr_t result = H5Dread_chunk2(array->id, H5P_DEFAULT, corner, &skipped_filters, chunk, &size);
#else
    herr_t result = H5Dread_chunk(array->id, H5P_DEFAULT, corner, &skipped_filters, chunk);
#endif
    return result >= 0 && skipped_filters == 0;
}

bool h5_read_chunks(const H5Array *array, const H5ChunkRun *run, char *values) {
    uint8_t *chunk = NEW_ARRAY(uint8_t, run->bytes + CHECKSUM_BYTES);
    int64_t step_bytes = run->bytes / array->chunk.dims[run->axis];
    int64_t box_bytes = run->after_offset + run->after.count.dims[run->axis] * step_bytes;
    /* The box may begin and end within a chunk, of which it then takes a piece. */
    int64_t index = run->offset > 0 ? -1 : 0, end = run->count + (box_bytes > run->after_offset);
    for (; index < end; index++) {
        hsize_t corner[H5_MAX_RANK] = {0};
        find_corner(array, run, index, corner);
        int64_t start = run->offset + index * run->bytes, first = max_i64(start, 0);
        /* In place where the checksum has room too, which the next chunk overwrites. */
        bool fits = start >= 0 && start + run->bytes + CHECKSUM_BYTES <= box_bytes;
        uint8_t *place = fits ? (uint8_t *)values + start : chunk;
        if (!read_chunk(array, corner, (size_t)run->bytes + CHECKSUM_BYTES, place))
            break;
        uint32_t checksum = htole32(h5_checksum(place, run->bytes));
        if (memcmp(place + run->bytes, &checksum, CHECKSUM_BYTES) != 0)
            break;
        if (!fits)
            memcpy(values + first, chunk + (first - start),
                   (size_t)(min_i64(start + run->bytes, box_bytes) - first));
    }
    free(chunk);
    return index == end;
}

Status h5_write_chunks(H5File *file, const H5Array *array, const H5ChunkRun *run,
                       const char *values) {
    uint8_t *chunk = NEW_ARRAY(uint8_t, run->bytes + CHECKSUM_BYTES);
    Status status = STATUS_OK;
    for (int64_t index = 0; index < run->count && status == STATUS_OK; index++) {
        memcpy(chunk, values + run->offset + index * run->bytes, (size_t)run->bytes);
        uint32_t checksum = htole32(h5_checksum(chunk, run->bytes));
        memcpy(chunk + run->bytes, &checksum, CHECKSUM_BYTES);
        hsize_t corner[H5_MAX_RANK] = {0};
        find_corner(array, run, index, corner);
        status = h5_check(file, array->name,
                          H5Dwrite_chunk(array->id, H5P_DEFAULT, 0, corner,
                                         (size_t)run->bytes + CHECKSUM_BYTES, chunk));
    }
    free(chunk);
    return status;
}
