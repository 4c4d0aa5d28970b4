#include "api/search/trials.h"

#include <math.h>
#include <string.h>

#include "api/options/option_record.h"
#include "api/options/run_options.h"
#include "base/csv.h"
#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "train/comm/comm.h"
#include "train/run/folder/run_files.h"
#include "train/run/settings_check.h"

Metric trials_select(const Trials *trials, const Schema *schema) {
    return settings_select(&trials->of[0].options->values, schema);
}

Status trials_add(Trials *trials, const char *settings, int64_t limit) {
    TrialOptions *options = NULL;
    log_mute(true);
    Status status = trial_options_new(trials->command, settings, trials->machine, &options);
    log_mute(false);
    if (status != STATUS_OK) {
        trial_options_free(options);
        return status;
    }
    trials->of = memory_reserve(trials->of, &trials->capacity, trials->count + 1, sizeof(Trial));
    trials->of[trials->count++] =
        (Trial){text_copy(settings), run_options_command_line(&options->set), options, limit,
                .result.best_epoch = -1};
    return STATUS_OK;
}

void trial_unload(Trial *trial) {
    trainer_free(trial->trainer);
    if (trial->engine != NULL)
        engine_close(trial->engine);
    free(trial->engine);
    trial->trainer = NULL;
    trial->engine = NULL;
}

void trials_remove_last(Trials *trials) {
    Trial *trial = &trials->of[--trials->count];
    trial_unload(trial);
    trial_options_free(trial->options);
    free(trial->settings);
    free(trial->command);
}

void trials_free(Trials *trials) {
    while (trials->count > 0)
        trials_remove_last(trials);
    free(trials->of);
    *trials = (Trials){trials->command, trials->machine, .count = 0};
}

static const char *status_of(const Trials *trials, const Trial *trial) {
    const TrialResult *result = &trial->result;
    return trial == trials->winner ? "winner"
           : result->diverged      ? "diverged"
           : result->ended         ? "finished"
           : trial->dropped        ? "dropped"
           : trials->winner        ? "stopped"
                                   : "unfinished";
}

/* search.json */

static void put_trial(Json *json, const Trials *trials, const Trial *trial) {
    json_begin_object(json, NULL);
    json_string(json, "command", trial->command);
    json_string(json, "settings", trial->settings);
    json_string(json, "status", status_of(trials, trial));
    json_integer(json, "limit", trial->limit);
    json_bool(json, "dropped", trial->dropped);
    json_bool(json, "ended", trial->result.ended);
    json_bool(json, "diverged", trial->result.diverged);
    json_integer(json, "epochs", trial->result.epochs);
    json_integer(json, "best_epoch", trial->result.best_epoch);
    json_number(json, "seconds", trial->result.seconds);
    scores_to_json(trial->result.best, json);
    json_end_object(json);
}

static char *record_text(const Trials *trials, const PartSet *set) {
    Json *json = json_new(true);
    json_begin_object(json, NULL);
    json_string(json, "fingerprint", set->data_fingerprint.text);
    json_string(json, "select", METRIC_NAMES[trials_select(trials, &set->schema)]);
    json_begin_array(json, "trials");
    for (const Trial *trial = trials->of; trial < trials->of + trials->count; trial++)
        put_trial(json, trials, trial);
    json_end_array(json);
    json_end_object(json);
    char *text = text_copy(json_text(json));
    json_free(json);
    return text;
}

static Status take_record(Trials *trials, JsonValue record, const int64_t *nodes) {
    JsonValue list = tree_member(record, "trials");
    int64_t winner = -1;
    for (size_t i = 0; i < tree_child_count(list); i++) {
        JsonValue entry = tree_child(list, i);
        if (!tree_is_string(tree_member(entry, "settings")))
            return FAIL_INPUT("trial %zu has no settings", i + 1);
        TRY(trials_add(trials, tree_text(tree_member(entry, "settings")),
                       tree_integer(tree_member(entry, "limit"))));
        Trial *trial = &trials->of[i];
        trial->dropped = tree_is_true(tree_member(entry, "dropped"));
        trial->result = (TrialResult){.epochs = tree_integer(tree_member(entry, "epochs")),
                                      .ended = tree_is_true(tree_member(entry, "ended")),
                                      .diverged = tree_is_true(tree_member(entry, "diverged")),
                                      .best_epoch = tree_integer(tree_member(entry, "best_epoch")),
                                      .seconds = tree_number(tree_member(entry, "seconds"))};
        scores_from_json(entry, nodes, trial->result.best);
        if (strcmp(tree_text(tree_member(entry, "status")), "winner") == 0)
            winner = (int64_t)i;
    }
    trials->winner = winner >= 0 ? &trials->of[winner] : NULL;
    return trials->count > 0 ? STATUS_OK : FAIL_INPUT("it lists no trials");
}

Status trials_read(Trials *trials, const TrainingData *data, const RunFolder *folder) {
    bool exists = comm_rank() == 0 && run_files_hold(folder->path, SEARCH_FILE_NAME);
    comm_broadcast(&exists, sizeof exists);
    if (!exists)
        return STATUS_OK;
    JsonValue record = NULL;
    Status status = run_folder_read_search(folder->path, &record);
    if (status == STATUS_OK && take_record(trials, record, data->targets.nodes) != STATUS_OK)
        status = FAIL_INPUT("%s/" SEARCH_FILE_NAME " is damaged (%s); restore it, or train again",
                            folder->path, error_message());
    tree_free(record);
    return comm_agree(status);
}

