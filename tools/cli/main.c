/* Finds the command, gives it its ranks and cores, and reports its failure. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "api/options/recipes.h"
#include "api/options/spelling.h"
#include "base/console.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/timer.h"
#include "base/version.h"
#include "tools/cli/command_list.h"
#include "tools/cli/completion.h"
#include "tools/cli/help.h"
#include "tools/cli/man_page.h"
#include "train/comm/comm.h"
#include "train/comm/cores.h"
#include "train/comm/launcher.h"
#include "train/comm/stop.h"

static bool is_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static bool asks_for_help(int argc, char **argv) {
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (is_help(argv[i]))
            return true;
    return false;
}

/* Returns false where the word asks for none of these. */
static bool print_about_program(const char *word) {
    if (strcmp(word, "--version") == 0)
        log_result("halograph %s", HALOGRAPH_VERSION);
    else if (strcmp(word, "--man-page") == 0)
        man_page_print();
    else if (strcmp(word, "--bash-completion") == 0)
        completion_print();
    else
        return false;
    return true;
}

static Status refuse_command(const char *word) {
    Spelling spelling = {.typed = word + strspn(word, "-")};
    for (const Command *const *command = COMMANDS; *command; command++)
        spelling_consider(&spelling, (*command)->name);
    Spelling option = {.typed = spelling.typed};
    for (int i = 0; i < PROGRAM_OPTIONS.count; i++)
        spelling_consider(&option, PROGRAM_OPTIONS.options[i].name);
    if (option.closest && !spelling.closest)
        return FAIL_INPUT("there is no command '%s'; did you mean --%s?", word, option.closest);
    if (spelling.closest)
        return FAIL_INPUT("there is no command '%s'; did you mean '%s'?", word, spelling.closest);
    return FAIL_INPUT("there is no command '%s'; see 'halograph --help'", word);
}

/* All that one process does alone: help, the version, and the commands that are not collective. */
static Status run_alone(int argc, char **argv) {
    if (argc < 2)
        return FAIL_INPUT("no command is given; see 'halograph --help'");
    if (strcmp(argv[1], "--recipes") == 0)
        return recipes_print();
    if (print_about_program(argv[1]))
        return STATUS_OK;
    bool help_first = is_help(argv[1]) || strcmp(argv[1], "help") == 0;
    if (help_first && (argc == 2 || is_help(argv[2]))) {
        help_print_overview();
        return STATUS_OK;
    }
    const char *name = argv[help_first ? 2 : 1];
    const Command *command = command_list_find(name);
    if (!command)
        return refuse_command(name);
    if (help_first || asks_for_help(argc, argv)) {
        help_print_command(command);
        return STATUS_OK;
    }
    if (launcher_repeats_command())
        return FAIL_INPUT("%s runs in one process, but was started on %d ranks; run it without "
                          "mpirun",
                          name, launcher_size());
    comm_start_alone();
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

/* For a rank with the same command line as the first, which speaks for all. The first to fail ends
 * the others, so this one leaves it the time. */
static Status follow_first(int argc, char **argv) {
    enum { GRACE_SECONDS = 10 };
    if (freopen("/dev/null", "w", stdout) == NULL)
        return STATUS_FAILED;
    Status status = run_alone(argc, argv);
    if (status != STATUS_OK)
        timer_sleep(GRACE_SECONDS);
    return report(status);
}

int main(int argc, char **argv) {
    /* As failed writes, a closed pipe and a file size limit get a message and leave no draft. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    const Command *command = argc > 1 ? command_list_find(argv[1]) : NULL;
    if (command && command->collective && !asks_for_help(argc, argv)) {
        if (command == &TRAIN_COMMAND)
            stop_listen();
        comm_start();
        Status status = report(command->run(argc - 1, argv + 1));
        comm_stop();
        return (int)status;
    }
    if (launcher_repeats_command() && launcher_rank() > 0)
        return (int)follow_first(argc, argv);
    return (int)report(run_alone(argc, argv));
}
