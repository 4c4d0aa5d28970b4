/* Reads the lines of an options file. Each is `--name value`, `name value`, `name = value` or
 * `name: value`, and may end in a # comment. The file is in UTF-8, or in UTF-16 with a BOM. */
#ifndef API_OPTIONS_CONFIG_FILE_H
#define API_OPTIONS_CONFIG_FILE_H

#include "base/error.h"

typedef struct {
    char *text; /* the caller frees it, also after a failure; names and values point into it */
    char *rest;

    /* The current line. */
    int line;
    const char *name;  /* in lower case, without leading dashes and with - for _; NULL at the end */
    const char *value; /* without its quotes; NULL after a bare name */
} ConfigFile;

MUST_CHECK Status config_file_read(const char *path, ConfigFile *file);
/* Goes to the next line that has an option. A failure's message names neither file nor line. */
MUST_CHECK Status config_file_next(ConfigFile *file);

#endif
