/* All commands, for dispatch, help, the man page, completion and suggestions. */
#ifndef TOOLS_CLI_COMMAND_LIST_H
#define TOOLS_CLI_COMMAND_LIST_H

#include "tools/cli/commands.h"

extern const Command *const COMMANDS[]; /* ends with NULL */

/* NULL where there is none. */
const Command *command_list_find(const char *name);
/* The other commands that have this option, as "import, train", or NULL. The caller frees it. */
char *command_list_owners(const char *option, const char *except);

#endif