/* trials.csv */

/* A column for the model, and for each option in which the trials differ. The caller frees it. */
static bool *choose_columns(const JsonValue *records, int64_t count) {
    bool *wanted = NEW_ZEROED(bool, TRAIN_OPTIONS.count);
    for (int at = 0; at < TRAIN_OPTIONS.count; at++) {
        char *first = option_record_typed(tree_child(records[0], at));
        wanted[at] = strcmp(TRAIN_OPTIONS.options[at].name, "model") == 0;
        for (int64_t i = 1; i < count && !wanted[at]; i++) {
            char *other = option_record_typed(tree_child(records[i], at));
            wanted[at] = strcmp(first, other) != 0;
            free(other);
        }
        free(first);
    }
    return wanted;
}

static void put_heading(FILE *csv, JsonValue record, const bool *columns, unsigned metrics) {
    (void)fputs("trial,status", csv);
    for (int at = 0; at < TRAIN_OPTIONS.count; at++)
        if (columns[at])
            (void)fprintf(csv, ",%s", tree_key(record, at));
    (void)fputs(",epochs_run,best_epoch,seconds", csv);
    for (Split split = SPLIT_VAL; split <= SPLIT_TEST; split++)
        for (Metric metric = METRIC_LOSS; metric < METRIC_COUNT; metric++)
            if (metrics & METRIC_BIT(metric))
                (void)fprintf(csv, ",%s_%s", split_name(split), METRICS[metric].name);
    (void)fputc('\n', csv);
}

static void put_options(FILE *csv, JsonValue record, const bool *columns) {
    for (int at = 0; at < TRAIN_OPTIONS.count; at++) {
        if (!columns[at])
            continue;
        JsonValue value = tree_child(record, at);
        char *typed = option_record_typed(value);
        (void)fputc(',', csv);
        if (tree_is_string(value))
            (void)csv_put_text(csv, typed);
        else
            csv_put_raw(csv, "", tree_is_false(value) ? "false" : typed);
        free(typed);
    }
}

static void put_result(FILE *csv, const TrialResult *result, unsigned metrics) {
    (void)fprintf(csv, ",%lld,", (long long)result->epochs);
    if (result->best_epoch >= 0)
        (void)fprintf(csv, "%lld", (long long)result->best_epoch);
    (void)fprintf(csv, ",%.3f", result->seconds);
    for (Split split = SPLIT_VAL; split <= SPLIT_TEST; split++) {
        const Scores *scores = &result->best[split];
        for (Metric metric = METRIC_LOSS; metric < METRIC_COUNT; metric++) {
            if (metrics & METRIC_BIT(metric))
                (void)fputc(',', csv);
            if (scores->nodes > 0 && (scores->reported & METRIC_BIT(metric)) &&
                !isnan(scores->values[metric]))
                (void)fprintf(csv, METRIC_BIT(metric) & REGRESSION_METRICS ? "%.7g" : "%.6f",
                              scores->values[metric]);
        }
    }
    (void)fputc('\n', csv);
}

static char *table_text(const Trials *trials) {
    JsonValue *records = NEW_ARRAY(JsonValue, trials->count);
    unsigned metrics = 0;
    for (int64_t i = 0; i < trials->count; i++) {
        records[i] = option_record_of(&trials->of[i].options->set);
        metrics |= trials->of[i].result.best[SPLIT_TRAIN].reported;
    }
    bool *columns = choose_columns(records, trials->count);
    char *text = NULL;
    size_t size = 0;
    FILE *csv = open_memstream(&text, &size);
    REQUIRE(csv != NULL);
    put_heading(csv, records[0], columns, metrics);
    for (int64_t i = 0; i < trials->count; i++) {
        (void)fprintf(csv, "%lld,%s", (long long)i + 1, status_of(trials, &trials->of[i]));
        put_options(csv, records[i], columns);
        put_result(csv, &trials->of[i].result, metrics);
        tree_free(records[i]);
    }
    REQUIRE(fclose(csv) == 0);
    free(columns);
    free((void *)records);
    return text;
}

static Status write_file(const RunFolder *folder, const char *name, char *text) {
    char *path = path_join(folder->path, name);
    Status status = run_files_claim(folder->path, name);
    if (status == STATUS_OK)
        status = file_write_text(path, text);
    free(path);
    free(text);
    return status;
}

/* The record comes last, so that a search that has ended never has an older table. */
static Status write_files(const Trials *trials, const TrainingData *data, const RunFolder *folder) {
    TRY(write_file(folder, TRIALS_FILE_NAME, table_text(trials)));
    return write_file(folder, SEARCH_FILE_NAME, record_text(trials, &data->graph.set));
}

Status trials_write(const Trials *trials, const TrainingData *data, const RunFolder *folder) {
    return comm_agree(comm_rank() == 0 ? write_files(trials, data, folder) : STATUS_OK);
}
