/* The commands of the program. */
#ifndef TOOLS_CLI_COMMANDS_H
#define TOOLS_CLI_COMMANDS_H

#include "api/options/common_options.h"

typedef struct {
    const char *name;
    const char *summary;              /* one line */
    const char *usage;                /* lines, each a whole command */
    const char *example;              /* likewise */
    const OptionGroup *const *groups; /* all that it parses; ends with NULL */
    /* Runs on every rank of a job, after main has joined it. It returns the same status on all
     * ranks, with the message on the first. Other commands run in each process alone. */
    bool collective;
    /* One of these two does the work, and main prints the message of a failure. argv[0] is the
     * command's name. */
    HalographStatus (*call)(const HalographCaller *caller, const char *const *arguments);
    Status (*run)(int argc, char **argv);
} Command;

extern const Command SYNTH_COMMAND, TRAIN_COMMAND, REPORT_COMMAND, INFO_COMMAND, CHECK_COMMAND;
/* For dispatch, help, the man page, completion and suggestions. Ends with NULL. */
extern const Command *const COMMANDS[];

/* NULL where there is none. */
const Command *command_list_find(const char *name);
/* The other commands that have this option, as "import, train", or NULL. The caller frees it. */
char *command_list_owners(const char *option, const char *except);

#endif
