/* What a container's reader gives to matrix.c. */
#ifndef DATA_IMPORT_MATRIX_MATRIX_PRIVATE_H
#define DATA_IMPORT_MATRIX_MATRIX_PRIVATE_H

#include "data/import/matrix/matrix.h"

typedef struct {
    int64_t rows[MATRIX_BLOCK], columns[MATRIX_BLOCK], integers[MATRIX_BLOCK];
    double values[MATRIX_BLOCK];
} MatrixBlock;

/* An opener sets all but the name. It sets `close` and `state` even if it fails. */
typedef struct {
    MatrixInfo info;
    Status (*read)(void *state, int64_t first, int64_t count, MatrixBlock *block);
    void (*close)(void *state);
    void *state;
} MatrixReader;

/* Sets the shape and the order, of numbers or strings. */
MUST_CHECK Status dense_describe(const NpyArray *array, MatrixInfo *info);
/* Takes over the array. */
MUST_CHECK Status dense_open(NpyArray *array, MatrixReader *reader);

/* Under the keys PREFIXdata, PREFIXindices and so on. `name` is borrowed. */
bool sparse_has_keys(const Npz *npz, const char *prefix);
MUST_CHECK Status sparse_open_keys(Npz *npz, const char *prefix, const char *name,
                                   MatrixReader *reader);
/* Takes over the array, which holds one Python object. */
MUST_CHECK Status sparse_open_pickled(NpyArray *array, const char *name, MatrixReader *reader);

bool market_is_file(const char *path);
/* `path` is borrowed. */
MUST_CHECK Status market_open(const char *path, MatrixReader *reader);

#endif
