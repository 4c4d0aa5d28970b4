/* Turns outside files into a dataset. */
#ifndef DATA_IMPORT_IMPORT_H
#define DATA_IMPORT_IMPORT_H

#include "data/dataset.h"

/* Text is NULL where it was not given. */
typedef struct {
    const char *edges, *features, *labels, *split; /* tables, in the place of a source */
    bool undirected, directed;
} ImportOptions;

/* `source` is a file or folder whose format is detected, or NULL with tables. */
MUST_CHECK Status import_dataset(const char *source, const ImportOptions *options,
                                 Dataset *dataset);

#endif
