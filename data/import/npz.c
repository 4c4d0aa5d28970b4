#include "data/import/npz.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zip.h>

#include "base/memory.h"
#include "base/numbers.h"

enum {
    MAX_HEADER_BYTES = 1 << 16,
    MAX_DEFLATE_RATIO = 1032,
};

struct Npz {
    char *path;
    zip_t *archive;
    uint64_t file_bytes;
    StringList names; /* by index in the archive */
};

struct NpzArray {
    Npz *npz;
    int64_t index;
    zip_file_t *member;
    bool stored;   /* not compressed */
    bool verified; /* its checksum has been seen to match */
    NpyHeader header;
    NpyType type;
    int64_t data_start; /* in bytes */
    int64_t position;   /* in elements */
    char bytes[NPZ_BLOCK * NPY_MAX_ELEMENT_BYTES];
    double values[NPZ_BLOCK];
};

static Status list_names(Npz *npz) {
    int64_t count = zip_get_num_entries(npz->archive, 0);
    for (int64_t index = 0; index < count; index++) {
        const char *name = zip_get_name(npz->archive, index, 0);
        if (!name)
            return FAIL_INPUT("%s is damaged (%s); save or copy it again", npz->path,
                              zip_strerror(npz->archive));
        strings_append(&npz->names, name, strlen(name) - (text_ends_with(name, ".npy") ? 4 : 0));
    }
    return STATUS_OK;
}

Status npz_open(const char *path, Npz **npz) {
    *npz = NULL;
    struct stat info;
    int code = ZIP_ER_OPEN;
    zip_t *archive = stat(path, &info) == 0 ? zip_open(path, ZIP_RDONLY, &code) : NULL;
    if (!archive) {
        zip_error_t error;
        zip_error_init_with_code(&error, code);
        error_record("%s is truncated or damaged (%s); save or copy it again", path,
                     code == ZIP_ER_NOZIP ? "the archive has no directory at its end"
                                          : zip_error_strerror(&error));
        zip_error_fini(&error);
        return STATUS_BAD_INPUT;
    }
    Npz *opened = NEW_ZEROED(Npz, 1);
    *opened = (Npz){.path = text_copy(path), .archive = archive, .file_bytes = info.st_size};
    Status status = list_names(opened);
    if (status == STATUS_OK)
        *npz = opened;
    else
        npz_close(opened);
    return status;
}

void npz_close(Npz *npz) {
    if (!npz)
        return;
    zip_discard(npz->archive);
    strings_free(&npz->names);
    free(npz->path);
    free(npz);
}

const char *npz_path(const Npz *npz) {
    return npz->path;
}

const StringList *npz_names(const Npz *npz) {
    return &npz->names;
}

/* Of two members with one name the later counts, as in NumPy. */
static int64_t find_member(const Npz *npz, const char *name) {
    int64_t index = npz->names.count - 1;
    while (index >= 0 && strcmp(strings_at(&npz->names, index), name) != 0)
        index--;
    return index;
}

bool npz_has(const Npz *npz, const char *name) {
    return find_member(npz, name) >= 0;
}

static Status fail_damaged(const NpzArray *array, const char *reason) {
    return FAIL_INPUT("%s: the array %s is damaged (%s); save or copy the file again",
                      array->npz->path, strings_at(&array->npz->names, array->index), reason);
}

static Status read_bytes(NpzArray *array, void *bytes, int64_t size) {
    int64_t got = zip_fread(array->member, bytes, size);
    if (got != size)
        return fail_damaged(array, got < 0 ? zip_file_strerror(array->member) : "it ends early");
    return STATUS_OK;
}

static void close_member(NpzArray *array) {
    /* The result only repeats the fault of an earlier read. */
    if (array->member)
        (void)zip_fclose(array->member);
    array->member = NULL;
}

