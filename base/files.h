/* Paths and whole files. */
#ifndef BASE_FILES_H
#define BASE_FILES_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/text.h"

/* The caller frees the result. */
char *path_join(const char *folder, const char *name);
bool path_exists(const char *path);
bool path_is_folder(const char *path);

/* The caller frees *bytes, which has a NUL after its end. */
MUST_CHECK Status file_read_all(const char *path, char **bytes, int64_t *size);
/* Writes beside `path`, syncs and renames. */
MUST_CHECK Status file_write_text(const char *path, const char *text);

MUST_CHECK Status folder_create(const char *path);
/* Sorted names, without . and .. */
MUST_CHECK Status folder_list(const char *path, StringList *names);
/* Removes a file or a whole folder, following no link. A missing path is no error. */
MUST_CHECK Status path_remove(const char *path);

#endif
