/* All commands, for dispatch, help, the man page, completion and suggestions. */
#ifndef TOOLS_COMMAND_LIST_H
#define TOOLS_COMMAND_LIST_H

#include "tools/commands.h"

extern const Command *const COMMANDS[]; /* ends with NULL */

/* NULL where there is none. */
const Command *command_list_find(const char *name);
/* The other commands that have this option, as "import, train", or NULL. The caller frees it. */
char *command_list_owners(const char *option, const char *except);

#endif
