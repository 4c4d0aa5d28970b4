/* What the files that read and write a partition set share. */
#ifndef DATA_PARTS_PARTS_PRIVATE_H
#define DATA_PARTS_PARTS_PRIVATE_H

#include "data/parts/parts.h"

#define MANIFEST_NAME "manifest.h5"

extern const H5Format MANIFEST_FORMAT, PART_FILE_FORMAT;

/* The caller frees the result. */
char *parts_file_path(const char *folder, int32_t part);
/* Whether a file of this name belongs in a partition set. */
bool parts_is_file_name(const char *name);

/* Into the folder set->path. */
MUST_CHECK Status manifest_write(const PartSet *set, int version);
/* Where `status` says that the set is damaged, says how to get a sound one. */
MUST_CHECK Status parts_with_remedy(Status status);

/* An open part, with what the manifest says of it. */
typedef struct {
    H5File *file, *feature_file; /* the same, unless the set has one of the second */
    const char *path;
    const PartSet *set;
    int32_t index;
    int64_t first_node, nodes, edges;
} Part;

typedef Status PartAction(const Part *part, void *context);

/* Opens one part at a time, so that their number is not bound by the limit on open files. */
MUST_CHECK Status parts_for_each(const PartSet *set, int32_t first_part, int32_t end_part,
                                 PartAction *action, void *context);
/* These come before any allocation, so that a wrong count cannot exhaust memory. */
MUST_CHECK Status part_check_shapes(const Part *part, void *context);
MUST_CHECK Status part_check_edge_attr(const Part *part, void *context);
/* Reads values[nodes] below `bound`, none of which is in the bit set `seen`, and adds them. */
MUST_CHECK Status part_read_distinct(const Part *part, const char *array, int64_t bound,
                                     uint8_t *seen, int32_t *values);

#endif
