/* Finds the command, gives it its ranks and cores, and reports its failure. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/console.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "base/version.h"
#include "tools/commands.h"
#include "tools/spelling.h"
#include "train/comm.h"
#include "train/cores.h"
#include "train/stop.h"

static const Command *const COMMANDS[] = {&IMPORT_COMMAND, &SYNTH_COMMAND,   &PARTITION_COMMAND,
                                          &TRAIN_COMMAND,  &PREDICT_COMMAND, &INFO_COMMAND,
                                          &CHECK_COMMAND};

static const Command *find_command(const char *name) {
    for (int i = 0; i < COUNT_OF(COMMANDS); i++)
        if (strcmp(name, COMMANDS[i]->name) == 0)
            return COMMANDS[i];
    return NULL;
}

static bool is_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static bool asks_for_help(int argc, char **argv) {
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (is_help(argv[i]))
            return true;
    return false;
}

static void print_section(const char *title, const char *lines) {
    printf("\n%s:\n", title);
    while (*lines) {
        int length = (int)strcspn(lines, "\n");
        printf("  %.*s\n", length, lines);
        lines += length + (lines[length] == '\n');
    }
}

static void print_overview(void) {
    puts("halograph trains graph neural networks, on one machine or over many MPI ranks.");
    print_section("Usage", "halograph COMMAND [options]\n"
                           "halograph COMMAND --help\n"
                           "halograph --version");
    puts("\nCommands:");
    for (int i = 0; i < COUNT_OF(COMMANDS); i++)
        printf("  %-11s %s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
    print_section("Example", "halograph synth --like arxiv --scale 0.1 -o graph.h5\n"
                             "halograph partition graph.h5 --parts 2 -o graph.parts\n"
                             "mpirun -n 2 halograph train graph.parts -o run\n"
                             "halograph predict graph.parts --from run -o predictions.csv");
    puts("\nExit status: 0 done, 1 failed while running, 2 bad usage or bad input,\n"
         "75 stopped early on request, and can be resumed.");
}

static void print_command_help(const Command *command) {
    printf("halograph %s: %s\n", command->name, command->summary);
    print_section("Usage", command->usage);
    for (const OptionGroup *const *group = command->groups; group && *group; group++) {
        putchar('\n');
        options_print_help(*group);
    }
    if (command->example)
        print_section("Example", command->example);
}

static Status refuse_command(const char *word) {
    Spelling spelling = {.typed = word + strspn(word, "-")};
    for (int i = 0; i < COUNT_OF(COMMANDS); i++)
        spelling_consider(&spelling, COMMANDS[i]->name);
    if (spelling.closest)
        return FAIL_INPUT("there is no command '%s'; did you mean '%s'?", word, spelling.closest);
    return FAIL_INPUT("there is no command '%s'; see 'halograph --help'", word);
}

/* All that one process does alone: help, the version, and the commands that are not collective. */
static Status run_alone(int argc, char **argv) {
    if (argc < 2)
        return FAIL_INPUT("no command is given; see 'halograph --help'");
    if (strcmp(argv[1], "--version") == 0) {
        log_result("halograph %s", HALOGRAPH_VERSION);
        return STATUS_OK;
    }
    bool help_first = is_help(argv[1]) || strcmp(argv[1], "help") == 0;
    if (help_first && (argc == 2 || is_help(argv[2]))) {
        print_overview();
        return STATUS_OK;
    }
    const char *name = argv[help_first ? 2 : 1];
    const Command *command = find_command(name);
    if (!command)
        return refuse_command(name);
    if (help_first || asks_for_help(argc, argv)) {
        print_command_help(command);
        return STATUS_OK;
    }
    if (comm_launcher_size() > 1)
        return FAIL_INPUT("%s runs in one process, but was started on %d ranks; run it without "
                          "mpirun or srun",
                          name, comm_launcher_size());
    comm_start();
    cores_claim_quietly();
    return command->run(argc - 1, argv + 1);
}

static Status report(Status status) {
    progress_end();
    if (status == STATUS_OK)
        status = console_check_stdout();
    if (status == STATUS_STOPPED)
        log_info("%s", error_message());
    else if (status != STATUS_OK)
        log_error("%s", error_message());
    Status closed = log_close_file();
    if (status != STATUS_OK || closed == STATUS_OK)
        return status;
    log_set_silent(false); /* no other rank knows */
    log_error("%s", error_message());
    return closed;
}

int main(int argc, char **argv) {
    /* As failed writes, a closed pipe and a file size limit get a message and leave no draft. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    const Command *command = argc > 1 ? find_command(argv[1]) : NULL;
    if (command && command->collective && !asks_for_help(argc, argv)) {
        if (command == &TRAIN_COMMAND)
            stop_listen();
        comm_start();
        Status status = report(command->run(argc - 1, argv + 1));
        comm_stop();
        return (int)status;
    }
    /* The other ranks leave with success, or the launcher would end the first before it speaks. */
    return comm_launcher_rank() == 0 ? (int)report(run_alone(argc, argv)) : EXIT_SUCCESS;
}
