/* Streams the numeric arrays of an .npz, stored or deflated, of any size. */
#ifndef DATA_IMPORT_NPZ_H
#define DATA_IMPORT_NPZ_H

#include "data/import/npy.h"

typedef struct Npz Npz;
typedef struct NpzArray NpzArray;

MUST_CHECK Status npz_open(const char *path, Npz **npz);
/* Close its arrays first. Accepts NULL. */
void npz_close(Npz *npz);
const char *npz_path(const Npz *npz);
/* The names of the arrays, without .npy. */
const StringList *npz_names(const Npz *npz);
bool npz_has(const Npz *npz, const char *name);

/* Refuses an array that holds no numbers. One array may be open several times. */
MUST_CHECK Status npz_array_open(Npz *npz, const char *name, NpzArray **array);
/* Accepts NULL. */
void npz_array_close(NpzArray *array);
const NpyHeader *npz_array_header(const NpzArray *array);

enum { NPZ_BLOCK = 1 << 14 };

/* Reads at most NPZ_BLOCK elements, counted in the order in which they are stored. *values lasts
 * until the next read. Going back costs a new start; the checksum is verified at the last element.
 */
MUST_CHECK Status npz_array_read(NpzArray *array, int64_t first, int64_t count,
                                 const double **values);

#endif
