/* What a run without a record wrote, from its options and its summary. Where those leave it open,
 * as in a run that has not finished, a file must show by its content that it is the run's. */
#include "train/run/folder/run_files.h"

#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset.h"
#include "data/parts/parts.h"
#include "train/task/classifier.h"

typedef struct {
    const char *run;
    JsonValue marker, options;
    JsonValue summary; /* NULL unless it has finished */
    StringList lines;
} Inference;

static void add(Inference *inference, const char *line) {
    if (folder_holds(inference->run, line))
        strings_append(&inference->lines, line, strlen(line));
}

static bool passes(const Inference *inference, const char *name, bool (*test)(const char *path)) {
    char *path = path_join(inference->run, name);
    bool passed = path_exists(path) && test(path);
    free(path);
    return passed;
}

static bool is_checkpoint(const char *path) {
    return h5_is_format(path, &(H5Format){"checkpoint", "", 1});
}

static bool is_model(const char *path) {
    return h5_is_format(path, &(H5Format){"model", "", 1});
}

/* Both may still be empty. */
static bool is_metrics(const char *path) {
    ShortText start = file_start(path);
    return start.text[0] == '\0' || text_starts_with(start.text, "{\"epoch\":1,");
}

static bool is_log(const char *path) {
    ShortText start = file_start(path);
    return start.text[0] == '\0' ||
           (strspn(start.text, " .0123456789") >= 12 && start.text[6] == '.');
}

static bool has_flag(const Inference *inference, const char *name) {
    return tree_is_true(tree_member(inference->options, name));
}

static void add_results(Inference *inference) {
    bool finished = inference->summary != NULL;
    if (finished || passes(inference, METRICS_FILE_NAME, is_metrics))
        add(inference, METRICS_FILE_NAME);
    if (finished || passes(inference, CHECKPOINT_FILE_NAME, is_checkpoint))
        add(inference, CHECKPOINT_FILE_NAME);
    if (has_flag(inference, "save_gradients"))
        add(inference, GRADIENTS_FILE_NAME);
    if (!finished && !passes(inference, MODEL_FILE_NAME, is_model))
        return;
    add(inference, MODEL_FILE_NAME);
    add(inference, CLASSES_FILE_NAME);
    add(inference, CONFUSION_FILE_NAME);
    if (has_flag(inference, "profile")) {
        add(inference, PROFILE_FILE_NAME);
        add(inference, TRACE_FILE_NAME);
    }
}

static void add_seeds(Inference *inference) {
    int64_t first = tree_integer(tree_member(inference->options, "seed"));
    uint64_t runs = (uint64_t)tree_integer(tree_member(inference->options, "runs"));
    StringList names = {0};
    if (folder_list(inference->run, &names) != STATUS_OK)
        return;
    for (int64_t i = 0; i < names.count; i++) {
        const char *name = strings_at(&names, i);
        int64_t seed = 0;
        if (!run_folder_names_member(name, "seed", &seed) ||
            (uint64_t)seed - (uint64_t)first >= runs || !passes(inference, name, run_folder_is_run))
            continue;
        char *line = text_format("%s/", name);
        add(inference, line);
        free(line);
    }
    strings_free(&names);
}

/* The jobs of a resumed run may have had other numbers of ranks than the summary gives. */
static void add_logs(Inference *inference) {
    int64_t ranks = tree_integer(tree_member(inference->summary, "ranks"));
    bool is_known = ranks > 0 && !has_flag(inference, "resume");
    for (int rank = 0; rank < min_i64(is_known ? ranks : MAX_PARTS, MAX_PARTS); rank++) {
        ShortText name = run_folder_log_name(rank);
        if (!is_known && !passes(inference, name.text, is_log))
            return;
        add(inference, name.text);
    }
}

/* A partition set as the input leaves no stamp, but nor does a pipe or a source of several files.
 */
static void add_stages(Inference *inference) {
    JsonValue named = tree_member(inference->options, "input");
    const char *input = tree_text(named);
    bool is_seed = !folder_holds(inference->run, run_folder_log_name(0).text);
    bool is_source = tree_is_null(named) || (path_exists(input) && !parts_is_set(input));
    if (tree_member(inference->marker, "input_stamp") == NULL && (is_seed || !is_source))
        return;
    if (passes(inference, PARTS_FOLDER_NAME, parts_is_set))
        add(inference, PARTS_FOLDER_NAME "/");
    if (!text_ends_with(input, ".h5") && !dataset_is_file(input) &&
        passes(inference, DATASET_FILE_NAME, dataset_is_file))
        add(inference, DATASET_FILE_NAME);
}

StringList run_files_infer(const char *run) {
    if (!run_folder_is_run(run))
        return (StringList){0};
    Inference inference = {.run = run};
    if (run_folder_read_marker(run, &inference.marker) == STATUS_OK)
        inference.options = tree_member(inference.marker, "options");
    if (folder_holds(run, SUMMARY_FILE_NAME) &&
        run_folder_read_summary(run, &inference.summary) != STATUS_OK) {
        tree_free(inference.summary);
        inference.summary = NULL;
    }
    /* The options are the same with --runs 1 as without. */
    bool has_seeds = inference.summary != NULL
                         ? tree_member(inference.summary, "runs") != NULL
                         : !passes(&inference, METRICS_FILE_NAME, is_metrics) &&
                               !passes(&inference, CHECKPOINT_FILE_NAME, is_checkpoint);
    add_logs(&inference);
    add_stages(&inference);
    if (has_seeds)
        add_seeds(&inference);
    else
        add_results(&inference);
    if (inference.summary != NULL && passes(&inference, REPORT_FILE_NAME, run_folder_is_report))
        add(&inference, REPORT_FILE_NAME);
    if (inference.summary != NULL)
        add(&inference, SUMMARY_FILE_NAME);
    add(&inference, RUN_MARKER_NAME);
    tree_free(inference.marker);
    tree_free(inference.summary);
    return inference.lines;
}
