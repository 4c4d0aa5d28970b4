#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/console.h"
#include "base/text.h"
#include "base/timer.h"

enum { LINE_BYTES = 4 * ERROR_MESSAGE_BYTES, ESCAPE_BYTES = sizeof "\\xff" - 1 };

static bool is_silent;
static double start_time;
static FILE *file;
static char *file_path;
static int file_errno; /* of the first write that failed */

__attribute__((constructor)) static void note_start(void) {
    start_time = timer_now();
}

void log_set_silent(bool silent) {
    is_silent = silent;
}

bool log_is_silent(void) {
    return is_silent;
}

Status log_open_file(const char *path) {
    TRY(log_close_file());
    file = fopen(path, "ae");
    if (!file)
        return FAIL_RUN("cannot write %s: %s", path, strerror(errno));
    file_path = text_copy(path);
    file_errno = 0;
    return STATUS_OK;
}

Status log_close_file(void) {
    if (!file)
        return STATUS_OK;
    if (fclose(file) != 0 && file_errno == 0)
        file_errno = errno;
    file = NULL;
    Status status =
        file_errno ? FAIL_RUN("cannot write %s: %s", file_path, strerror(file_errno)) : STATUS_OK;
    free(file_path);
    return status;
}

/* Messages quote the input, whose bytes must neither break the line nor steer the terminal. */
static void escape(const char *text, char *out) {
    while (*text) {
        unsigned char first = (unsigned char)*text;
        int bytes = text_character_bytes(text);
        bool is_c1_control = first == 0xc2 && (unsigned char)text[1] < 0xa0;
        if (bytes == 0 || is_c1_control || (first < ' ' && first != '\t') || first == 0x7f) {
            out += first == '\n' ? sprintf(out, "\\n") : sprintf(out, "\\x%02x", first);
            text++;
        } else {
            out = mempcpy(out, text, (size_t)bytes);
            text += bytes;
        }
    }
    *out = '\0';
}

/* Allocates nothing, since it also reports exhausted memory. */
static void emit(FILE *stream, const char *prefix, const char *format, va_list arguments) {
    char text[LINE_BYTES], line[ESCAPE_BYTES * LINE_BYTES];
    size_t used = (size_t)(stpcpy(text, prefix) - text);
    vsnprintf(text + used, sizeof text - used, format, arguments);
    escape(text, line);
    if (stream && !is_silent)
        console_print(stream, line);
    if (file && file_errno == 0 &&
        (fprintf(file, "%10.3f  %s\n", timer_now() - start_time, line) < 0 || fflush(file) != 0))
        file_errno = errno;
}

void log_result(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    emit(stdout, "", format, arguments);
    va_end(arguments);
}

void log_info(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    emit(stderr, "", format, arguments);
    va_end(arguments);
}

void log_notice(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    emit(stderr, "notice: ", format, arguments);
    va_end(arguments);
}

void log_error(const char *format, ...) {
    console_set_status(NULL);
    va_list arguments;
    va_start(arguments, format);
    emit(stderr, "halograph: error: ", format, arguments);
    va_end(arguments);
}

void log_detail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    emit(NULL, "", format, arguments);
    va_end(arguments);
}
