#include "base/error.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/output.h"

static _Thread_local char message[ERROR_MESSAGE_BYTES];
static void (*fatal_handler)(const char *message);

/* A message that is too long loses its middle, since the remedy comes last. */
static void record(const char *format, va_list arguments) {
    enum { HALF = ERROR_MESSAGE_BYTES / 2 - 8 };
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    if (length < 0) {
        snprintf(message, sizeof message, "out of memory");
        return;
    }
    if (length < ERROR_MESSAGE_BYTES)
        memcpy(message, text, (size_t)length + 1);
    else
        snprintf(message, sizeof message, "%.*s ... %.*s", HALF, text, HALF, text + length - HALF);
    free(text);
}

void error_record(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(format, arguments);
    va_end(arguments);
}

const char *error_message(void) {
    return message;
}

void error_fatal(const char *format, ...) {
    static atomic_flag ending = ATOMIC_FLAG_INIT;
    static _Thread_local bool ending_here;
    if (ending_here)
        _exit(STATUS_FAILED);
    ending_here = true;
    /* One thread reports, and the others wait for the exit. */
    while (atomic_flag_test_and_set(&ending))
        pause();

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    if (fatal_handler)
        fatal_handler(message);
    log_set_silent(false); /* no other rank knows */
    log_error("%s", message);
    output_abandon_all();
    /* Not exit(): other threads may still be using what its handlers would tear down. */
    _exit(STATUS_FAILED);
}

void error_set_fatal_handler(void (*handler)(const char *message)) {
    fatal_handler = handler;
}
