#include "train/run/checkpoint_arrays.h"

#include <math.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"

/* On the host, each value takes four bytes, whatever its type on the device. */
enum { PIECE_VALUES = 1 << 18, VALUE_BYTES = 4 };

static Tensor flat_piece(Tensor flat, int64_t first) {
    return tensor_columns(flat, first, min_i64(PIECE_VALUES, flat.columns - first));
}

static float *flat_buffer(Tensor flat) {
    return NEW_ARRAY(float, flat_piece(flat, 0).columns);
}

Status flat_write(H5File *file, const char *name, const Device *device, Tensor flat) {
    float *values = flat_buffer(flat);
    Status status = h5_declare(file, name, H5_F32, H5_VECTOR(flat.columns));
    for (int64_t first = 0; first < flat.columns && status == STATUS_OK; first += PIECE_VALUES) {
        Tensor piece = flat_piece(flat, first);
        device_download(device, values, piece);
        status =
            h5_write_box(file, name, H5_F32, (H5Box){{first}, H5_VECTOR(piece.columns)}, values);
    }
    free(values);
    return status;
}

Status flat_read(H5File *file, const char *name, const Device *device, Tensor flat) {
    float *values = flat_buffer(flat);
    Status status = h5_expect(file, name, H5_VECTOR(flat.columns));
    for (int64_t first = 0; first < flat.columns && status == STATUS_OK; first += PIECE_VALUES) {
        Tensor piece = flat_piece(flat, first);
        status =
            h5_read_box(file, name, H5_F32, (H5Box){{first}, H5_VECTOR(piece.columns)}, values);
        if (status == STATUS_OK)
            device_upload(device, piece, values);
    }
    free(values);
    return status;
}

bool flat_is_finite(const Device *device, Tensor flat) {
    float *values = flat_buffer(flat);
    bool finite = true;
    for (int64_t first = 0; first < flat.columns && finite; first += PIECE_VALUES) {
        Tensor piece = flat_piece(flat, first);
        device_download(device, values, piece);
        for (int64_t i = 0; i < piece.columns; i++)
            finite &= isfinite(values[i]) != 0;
    }
    free(values);
    return finite;
}

static H5Type host_type(Tensor rows) {
    REQUIRE(rows.type != TYPE_I8);
    return rows.type == TYPE_I32 ? H5_I32 : H5_F32;
}

static int64_t piece_rows(Tensor rows) {
    return divide_up(PIECE_VALUES, rows.columns);
}

static void *rows_buffer(Tensor rows) {
    return memory_alloc(min_i64(piece_rows(rows), rows.rows) * rows.columns, VALUE_BYTES);
}

static H5Box row_box(Tensor rows, int64_t first, int64_t count) {
    return (H5Box){{first, 0}, H5_MATRIX(count, rows.columns)};
}

/* Returns `count` rows of `owner` on rank 0, and none on the others. The caller frees them. */
static void *fetch_piece(const Device *device, Tensor rows, int owner, int64_t first,
                         int64_t count) {
    int64_t sent = comm_rank() == owner ? count : 0;
    void *values = memory_alloc(sent * rows.columns, VALUE_BYTES);
    if (sent > 0)
        device_download(device, values, tensor_rows(rows, first, sent));
    if (owner == 0)
        return values;
    int64_t *starts = NEW_ARRAY(int64_t, comm_size() + 1);
    void *received = comm_collect_rows(values, sent, rows.columns * VALUE_BYTES, starts);
    free(starts);
    free(values);
    return received;
}

static Status declare_rows(H5File *file, const char *name, Tensor rows, const int64_t *starts) {
    char *starts_name = text_format("%s_starts", name);
    Status status = h5_write(file, starts_name, H5_I64, H5_VECTOR(comm_size() + 1), starts);
    free(starts_name);
    TRY(status);
    return h5_declare(file, name, host_type(rows), H5_MATRIX(starts[comm_size()], rows.columns));
}

Status rank_rows_write(H5File *file, const char *name, const Device *device, Tensor rows,
                       Status status) {
    int ranks = comm_size();
    int64_t *starts = comm_row_starts(rows.rows);
    if (comm_rank() == 0 && status == STATUS_OK)
        status = declare_rows(file, name, rows, starts);
    for (int owner = 0; owner < ranks; owner++) {
        for (int64_t at = starts[owner]; at < starts[owner + 1]; at += piece_rows(rows)) {
            int64_t count = min_i64(piece_rows(rows), starts[owner + 1] - at);
            void *values = fetch_piece(device, rows, owner, at - starts[owner], count);
            if (comm_rank() == 0 && status == STATUS_OK)
                status =
                    h5_write_box(file, name, host_type(rows), row_box(rows, at, count), values);
            free(values);
        }
    }
    free(starts);
    /* The ranks' rows do not end with the chunks, so these have passed through a cache. */
    return comm_rank() == 0 && status == STATUS_OK ? h5_arrays_close(file, status) : status;
}

static Status read_own_range(H5File *file, const char *name, int64_t range[2]) {
    char *starts_name = text_format("%s_starts", name);
    Status status =
        h5_read_box(file, starts_name, H5_I64, (H5Box){{comm_rank()}, H5_VECTOR(2)}, range);
    free(starts_name);
    return status;
}

Status rank_rows_read(H5File *file, const char *name, const Device *device, Tensor rows,
                      bool *fits) {
    H5Shape shape = {0};
    int64_t range[2] = {0};
    if (h5_has_array(file, name)) {
        TRY(h5_describe(file, name, NULL, &shape));
        TRY(read_own_range(file, name, range));
    }
    if (shape.rank != 2 || shape.dims[1] != rows.columns || range[0] < 0 || range[1] < range[0] ||
        range[1] - range[0] != rows.rows) {
        *fits = false;
        return STATUS_OK;
    }
    void *values = rows_buffer(rows);
    Status status = STATUS_OK;
    for (int64_t first = 0; first < rows.rows && status == STATUS_OK; first += piece_rows(rows)) {
        int64_t count = min_i64(piece_rows(rows), rows.rows - first);
        status = h5_read_box(file, name, host_type(rows), row_box(rows, range[0] + first, count),
                             values);
        if (status == STATUS_OK)
            device_upload(device, tensor_rows(rows, first, count), values);
    }
    free(values);
    return h5_arrays_close(file, status);
}
