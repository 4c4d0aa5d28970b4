#include "train/run/runs.h"

#include <math.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "train/comm/comm.h"
#include "train/run/folder/run_files.h"
#include "train/run/score_table.h"

typedef Scores SplitScores[SPLIT_COUNT];

/* The deviation is that of a sample, as on OGB's leaderboards. */
static void find_spread(SplitScores *runs, int64_t count, SplitScores mean, SplitScores deviation) {
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        mean[split] = deviation[split] = runs[0][split];
        for (Metric metric = METRIC_LOSS; metric < METRIC_COUNT; metric++) {
            double sum = 0, squares = 0;
            for (int64_t run = 0; run < count; run++)
                sum += runs[run][split].values[metric];
            for (int64_t run = 0; run < count; run++)
                squares += pow(runs[run][split].values[metric] - sum / (double)count, 2);
            mean[split].values[metric] = sum / (double)count;
            deviation[split].values[metric] = count > 1 ? sqrt(squares / (double)(count - 1)) : NAN;
        }
    }
}

static Status write_spread(const RunFolder *folder, const TrainOptions *options,
                           const Fingerprint *fingerprint, const SplitScores mean,
                           const SplitScores deviation, bool diverged) {
    Json *json = json_new(true);
    json_begin_object(json, NULL);
    json_integer(json, "runs", options->runs);
    json_begin_array(json, "seeds");
    for (int64_t run = 0; run < options->runs; run++)
        json_integer(json, NULL, options->seed + run);
    json_end_array(json);
    json_bool(json, "diverged", diverged);
    json_begin_object(json, "mean");
    scores_to_json(mean, json);
    json_end_object(json);
    json_begin_object(json, "deviation");
    scores_to_json(deviation, json);
    json_end_object(json);
    return run_folder_write_summary(folder, fingerprint, json);
}

typedef struct {
    bool begun, done; /* by an earlier job */
    bool diverged;
    SplitScores scores;
} SeedState;

static void scores_from_summary(JsonValue summary, const Targets *targets, SplitScores scores) {
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        scores[split].nodes = targets->nodes[split];
        for (Metric metric = METRIC_LOSS; metric < METRIC_COUNT; metric++) {
            JsonValue value =
                tree_member(tree_member(summary, split_name(split)), METRICS[metric].name);
            scores[split].reported |= value != NULL ? METRIC_BIT(metric) : 0;
            scores[split].values[metric] = tree_number(value);
        }
    }
}

static Status examine_seed(const Targets *targets, const char *path, int64_t epochs,
                           SeedState *seed) {
    seed->begun = run_folder_is_run(path);
    if (!folder_holds(path, SUMMARY_FILE_NAME))
        return STATUS_OK;
    JsonValue summary = NULL;
    Status status = run_folder_read_summary(path, &summary);
    seed->done = summary_spans(summary, epochs);
    seed->diverged = tree_is_true(tree_member(summary, "diverged"));
    scores_from_summary(summary, targets, seed->scores);
    tree_free(summary);
    return status;
}

/* `summary` is left as it is where an earlier job has done the seed. */
static Status train_seed(Trainer *trainer, const Targets *targets, const TrainOptions *options,
                         RunFolder *folder, double preparation_seconds, Summary *summary,
                         SplitScores scores, bool *any_diverged) {
    SeedState seed = {0};
    TRY(comm_agree(comm_rank() == 0 ? examine_seed(targets, folder->path, options->epochs, &seed)
                                    : STATUS_OK));
    comm_broadcast(&seed, sizeof seed);
    log_info("seed %lld%s", (long long)options->seed, seed.done ? " is done already" : "");
    if (!seed.done) {
        folder->reentered = seed.begun;
        if (!seed.begun)
            TRY(run_folder_start_seed(folder));
        summary_free(summary);
        TRY(trainer_run(trainer, folder, preparation_seconds, summary));
        summary_print_scores(summary, options->seed);
    }
    memcpy(scores, seed.done ? seed.scores : summary->best, sizeof seed.scores);
    *any_diverged |= seed.done ? seed.diverged : summary->diverged;
    return STATUS_OK;
}

Status runs_train(Trainer *trainer, const TrainingData *data, TrainOptions *options,
                  const RunFolder *folder, double preparation_seconds) {
    const TrainOptions given = *options;
    SplitScores *runs = NEW_ZEROED(SplitScores, given.runs);
    Summary last = {0};
    bool diverged = false;
    Status status = folder->reentered ? run_folder_reenter(folder) : STATUS_OK;
    options->runs = 1;
    for (int64_t run = 0; run < given.runs && status == STATUS_OK; run++) {
        options->seed = given.seed + run;
        char *path = run_folder_seed_path(folder->path, options->seed);
        RunFolder seed = {.path = path,
                          .input = folder->input,
                          .options = folder->options,
                          .render_report = folder->render_report};
        status = comm_agree(comm_rank() == 0 ? run_files_claim_seed(folder->path, options->seed)
                                             : STATUS_OK);
        if (status == STATUS_OK)
            status = train_seed(trainer, &data->targets, options, &seed, preparation_seconds, &last,
                                runs[run], &diverged);
        free(path);
    }
    *options = given;

    SplitScores mean = {0}, deviation = {0};
    find_spread(runs, given.runs, mean, deviation);
    if (status == STATUS_OK)
        status = comm_agree(comm_rank() == 0
                                ? write_spread(folder, options, &data->graph.set.data_fingerprint,
                                               mean, deviation, diverged)
                                : STATUS_OK);
    if (status == STATUS_OK && last.costs != NULL) {
        log_result("the last seed's costs");
        summary_print_costs(&last);
    }
    if (status == STATUS_OK) {
        log_result("mean and deviation over %lld seed%s", (long long)given.runs,
                   given.runs > 1 ? "s" : "");
        score_table_print(mean, deviation);
    }
    summary_free(&last);
    free(runs);
    return status;
}
