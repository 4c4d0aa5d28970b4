#include "base/error.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/output.h"
#include "base/text.h"

static _Thread_local char message[ERROR_MESSAGE_BYTES];
static _Thread_local int remedy_bytes; /* at its end, with the "; " */
static void (*fatal_handler)(const char *message);

/* By the format, so that a semicolon in a path or a value counts for nothing. */
static int measure_fault(const char *format, va_list arguments) {
    const char *end = strchr(format, '\0');
    for (const char *at = format; (at = strstr(at, "; ")) != NULL; at++)
        end = at;
    char fault[ERROR_MESSAGE_BYTES];
    snprintf(fault, sizeof fault, "%.*s", (int)(end - format), format);
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(NULL, 0, fault, copy);
    va_end(copy);
    return length;
}

/* A message that is too long loses its middle, since the remedy comes last. */
void error_record(const char *format, ...) {
    enum { HALF = ERROR_MESSAGE_BYTES / 2 - 8 };
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int fault_bytes = measure_fault(format, arguments),
        length = vasprintf(&text, format, arguments);
    va_end(arguments);
    remedy_bytes = length > fault_bytes && length - fault_bytes < HALF ? length - fault_bytes : 0;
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

const char *error_message(void) {
    return message;
}

int error_fault_bytes(void) {
    return (int)strlen(message) - remedy_bytes;
}

void error_set_remedy(const char *remedy) {
    error_record("%.*s; %s", error_fault_bytes(), message, remedy);
}

void error_rename_path(const char *hidden, const char *shown) {
    const char *found = strstr(message, hidden);
    if (!found)
        return;
    const char *rest = found + strlen(hidden);
    rest += rest[0] == '/' && text_ends_with(shown, "/");
    error_record("%.*s%s%s", (int)(found - message), message, shown, rest);
}

void error_announce(const char *last_message) {
    log_set_silent(false); /* no other rank knows */
    log_error("%s", last_message);
    output_abandon_all();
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

    char text[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    if (fatal_handler)
        fatal_handler(text);
    error_announce(text);
    /* Not exit(): other threads may still be using what its handlers would tear down. */
    _exit(STATUS_FAILED);
}

void error_set_fatal_handler(void (*handler)(const char *message)) {
    fatal_handler = handler;
}
