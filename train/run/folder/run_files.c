/* The record has a line for each name, and a folder's ends in a slash. It is only added to, so it
 * needs no draft itself. */
#include "train/run/folder/run_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/own_files.h"
#include "data/parts/parts.h"
#include "train/task/task.h"

static const char RECORD_NAME[] = ".halograph-files";

typedef struct {
    const char *run;
    StringList lines;
    int64_t saved_lines, saved_bytes;
} Record;

static bool is_entry(const char *line) {
    size_t length = strcspn(line, "/");
    return length > strspn(line, ".") && (line[length] == '\0' || line[length + 1] == '\0');
}

/* A line that a full disk cut short does not count. Nor does a run's record without its marker,
 * which is the last of the inferred lines. */
static Record read_record(const char *run) {
    Record record = {.run = run};
    char *path = path_join(run, RECORD_NAME), *text = NULL, *end = NULL;
    int64_t size = 0;
    if (path_exists(path) && file_read_all(path, &text, &size) == STATUS_OK) {
        for (char *at = text; (end = strchr(at, '\n')) != NULL; at = end + 1) {
            *end = '\0';
            if (is_entry(at))
                strings_append(&record.lines, at, strlen(at));
            record.saved_bytes = end + 1 - text;
        }
    }
    free(text);
    free(path);
    record.saved_lines = record.lines.count;
    if (strings_hold(&record.lines, RUN_MARKER_NAME) || !run_folder_is_run(run))
        return record;
    strings_free(&record.lines);
    return (Record){.run = run, .lines = run_files_infer(run)};
}

static void add_line(Record *record, const char *name, bool is_folder) {
    char *line = text_format("%s%s", name, is_folder ? "/" : "");
    if (!strings_hold(&record->lines, line))
        strings_append(&record->lines, line, strlen(line));
    free(line);
}

