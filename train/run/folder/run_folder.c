#include "train/run/folder/run_folder.h"

#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "train/comm/comm.h"
#include "train/run/folder/run_files.h"

char *options_record_text(const OptionsRecord *options) {
    Json *json = json_new(false);
    json_begin_object(json, NULL);
    options->write(options->context, json);
    json_end_object(json);
    char *text = text_copy(json_text(json));
    json_free(json);
    return text;
}

static void end_described(const RunFolder *folder, Json *json) {
    if (folder->splits != NULL) {
        json_integer(json, "split", folder->split);
        json_string(json, "splits_fingerprint", folder->splits->text);
    }
    json_string(json, "input", folder->input);
    json_string(json, "version", HALOGRAPH_VERSION);
    json_begin_object(json, "options");
    folder->options.write(folder->options.context, json);
    json_end_object(json);
    if (folder->request.write != NULL) {
        json_begin_object(json, "request");
        folder->request.write(folder->request.context, json);
        json_end_object(json);
    }
    json_end_object(json);
}

JsonValue run_folder_requested_options(JsonValue record) {
    JsonValue request = tree_member(record, "request");
    return request != NULL ? request : tree_member(record, "options");
}

static Status write_file(const char *place, const char *name, const char *text) {
    char *path = path_join(place, name);
    Status status = file_write_text(path, text);
    free(path);
    return status;
}

static Status write_marker(const RunFolder *folder, const char *place) {
    Json *json = json_new(true);
    json_begin_object(json, NULL);
    json_string(json, "halograph_format", "run");
    json_integer(json, "format_version", RUN_FORMAT_VERSION);
    if (folder->input_stamp.text[0] != '\0')
        json_string(json, "input_stamp", folder->input_stamp.text);
    end_described(folder, json);
    Status status = write_file(place, RUN_MARKER_NAME, json_text(json));
    json_free(json);
    return status;
}

bool run_folder_is_report(const char *path) {
    char start[sizeof REPORT_OPENING] = "";
    FILE *file = fopen(path, "rbe");
    if (file == NULL)
        return false;
    bool is_whole = fread(start, sizeof start - 1, 1, file) == 1;
    (void)fclose(file);
    return is_whole && strcmp(start, REPORT_OPENING) == 0;
}

static Status write_report(const RunFolder *folder, const char *summary) {
    char *path = path_join(folder->path, REPORT_FILE_NAME), *html = NULL;
    Status status =
        path_exists(path) ? STATUS_BAD_INPUT : run_files_claim(folder->path, REPORT_FILE_NAME);
    if (status == STATUS_BAD_INPUT) {
        log_notice("%s is not this run's, and stays as it is; 'halograph report' writes the run's "
                   "report elsewhere",
                   path);
        status = STATUS_OK;
    } else if (status == STATUS_OK) {
        status = folder->render_report(folder->path, summary, &html);
    }
    if (status == STATUS_OK && html != NULL)
        status = file_write_text(path, html);
    free(html);
    free(path);
    return status;
}

Status run_folder_write_summary(const RunFolder *folder, const Fingerprint *fingerprint,
                                Json *json) {
    if (folder->search.write != NULL)
        folder->search.write(folder->search.context, json);
    json_string(json, "fingerprint", fingerprint->text);
    end_described(folder, json);
    Status status = run_files_claim(folder->path, SUMMARY_FILE_NAME);
    if (status == STATUS_OK && folder->render_report != NULL)
        status = write_report(folder, json_text(json));
    if (status == STATUS_OK)
        status = write_file(folder->path, SUMMARY_FILE_NAME, json_text(json));
    json_free(json);
    return status;
}

static Status open_log(const char *place) {
    char *path = path_join(place, run_folder_log_name(comm_rank()).text);
    Status status = log_open_file(path);
    free(path);
    if (status != STATUS_OK && comm_rank() > 0)
        error_record("%s; the run folder must be on a file system that all hosts share",
                     error_message());
    return status;
}

Status run_folder_start(const RunFolder *folder, const char *draft) {
    Status status = comm_rank() == 0 ? write_marker(folder, draft) : STATUS_OK;
    return comm_agree(status == STATUS_OK ? open_log(draft) : status);
}

Status run_folder_update_draft(const RunFolder *folder, const char *draft) {
    return comm_agree(comm_rank() == 0 ? write_marker(folder, draft) : STATUS_OK);
}

Status run_folder_reopen_logs(const RunFolder *folder) {
    TRY(comm_agree(comm_rank() == 0 ? run_files_claim_logs(folder->path, comm_size()) : STATUS_OK));
    return comm_agree(open_log(folder->path));
}

static Status remove_own(const RunFolder *folder, const char *name) {
    char *path = path_join(folder->path, name);
    Status status = run_files_hold(folder->path, name) ? path_remove(path) : STATUS_OK;
    free(path);
    return status;
}

/* The summary and the report go before the options change, so that they never pass for those of a
 * longer run. The summary goes first, so that a finished run never lacks its report. */
