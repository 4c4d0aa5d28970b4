/* Turns outside files into a dataset. */
#ifndef DATA_IMPORT_IMPORT_H
#define DATA_IMPORT_IMPORT_H

#include "data/dataset.h"

/* Text is NULL where it was not given. */
typedef struct {
    const char *edges, *features, *labels, *split; /* tables, in the place of a source */
    bool undirected, directed;
    const char *edge_columns, *weight_column, *id_column, *label_column; /* for tables only */
    const char *split_fractions, *split_seed, *split_index;
    bool for_prediction; /* which needs no train nodes, and so draws and checks no split */
} ImportOptions;

/* `source` is a file or folder whose format is detected, or NULL with tables. Prints notices
 * only. The features are read, and their faults found, when the dataset's reader is called. */
MUST_CHECK Status import_dataset(const char *source, const ImportOptions *options,
                                 Dataset *dataset);

#endif
