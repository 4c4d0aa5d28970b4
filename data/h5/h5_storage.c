/* Whether an array's values were ever written. HDF5 serves a fill value for those that were not,
 * and reports success. It knows this only of whole pieces of storage: a contiguous array, a chunk,
 * an external file, or the source of a virtual array. */
#include "data/h5/h5_private.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"

/* Virtual arrays may be made of virtual arrays, and so of themselves. */
enum { MAX_DEPTH = 8 };

/* Both corners are within it. */
typedef struct {
    hsize_t first[H5S_MAX_RANK], last[H5S_MAX_RANK];
    bool dense; /* else only some of its values are taken */
} Box;

typedef struct {
    const H5File *file; /* with `name`, the array that the caller wants */
    const char *name;
    const char *path; /* of the file that has `id` */
    hid_t id, space, creation;
    const Box *wanted; /* of a source that is taken only in part; else NULL */
    int depth;
} Storage;

static Status check_storage(Storage storage);

static Status check_call(const Storage *storage, int64_t result) {
    return h5_check(storage->file, storage->name, result);
}

/* Frees `fault`. */
static Status refuse(const Storage *storage, char *fault) {
    char *source = storage->depth > 0
                       ? text_format(" is a virtual array whose source in %s", storage->path)
                       : text_copy("");
    error_record("%s: '%s'%s %s; write all its values, zeros too, or create the file again",
                 storage->file->path, storage->name, source, fault);
    free(source);
    free(fault);
    return STATUS_BAD_INPUT;
}

static Status refuse_unwritten(const Storage *storage) {
    return refuse(storage, text_copy("was declared but never written"));
}

static Status check_contiguous(const Storage *storage) {
    H5D_space_status_t allocation = H5D_SPACE_STATUS_ERROR;
    TRY(check_call(storage, H5Dget_space_status(storage->id, &allocation)));
    return allocation == H5D_SPACE_STATUS_NOT_ALLOCATED ? refuse_unwritten(storage) : STATUS_OK;
}

