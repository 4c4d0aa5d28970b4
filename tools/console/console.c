#include "tools/console/console.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/timer.h"

#define ERASE_TO_END "\033[K"

static char status_line[1024];
static int stdout_errno;

/* The width of the terminal on stderr, or 0 where there is none that can redraw a line. */
static int terminal_columns(void) {
    const char *kind = getenv("TERM");
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || (kind && strcmp(kind, "dumb") == 0))
        return 0;
    return size.ws_col > 0 ? size.ws_col : 80;
}

static void draw_status(const char *line) {
    fprintf(stderr, "\r%s" ERASE_TO_END, line);
}

/* The line must fit the terminal. NULL erases it. */
static void set_status(const char *line) {
    if (!line && !status_line[0])
        return;
    snprintf(status_line, sizeof status_line, "%s", line ? line : "");
    draw_status(status_line);
}

static void print(void *unused, HalographLevel level, const char *text) {
    (void)unused;
    FILE *stream = level == HALOGRAPH_RESULT ? stdout : stderr;
    if (level == HALOGRAPH_ERROR)
        set_status(NULL);
    if (status_line[0])
        draw_status("");
    if ((fprintf(stream, "%s%s\n", log_prefix(level), text) < 0 || fflush(stream) != 0) &&
        stream == stdout)
        stdout_errno = errno;
    if (status_line[0])
        draw_status(status_line);
}

/* Progress. Short tasks print nothing. */

enum { LINE_BYTES = 512, NARROWEST_BAR = 10, WIDEST_BAR = 30 };

static const double FIRST_BAR_SECONDS = 0.3, BAR_SECONDS = 0.1, PLAIN_LINE_SECONDS = 5;

static struct {
    bool active, on_terminal;
    double start_time, next_time;
} task;

static void begin(void) {
    task.active = true;
    task.on_terminal = terminal_columns() > 0;
    task.start_time = timer_now();
    task.next_time = task.start_time + (task.on_terminal ? FIRST_BAR_SECONDS : PLAIN_LINE_SECONDS);
}

static ShortText time_left(double fraction, double elapsed) {
    ShortText result = {"time left unknown"};
    if (fraction <= 0)
        return result;
    double seconds = ceil(elapsed * (1 - fraction) / fraction);
    if (seconds < 60)
        snprintf(result.text, sizeof result.text, "%.0f s left", seconds);
    else
        snprintf(result.text, sizeof result.text, "%.30s left", text_seconds(seconds).text);
    return result;
}

/* The bar's width depends on the terminal and the label alone, so that it does not jitter. */
static void draw_bar(const char *label, double fraction, const char *figures) {
    enum { ROOM_FOR_FIGURES = 58 };
    /* A line that reaches the last column wraps, and then cannot be redrawn. */
    int64_t columns = min_i64(terminal_columns() - 1, LINE_BYTES - 1);
    int64_t room = columns - (int64_t)strlen(label) - ROOM_FOR_FIGURES;
    size_t width = (size_t)max_i64(NARROWEST_BAR, min_i64(WIDEST_BAR, room));

    char bar[WIDEST_BAR + 1] = {0}, line[2 * LINE_BYTES];
    memset(bar, '-', width);
    memset(bar, '#', (size_t)(fraction * (double)width));
    snprintf(line, sizeof line, "%s [%s] %s", label, bar, figures);
    int64_t end = max_i64(0, min_i64(columns, (int64_t)strlen(line)));
    while (end > 0 && (line[end] & 0xc0) == 0x80) /* inside a UTF-8 character */
        end--;
    line[end] = '\0';
    set_status(line);
}

static void show_progress(void *unused, const HalographProgress *progress) {
    (void)unused;
    const char *label = progress->task, *note = progress->note;
    if (label == NULL) {
        task.active = false;
        set_status(NULL);
        return;
    }
    if (!task.active)
        begin();
    double now = timer_now();
    if (now < task.next_time)
        return;
    task.next_time = now + (task.on_terminal ? BAR_SECONDS : PLAIN_LINE_SECONDS);

    double fraction = progress->total > 0
                          ? fmin(1, fmax(0, (double)progress->done / (double)progress->total))
                          : 0;
    char figures[LINE_BYTES];
    snprintf(figures, sizeof figures, "%d%%, %s%s%s", (int)(100 * fraction),
             time_left(fraction, now - task.start_time).text, note ? ", " : "", note ? note : "");
    if (task.on_terminal)
        draw_bar(label, fraction, figures);
    else
        log_info("%s: %s", label, figures);
}

const HalographCaller CONSOLE_CALLER = {.message = print, .progress = show_progress};

Status console_check_stdout(void) {
    if (fflush(stdout) != 0)
        stdout_errno = errno;
    if (!ferror(stdout))
        return STATUS_OK;
    return FAIL_RUN("cannot write to standard output: %s",
                    strerror(stdout_errno ? stdout_errno : EIO));
}
