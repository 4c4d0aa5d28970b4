/* Claiming, publishing and abandoning outputs. */
#include "tests/support/scratch.h"

#include <pthread.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "base/output.h"
#include "base/own_files.h"
#include "base/timer.h"
#include "tools/cli/signals.h"

static bool always(const char *path) {
    (void)path;
    return true;
}

static bool never(const char *path) {
    (void)path;
    return false;
}

static const OutputRequest FORCED_FILE = {.path = "out", .force = true, .is_ours = always};
static const OutputRequest FORCED_FOLDER = {
    .path = "out", .is_folder = true, .force = true, .is_ours = always};

/* Claims the output and fills its draft. */
static Output *draft(const OutputRequest *request, const char *text) {
    Output *output = NULL;
    REQUIRE(output_claim(request, &output) == STATUS_OK);
    char *path = text_format("%s%s", output_draft_path(output), request->is_folder ? "/file" : "");
    REQUIRE(file_write_text(path, text) == STATUS_OK);
    free(path);
    return output;
}

/* The list of a folder that draft() has filled. */
static StringList own_file(void) {
    StringList own = {0};
    own_files_add(&own, "out", "file", false);
    return own;
}

static void publish(const OutputRequest *request, const char *text) {
    Output *output = draft(request, text);
    assert_ok(output_publish_over(output, own_file()));
    output_release(output);
}

static void assert_refused(OutputRequest request, const char *part) {
    Output *output = NULL;
    assert_bad_input(output_claim(&request, &output), part);
    assert_null(output);
}

static void assert_needs_force(OutputRequest request) {
    Output *output = NULL;
    assert_int_equal(output_claim(&request, &output), STATUS_OUTPUT_EXISTS);
    assert_contains(error_message(), "add --force");
    assert_null(output);
}

static void the_old_output_stays_until_the_new_is_published(void **state) {
    (void)state;
    publish(&FORCED_FOLDER, "old");
    assert_ok(file_write_text("out/extra", ""));
    output_release(draft(&FORCED_FOLDER, "abandoned"));
    Output *output = draft(&FORCED_FOLDER, "new");
    assert_file_holds("out/file", "old");
    assert_bad_input(output_publish(output), "out/file is in the way");
    assert_ok(output_publish_over(output, own_file()));
    assert_file_holds("out/file", "new");
    output_release(output);
    assert_folder_holds(".", "out ");
    assert_folder_holds("out", "extra file ");
}

static void only_our_own_output_is_replaced_and_only_by_force(void **state) {
    (void)state;
    publish(&FORCED_FILE, "old");
    assert_needs_force((OutputRequest){.path = "out", .is_ours = always});
    assert_refused((OutputRequest){.path = "out", .force = true, .is_ours = never}, "never");
    assert_refused((OutputRequest){.path = "out", .is_ours = never}, "never");
    assert_null(strstr(error_message(), "--force"));
    assert_refused(FORCED_FOLDER, "is not a folder");
    assert_file_holds("out", "old");
    publish(&FORCED_FILE, "new");
    assert_file_holds("out", "new");
    assert_folder_holds(".", "out ");
}

static void an_empty_folder_counts_as_absent(void **state) {
    (void)state;
    assert_ok(folder_create("out"));
    assert_refused(FORCED_FILE, "is not a regular file");
    publish(&(OutputRequest){.path = "out/", .is_folder = true, .is_ours = never}, "new");
    assert_file_holds("out/file", "new");
}

static void impossible_places_are_refused(void **state) {
    (void)state;
    assert_int_equal(symlink("nowhere", "link"), 0);
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_refused((OutputRequest){.path = "absent/out"}, "the folder absent does not exist");
    assert_refused((OutputRequest){.path = "out/"}, "names a folder");
    assert_refused((OutputRequest){.path = "link"}, "leads to no file");
    assert_refused((OutputRequest){.path = "pipe", .force = true, .is_ours = always}, "regular");
    assert_refused(
        (OutputRequest){.path = ".", .is_folder = true, .force = true, .is_ours = always},
        "current folder");
    assert_folder_holds(".", "link pipe ");
}

static void a_linked_output_is_written_where_it_leads(void **state) {
    (void)state;
    assert_ok(folder_create("far"));
    assert_int_equal(symlink("far", "out"), 0);
    publish(&FORCED_FOLDER, "first");
    publish(&FORCED_FOLDER, "second");
    assert_file_holds("far/file", "second");
    assert_folder_holds(".", "far out ");
}

