/* Finds the files of a source whose names are a shared stem and an ending each: "cora/cora" and
 * ".cites", or "flickr" and "/role.json". Any of them may have .gz after that. */
#ifndef DATA_IMPORT_FORMATS_SOURCE_FILES_H
#define DATA_IMPORT_FORMATS_SOURCE_FILES_H

#include "data/import/format.h"

enum { SOURCE_MAX_FILES = 12 };

typedef struct {
    const char *ending;
    bool telling; /* no other format has such a file */
    bool optional;
} SourceFile;

struct SourceLayout {
    const char *name;                   /* for messages: "GraphSAINT" */
    SourceFile files[SOURCE_MAX_FILES]; /* up to the first without an ending */
    bool packed;                        /* its files come with .gz, so messages name them so */
    const char *prefix;                 /* of each name, or NULL */
};

struct SourcePaths {
    char *of[SOURCE_MAX_FILES]; /* in the layout's order; NULL for an absent optional file */
};

/* `path` is a telling file, or a folder that has one in itself or in its raw/. */
bool source_detect(const char *path, const SourceLayout *layout);
/* Says which file is missing, and calls `read` where none is. */
MUST_CHECK Status source_read(const char *path, const SourceLayout *layout,
                              Status (*read)(const SourcePaths *paths, Import *import),
                              Import *import);

/* Reads the tables that `tables` names, in the place of the user's options. */
MUST_CHECK Status source_read_tables(const ImportOptions *tables, Import *import);

/* For the formats that PyG reads without their self loops, once the dataset has its untyped edges.
 * A prediction keeps them unless the training data was read so too. */
void source_drop_self_loops(const Import *import);

#endif
