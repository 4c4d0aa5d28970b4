#include "train/run_folder.h"

#include <errno.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/version.h"
#include "train/comm.h"

#define MARKER_NAME "run.json"
#define METRICS_NAME "metrics.jsonl"

void run_folder_describe(const RunFolder *folder, Json *json) {
    json_string(json, "version", HALOGRAPH_VERSION);
    json_begin_object(json, "options");
    folder->options.write(folder->options.context, json);
    json_end_object(json);
}

static Status write_marker(const RunFolder *folder, const char *draft) {
    Json *json = json_new(true);
    json_begin_object(json, NULL);
    json_string(json, "halograph_format", "run");
    json_integer(json, "format_version", 1);
    run_folder_describe(folder, json);
    json_end_object(json);
    char *path = path_join(draft, MARKER_NAME);
    Status status = file_write_text(path, json_text(json));
    free(path);
    json_free(json);
    return status;
}

static Status metrics_failure(const RunFolder *folder) {
    return FAIL_RUN("cannot write %s/" METRICS_NAME ": %s", folder->path, strerror(errno));
}

static Status open_metrics(RunFolder *folder, const char *draft) {
    char *path = path_join(draft, METRICS_NAME);
    folder->metrics = fopen(path, "we");
    Status status = folder->metrics != NULL ? STATUS_OK : metrics_failure(folder);
    free(path);
    return status;
}

static Status open_files(RunFolder *folder, const char *draft) {
    if (comm_rank() == 0) {
        TRY(write_marker(folder, draft));
        TRY(open_metrics(folder, draft));
    }
    char *path = text_format("%s/rank-%d.log", draft, comm_rank());
    Status status = log_open_file(path);
    free(path);
    if (status != STATUS_OK && comm_rank() > 0)
        error_record("rank %d: %s; the run folder must be on a file system that all hosts share",
                     comm_rank(), error_message());
    return status;
}

Status run_folder_start(RunFolder *folder, const char *draft) {
    return comm_agree(open_files(folder, draft));
}

Status run_folder_finish(RunFolder *folder, Status status) {
    if (folder->metrics != NULL && fclose(folder->metrics) != 0 && status == STATUS_OK)
        status = metrics_failure(folder);
    folder->metrics = NULL;
    /* After a failure the log stays open, to take the message. */
    return comm_agree(status == STATUS_OK ? log_close_file() : status);
}

Status run_folder_add_epoch(RunFolder *folder, const EpochRecord *record) {
    if (folder->metrics == NULL)
        return STATUS_OK;
    Json *json = json_new(false);
    json_begin_object(json, NULL);
    json_integer(json, "epoch", record->epoch);
    json_number(json, "loss", record->loss);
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
    char *marker = path_join(path, MARKER_NAME), *text = NULL;
    int64_t size = 0;
    bool is_run = file_read_all(marker, &text, &size) == STATUS_OK &&
                  strstr(text, "\"halograph_format\": \"run\"") != NULL;
    free(text);
    free(marker);
    return is_run;
}

Status run_folder_model_path(const char *run, char **path) {
    *path = path_is_folder(run) ? path_join(run, MODEL_FILE_NAME) : text_copy(run);
    if (path_exists(*path))
        return STATUS_OK;
    if (!path_exists(run))
        return FAIL_INPUT("%s does not exist; name a folder that halograph train wrote", run);
    return FAIL_INPUT("%s holds no " MODEL_FILE_NAME "; %s", run,
                      run_folder_is_run(run) ? "that run has not finished"
                                             : "name a folder that halograph train wrote");
}
