#include "tools/run_report.h"

#include <math.h>
#include <string.h>
#include <yajl/yajl_tree.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "train/run_folder.h"

enum { MAX_DEPTH = 32 };

/* The accessors accept any value, and NULL, and give a neutral result where the type is wrong. */

static yajl_val member(yajl_val object, const char *key) {
    const char *path[] = {key, NULL};
    return YAJL_IS_OBJECT(object) ? yajl_tree_get(object, path, yajl_t_any) : NULL;
}

static double number_of(yajl_val value) {
    return YAJL_IS_DOUBLE(value) ? YAJL_GET_DOUBLE(value) : NAN;
}

static int64_t integer_of(yajl_val value) {
    return YAJL_IS_INTEGER(value) ? YAJL_GET_INTEGER(value) : 0;
}

static const char *text_of(yajl_val value) {
    if (YAJL_IS_STRING(value))
        return value->u.string;
    return YAJL_IS_NUMBER(value) ? YAJL_GET_NUMBER(value) : "unknown";
}

static size_t child_count(yajl_val value) {
    if (YAJL_IS_OBJECT(value))
        return value->u.object.len;
    return YAJL_IS_ARRAY(value) ? value->u.array.len : 0;
}

static yajl_val child(yajl_val value, size_t index) {
    return YAJL_IS_OBJECT(value) ? value->u.object.values[index] : value->u.array.values[index];
}

static bool is_shallow(yajl_val value, int depth) {
    for (size_t i = 0; i < child_count(value); i++)
        if (depth == 0 || !is_shallow(child(value, i), depth - 1))
            return false;
    return true;
}

static bool holds(const char *folder, const char *name) {
    char *path = path_join(folder, name);
    bool exists = path_exists(path);
    free(path);
    return exists;
}

static Status read_text(const char *folder, const char *name, char **text, int64_t *size) {
    char *path = path_join(folder, name);
    Status status = file_read_all(path, text, size);
    free(path);
    return status;
}

static Status fail_damaged(const char *folder, const char *name, const char *fault) {
    char *path = path_join(folder, name);
    error_record("%s is damaged, or halograph did not write it: %s; restore it, or train again",
                 path, fault);
    free(path);
    return STATUS_BAD_INPUT;
}

/* The caller frees *object, also after a failure. */
static Status read_object(const char *folder, const char *name, yajl_val *object) {
    char *text = NULL;
    int64_t size = 0;
    TRY(read_text(folder, name, &text, &size));
    *object = (int64_t)strlen(text) == size ? yajl_tree_parse(text, NULL, 0) : NULL;
    free(text);
    if (!YAJL_IS_OBJECT(*object) || !is_shallow(*object, MAX_DEPTH))
        return fail_damaged(folder, name, "it is not one whole JSON object");
    return STATUS_OK;
}

typedef struct {
    yajl_val marker;
    yajl_val summary; /* NULL in an unfinished run */
    int64_t epochs_done;
} RunRecord;

/* A line that is still being written has no newline yet, and does not count. */
static Status count_epochs(const char *folder, int64_t *epochs) {
    if (!holds(folder, METRICS_FILE_NAME))
        return STATUS_OK;
    char *text = NULL;
    int64_t size = 0;
    TRY(read_text(folder, METRICS_FILE_NAME, &text, &size));
    for (int64_t i = 0; i < size; i++)
        *epochs += text[i] == '\n';
    free(text);
    return STATUS_OK;
}

static Status read_run(const char *folder, RunRecord *run) {
    TRY(read_object(folder, RUN_MARKER_NAME, &run->marker));
    int64_t version = integer_of(member(run->marker, "format_version"));
    if (strcmp(text_of(member(run->marker, "halograph_format")), "run") != 0 || version < 1)
        return fail_damaged(folder, RUN_MARKER_NAME, "it does not name the format of a run");
    if (version > RUN_FORMAT_VERSION)
        return FAIL_INPUT("%s is a run of format version %s, and this halograph reads up to "
                          "version %d; use a newer halograph",
                          folder, text_count(version).text, RUN_FORMAT_VERSION);
    if (!holds(folder, SUMMARY_FILE_NAME))
        return count_epochs(folder, &run->epochs_done);
    TRY(read_object(folder, SUMMARY_FILE_NAME, &run->summary));
    if (!YAJL_IS_INTEGER(member(run->summary, "best_epoch")) &&
        !YAJL_IS_INTEGER(member(run->summary, "runs")))
        return fail_damaged(folder, SUMMARY_FILE_NAME, "it has no 'best_epoch'");
    return STATUS_OK;
}

