/* The project's one door to HDF5: arrays of up to three dimensions and attributes of the
 * root, checksummed when written and checked when read. One thread at a time.
 *
 * A fault in a file being read is bad input; a fault in writing is a failed run. Messages name the
 * file and the array. Any use of an array that was declared but not written in full is such a
 * fault, so describe or expect it before taking memory for it. */
#ifndef DATA_H5_H5_H
#define DATA_H5_H5_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/text.h"

typedef struct H5File H5File;

typedef enum { H5_I8, H5_U8, H5_U16, H5_I32, H5_I64, H5_F32, H5_F64, H5_STRING } H5Type;

enum { H5_MAX_RANK = 3 };

typedef struct {
    int rank;
    int64_t dims[H5_MAX_RANK];
} H5Shape;

#define H5_VECTOR(length) ((H5Shape){1, {(length)}})
#define H5_MATRIX(rows, columns) ((H5Shape){2, {(rows), (columns)}})

/* Every file says what it is in the root attributes `halograph_format` and `format_version`. */
typedef struct {
    const char *name;        /* the attribute's value: "dataset" */
    const char *description; /* for messages: "a dataset" */
    int version;             /* the newest that this build knows */
} H5Format;

MUST_CHECK Status h5_create(const char *path, const H5Format *format, H5File **file);
/* For a new file that the same command deletes: its further arrays of numbers get no checksums. */
void h5_make_scratch(H5File *file);
/* For more than four arrays that are moved in turns, a box at a time. Each keeps a few megabytes.
 */
void h5_keep_open(H5File *file, int arrays);
/* Closes the open arrays, which frees that memory. Returns `status`, unless that is OK and their
 * last chunks cannot be written. */
MUST_CHECK Status h5_arrays_close(H5File *file, Status status);
/* Read-only and without locks. Refuses a missing, truncated or foreign file, another of our
 * formats, and a newer version. */
MUST_CHECK Status h5_open(const char *path, const H5Format *format, H5File **file);
/* Whether the file opens and names this format, in any version. Records no error. */
bool h5_is_format(const char *path, const H5Format *format);
/* Closes a written file, and returns `status` unless that is OK and closing fails. Accepts NULL. */
MUST_CHECK Status h5_finish(H5File *file, Status status);
/* Closes a file that was only read. Accepts NULL. */
void h5_close(H5File *file);
const char *h5_path(const H5File *file);

MUST_CHECK Status h5_set_integer(H5File *file, const char *name, int64_t value);
MUST_CHECK Status h5_set_number(H5File *file, const char *name, double value);
MUST_CHECK Status h5_set_text(H5File *file, const char *name, const char *value);
bool h5_has_attribute(H5File *file, const char *name);
/* Refuses a value outside [low, high]. */
MUST_CHECK Status h5_get_integer(H5File *file, const char *name, int64_t low, int64_t high,
                                 int64_t *value);
MUST_CHECK Status h5_get_number(H5File *file, const char *name, double *value);
MUST_CHECK Status h5_get_text(H5File *file, const char *name, char **value); /* caller frees */

/* An array's name may start with that of one group, and a slash. */
bool h5_has_array(H5File *file, const char *name);
MUST_CHECK Status h5_create_group(H5File *file, const char *name);
MUST_CHECK Status h5_count_members(H5File *file, const char *group, int64_t *count);
/* Whether it is stored in one piece, of which HDF5 cannot tell how much was written. */
MUST_CHECK Status h5_is_contiguous(H5File *file, const char *name, bool *is_contiguous);
/* `type` is the nearest of ours that holds the stored one. Either result may be NULL. */
MUST_CHECK Status h5_describe(H5File *file, const char *name, H5Type *type, H5Shape *shape);
/* Refuses an array of another shape. */
MUST_CHECK Status h5_expect(H5File *file, const char *name, H5Shape shape);

/* A box of an array: `count` elements from `start` on each axis. In memory it is dense. */
typedef struct {
    int64_t start[H5_MAX_RANK];
    H5Shape count;
} H5Box;

/* `type` is that of the memory. Reads refuse a value that does not fit it, and floating-point
 * data where integers are asked for. */
MUST_CHECK Status h5_write(H5File *file, const char *name, H5Type type, H5Shape shape,
                           const void *values);
MUST_CHECK Status h5_read(H5File *file, const char *name, H5Type type, H5Shape shape, void *values);
MUST_CHECK Status h5_declare(H5File *file, const char *name, H5Type type, H5Shape shape);
/* The rows in a chunk of such an array. Whole chunks are written fastest. */
int64_t h5_chunk_rows(H5Type type, H5Shape shape);
MUST_CHECK Status h5_write_box(H5File *file, const char *name, H5Type type, H5Box box,
                               const void *values);
MUST_CHECK Status h5_read_box(H5File *file, const char *name, H5Type type, H5Box box, void *values);

/* One-dimensional UTF-8 strings. Reading appends to `strings`. */
MUST_CHECK Status h5_write_strings(H5File *file, const char *name, const StringList *strings);
MUST_CHECK Status h5_read_strings(H5File *file, const char *name, StringList *strings);
/* The same a stretch at a time. No string may have more than `longest` bytes. */
MUST_CHECK Status h5_declare_strings(H5File *file, const char *name, int64_t count,
                                     int64_t longest);
MUST_CHECK Status h5_write_strings_at(H5File *file, const char *name, int64_t start,
                                      const StringList *strings);
MUST_CHECK Status h5_read_strings_at(H5File *file, const char *name, int64_t start, int64_t most,
                                     StringList *strings);

#endif
