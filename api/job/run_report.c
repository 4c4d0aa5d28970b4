#include "api/job/run_report.h"

#include <math.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "train/run/checkpoint.h"
#include "train/run/verdict.h"

typedef struct {
    JsonValue marker;
    JsonValue summary; /* NULL in an unfinished run */
    int64_t epochs_done;
    /* Of an unfinished run. With several seeds, the checkpoint is that of the first not done. */
    int64_t seeds_done, splits_done;
    int64_t checkpoint_epoch; /* -1 without one */
} RunRecord;

/* A line that is still being written has no newline yet, and does not count. */
static Status count_epochs(const char *folder, int64_t *epochs) {
    if (!folder_holds(folder, METRICS_FILE_NAME))
        return STATUS_OK;
    char *path = path_join(folder, METRICS_FILE_NAME), *text = NULL;
    int64_t size = 0;
    Status status = file_read_all(path, &text, &size);
    free(path);
    TRY(status);
    for (int64_t i = 0; i < size; i++)
        *epochs += text[i] == '\n';
    free(text);
    return STATUS_OK;
}

static Status read_checkpoint_epoch(const char *folder, int64_t *epoch) {
    CheckpointHeader header = {.epoch = -1};
    Status status = checkpoint_exists(folder) ? checkpoint_read_header(folder, &header) : STATUS_OK;
    free(header.options);
    *epoch = header.epoch;
    return status;
}

static Status find_checkpoint(const char *folder, RunRecord *run) {
    JsonValue options = tree_member(run->marker, "options");
    int64_t first_seed = tree_integer(tree_member(options, "seed"));
    Status status = read_checkpoint_epoch(folder, &run->checkpoint_epoch);
    for (bool done = true; done && status == STATUS_OK; run->seeds_done += done) {
        char *seed = run_folder_seed_path(folder, first_seed + run->seeds_done);
        JsonValue summary = NULL;
        if (folder_holds(seed, SUMMARY_FILE_NAME))
            status = run_folder_read_summary(seed, &summary);
        done = summary_spans(summary, tree_integer(tree_member(options, "epochs")));
        if (status == STATUS_OK && !done && checkpoint_exists(seed))
            status = read_checkpoint_epoch(seed, &run->checkpoint_epoch);
        tree_free(summary);
        free(seed);
    }
    return status;
}

static bool has_splits(const RunRecord *run) {
    return tree_is_string(tree_member(tree_member(run->marker, "options"), "splits")) &&
           tree_member(run->marker, "split") == NULL;
}

static Status read_run(const char *folder, RunRecord *run);

static Status read_split(const char *folder, RunRecord *run) {
    RunRecord split = {0};
    Status status = read_run(folder, &split);
    int64_t epochs = tree_integer(tree_member(tree_member(run->marker, "options"), "epochs"));
    run->splits_done += summary_spans(split.summary, epochs);
    if (status == STATUS_OK && split.summary == NULL) {
        run->epochs_done = split.epochs_done;
        run->seeds_done = split.seeds_done;
        run->checkpoint_epoch = split.checkpoint_epoch;
    }
    tree_free(split.marker);
    tree_free(split.summary);
    return status;
}

static Status read_splits(const char *folder, RunRecord *run) {
    StringList names = {0};
    Status status = folder_list(folder, &names);
    run->checkpoint_epoch = -1;
    for (int64_t i = 0, number = 0; i < names.count && status == STATUS_OK; i++) {
        char *path = path_join(folder, strings_at(&names, i));
        if (run_folder_names_member(strings_at(&names, i), "split", &number) &&
            run_folder_is_run(path))
            status = read_split(path, run);
        free(path);
    }
    strings_free(&names);
    return status;
}

static Status read_run(const char *folder, RunRecord *run) {
    TRY(run_folder_read_marker(folder, &run->marker));
    if (folder_holds(folder, SUMMARY_FILE_NAME))
        return run_folder_read_summary(folder, &run->summary);
    if (has_splits(run))
        return read_splits(folder, run);
    TRY(count_epochs(folder, &run->epochs_done));
    return find_checkpoint(folder, run);
}

static void copy_value(Json *json, const char *key, JsonValue value) {
    if (tree_is_object(value)) {
        json_begin_object(json, key);
        for (size_t i = 0; i < tree_child_count(value); i++)
            copy_value(json, tree_key(value, i), tree_child(value, i));
        json_end_object(json);
    } else if (tree_is_array(value)) {
        json_begin_array(json, key);
        for (size_t i = 0; i < tree_child_count(value); i++)
            copy_value(json, NULL, tree_child(value, i));
        json_end_array(json);
    } else if (tree_is_string(value)) {
        json_string(json, key, tree_text(value));
    } else if (tree_is_integer(value)) {
        json_integer(json, key, tree_integer(value));
    } else if (tree_is_number(value)) {
        json_number(json, key, tree_number(value));
    } else if (tree_is_true(value) || tree_is_false(value)) {
        json_bool(json, key, tree_is_true(value));
    } else {
        json_null(json, key);
    }
}

