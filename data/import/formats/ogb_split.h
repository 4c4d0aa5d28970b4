/* What the CSV and the binary form of an OGB folder share. */
#ifndef DATA_IMPORT_FORMATS_OGB_SPLIT_H
#define DATA_IMPORT_FORMATS_OGB_SPLIT_H

#include "data/import/format.h"

/* Fills the split of a dataset that has its `nodes` from
 * FOLDER/split/NAME/{train,valid,test}.csv.gz, and leaves it NULL where the folder has no split of
 * nodes. */
MUST_CHECK Status ogb_read_split(const char *folder, Import *import);
/* The same for the nodes of one type, from FOLDER/split/NAME/TYPE/. */
MUST_CHECK Status ogb_read_type_split(const char *folder, const char *type, Import *import);

/* FOLDER/NAME.csv.gz, else the same unpacked, else NULL. The caller frees the result. */
char *ogb_find_table(const char *folder, const char *name);
/* The same, but a missing file is an error. */
MUST_CHECK Status ogb_require_table(const char *folder, const char *name, char **path);
/* Reads a file with a whole number on each line. The caller frees *numbers, even after a failure.
 */
MUST_CHECK Status ogb_read_numbers(const char *path, int64_t **numbers, int64_t *count);

#endif
