/* Writes bash's completion script from the commands and their option tables. */
#ifndef TOOLS_CLI_COMPLETION_H
#define TOOLS_CLI_COMPLETION_H

void completion_print(void);

#endif
