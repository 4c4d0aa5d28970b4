/* Finds names that people would take for one. */
#ifndef DATA_IMPORT_STEPS_LOOKALIKES_H
#define DATA_IMPORT_STEPS_LOOKALIKES_H

#include "data/import/import.h"

/* Asks about the first two of these distinct names that differ only in letter case, in accents, in
 * the width of letters, in the kind of space or in a final stop. `plural` says what they name. */
MUST_CHECK Status lookalikes_check(const ImportOptions *options, const StringList *names,
                                   const char *origin, const char *plural);
/* Asks about a class of one node that is a large one, misspelt or in markup. sizes[names->count] */
MUST_CHECK Status lookalikes_check_typos(const ImportOptions *options, const StringList *names,
                                         const int64_t *sizes, const char *origin);

#endif
