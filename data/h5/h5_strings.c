/* Arrays of strings. They are written at a fixed length, because HDF5 keeps strings of variable
 * length in a heap that no checksum covers. Both kinds are read. */
#include "data/h5/h5_private.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

hid_t h5_string_type(size_t bytes) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5_SURELY(H5Tset_size(type, bytes));
    H5_SURELY(H5Tset_strpad(type, H5T_STR_NULLPAD));
    H5_SURELY(H5Tset_cset(type, H5T_CSET_UTF8));
    return type;
}

static int64_t batch_size(size_t width) {
    return max_i64(1, H5_CHUNK_BYTES / (int64_t)width);
}

static H5Box batch_at(int64_t first, int64_t batch, int64_t total) {
    return (H5Box){{first}, H5_VECTOR(min_i64(batch, total - first))};
}

Status h5_declare_strings(H5File *file, const char *name, int64_t count, int64_t longest) {
    hid_t type = h5_string_type((size_t)max_i64(longest, 1));
    Status status = h5_array_create(file, name, type, H5_VECTOR(count));
    h5_release(type);
    return status;
}

Status h5_write_strings_at(H5File *file, const char *name, int64_t start,
                           const StringList *strings) {
    const H5Array *array = NULL;
    TRY(h5_array_open(file, name, &array));
    size_t width = H5Tget_size(array->stored_type);
    int64_t batch = batch_size(width), end = start + strings->count;
    char *padded = memory_alloc(batch, width);
    Status status = STATUS_OK;
    for (int64_t first = start; first < end && status == STATUS_OK; first += batch) {
        H5Box box = batch_at(first, batch, end);
        for (int64_t i = 0; i < box.count.dims[0]; i++)
            strncpy(padded + (size_t)i * width, strings_at(strings, first - start + i), width);
        status = h5_array_write(file, array, array->stored_type, box, padded);
    }
    free(padded);
    return status;
}

Status h5_write_strings(H5File *file, const char *name, const StringList *strings) {
    int64_t longest = 0;
    for (int64_t i = 0; i < strings->count; i++)
        longest = max_i64(longest, (int64_t)strlen(strings_at(strings, i)));
    TRY(h5_declare_strings(file, name, strings->count, longest));
    return h5_write_strings_at(file, name, 0, strings);
}

static void append_padded(StringList *strings, const char *text, size_t width, bool with_spaces) {
    size_t length = strnlen(text, width);
    while (with_spaces && length > 0 && text[length - 1] == ' ')
        length--;
    strings_append(strings, text, length);
}

/* Takes over a string that HDF5 allocated. */
static void append_allocated(StringList *strings, char *text) {
    strings_append(strings, text, text ? strlen(text) : 0);
    H5_SURELY(H5free_memory(text));
}

Status h5_read_strings_at(H5File *file, const char *name, int64_t start, int64_t most,
                          StringList *strings) {
    const H5Array *array = NULL;
    TRY(h5_array_open(file, name, &array));
    hid_t type = array->stored_type;
    TRY(h5_check_type(file, "", name, type, H5_STRING));
    if (array->shape.rank != 1)
        return FAIL_INPUT("%s: '%s' has %d dimensions, but must be a list of strings", file->path,
                          name, array->shape.rank);

    bool variable = H5Tis_variable_str(type) > 0;
    bool with_spaces = H5Tget_strpad(type) == H5T_STR_SPACEPAD;
    size_t width = variable ? sizeof(char *) : H5Tget_size(type);
    int64_t end = start + min_i64(most, array->shape.dims[0] - start), batch = batch_size(width);
    void *buffer = memory_alloc(batch, width);
    Status status = STATUS_OK;
    for (int64_t first = start; first < end && status == STATUS_OK; first += batch) {
        H5Box box = batch_at(first, batch, end);
        status = h5_array_read(file, array, type, box, buffer);
        for (int64_t i = 0; i < box.count.dims[0] && status == STATUS_OK; i++) {
            if (variable)
                append_allocated(strings, ((char **)buffer)[i]);
            else
                append_padded(strings, (char *)buffer + (size_t)i * width, width, with_spaces);
        }
    }
    free(buffer);
    return status;
}

Status h5_read_strings(H5File *file, const char *name, StringList *strings) {
    return h5_read_strings_at(file, name, 0, INT64_MAX, strings);
}
