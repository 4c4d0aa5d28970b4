/* A sparse matrix in a file: a group with the arrays indptr, indices and data of SciPy's CSR. */
#ifndef DATA_SPARSE_FILE_H
#define DATA_SPARSE_FILE_H

#include "data/h5/h5.h"
#include "data/sparse_rows.h"

/* It borrows the file and the name. */
typedef struct {
    H5File *file;
    const char *group;
    int64_t rows, width;
    int64_t entries; /* as stored, which in a user's file may include zeros */
    int64_t rows_written, entries_written;
} SparseFile;

/* Creates the group, with arrays for its rows and entries. */
MUST_CHECK Status sparse_file_declare(const SparseFile *matrix);
/* Refuses rows whose entries do not come to the declared number. */
MUST_CHECK Status sparse_file_append(SparseFile *matrix, const SparseRows *rows);

/* Checks the arrays' shapes against the rows, and sets `entries`. */
MUST_CHECK Status sparse_file_open(SparseFile *matrix);
/* Replaces `rows` by a block of 1 to `most` rows from `first` on, and checks them. */
MUST_CHECK Status sparse_file_read(const SparseFile *matrix, int64_t first, int64_t most,
                                   SparseRows *rows);

#endif
