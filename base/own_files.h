/* What halograph wrote in a folder, as opposed to what the user keeps there, which is never removed
 * or written over.
 *
 * `own` lists paths relative to the folder, and a folder comes before what it holds. They are
 * removed from the last to the first, so a record goes after the files that it vouches for. */
#ifndef BASE_OWN_FILES_H
#define BASE_OWN_FILES_H

#include "base/error.h"
#include "base/text.h"

/* Adds the name if it is a regular file, or with `is_folder` a folder, and says whether it did.
 * halograph writes no links. */
bool own_files_add(StringList *own, const char *folder, const char *name, bool is_folder);
/* Adds the list of the inner folder `name`, and frees it. */
void own_files_add_inner(StringList *own, const char *name, StringList inner);
/* Whether the folder holds nothing else, at any depth. */
bool own_files_are_all(const StringList *own, const char *folder);
/* Refuses what the user keeps under a name that is to be written. A folder may be shared. */
MUST_CHECK Status own_files_check_room(const StringList *own, const char *folder, const char *name,
                                       bool is_folder);
/* Likewise for all that `draft` holds. */
MUST_CHECK Status own_files_check_draft(const StringList *own, const char *folder,
                                        const char *draft);
/* Replaces `own` with all that `draft` holds, file by file, or refuses and changes nothing. The
 * first of `own`, which marks the folder as halograph's, is never missing meanwhile. */
MUST_CHECK Status own_files_replace(const StringList *own, const char *folder, const char *draft);

#endif