static void inputs_are_protected_by_any_name(void **state) {
    (void)state;
    publish(&FORCED_FOLDER, "input");
    assert_ok(file_write_text("outer", "input"));
    assert_int_equal(symlink("out", "to-folder"), 0);
    assert_int_equal(symlink("out/file", "to-file"), 0);
    assert_int_equal(symlink("../outer", "out/to-outer"), 0);
    static const char *const CASES[][2] = {
        {"out", "out"},          {"out", "./out/"},  {"out", "out/file"},
        {"out", "to-folder"},    {"out", "to-file"}, {"to-folder", "out/file"},
        {"out", "out/to-outer"},
    };
    OutputRequest request = FORCED_FOLDER;
    request.input_count = 2;
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        request.path = CASES[i][0];
        request.inputs = (const char *const[]){NULL, CASES[i][1]};
        assert_refused(request, "would destroy the input");
    }
    request.path = "out";
    request.inputs = (const char *const[]){"outer", "."};
    publish(&request, "allowed");
}

static void a_live_claim_is_exclusive_until_released(void **state) {
    (void)state;
    Output *first = draft(&FORCED_FOLDER, "first");
    OutputRequest other_name = FORCED_FOLDER;
    other_name.path = "./out/";
    assert_refused(other_name, "another job is writing");
    assert_ok(output_publish(first));
    assert_refused(FORCED_FOLDER, "another job is writing");
    assert_file_holds("out/file", "first");
    output_release(first);
    publish(&FORCED_FOLDER, "second");
}

static void a_file_that_appears_meanwhile_is_kept(void **state) {
    (void)state;
    Output *output = draft(&(OutputRequest){.path = "out", .is_ours = never}, "ours");
    assert_ok(file_write_text("out", "theirs"));
    assert_bad_input(output_publish(output), "already exists");
    output_release(output);
    assert_file_holds("out", "theirs");
}

static int ending_signal;

static void die_by_signal(void) {
    REQUIRE(ending_signal == SIGKILL || signal(ending_signal, SIG_DFL) != SIG_ERR);
    signals_catch();
    draft(&FORCED_FOLDER, "unfinished");
    raise(ending_signal);
}

static void *terminate_self(void *unused) {
    raise(SIGTERM);
    return unused;
}

static void die_on_another_thread(void) {
    signals_catch();
    draft(&FORCED_FOLDER, "unfinished");
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, terminate_self, NULL) == 0);
    timer_sleep(10);
}

static void die_of_a_fatal_error(void) {
    REQUIRE(freopen("/dev/null", "w", stderr));
    draft(&FORCED_FOLDER, "unfinished");
    error_fatal("fatal");
}

static void a_dying_process_leaves_nothing(void **state) {
    (void)state;
    static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};
    for (int i = 0; i < COUNT_OF(SIGNALS); i++) {
        ending_signal = SIGNALS[i];
        assert_int_equal(run_in_child(die_by_signal), -SIGNALS[i]);
        assert_folder_holds(".", "");
    }
    assert_int_equal(run_in_child(die_on_another_thread), -SIGTERM);
    assert_folder_holds(".", "");
    assert_int_equal(run_in_child(die_of_a_fatal_error), 1);
    assert_folder_holds(".", "");
}

static void a_dead_claim_lapses(void **state) {
    (void)state;
    ending_signal = SIGKILL;
    assert_int_equal(run_in_child(die_by_signal), -SIGKILL);
    assert_folder_holds(".", ".out.unfinished ");
    publish(&FORCED_FILE, "new");
    assert_folder_holds(".", "out ");
}

static void a_death_between_the_renames_loses_nothing(void **state) {
    (void)state;
    publish(&FORCED_FOLDER, "old");
    ending_signal = SIGKILL;
    assert_int_equal(run_in_child(die_by_signal), -SIGKILL);
    assert_int_equal(rename("out", ".out.unfinished/old"), 0);
    assert_needs_force((OutputRequest){.path = "out", .is_folder = true, .is_ours = always});
    assert_file_holds("out/file", "old");
    assert_folder_holds(".", "out ");
}

static void messages_name_the_output_and_not_its_draft(void **state) {
    (void)state;
    Output *output = draft(&FORCED_FOLDER, "");
    error_record("cannot write %s/file: full", output_draft_path(output));
    output_release(output);
    assert_string_equal(error_message(), "cannot write out/file: full");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_old_output_stays_until_the_new_is_published),
        SCRATCH_TEST(only_our_own_output_is_replaced_and_only_by_force),
        SCRATCH_TEST(an_empty_folder_counts_as_absent),
        SCRATCH_TEST(impossible_places_are_refused),
        SCRATCH_TEST(a_linked_output_is_written_where_it_leads),
        SCRATCH_TEST(inputs_are_protected_by_any_name),
        SCRATCH_TEST(a_live_claim_is_exclusive_until_released),
        SCRATCH_TEST(a_file_that_appears_meanwhile_is_kept),
        SCRATCH_TEST(a_dying_process_leaves_nothing),
        SCRATCH_TEST(a_dead_claim_lapses),
        SCRATCH_TEST(a_death_between_the_renames_loses_nothing),
        SCRATCH_TEST(messages_name_the_output_and_not_its_draft),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
