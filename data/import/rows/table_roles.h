/* The options that speak of tables by their roles, such as --header edges or --skip-rows labels=2.
 */
#ifndef DATA_IMPORT_ROWS_TABLE_ROLES_H
#define DATA_IMPORT_ROWS_TABLE_ROLES_H

#include "data/import/import.h"

typedef enum { HEADER_UNSTATED, HEADER_PRESENT, HEADER_ABSENT } StatedHeader;

enum { SKIP_UNSTATED = -1 };

/* What the options say about one file. */
typedef struct {
    StatedHeader header;
    char delimiter;        /* or 0 */
    int64_t skip_rows;     /* or SKIP_UNSTATED */
    bool skips_all_alike;  /* that count is for several files, and may not be meant for this one */
    bool skips_as_trained; /* and this file may have lost its titles since */
    bool holds_names;      /* a list of ids, in which spaces may be part of a name */
} StatedForm;

/* `options` may be NULL. */
StatedForm table_stated_form(const ImportOptions *options, const char *path);
/* Refuses a malformed value, and a role that is no text table. */
MUST_CHECK Status table_roles_check(const ImportOptions *options);

#endif
