/* cmocka, a scratch folder to run each test in, and child processes for what ends a process. */
#ifndef TESTS_SUPPORT_SCRATCH_H
#define TESTS_SUPPORT_SCRATCH_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"

static inline int scratch_enter(void **state) {
    char *folder = path_join(getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", "halograph-XXXXXX");
    *state = folder;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static inline int scratch_leave(void **state) {
    int failed = chdir("/") != 0 || path_remove(*state) != STATUS_OK;
    free(*state);
    return failed;
}

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != STATUS_OK)                                                                   \
            fail_msg("%s: %s", #call, error_message());                                            \
    } while (0)

static inline void assert_contains(const char *text, const char *part) {
    if (!text || !strstr(text, part))
        fail_msg("\"%s\" lacks \"%s\"", text ? text : "", part);
}

static inline void assert_bad_input(Status status, const char *part) {
    assert_int_equal(status, STATUS_BAD_INPUT);
    assert_contains(error_message(), part);
}

/* The caller frees the result. */
static inline char *read_text(const char *path) {
    char *text = NULL;
    int64_t size = 0;
    assert_ok(file_read_all(path, &text, &size));
    return text;
}

static inline void assert_file_holds(const char *path, const char *expected) {
    char *text = read_text(path);
    assert_string_equal(text, expected);
    free(text);
}

/* `expected` has the sorted names, each followed by a space. */
static inline void assert_folder_holds(const char *path, const char *expected) {
    StringList names;
    assert_ok(folder_list(path, &names));
    char found[1024] = "";
    for (int64_t i = 0; i < names.count; i++)
        snprintf(found + strlen(found), sizeof found - strlen(found), "%s ", strings_at(&names, i));
    strings_free(&names);
    assert_string_equal(found, expected);
}

/* Returns the child's exit status, or minus the signal that ended it. `work` must use REQUIRE, not
 * cmocka's assertions. */
static inline int run_in_child(void (*work)(void)) {
    assert_int_equal(fflush(NULL), 0);
    pid_t child = fork();
    if (child == 0) {
        work();
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

/* Makes writes beyond `bytes` fail, as on a full disk. Returns the earlier limit. */
static inline rlim_t limit_file_size(rlim_t bytes) {
    struct rlimit limit;
    REQUIRE(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && getrlimit(RLIMIT_FSIZE, &limit) == 0);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, limit.rlim_max}) == 0);
    return limit.rlim_cur;
}

#endif