static bool has_wanted_chunks(const Storage *storage, int rank, const hsize_t *chunk) {
    const Box *box = storage->wanted;
    hsize_t corner[H5S_MAX_RANK] = {0}, at[H5S_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        at[axis] = corner[axis] = box->first[axis] - box->first[axis] % chunk[axis];
    for (int axis = 0; axis >= 0;) {
        hsize_t bytes = 0;
        if (H5Dget_chunk_storage_size(storage->id, at, &bytes) < 0 || bytes == 0)
            return false;
        for (axis = rank - 1; axis >= 0 && (at[axis] += chunk[axis]) > box->last[axis]; axis--)
            at[axis] = corner[axis];
    }
    return true;
}

/* Counts the chunks, since H5Dget_space_status is wrong about filtered ones before HDF5 1.10.9. */
static Status check_chunks(const Storage *storage) {
    hsize_t dims[H5S_MAX_RANK] = {0}, chunk[H5S_MAX_RANK] = {0}, stored = 0, needed = 1;
    int rank = H5Sget_simple_extent_dims(storage->space, dims, NULL);
    TRY(check_call(storage, H5Pget_chunk(storage->creation, H5S_MAX_RANK, chunk)));
    for (int axis = 0; axis < rank; axis++)
        needed *= chunk[axis] > 0 ? (dims[axis] - 1) / chunk[axis] + 1 : 1;
    TRY(check_call(storage, H5Dget_num_chunks(storage->id, storage->space, &stored)));
    if (stored == 0)
        return refuse_unwritten(storage);
    if (stored >= needed ||
        (storage->wanted && (!storage->wanted->dense || has_wanted_chunks(storage, rank, chunk))))
        return STATUS_OK;
    return refuse(storage,
                  text_format("was written only in part, to %s of its %s chunks",
                              text_count((int64_t)stored).text, text_count((int64_t)needed).text));
}

/* The folder that the environment tells HDF5 to look in first, or "". */
static Status get_prefix(const Storage *storage, ssize_t (*get)(hid_t, char *, size_t),
                         char prefix[PATH_MAX]) {
    hid_t access = H5Dget_access_plist(storage->id);
    TRY(check_call(storage, access));
    prefix[0] = '\0';
    Status status = check_call(storage, get(access, prefix, PATH_MAX));
    h5_release(access);
    return status;
}

static char *path_within(const char *folder, const char *name) {
    return folder[0] && name[0] != '/' ? path_join(folder, name) : text_copy(name);
}

/* External files */

static Status check_external_file(const Storage *storage, const char *path, int64_t end) {
    struct stat entry;
    if (stat(path, &entry) != 0)
        return refuse(storage, text_format("is stored in %s, which cannot be found", path));
    if (!S_ISREG(entry.st_mode) || entry.st_size >= end || storage->wanted)
        return STATUS_OK;
    return refuse(storage, text_format("is stored in %s, which has only %s of its %s bytes", path,
                                       text_count(entry.st_size).text, text_count(end).text));
}

static Status check_external(const Storage *storage, int files) {
    char prefix[PATH_MAX];
    TRY(get_prefix(storage, H5Pget_efile_prefix, prefix));
    hid_t type = H5Dget_type(storage->id);
    TRY(check_call(storage, type));
    hsize_t left = (hsize_t)H5Sget_simple_extent_npoints(storage->space) * H5Tget_size(type);
    h5_release(type);
    Status status = STATUS_OK;
    for (int i = 0; i < files && left > 0 && status == STATUS_OK; i++) {
        char name[PATH_MAX] = "";
        off_t offset = 0;
        hsize_t bytes = 0;
        TRY(check_call(storage, H5Pget_external(storage->creation, (unsigned)i, sizeof name - 1,
                                                name, &offset, &bytes)));
        bytes = bytes < left ? bytes : left;
        left -= bytes;
        char *path = path_within(prefix, name);
        status = check_external_file(storage, path, (int64_t)((hsize_t)offset + bytes));
        free(path);
    }
    return status;
}

/* Virtual arrays */

/* Looks where HDF5 does. The caller frees the result, which may not exist. */
static char *find_source(const Storage *storage, const char *prefix, const char *name) {
    if (strcmp(name, ".") == 0)
        return text_copy(storage->path);
    if (name[0] == '/' && path_exists(name))
        return text_copy(name);
    char *real = realpath(storage->path, NULL), *found = NULL;
    char *beside = path_parent(storage->path),
         *beside_real = path_parent(real ? real : storage->path);
    const char *folders[] = {prefix[0] ? prefix : beside, beside, "", beside_real};
    for (int i = 0; i < COUNT_OF(folders) && !found; i++) {
        found = path_within(folders[i], name[0] == '/' ? strrchr(name, '/') + 1 : name);
        if (!path_exists(found)) {
            free(found);
            found = NULL;
        }
    }
    free(real);
    free(beside);
    free(beside_real);
    return found ? found : text_copy(name);
}

/* What a mapping takes from its source, where that is not all of it. */
static Box find_taken(const Storage *storage, size_t mapping, int64_t values) {
    Box box = {0};
    hid_t selection = H5Pget_virtual_srcspace(storage->creation, mapping);
    if (selection >= 0 && H5Sget_select_type(selection) == H5S_SEL_HYPERSLABS &&
        H5Sget_select_bounds(selection, box.first, box.last) >= 0) {
        hsize_t within = 1;
        for (int axis = 0; axis < H5S_MAX_RANK; axis++)
            within *= box.last[axis] - box.first[axis] + 1;
        box.dense = within == (hsize_t)values;
    }
    h5_release(selection);
    return box;
}

static Status check_source_array(Storage source, const Box *taken, int64_t values) {
    hid_t space = H5Dget_space(source.id);
    TRY(check_call(&source, space));
    hsize_t dims[H5S_MAX_RANK] = {0};
    int rank = H5Sget_simple_extent_dims(space, dims, NULL);
    int64_t held = H5Sget_simple_extent_npoints(space);
    h5_release(space);
    bool fits = held >= values;
    for (int axis = 0; axis < rank; axis++)
        fits = fits && taken->last[axis] < dims[axis];
    if (!fits)
        return refuse(&source, text_copy("is smaller than what is taken from it"));
    source.wanted = held == values ? NULL : taken;
    return check_storage(source);
}

static Status check_source(const Storage *storage, const char *path, const char *array,
                           const Box *taken, int64_t values) {
    hid_t access = h5_access_list(), file = H5Fopen(path, H5F_ACC_RDONLY, access);
    h5_release(access);
    Storage source = *storage;
    source.path = path;
    source.depth++;
    source.id = file >= 0 ? H5Dopen2(file, array, H5P_DEFAULT) : H5I_INVALID_HID;
    Status status = source.id >= 0
                        ? check_source_array(source, taken, values)
                        : refuse(&source, text_format("is missing: '%s' cannot be opened", array));
    h5_release(source.id);
    h5_release(file);
    return status;
}

/* -1 for a mapping that grows with its sources. */
static int64_t count_mapped(hid_t selection) {
    hsize_t count[H5S_MAX_RANK] = {0}, block[H5S_MAX_RANK] = {0};
    if (H5Sget_select_type(selection) == H5S_SEL_HYPERSLABS &&
        H5Sis_regular_hyperslab(selection) > 0)
        H5_SURELY(H5Sget_regular_hyperslab(selection, NULL, NULL, count, block));
    for (int axis = 0; axis < H5S_MAX_RANK; axis++)
        if (count[axis] == H5S_UNLIMITED || block[axis] == H5S_UNLIMITED)
            return -1;
    return H5Sget_select_npoints(selection);
}

/* A mapping's names are patterns, in which %% stands for %. */
static void unescape(char *name) {
    char *end = name;
    for (const char *at = name; *at; at += at[0] == '%' && at[1] == '%' ? 2 : 1)
        *end++ = *at;
    *end = '\0';
}

static Status check_mapping(const Storage *storage, const char *prefix, size_t mapping,
                            int64_t *values) {
    hid_t selection = H5Pget_virtual_vspace(storage->creation, mapping);
    TRY(check_call(storage, selection));
    *values = count_mapped(selection);
    h5_release(selection);
    if (*values <= 0)
        return STATUS_OK;
    char name[PATH_MAX] = "", array[PATH_MAX] = "";
    TRY(check_call(storage,
                   H5Pget_virtual_filename(storage->creation, mapping, name, sizeof name - 1)));
    TRY(check_call(storage,
                   H5Pget_virtual_dsetname(storage->creation, mapping, array, sizeof array - 1)));
    unescape(name);
    unescape(array);
    char *path = find_source(storage, prefix, name);
    Box taken = find_taken(storage, mapping, *values);
    Status status = check_source(storage, path, array, &taken, *values);
    free(path);
    return status;
}

static Status check_virtual(const Storage *storage) {
    if (storage->depth == MAX_DEPTH)
        return refuse(storage, text_format("is still virtual after %d steps", MAX_DEPTH));
    char prefix[PATH_MAX];
    TRY(get_prefix(storage, H5Pget_virtual_prefix, prefix));
    size_t mappings = 0;
    TRY(check_call(storage, H5Pget_virtual_count(storage->creation, &mappings)));
    int64_t total = H5Sget_simple_extent_npoints(storage->space), unmapped = total;
    for (size_t mapping = 0; mapping < mappings; mapping++) {
        int64_t values = 0;
        TRY(check_mapping(storage, prefix, mapping, &values));
        unmapped = values < 0 ? 0 : max_i64(0, unmapped - values);
    }
    if (unmapped == total)
        return refuse_unwritten(storage);
    if (unmapped == 0 || storage->wanted)
        return STATUS_OK;
    return refuse(storage, text_format("has no source for %s of its %s values",
                                       text_count(unmapped).text, text_count(total).text));
}

static Status check_layout(const Storage *storage) {
    H5D_layout_t layout = H5Pget_layout(storage->creation);
    int files = H5Pget_external_count(storage->creation);
    if (layout == H5D_CHUNKED)
        return check_chunks(storage);
    if (layout == H5D_VIRTUAL)
        return check_virtual(storage);
    return files > 0 ? check_external(storage, files) : check_contiguous(storage);
}

static Status check_storage(Storage storage) {
    storage.space = H5Dget_space(storage.id);
    TRY(check_call(&storage, storage.space));
    storage.creation = H5Dget_create_plist(storage.id);
    Status status = check_call(&storage, storage.creation);
    if (status == STATUS_OK && H5Sget_simple_extent_npoints(storage.space) > 0)
        status = check_layout(&storage);
    h5_release(storage.creation);
    h5_release(storage.space);
    return status;
}

Status h5_array_check_written(H5File *file, const H5Array *array) {
    if (strings_hold(&file->whole_arrays, array->name))
        return STATUS_OK;
    /* An external link leads to another file, beside which its sources lie. */
    char path[PATH_MAX] = "";
    TRY(h5_check(file, array->name, H5Fget_name(array->id, path, sizeof path - 1)));
    TRY(check_storage((Storage){file, array->name, path, array->id, .depth = 0}));
    strings_append(&file->whole_arrays, array->name, strlen(array->name));
    return STATUS_OK;
}

Status h5_is_contiguous(H5File *file, const char *name, bool *is_contiguous) {
    const H5Array *array = NULL;
    TRY(h5_array_open(file, name, &array));
    hid_t creation = H5Dget_create_plist(array->id);
    TRY(h5_check(file, name, creation));
    H5D_layout_t layout = H5Pget_layout(creation);
    Status status = h5_check(file, name, layout);
    h5_release(creation);
    *is_contiguous = layout == H5D_CONTIGUOUS;
    return status;
}
