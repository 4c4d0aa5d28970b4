#include "tools/console/console.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"
#include "tools/console/progress_bar.h"

#define ERASE_TO_END "\033[K"

static char status_line[1024];
static int stdout_errno;

int console_columns(void) {
    const char *kind = getenv("TERM");
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || (kind && strcmp(kind, "dumb") == 0))
        return 0;
    return size.ws_col > 0 ? size.ws_col : 80;
}

static void draw_status(const char *line) {
    fprintf(stderr, "\r%s" ERASE_TO_END, line);
}

static void print(void *unused, HalographLevel level, const char *text) {
    (void)unused;
    FILE *stream = level == HALOGRAPH_RESULT ? stdout : stderr;
    if (level == HALOGRAPH_ERROR)
        console_set_status(NULL);
    if (status_line[0])
        draw_status("");
    if ((fprintf(stream, "%s%s\n", log_prefix(level), text) < 0 || fflush(stream) != 0) &&
        stream == stdout)
        stdout_errno = errno;
    if (status_line[0])
        draw_status(status_line);
}

const HalographCaller CONSOLE_CALLER = {.message = print, .progress = progress_bar_show};

void console_set_status(const char *line) {
    if (!line && !status_line[0])
        return;
    snprintf(status_line, sizeof status_line, "%s", line ? line : "");
    draw_status(status_line);
}

Status console_check_stdout(void) {
    if (fflush(stdout) != 0)
        stdout_errno = errno;
    if (!ferror(stdout))
        return STATUS_OK;
    return FAIL_RUN("cannot write to standard output: %s",
                    strerror(stdout_errno ? stdout_errno : EIO));
}
