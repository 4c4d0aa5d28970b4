/* Prints --help, the man page and bash's completion, all from the commands and their options. */
#ifndef TOOLS_CLI_HELP_H
#define TOOLS_CLI_HELP_H

#include "api/options/option_value.h"
#include "tools/cli/commands.h"

/* The options that stand in a command's place. They have names and help only. */
extern const OptionGroup PROGRAM_OPTIONS;
extern const char PROGRAM_SUMMARY[], PROGRAM_USAGE[], PROGRAM_EXAMPLE[];

typedef struct {
    Status status;
    const char *meaning;
} ExitStatus;

extern const ExitStatus EXIT_STATUSES[4];

/* What follows the option's name: "RATE", "relu|elu", or nothing for a flag. */
Phrase help_value_name(const Option *option);
/* Its help, with its default. The caller frees it. */
char *help_describe(const Option *option);
/* Breaks long command lines before an option, as a shell allows. The caller frees the result. */
char *help_wrap_commands(const char *lines, size_t columns);

void help_print_overview(void);
void help_print_command(const Command *command);
void man_page_print(void);
void completion_print(void);

#endif
