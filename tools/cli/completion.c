/* Writes bash's completion script. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "tools/cli/help.h"

/* It uses nothing of the bash-completion package, which a cluster may lack. Bash makes = a word of
 * its own, and replaces only what follows it. */
static const char SCRIPT[] =
    "_halograph() {\n"
    "    local command=${COMP_WORDS[1]} word=$2 at=$((COMP_CWORD - 1))\n"
    "    local attached='' takes='' words='' listed=''\n"
    "    if [[ ${COMP_WORDS[COMP_CWORD]} == = ]]; then\n"
    "        attached=1\n"
    "    elif [[ ${COMP_WORDS[at]} == = ]]; then\n"
    "        attached=1 at=$((at - 1))\n"
    "    fi\n"
    "    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then\n"
    "        command=''\n"
    "    else\n"
    "        _halograph_value \"$command\" \"${COMP_WORDS[at]}\"\n"
    "    fi\n"
    "    if [[ -z $takes || ($takes == flag && -z $attached) ]]; then\n"
    "        takes='' words=''\n"
    "        _halograph_start \"$command\" \"$word\"\n"
    "    fi\n"
    "    case $takes in\n"
    "    path) compopt -o default ;;\n"
    "    list) listed=${word%\"${word##*,}\"} word=${word##*,} ;;\n"
    "    recipe) words=$(\"${1/#\\~\\//$HOME/}\" --recipes 2>/dev/null | cut -d ' ' -f 1) ;;\n"
    "    esac\n"
    "    local IFS=$' \\n'\n"
    "    mapfile -t COMPREPLY < <(compgen -P \"$listed\" -W \"$words\" -- \"$word\")\n"
    "    if [[ $takes == recipe ]]; then\n"
    "        compopt -o default -o filenames\n"
    "        ((${#COMPREPLY[@]} == 0)) ||\n"
    "            mapfile -t -O \"${#COMPREPLY[@]}\" COMPREPLY < <(compgen -f -- \"$word\")\n"
    "    fi\n"
    "}\n"
    "\n"
    "complete -F _halograph halograph";

/* Those of the alternatives in "balanced|W,W,.." that are typed as they stand. */
static void print_literals(const char *name) {
    while (*name) {
        size_t length = strcspn(name, "|");
        if (strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") == length)
            printf("%.*s ", (int)length, name);
        name += length + (name[length] == '|');
    }
}

static void print_value_case(const Command *command, const Option *option) {
    printf("    '%s --%s'", command->name, option->name);
    if (option->letter)
        printf(" | '%s -%c'", command->name, option->letter);
    if (option->kind == OPTION_FLAG) {
        printf(") takes=flag words='true false'");
    } else if (option->kind == OPTION_CONFIG) {
        printf(") takes=recipe");
    } else if (option->choices) {
        printf(") takes=%s words='%s'", option->kind == OPTION_CHOICES ? "list" : "word",
               option_list_choices(option, " ", " ").text);
    } else {
        printf(") takes=%s words='", option_takes_path(option) ? "path" : "word");
        print_literals(help_value_name(option).text);
        putchar('\'');
    }
    puts(" ;;");
}

static void print_names(const OptionGroup *group) {
    for (int i = 0; i < group->count; i++)
        printf(" --%s", group->options[i].name);
}

/* Its usage then has a word in capitals after its name. */
static bool takes_input(const Command *command) {
    const char *after = strstr(command->usage, command->name);
    REQUIRE(after != NULL);
    after += strlen(command->name);
    return isupper((unsigned char)after[strspn(after, " [")]);
}

static void print_start_cases(const Command *command) {
    printf("    '%s '%s*) words='--help", command->name, takes_input(command) ? "-" : "");
    for (const OptionGroup *const *group = command->groups; *group; group++)
        print_names(*group);
    puts("' ;;");
}

void completion_print(void) {
    puts("# Bash completion, written by 'halograph --bash-completion'.\n\n"
         "# COMMAND OPTION   sets what the option takes\n"
         "_halograph_value() {\n"
         "    case \"$1 $2\" in");
    for (const Command *const *command = COMMANDS; *command; command++)
        for (const OptionGroup *const *group = (*command)->groups; *group; group++)
            for (int i = 0; i < (*group)->count; i++)
                print_value_case(*command, &(*group)->options[i]);
    printf("    esac\n}\n\n"
           "# COMMAND WORD   the same for a word that is no option's value\n"
           "_halograph_start() {\n"
           "    case \"$1 $2\" in\n"
           "    ' '-*) words='");
    print_names(&PROGRAM_OPTIONS);
    printf("' ;;\n    ' '*) words='help");
    for (const Command *const *command = COMMANDS; *command; command++)
        printf(" %s", (*command)->name);
    puts("' ;;");
    for (const Command *const *command = COMMANDS; *command; command++)
        print_start_cases(*command);
    printf("    *) takes=path ;;\n    esac\n}\n\n%s\n", SCRIPT);
}
