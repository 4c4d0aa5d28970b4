/* What the files behind data/h5/h5.h share. */
#ifndef DATA_H5_H5_PRIVATE_H
#define DATA_H5_H5_PRIVATE_H

#include <hdf5.h>

#include "data/h5/h5.h"

enum { H5_CHUNK_BYTES = 1 << 20, H5_USUAL_OPEN_ARRAYS = 4 };

/* An open array. HDF5 drops an array's cached chunks when it closes, so the latest few stay open:
 * reading or writing box by box then handles each chunk once. */
typedef struct {
    char *name; /* NULL in a free slot */
    hid_t id, stored_type;
    H5Shape shape, chunk; /* the second from h5_plain_chunk */
} H5Array;

struct H5File {
    hid_t id;
    char *path;
    bool writing, is_scratch;
    H5Array *arrays; /* [slots] the latest first */
    int slots;
    StringList whole_arrays; /* found to be written, which takes a walk over their chunks */
};

/* Explains the HDF5 call that has just failed; any other call in between would erase the cause.
 * `name` is that of the array or attribute, or NULL. Returns whether reading lacked memory. */
bool h5_record_failure(const H5File *file, const char *name);

/* Takes what an HDF5 call returned. */
MUST_CHECK static inline Status h5_check(const H5File *file, const char *name, int64_t result) {
    if (result >= 0)
        return STATUS_OK;
    return h5_record_failure(file, name) ? STATUS_NO_MEMORY
           : file->writing               ? STATUS_FAILED
                                         : STATUS_BAD_INPUT;
}

/* For calls that only a bug can fail, such as setting a property. */
#define H5_SURELY(call) REQUIRE((call) >= 0)

/* How every file is opened. Release it. */
hid_t h5_access_list(void);
/* Closes a type, a space, a property list or what was only read. Accepts an id that failed to open.
 */
void h5_release(hid_t id);
/* UTF-8, padded with NULs to `bytes`. Release it. */
hid_t h5_string_type(size_t bytes);
/* Refuses a type that cannot be read as `wanted`. The message puts `prefix` before the name. */
MUST_CHECK Status h5_check_type(const H5File *file, const char *prefix, const char *name,
                                hid_t stored_type, H5Type wanted);

/* The shape of the array's chunks if they have a checksum and no other filter; else of rank 0. */
H5Shape h5_plain_chunk(hid_t array);

/* Whole chunks within a box, which follow one another along an axis and so in memory. */
typedef struct {
    int64_t count, bytes; /* the bytes of one */
    int axis;
    H5Box before, after;          /* the rest of the box */
    int64_t offset, after_offset; /* in the box's bytes: of the chunks, and of `after` */
} H5ChunkRun;

/* Finds none where the values need conversion. */
H5ChunkRun h5_find_chunks(const H5Array *array, hid_t memory_type, H5Box box);
/* `values` are those of the whole box. Reading fills them all, or returns false for any fault, and
 * records nothing. Writing leaves out the rest of the box. */
bool h5_read_chunks(const H5Array *array, const H5ChunkRun *run, char *values);
MUST_CHECK Status h5_write_chunks(H5File *file, const H5Array *array, const H5ChunkRun *run,
                                  const char *values);
/* What the Fletcher-32 filter appends to a chunk. */
uint32_t h5_checksum(const uint8_t *bytes, int64_t size);

/* Refuses an array that was not written in full, as far as HDF5 can tell. */
MUST_CHECK Status h5_array_check_written(H5File *file, const H5Array *array);
/* The result is valid until another array is opened. */
MUST_CHECK Status h5_array_open(H5File *file, const char *name, const H5Array **array);
MUST_CHECK Status h5_array_create(H5File *file, const char *name, hid_t stored_type, H5Shape shape);
/* Moves a box between an array and memory. */
MUST_CHECK Status h5_array_read(H5File *file, const H5Array *array, hid_t memory_type, H5Box box,
                                void *values);
MUST_CHECK Status h5_array_write(H5File *file, const H5Array *array, hid_t memory_type, H5Box box,
                                 const void *values);

#endif