static void copy_value(Json *json, const char *key, yajl_val value) {
    if (YAJL_IS_OBJECT(value)) {
        json_begin_object(json, key);
        for (size_t i = 0; i < child_count(value); i++)
            copy_value(json, value->u.object.keys[i], child(value, i));
        json_end_object(json);
    } else if (YAJL_IS_ARRAY(value)) {
        json_begin_array(json, key);
        for (size_t i = 0; i < child_count(value); i++)
            copy_value(json, NULL, child(value, i));
        json_end_array(json);
    } else if (YAJL_IS_STRING(value)) {
        json_string(json, key, text_of(value));
    } else if (YAJL_IS_INTEGER(value)) {
        json_integer(json, key, integer_of(value));
    } else if (YAJL_IS_NUMBER(value)) {
        json_number(json, key, number_of(value));
    } else if (YAJL_IS_TRUE(value) || YAJL_IS_FALSE(value)) {
        json_bool(json, key, YAJL_IS_TRUE(value));
    } else {
        json_null(json, key);
    }
}

static void report_json(const RunRecord *run, Json *json) {
    json_bool(json, "finished", run->summary != NULL);
    if (!run->summary) {
        json_integer(json, "epochs", run->epochs_done);
        copy_value(json, "options", member(run->marker, "options"));
        copy_value(json, "version", member(run->marker, "version"));
    }
    for (size_t i = 0; i < child_count(run->summary); i++)
        copy_value(json, run->summary->u.object.keys[i], child(run->summary, i));
}

static void print_scores(yajl_val summary, const char *split) {
    yajl_val scores = member(summary, split);
    if (!YAJL_IS_OBJECT(scores)) {
        log_result("%-13sno nodes", split);
        return;
    }
    char *line = text_format("%-13s", split);
    for (size_t i = 0; i < child_count(scores); i++) {
        char *longer = text_format("%s%s%s %.4f", line, i > 0 ? ", " : "", scores->u.object.keys[i],
                                   number_of(child(scores, i)));
        free(line);
        line = longer;
    }
    log_result("%s", line);
    free(line);
}

static void print_splits(yajl_val scores) {
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        print_scores(scores, split_name(split));
}

static void print_seeds(yajl_val summary) {
    log_result("mean of %s seeds", text_of(member(summary, "runs")));
    print_splits(member(summary, "mean"));
    if (integer_of(member(summary, "runs")) > 1) {
        log_result("deviation");
        print_splits(member(summary, "deviation"));
    }
    log_result("fingerprint  %s", text_of(member(summary, "fingerprint")));
}

static void print_summary(yajl_val summary) {
    log_result("epochs       %s; the model and the scores are those of epoch %s",
               text_of(member(summary, "epochs")), text_of(member(summary, "best_epoch")));
    print_splits(summary);
    log_result("ranks        %s", text_of(member(summary, "ranks")));
    log_result("threads      %s", text_of(member(summary, "threads")));
    double seconds = number_of(member(summary, "epoch_seconds")), peak = 0;
    if (seconds > 0)
        log_result("epoch time   %s", text_seconds(seconds).text);
    yajl_val peaks = member(summary, "peak_rss_mb");
    for (size_t i = 0; i < child_count(peaks); i++)
        peak = fmax(peak, number_of(child(peaks, i)));
    log_result("peak memory  %.0f MB on the largest rank", peak);
    log_result("fingerprint  %s", text_of(member(summary, "fingerprint")));
}

static void print_run(const RunRecord *run) {
    yajl_val options = member(run->marker, "options");
    log_result("model        %s, %s layers, width %s", text_of(member(options, "model")),
               text_of(member(options, "layers")), text_of(member(options, "hidden")));
    if (member(run->summary, "runs"))
        print_seeds(run->summary);
    else if (run->summary)
        print_summary(run->summary);
    else if (integer_of(member(options, "runs")) > 1)
        log_result("unfinished   not all %s seeds are done; it is still running, or was stopped",
                   text_of(member(options, "runs")));
    else
        log_result("unfinished   %s of %s epochs done; it is still running, or was stopped",
                   text_count(run->epochs_done).text, text_of(member(options, "epochs")));
    log_result("version      %s", text_of(member(run->marker, "version")));
}

bool run_report_applies(const char *folder) {
    return holds(folder, RUN_MARKER_NAME);
}

Status run_report(const char *folder, Json *json) {
    RunRecord run = {0};
    Status status = read_run(folder, &run);
    if (status == STATUS_OK && json)
        report_json(&run, json);
    else if (status == STATUS_OK)
        print_run(&run);
    yajl_tree_free(run.marker);
    yajl_tree_free(run.summary);
    return status;
}
