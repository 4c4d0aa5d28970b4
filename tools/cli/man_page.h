/* Writes the man page from the commands and their option tables. */
#ifndef TOOLS_CLI_MAN_PAGE_H
#define TOOLS_CLI_MAN_PAGE_H

void man_page_print(void);

#endif
