#include "train/run_folder.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/version.h"
#include "data/predictions.h"
#include "train/comm.h"

/* Ends an open object, writes it to a file in `place`, and frees it. */
static Status write_described(const RunFolder *folder, const char *place, const char *name,
                              Json *json) {
    json_string(json, "version", HALOGRAPH_VERSION);
    json_begin_object(json, "options");
    folder->options.write(folder->options.context, json);
    json_end_object(json);
    json_end_object(json);
    char *path = path_join(place, name);
    Status status = file_write_text(path, json_text(json));
    free(path);
    json_free(json);
    return status;
}

static Status write_marker(const RunFolder *folder, const char *place) {
    Json *json = json_new(true);
    json_begin_object(json, NULL);
    json_string(json, "halograph_format", "run");
    json_integer(json, "format_version", RUN_FORMAT_VERSION);
    return write_described(folder, place, RUN_MARKER_NAME, json);
}

Status run_folder_write_summary(const RunFolder *folder, const Fingerprint *fingerprint,
                                Json *json) {
    json_string(json, "fingerprint", fingerprint->text);
    return write_described(folder, folder->path, SUMMARY_FILE_NAME, json);
}

static Status open_files(const RunFolder *folder, const char *draft) {
    if (comm_rank() == 0)
        TRY(write_marker(folder, draft));
    char *path = text_format("%s/rank-%d.log", draft, comm_rank());
    Status status = log_open_file(path);
    free(path);
    if (status != STATUS_OK && comm_rank() > 0)
        error_record("rank %d: %s; the run folder must be on a file system that all hosts share",
                     comm_rank(), error_message());
    return status;
}

Status run_folder_start(const RunFolder *folder, const char *draft) {
    return comm_agree(open_files(folder, draft));
}

Status run_folder_start_seed(const RunFolder *folder) {
    TRY(comm_agree(comm_rank() == 0 ? folder_create(folder->path) : STATUS_OK));
    return comm_agree(comm_rank() == 0 ? write_marker(folder, folder->path) : STATUS_OK);
}

Status run_folder_finish(Status status) {
    /* After a failure the log stays open, to take the message. */
    return comm_agree(status == STATUS_OK ? log_close_file() : status);
}

static Status metrics_failure(const RunFolder *folder) {
    return FAIL_RUN("cannot write %s/" METRICS_FILE_NAME ": %s", folder->path, strerror(errno));
}

Status run_folder_open_metrics(RunFolder *folder) {
    if (comm_rank() > 0)
        return STATUS_OK;
    char *path = path_join(folder->path, METRICS_FILE_NAME);
    folder->metrics = fopen(path, "we");
    Status status = folder->metrics != NULL ? STATUS_OK : metrics_failure(folder);
    free(path);
    return status;
}

Status run_folder_close_metrics(RunFolder *folder, Status status) {
    if (folder->metrics != NULL && fclose(folder->metrics) != 0 && status == STATUS_OK)
        status = metrics_failure(folder);
    folder->metrics = NULL;
    return status;
}

Status run_folder_add_epoch(RunFolder *folder, const EpochRecord *record) {
    if (folder->metrics == NULL)
        return STATUS_OK;
    Json *json = json_new(false);
    json_begin_object(json, NULL);
    json_integer(json, "epoch", record->epoch);
    json_number(json, "loss", record->loss);
    json_number(json, "lr", record->rate);
    json_number(json, "seconds", record->seconds);
    json_integer(json, "halo_bytes", record->halo_bytes);
    json_integer(json, "reduce_bytes", record->reduce_bytes);
    if (record->evaluated)
        scores_to_json(record->scores, json);
    json_end_object(json);
    bool written = fputs(json_text(json), folder->metrics) >= 0 && fflush(folder->metrics) == 0;
    Status status = written ? STATUS_OK : metrics_failure(folder);
    json_free(json);
    return status;
}

bool run_folder_is_run(const char *path) {
    char *marker = path_join(path, RUN_MARKER_NAME), *text = NULL;
    int64_t size = 0;
    bool is_run = file_read_all(marker, &text, &size) == STATUS_OK &&
                  strstr(text, "\"halograph_format\": \"run\"") != NULL;
    free(text);
    free(marker);
    return is_run;
}

static bool belongs_to_run(const char *name, const char *path) {
    static const char *const PATTERNS[] = {
        RUN_MARKER_NAME, METRICS_FILE_NAME, SUMMARY_FILE_NAME, MODEL_FILE_NAME,
        "classes.csv",   "gradients.h5",    "profile.csv",     "trace.json",
        "dataset.h5",    "parts",           "rank-[0-9]*.log", (SEED_FOLDER_PREFIX "[0-9]*")};
    for (int i = 0; i < COUNT_OF(PATTERNS); i++)
        if (fnmatch(PATTERNS[i], name, 0) == 0)
            return true;
    /* Hidden files are drafts, or a file manager's. */
    return !path_is_folder(path) && (name[0] == '.' || predictions_is_file(path));
}

Status run_folder_check_contents(const char *path) {
    StringList names = {0};
    Status status = run_folder_is_run(path) ? folder_list(path, &names) : STATUS_OK;
    for (int64_t i = 0; i < names.count && status == STATUS_OK; i++) {
        char *entry = path_join(path, strings_at(&names, i));
        status = belongs_to_run(strings_at(&names, i), entry)
                     ? run_folder_check_contents(entry)
                     : FAIL_INPUT("%s is no part of the run, and replacing the run would destroy "
                                  "it; move it, or choose another output",
                                  entry);
        free(entry);
    }
    strings_free(&names);
    return status;
}

static Status refuse_seeds(const char *run) {
    StringList names = {0};
    Status status = folder_list(run, &names);
    for (int64_t i = 0; i < names.count && status == STATUS_OK; i++)
        if (text_starts_with(strings_at(&names, i), SEED_FOLDER_PREFIX))
            status = FAIL_INPUT("%s has a model for each seed; name one, such as %s/%s", run, run,
                                strings_at(&names, i));
    strings_free(&names);
    return status;
}

Status run_folder_model_path(const char *run, char **path) {
    *path = path_is_folder(run) ? path_join(run, MODEL_FILE_NAME) : text_copy(run);
    if (path_exists(*path))
        return STATUS_OK;
    if (!path_exists(run))
        return FAIL_INPUT("%s does not exist; name a folder that halograph train wrote", run);
    TRY(refuse_seeds(run));
    return FAIL_INPUT("%s holds no " MODEL_FILE_NAME "; %s", run,
                      run_folder_is_run(run) ? "that run has not finished"
                                             : "name a folder that halograph train wrote");
}
