#include "tools/cli/command_list.h"

#include <stdlib.h>
#include <string.h>

const Command *const COMMANDS[] = {&IMPORT_COMMAND, &SYNTH_COMMAND,   &PARTITION_COMMAND,
                                   &TRAIN_COMMAND,  &PREDICT_COMMAND, &REPORT_COMMAND,
                                   &INFO_COMMAND,   &CHECK_COMMAND,   NULL};

const Command *command_list_find(const char *name) {
    const Command *const *command = COMMANDS;
    while (*command && strcmp(name, (*command)->name) != 0)
        command++;
    return *command;
}

static bool has_option(const Command *command, const char *name) {
    for (const OptionGroup *const *group = command->groups; *group; group++)
        for (int i = 0; i < (*group)->count; i++)
            if (strcmp((*group)->options[i].name, name) == 0)
                return true;
    return false;
}

char *command_list_owners(const char *option, const char *except) {
    char *owners = NULL;
    for (const Command *const *command = COMMANDS; *command; command++) {
        const char *name = (*command)->name;
        if (strcmp(name, except) == 0 || !has_option(*command, option))
            continue;
        char *more = owners ? text_format("%s, %s", owners, name) : text_copy(name);
        free(owners);
        owners = more;
    }
    return owners;
}
