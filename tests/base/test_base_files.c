/* Files, the log and the progress bar. */
#include "tests/support/scratch.h"

#include <fcntl.h>
#include <pty.h>

#include "base/caller.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "base/timer.h"
#include "tools/console/console.h"

static void parents_go_by_the_text(void **state) {
    (void)state;
    static const char *const CASES[][2] = {{"a", "."},  {"a/", "."}, {"a//b/", "a"},
                                           {"/a", "/"}, {"/", "/"},  {"../a/b", "../a"}};
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        char *parent = path_parent(CASES[i][0]);
        assert_string_equal(parent, CASES[i][1]);
        free(parent);
    }
}

static void files_read_back_at_any_size(void **state) {
    (void)state;
    static const int SIZES[] = {0, 1, 4095, 4096, 100000};
    for (int i = 0; i < COUNT_OF(SIZES); i++) {
        char *text = text_format("%*s", SIZES[i], "");
        assert_ok(file_write_text("file", text));
        assert_file_holds("file", text);
        free(text);
    }
    assert_folder_holds(".", "file ");

    char *bytes = NULL;
    int64_t size = 0;
    assert_bad_input(file_read_all("absent", &bytes, &size), "absent: No such file");
    assert_bad_input(file_read_all(".", &bytes, &size), "Is a directory");
}

static void a_failed_write_keeps_the_old_file(void **state) {
    (void)state;
    assert_ok(file_write_text("file", "old"));
    rlim_t limit = limit_file_size(4);
    Status status = file_write_text("file", "much longer");
    limit_file_size(limit);
    assert_int_equal(status, STATUS_FAILED);
    assert_file_holds("file", "old");
    assert_folder_holds(".", "file ");
}

static void removal_follows_no_link(void **state) {
    (void)state;
    assert_ok(folder_create("kept"));
    assert_ok(file_write_text("kept/file", "precious"));
    assert_ok(folder_create("doomed"));
    assert_ok(folder_create("doomed/inner"));
    assert_int_equal(symlink("../../kept", "doomed/inner/link"), 0);
    assert_int_equal(symlink("kept", "link"), 0);
    for (int i = 0; i < 300; i++) { /* more than one read of the folder returns */
        char *name = text_format("doomed/inner/entry-%d", i);
        assert_ok(folder_create(name));
        free(name);
    }
    assert_ok(path_remove("doomed"));
    assert_ok(path_remove("link"));
    assert_ok(path_remove("absent"));
    assert_folder_holds(".", "kept ");
    assert_file_holds("kept/file", "precious");
}

static void log_all_kinds(void) {
    REQUIRE(freopen("stdout", "w", stdout) && freopen("stderr", "w", stderr));
    REQUIRE(log_open_file("log") == STATUS_OK);
    log_result("result");
    log_notice("%s", "two\nlines \033[2J \xe9 \xc3\xa9");
    log_detail("detail");
    log_set_silent(true);
    log_error("silenced");
    REQUIRE(log_close_file() == STATUS_OK);
}

static void each_message_is_one_line_in_its_place(void **state) {
    (void)state;
    assert_int_equal(run_in_child(log_all_kinds), 0);
    assert_file_holds("stdout", "result\n");
    assert_file_holds("stderr", "notice: two\\nlines \\x1b[2J \\xe9 \xc3\xa9\n");
    char *log = read_text("log");
    assert_contains(log, "  result\n");
    assert_contains(log, "  detail\n");
    assert_contains(log, "  halograph: error: silenced\n");
    free(log);
}

static void a_lost_log_line_is_reported(void **state) {
    (void)state;
    assert_ok(log_open_file("log"));
    rlim_t limit = limit_file_size(4);
    log_detail("too long");
    limit_file_size(limit);
    assert_int_equal(log_close_file(), STATUS_FAILED);
    assert_contains(error_message(), "cannot write log");
}

static int terminal;

static void show_progress(void) {
    REQUIRE(dup2(terminal, STDERR_FILENO) >= 0 && setenv("TERM", "xterm", 1) == 0);
    progress_begin("short", 2);
    progress_update(1, NULL);
    progress_begin("long", 4);
    timer_sleep(0.35);
    progress_update(3, "a note that does not fit");
    log_info("above");
    progress_end();
}

static void the_bar_fits_and_stays_below_the_log(void **state) {
    (void)state;
    int reader = -1;
    assert_int_equal(openpty(&reader, &terminal, NULL, NULL, &(struct winsize){.ws_col = 40}), 0);
    assert_int_equal(run_in_child(show_progress), 0);
    close(terminal);
    char seen[512] = "";
    while (read(reader, seen + strlen(seen), sizeof seen - strlen(seen) - 1) > 0)
        continue;
    close(reader);
#define BAR "\rlong [#######---] 75%, 1 s left, a note\033[K"
    assert_string_equal(seen, BAR "\r\033[Kabove\r\n" BAR "\r\033[K");
}

static void no_bar_goes_to_a_file(void **state) {
    (void)state;
    terminal = open("stderr", O_WRONLY | O_CREAT, 0600);
    assert_int_equal(run_in_child(show_progress), 0);
    close(terminal);
    assert_file_holds("stderr", "above\n");
}

static void a_syncer_takes_files_that_come_grow_and_go(void **state) {
    (void)state;
    FileSyncer *syncer = file_syncer_start((const char *[]){"never", "late", "."}, 3);
    assert_non_null(syncer);
    assert_ok(file_write_text("late", "text"));
    assert_int_equal(truncate("late", 9 << 20), 0);
    assert_int_equal(usleep(30000), 0);
    assert_ok(path_remove("late"));
    assert_int_equal(file_syncer_stop(syncer), 0);
    assert_int_equal(file_syncer_stop(NULL), 0);
    assert_folder_holds(".", "");
}

int main(void) {
    (void)caller_set(&CONSOLE_CALLER);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parents_go_by_the_text),
        SCRATCH_TEST(files_read_back_at_any_size),
        SCRATCH_TEST(a_failed_write_keeps_the_old_file),
        SCRATCH_TEST(a_syncer_takes_files_that_come_grow_and_go),
        SCRATCH_TEST(removal_follows_no_link),
        SCRATCH_TEST(each_message_is_one_line_in_its_place),
        SCRATCH_TEST(a_lost_log_line_is_reported),
        cmocka_unit_test(the_bar_fits_and_stays_below_the_log),
        SCRATCH_TEST(no_bar_goes_to_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