static Status append_lines(const Record *record) {
    char *path = path_join(record->run, RECORD_NAME);
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
    bool written = file >= 0 && ftruncate(file, record->saved_bytes) == 0;
    for (int64_t i = record->saved_lines; i < record->lines.count && written; i++)
        written = dprintf(file, "%s\n", strings_at(&record->lines, i)) > 0;
    written = written && (fdatasync(file) == 0 || errno == EINVAL);
    Status status = written ? STATUS_OK : FAIL_RUN("cannot write %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    free(path);
    return status;
}

/* Saves the new lines unless `status` is a failure, and frees the record. */
static Status finish_record(Record *record, Status status) {
    if (status == STATUS_OK && record->lines.count > record->saved_lines)
        status = append_lines(record);
    strings_free(&record->lines);
    return status;
}

static Status claim(Record *record, const char *name, bool is_folder) {
    TRY(own_files_check_room(&record->lines, record->run, name, is_folder));
    add_line(record, name, is_folder);
    return STATUS_OK;
}

Status run_files_claim(const char *run, const char *name) {
    Record record = read_record(run);
    char *draft = file_draft_path(name);
    Status status = claim(&record, name, false);
    if (status == STATUS_OK)
        status = claim(&record, draft, false);
    free(draft);
    return finish_record(&record, status);
}

Status run_files_claim_logs(const char *run, int ranks) {
    Record record = read_record(run);
    Status status = STATUS_OK;
    for (int rank = 0; rank < ranks && status == STATUS_OK; rank++)
        status = claim(&record, run_folder_log_name(rank).text, false);
    return finish_record(&record, status);
}

Status run_files_claim_member(const char *run, const char *name) {
    Record record = read_record(run);
    char *marker = path_join(name, RUN_MARKER_NAME);
    /* The user may have trained a run of their own there. */
    Status status = run_files_hold(run, name)
                        ? STATUS_OK
                        : own_files_check_room(&record.lines, run, marker, false);
    if (status == STATUS_OK)
        status = claim(&record, name, true);
    free(marker);
    return finish_record(&record, status);
}

static Status add_content(Record *record, const char *draft) {
    StringList names;
    Status status = folder_list(draft, &names);
    for (int64_t i = 0; i < names.count; i++) {
        char *path = path_join(draft, strings_at(&names, i));
        add_line(record, strings_at(&names, i), path_is_folder(path));
        free(path);
    }
    strings_free(&names);
    return status;
}

Status run_files_claim_draft(const char *draft) {
    Record record = {.run = draft};
    return finish_record(&record, add_content(&record, draft));
}

/* Adds what the line names, if it is there, and with `deep` a folder's own files too. */
static void add_entry(StringList *own, const char *run, const char *line, bool deep) {
    bool is_folder = text_ends_with(line, "/");
    char *name = text_format("%.*s", (int)strcspn(line, "/"), line), *path = path_join(run, name);
    /* A page of one's own is readily saved under this name. */
    bool is_replaced = strcmp(name, REPORT_FILE_NAME) == 0 && !run_folder_is_report(path);
    if (!is_replaced && own_files_add(own, run, name, is_folder) && is_folder && deep)
        own_files_add_inner(own, name,
                            strcmp(name, PARTS_FOLDER_NAME) == 0 ? parts_own_files(path)
                                                                 : run_files_list(path));
    free(path);
    free(name);
}

static StringList list_entries(const char *run, bool deep) {
    Record record = read_record(run);
    StringList own = {0};
    if (strings_hold(&record.lines, RUN_MARKER_NAME)) {
        own_files_add(&own, run, RUN_MARKER_NAME, false);
        own_files_add(&own, run, RECORD_NAME, false);
    }
    for (int64_t i = 0; i < record.lines.count; i++)
        if (strcmp(strings_at(&record.lines, i), RUN_MARKER_NAME) != 0)
            add_entry(&own, run, strings_at(&record.lines, i), deep);
    strings_free(&record.lines);
    return own;
}

bool run_files_ever_held(const char *run, const char *name) {
    Record record = read_record(run);
    bool held = strings_hold(&record.lines, name);
    strings_free(&record.lines);
    return held;
}

bool run_files_hold(const char *run, const char *name) {
    StringList own = list_entries(run, false);
    bool holds = strings_hold(&own, name);
    strings_free(&own);
    return holds;
}

StringList run_files_list(const char *run) {
    return list_entries(run, true);
}

static Status check_file_room(const StringList *own, const char *run, const char *inner,
                              const char *name) {
    char *path = path_join(inner, name);
    Status status = own_files_check_room(own, run, path, false);
    free(path);
    return status;
}

/* `inner` is the folder of a seed or a split, or "". */
static Status check_results_room(const StringList *own, const char *run, const char *inner,
                                 const TrainOptions *options) {
    const char *names[] = {RUN_MARKER_NAME,
                           METRICS_FILE_NAME,
                           CHECKPOINT_FILE_NAME,
                           MODEL_FILE_NAME,
                           SUMMARY_FILE_NAME,
                           options->save_gradients ? GRADIENTS_FILE_NAME : NULL,
                           options->profile ? PROFILE_FILE_NAME : NULL,
                           options->profile ? TRACE_FILE_NAME : NULL};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (names[i] != NULL)
            TRY(check_file_room(own, run, inner, names[i]));
    /* The data has not been read, so the task is not known yet. */
    for (int kind = LABELS_NONE + 1; kind < LABEL_KIND_COUNT; kind++)
        for (const ScoreFile *file = TASKS[kind]->scoring->files; file->name != NULL; file++)
            TRY(check_file_room(own, run, inner, file->name));
    return STATUS_OK;
}

static Status check_series_room(const StringList *own, const char *run, const char *inner) {
    TRY(check_file_room(own, run, inner, RUN_MARKER_NAME));
    return check_file_room(own, run, inner, SUMMARY_FILE_NAME);
}

/* For all that one split gives. */
static Status check_split_room(const StringList *own, const char *run, const char *inner,
                               const RunLayout *layout) {
    const TrainOptions *options = layout->options;
    if (layout->searches) {
        TRY(check_file_room(own, run, inner, TRIALS_FILE_NAME));
        TRY(check_file_room(own, run, inner, SEARCH_FILE_NAME));
    }
    if (!layout->has_seeds)
        return check_results_room(own, run, inner, options);
    Status status = check_series_room(own, run, inner);
    for (int64_t i = 0; i < options->runs && status == STATUS_OK; i++) {
        char *seed = run_folder_seed_path(inner, options->seed + i);
        status = own_files_check_room(own, run, seed, true);
        if (status == STATUS_OK)
            status = check_results_room(own, run, seed, options);
        free(seed);
    }
    return status;
}

Status run_files_check_room(const char *run, const RunLayout *layout) {
    StringList own = run_files_list(run);
    Status status = layout->split_count > 0 ? check_series_room(&own, run, "")
                                            : check_split_room(&own, run, "", layout);
    for (int64_t i = 0; i < layout->split_count && status == STATUS_OK; i++) {
        ShortText name = run_folder_member_name("split", layout->splits[i]);
        status = own_files_check_room(&own, run, name.text, true);
        if (status == STATUS_OK)
            status = check_split_room(&own, run, name.text, layout);
    }
    strings_free(&own);
    return status;
}

Status run_files_remove_drafts(const char *run) {
    StringList own = list_entries(run, false);
    Status status = STATUS_OK;
    for (int64_t i = 0; i < own.count && status == STATUS_OK; i++) {
        char *path = path_join(run, strings_at(&own, i));
        if (text_ends_with(path, FILE_DRAFT_ENDING))
            status = path_remove(path);
        free(path);
    }
    strings_free(&own);
    return status;
}

/* A job that dies meanwhile leaves a set that is not whole, and the next makes it again. */
Status run_files_take_stages(const char *run, const char *draft) {
    Record made = {.run = draft}, record = read_record(run);
    StringList replaced = {0};
    Status status = add_content(&made, draft);
    for (int64_t i = 0; i < made.lines.count; i++)
        if (strings_hold(&record.lines, strings_at(&made.lines, i)))
            add_entry(&replaced, run, strings_at(&made.lines, i), true);
    if (status == STATUS_OK)
        status = own_files_check_draft(&replaced, run, draft);
    if (status == STATUS_OK)
        status = add_content(&record, draft);
    status = finish_record(&record, status);
    if (status == STATUS_OK && made.lines.count > 0)
        status = path_sync(draft);
    if (status == STATUS_OK)
        status = own_files_replace(&replaced, run, draft);
    strings_free(&replaced);
    strings_free(&made.lines);
    return status;
}