/* Opens the member anew, and reads up to its first element. */
static Status start_member(NpzArray *array) {
    close_member(array);
    array->member = zip_fopen_index(array->npz->archive, array->index, 0);
    if (!array->member)
        return fail_damaged(array, zip_strerror(array->npz->archive));
    unsigned char start[12] = {0};
    TRY(read_bytes(array, start, 8));
    if (memcmp(start, "\x93NUMPY", 6) != 0 || start[6] < 1 || start[6] > 3)
        return fail_damaged(array, "it is not in NumPy's format");
    int length_bytes = start[6] == 1 ? 2 : 4;
    TRY(read_bytes(array, start + 8, length_bytes));
    int64_t length = start[8] | start[9] << 8 | start[10] << 16 | (int64_t)start[11] << 24;
    if (length > MAX_HEADER_BYTES)
        return fail_damaged(array, "its header is too long");
    TRY(read_bytes(array, array->bytes, length));
    array->bytes[length] = '\0';
    array->data_start = 8 + length_bytes + length;
    array->position = 0;
    return STATUS_OK;
}

static Status read_header(NpzArray *array, const char *name) {
    const Npz *npz = array->npz;
    TRY(start_member(array));
    if (!npy_parse_header(array->bytes, &array->header))
        return fail_damaged(array, "its header cannot be read");
    if (!npy_parse_type(array->header.descr, &array->type))
        return FAIL_INPUT("%s: %s has the type '%s', but must be a dense array of real numbers or "
                          "bools; convert it before saving",
                          npz->path, name, array->header.descr);
    zip_stat_t info;
    if (zip_stat_index(npz->archive, array->index, 0, &info) != 0)
        return fail_damaged(array, zip_strerror(npz->archive));
    array->stored = info.comp_method == ZIP_CM_STORE;
    uint64_t promised = array->data_start + array->header.elements * array->type.size;
    if (promised != info.size || info.comp_size > npz->file_bytes ||
        promised / (array->stored ? 1 : MAX_DEFLATE_RATIO) > info.comp_size)
        return fail_damaged(array, "its size does not match its shape");
    return STATUS_OK;
}

Status npz_array_open(Npz *npz, const char *name, NpzArray **array) {
    *array = NULL;
    int64_t index = find_member(npz, name);
    if (index < 0)
        return FAIL_INPUT("%s has no array %s", npz->path, name);
    NpzArray *opened = NEW_ZEROED(NpzArray, 1);
    opened->npz = npz;
    opened->index = index;
    Status status = read_header(opened, name);
    if (status == STATUS_OK)
        *array = opened;
    else
        npz_array_close(opened);
    return status;
}

void npz_array_close(NpzArray *array) {
    if (array)
        close_member(array);
    free(array);
}

const NpyHeader *npz_array_header(const NpzArray *array) {
    return &array->header;
}

static Status move_to(NpzArray *array, int64_t element) {
    if (element < array->position)
        TRY(start_member(array));
    /* A jump would leave bytes out of the checksum, so the first time through reads them all. */
    if (element > array->position && array->stored && array->verified) {
        if (zip_fseek(array->member, array->data_start + element * array->type.size, SEEK_SET) != 0)
            return fail_damaged(array, zip_file_strerror(array->member));
        array->position = element;
    }
    while (array->position < element) {
        int64_t count = min_i64(NPZ_BLOCK, element - array->position);
        TRY(read_bytes(array, array->bytes, count * array->type.size));
        array->position += count;
    }
    return STATUS_OK;
}

Status npz_array_read(NpzArray *array, int64_t first, int64_t count, const double **values) {
    REQUIRE(count <= NPZ_BLOCK && first + count <= array->header.elements);
    TRY(move_to(array, first));
    TRY(read_bytes(array, array->bytes, count * array->type.size));
    array->position += count;
    if (array->position == array->header.elements && !array->verified) {
        /* libzip compares the checksum when a read meets the end. */
        char beyond = 0;
        int64_t got = zip_fread(array->member, &beyond, 1);
        if (got != 0)
            return fail_damaged(array, got < 0 ? zip_file_strerror(array->member) : "it runs on");
        array->verified = true;
    }
    npy_convert(array->type, array->bytes, count, array->values);
    *values = array->values;
    return STATUS_OK;
}