static void report_json(const RunRecord *run, Json *json) {
    json_bool(json, "finished", run->summary != NULL);
    if (!run->summary) {
        json_integer(json, "epochs", run->epochs_done);
        if (run->checkpoint_epoch >= 0)
            json_integer(json, "checkpoint_epoch", run->checkpoint_epoch);
        else
            json_null(json, "checkpoint_epoch");
        if (tree_integer(tree_member(tree_member(run->marker, "options"), "runs")) > 1)
            json_integer(json, "seeds_done", run->seeds_done);
        if (has_splits(run))
            json_integer(json, "splits_done", run->splits_done);
        copy_value(json, "options", tree_member(run->marker, "options"));
        copy_value(json, "version", tree_member(run->marker, "version"));
    }
    for (size_t i = 0; run->summary && i < tree_child_count(run->summary); i++)
        copy_value(json, tree_key(run->summary, i), tree_child(run->summary, i));
}

static void print_scores(JsonValue summary, const char *split) {
    JsonValue scores = tree_member(summary, split);
    if (!tree_is_object(scores)) {
        log_result("%-13sno nodes", split);
        return;
    }
    char *line = text_format("%-13s", split);
    for (size_t i = 0; i < tree_child_count(scores); i++) {
        const char *name = tree_key(scores, i);
        /* Errors are in the user's units, and so of any size. */
        bool has_units = strcmp(name, METRICS[METRIC_RMSE].name) == 0 ||
                         strcmp(name, METRICS[METRIC_MAE].name) == 0;
        char *longer = text_format(has_units ? "%s%s%s %.5g" : "%s%s%s %.4f", line,
                                   i > 0 ? ", " : "", name, tree_number(tree_child(scores, i)));
        free(line);
        line = longer;
    }
    log_result("%s", line);
    free(line);
}

static void print_splits(JsonValue scores) {
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        print_scores(scores, split_name(split));
}

static void print_series(JsonValue summary) {
    int64_t runs = tree_integer(tree_member(summary, "runs"));
    int64_t splits = (int64_t)tree_child_count(tree_member(summary, "splits"));
    if (splits == 0)
        log_result("mean of %lld seeds", (long long)runs);
    else if (runs > 1)
        log_result("mean of %lld splits, each the mean of %lld seeds", (long long)splits,
                   (long long)runs);
    else
        log_result("mean of %lld splits", (long long)splits);
    print_splits(tree_member(summary, "mean"));
    if ((splits > 0 ? splits : runs) > 1) {
        log_result("deviation");
        print_splits(tree_member(summary, "deviation"));
    }
    log_result("fingerprint  %s", tree_text(tree_member(summary, "fingerprint")));
}

static void print_summary(JsonValue summary) {
    log_result("epochs       %s; the model and the scores are those of epoch %s",
               tree_text(tree_member(summary, "epochs")),
               tree_text(tree_member(summary, "best_epoch")));
    print_splits(summary);
    log_result("ranks        %s", tree_text(tree_member(summary, "ranks")));
    log_result("threads      %s", tree_text(tree_member(summary, "threads")));
    double seconds = tree_number(tree_member(summary, "epoch_seconds")), peak = 0;
    if (seconds > 0)
        log_result("epoch time   %s", text_seconds(seconds).text);
    JsonValue peaks = tree_member(summary, "peak_rss_mb");
    for (size_t i = 0; i < tree_child_count(peaks); i++)
        peak = fmax(peak, tree_number(tree_child(peaks, i)));
    log_result("peak memory  %.0f MB on the largest rank", peak);
    log_result("fingerprint  %s", tree_text(tree_member(summary, "fingerprint")));
}

static void print_run(const RunRecord *run) {
    JsonValue options = tree_member(run->marker, "options");
    if (strcmp(tree_text(tree_member(options, "model")), "auto") == 0)
        log_result("model        auto%s", has_splits(run) ? ", chosen for each split" : "");
    else
        log_result("model        %s, %s layers, width %s", tree_text(tree_member(options, "model")),
                   tree_text(tree_member(options, "layers")),
                   tree_text(tree_member(options, "hidden")));
    if (tree_member(run->marker, "split"))
        log_result("split        %s", tree_text(tree_member(run->marker, "split")));
    if (tree_member(run->summary, "runs"))
        print_series(run->summary);
    else if (run->summary)
        print_summary(run->summary);
    else if (has_splits(run))
        log_result("unfinished   %s done of --splits %s; it is still running, or was stopped",
                   text_count(run->splits_done).text, tree_text(tree_member(options, "splits")));
    else if (tree_integer(tree_member(options, "runs")) > 1)
        log_result("unfinished   %s of %s seeds done; it is still running, or was stopped",
                   text_count(run->seeds_done).text, tree_text(tree_member(options, "runs")));
    else
        log_result("unfinished   %s of %s epochs done; it is still running, or was stopped",
                   text_count(run->epochs_done).text, tree_text(tree_member(options, "epochs")));
    verdict_print(run->summary);
    if (tree_is_true(tree_member(run->summary, "diverged")))
        log_result("diverged     after the selected epoch; a lower --lr may give a better model");
    if (!run->summary && run->checkpoint_epoch >= 0)
        log_result("checkpoint   of epoch %s; the same train command with --resume goes on from it",
                   text_count(run->checkpoint_epoch).text);
    else if (!run->summary)
        log_result("checkpoint   none yet");
    log_result("version      %s", tree_text(tree_member(run->marker, "version")));
}

bool run_report_applies(const char *folder) {
    return folder_holds(folder, RUN_MARKER_NAME);
}

Status run_report(const char *folder, Json *json) {
    RunRecord run = {0};
    Status status = read_run(folder, &run);
    if (status == STATUS_OK && json)
        report_json(&run, json);
    else if (status == STATUS_OK)
        print_run(&run);
    tree_free(run.marker);
    tree_free(run.summary);
    return status;
}