static Status mark_unfinished(const RunFolder *folder) {
    TRY(run_files_claim(folder->path, RUN_MARKER_NAME));
    TRY(remove_own(folder, SUMMARY_FILE_NAME));
    TRY(remove_own(folder, REPORT_FILE_NAME));
    TRY(run_files_remove_drafts(folder->path));
    return write_marker(folder, folder->path);
}

Status run_folder_claim(const RunFolder *folder, const char *name) {
    return comm_agree(comm_rank() == 0 ? run_files_claim(folder->path, name) : STATUS_OK);
}

Status run_folder_reenter(const RunFolder *folder) {
    return comm_agree(comm_rank() == 0 ? mark_unfinished(folder) : STATUS_OK);
}

Status run_folder_start_member(const RunFolder *folder) {
    TRY(comm_agree(comm_rank() == 0 ? folder_create(folder->path) : STATUS_OK));
    return run_folder_reenter(folder);
}

Status run_folder_finish(Status status) {
    /* After a failure the log stays open, to take the message. */
    return comm_agree(status == STATUS_OK ? log_close_file() : status);
}

static Status fail_damaged(const char *folder, const char *name, const char *fault) {
    char *path = path_join(folder, name);
    error_record("%s is damaged, or halograph did not write it: %s; restore it, or train again",
                 path, fault);
    free(path);
    return STATUS_BAD_INPUT;
}

static Status read_object(const char *folder, const char *name, JsonValue *object) {
    char *path = path_join(folder, name), *text = NULL;
    int64_t size = 0;
    Status status = file_read_all(path, &text, &size);
    free(path);
    TRY(status);
    *object = tree_parse_object(text, size);
    free(text);
    return *object != NULL ? STATUS_OK
                           : fail_damaged(folder, name, "it is not one whole JSON object");
}

Status run_folder_read_marker(const char *path, JsonValue *marker) {
    TRY(read_object(path, RUN_MARKER_NAME, marker));
    int64_t version = tree_integer(tree_member(*marker, "format_version"));
    if (strcmp(tree_text(tree_member(*marker, "halograph_format")), "run") != 0 || version < 1)
        return fail_damaged(path, RUN_MARKER_NAME, "it does not name the format of a run");
    if (version > RUN_FORMAT_VERSION)
        return FAIL(STATUS_UNSUPPORTED,
                    "%s is a run of format version %s, and this halograph reads up to "
                    "version %d; use a newer halograph",
                    path, text_count(version).text, RUN_FORMAT_VERSION);
    return STATUS_OK;
}

Status run_folder_read_summary(const char *path, JsonValue *summary) {
    TRY(read_object(path, SUMMARY_FILE_NAME, summary));
    if (!tree_is_integer(tree_member(*summary, "best_epoch")) &&
        !tree_is_integer(tree_member(*summary, "runs")))
        return fail_damaged(path, SUMMARY_FILE_NAME, "it has no 'best_epoch'");
    return STATUS_OK;
}

Status run_folder_read_search(const char *path, JsonValue *record) {
    return read_object(path, SEARCH_FILE_NAME, record);
}

ShortText run_folder_log_name(int rank) {
    ShortText name;
    (void)snprintf(name.text, sizeof name.text, "rank-%d.log", rank);
    return name;
}

ShortText run_folder_member_name(const char *kind, int64_t number) {
    ShortText name;
    (void)snprintf(name.text, sizeof name.text, "%s-%lld", kind, (long long)number);
    return name;
}

bool run_folder_names_member(const char *name, const char *kind, int64_t *number) {
    if (!text_starts_with(name, kind) || name[strlen(kind)] != '-')
        return false;
    *number = strtoll(name + strlen(kind) + 1, NULL, 10);
    return strcmp(name, run_folder_member_name(kind, *number).text) == 0;
}

char *run_folder_seed_path(const char *run, int64_t seed) {
    return path_join(run, run_folder_member_name("seed", seed).text);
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

static Status refuse_members(const char *run, const char *kind) {
    StringList names = {0};
    Status status = folder_list(run, &names);
    for (int64_t i = 0, number = 0; i < names.count && status == STATUS_OK; i++)
        if (run_folder_names_member(strings_at(&names, i), kind, &number))
            status = FAIL_INPUT("%s has a model for each %s; name one, such as %s/%s", run, kind,
                                run, strings_at(&names, i));
    strings_free(&names);
    return status;
}

Status run_folder_model_path(const char *run, char **path) {
    *path = path_is_folder(run) ? path_join(run, MODEL_FILE_NAME) : text_copy(run);
    if (path_exists(*path)) {
        char *summary = path_join(run, SUMMARY_FILE_NAME);
        if (run_folder_is_run(run) && !path_exists(summary))
            log_notice("%s has not finished; its model is the best of an earlier epoch", run);
        free(summary);
        return STATUS_OK;
    }
    if (!path_exists(run))
        return FAIL_INPUT("%s does not exist; name a folder that halograph train wrote", run);
    TRY(refuse_members(run, "seed"));
    TRY(refuse_members(run, "split"));
    return FAIL_INPUT("%s holds no " MODEL_FILE_NAME "; %s", run,
                      run_folder_is_run(run) ? "that run has not finished"
                                             : "name a folder that halograph train wrote");
}
