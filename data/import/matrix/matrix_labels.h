/* A matrix with a row per node, as a dataset's labels. */
#ifndef DATA_IMPORT_MATRIX_MATRIX_LABELS_H
#define DATA_IMPORT_MATRIX_MATRIX_LABELS_H

#include "data/dataset/dataset.h"
#include "data/import/import.h"
#include "data/import/matrix/matrix.h"

/* One column holds classes, and several hold 0 or 1; NaN is unknown, and negative values are as
 * labels.h says. Where the options or fractions say so, the columns are a regression's targets.
 * Sets the labels, and their kind and count in the schema. The dataset must have its nodes, which
 * `nodes_from` gave. */
MUST_CHECK Status matrix_labels_read(Matrix *matrix, const char *nodes_from,
                                     const ImportOptions *options, Dataset *dataset);
MUST_CHECK Status matrix_labels_read_member(Npz *npz, const char *key, const char *nodes_from,
                                            const ImportOptions *options, Dataset *dataset);

#endif
