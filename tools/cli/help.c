#include "tools/cli/help.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { HELP_COLUMNS = 100, HELP_INDENT = 32 };

const char PROGRAM_SUMMARY[] =
    "trains graph neural networks, on one machine or over many MPI ranks";
const char PROGRAM_USAGE[] = "halograph COMMAND [options]\n"
                             "halograph COMMAND --help";
const char PROGRAM_EXAMPLE[] = "halograph synth --like arxiv --scale 0.1 -o graph.h5\n"
                               "halograph partition graph.h5 --parts 2 -o graph.parts\n"
                               "mpirun -n 2 halograph train graph.parts -o run\n"
                               "halograph predict graph.parts --from run -o predictions.csv";

static const Option PROGRAM_TABLE[] = {
    {"help", .letter = 'h', .help = "list the commands; after a command, its options"},
    {"version", .help = "print the version"},
    {"recipes", .help = "list the set-ups that train's --config takes by name"},
    {"man-page", .help = "print the man page, in roff"},
    {"bash-completion", .help = "print a script that lets bash complete commands and options"},
};

const OptionGroup PROGRAM_OPTIONS = {"Without a command", PROGRAM_TABLE, COUNT_OF(PROGRAM_TABLE)};

const ExitStatus EXIT_STATUSES[] = {
    {STATUS_OK, "done"},
    {STATUS_FAILED, "failed while running"},
    {STATUS_BAD_INPUT, "bad usage or bad input"},
    {STATUS_STOPPED, "stopped early on request, and can be resumed"},
};

Phrase help_value_name(const Option *option) {
    if (option->kind == OPTION_CHOICE)
        return option_list_choices(option, "|", "|");
    Phrase name = {""};
    if (option->kind != OPTION_FLAG)
        snprintf(name.text, sizeof name.text, "%s", option->value ? option->value : "VALUE");
    return name;
}

char *help_describe(const Option *option) {
    char *help = option->kind == OPTION_CHOICES
                     ? text_format("%s; takes %s", option->help,
                                   option_list_choices(option, ", ", " and ").text)
                     : text_copy(option->help);
    if (!option->fallback || option->kind == OPTION_FLAG)
        return help;
    char *longer = text_format("%s (default %s)", help, option->fallback);
    free(help);
    return longer;
}

/* Up to the next option, so that one stays with its value. */
static size_t piece_length(const char *text) {
    size_t length = 1;
    while (text[length] && text[length] != '\n' && !text_starts_with(text + length, " -") &&
           !text_starts_with(text + length, " ["))
        length++;
    return length;
}

char *help_wrap_commands(const char *lines, size_t columns) {
    char *wrapped = text_copy("");
    for (size_t column = 0, length = 0; *lines; lines += length) {
        length = piece_length(lines);
        bool starts_line = column == 0 || *lines == '\n';
        bool breaks = !starts_line && column + length + strlen(" \\") > columns;
        char *longer =
            text_format("%s%s%.*s", wrapped, breaks ? " \\\n   " : "", (int)length, lines);
        free(wrapped);
        wrapped = longer;
        column = (starts_line ? 0 : breaks ? 3 : column) + length;
    }
    return wrapped;
}

/* Continues a line that has reached `column`. */
static void print_wrapped(const char *text, int column) {
    if (column + 2 > HELP_INDENT) {
        putchar('\n');
        column = 0;
    }
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column > HELP_INDENT && column + 1 + length > HELP_COLUMNS) {
            putchar('\n');
            column = 0;
        }
        int gap = column < HELP_INDENT ? HELP_INDENT - column : 1;
        printf("%*s%.*s", gap, "", length, text);
        column += gap + length;
        text += length + (int)strspn(text + length, " ");
    }
    putchar('\n');
}

static void print_option(const Option *option) {
    int column = option->letter ? printf("  -%c, --%s", option->letter, option->name)
                                : printf("  --%s", option->name);
    if (option->kind != OPTION_FLAG)
        column += printf(" %s", help_value_name(option).text);
    char *help = help_describe(option);
    print_wrapped(help, column);
    free(help);
}

static void print_group(const OptionGroup *group) {
    printf("\n%s:\n", group->title);
    for (int i = 0; i < group->count; i++)
        print_option(&group->options[i]);
}

static void print_section(const char *title, const char *commands) {
    char *wrapped = help_wrap_commands(commands, HELP_COLUMNS - 2);
    printf("\n%s:\n", title);
    char *rest = NULL;
    for (char *line = strtok_r(wrapped, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        printf("  %s\n", line);
    free(wrapped);
}

void help_print_overview(void) {
    printf("halograph %s.\n", PROGRAM_SUMMARY);
    print_section("Usage", PROGRAM_USAGE);
    puts("\nCommands:");
    for (const Command *const *command = COMMANDS; *command; command++)
        printf("  %-11s %s\n", (*command)->name, (*command)->summary);
    print_group(&PROGRAM_OPTIONS);
    print_section("Example", PROGRAM_EXAMPLE);
    puts("\nExit status:");
    for (int i = 0; i < COUNT_OF(EXIT_STATUSES); i++)
        printf("  %-3d %s\n", (int)EXIT_STATUSES[i].status, EXIT_STATUSES[i].meaning);
}

void help_print_command(const Command *command) {
    printf("halograph %s: %s\n", command->name, command->summary);
    print_section("Usage", command->usage);
    for (const OptionGroup *const *group = command->groups; *group; group++)
        print_group(*group);
    print_section("Example", command->example);
}
