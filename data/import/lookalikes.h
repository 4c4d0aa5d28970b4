/* Finds names that people would take for one. */
#ifndef DATA_IMPORT_LOOKALIKES_H
#define DATA_IMPORT_LOOKALIKES_H

#include "base/text.h"

/* Prints a notice for the first two of these distinct names that differ only in letter case, in
 * accents, in the width of letters, in the kind of space or in a final stop. `plural` says what
 * they name. */
void lookalikes_notice(const StringList *names, const char *origin, const char *plural);

#endif
