/* What the reader and the writer of partition sets share: file names, formats and the manifest. */
#ifndef DATA_PARTS_PARTS_FORMAT_H
#define DATA_PARTS_PARTS_FORMAT_H

#include "data/parts/parts.h"

#define MANIFEST_NAME "manifest.h5"

extern const H5Format MANIFEST_FORMAT, PART_FILE_FORMAT;

/* The caller frees the result. */
char *parts_file_path(const char *folder, int32_t part);
/* Whether a file of this name belongs in a partition set. */
bool parts_is_file_name(const char *name);

/* The manifest of the folder set->path. Reading fills the rest of `set`. */
MUST_CHECK Status manifest_write(const PartSet *set);
MUST_CHECK Status manifest_read(PartSet *set);
MUST_CHECK Status manifest_read_reach(PartSet *set);

#endif
