#include "tools/cli/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

#include "base/output.h"

static void handle(int number, void (*handler)(int number)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, current;
    sigfillset(&action.sa_mask);
    REQUIRE(sigaction(number, NULL, &current) == 0);
    if (current.sa_handler != SIG_IGN || number == SIGUSR1)
        REQUIRE(sigaction(number, &action, NULL) == 0);
}

void signals_catch(void) {
    /* As failed writes, a closed pipe and a file size limit get a message and leave no draft. */
    handle(SIGPIPE, SIG_IGN);
    handle(SIGXFSZ, SIG_IGN);
    for (const int *number = OUTPUT_ENDING_SIGNALS; *number != 0; number++)
        handle(*number, output_end_by_signal);
}

static void request_stop(int number) {
    static atomic_flag terminated = ATOMIC_FLAG_INIT;
    if (number == SIGTERM && atomic_flag_test_and_set(&terminated))
        output_end_by_signal(number);
    halograph_request_stop(number);
}

void signals_request_stop(void) {
    handle(SIGUSR1, request_stop);
    handle(SIGTERM, request_stop);
}
