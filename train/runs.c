#include "train/runs.h"

#include <math.h>

#include "base/log.h"
#include "base/memory.h"
#include "train/comm.h"
#include "train/score_table.h"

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
                           const SplitScores deviation) {
    Json *json = json_new(true);
    json_begin_object(json, NULL);
    json_integer(json, "runs", options->runs);
    json_begin_array(json, "seeds");
    for (int64_t run = 0; run < options->runs; run++)
        json_integer(json, NULL, options->seed + run);
    json_end_array(json);
    json_begin_object(json, "mean");
    scores_to_json(mean, json);
    json_end_object(json);
    json_begin_object(json, "deviation");
    scores_to_json(deviation, json);
    json_end_object(json);
    return run_folder_write_summary(folder, fingerprint, json);
}

static Status train_seed(Trainer *trainer, int64_t seed, const RunFolder *parent,
                         double preparation_seconds, Summary *summary) {
    char *path = text_format("%s/" SEED_FOLDER_PREFIX "%lld", parent->path, (long long)seed);
    RunFolder folder = {.path = path, .options = parent->options};
    log_info("seed %lld", (long long)seed);
    Status status = run_folder_start_seed(&folder);
    if (status == STATUS_OK)
        status = trainer_run(trainer, &folder, preparation_seconds, summary);
    if (status == STATUS_OK)
        summary_print_scores(summary, seed);
    free(path);
    return status;
}

Status runs_train(Trainer *trainer, TrainOptions *options, const RunFolder *folder,
                  double preparation_seconds) {
    const TrainOptions given = *options;
    SplitScores *runs = NEW_ZEROED(SplitScores, given.runs);
    Summary last = {0};
    Status status = STATUS_OK;
    options->runs = 1;
    for (int64_t run = 0; run < given.runs && status == STATUS_OK; run++) {
        summary_free(&last);
        options->seed = given.seed + run;
        status = train_seed(trainer, options->seed, folder, preparation_seconds, &last);
        for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
            runs[run][split] = last.best[split];
    }
    *options = given;

    SplitScores mean = {0}, deviation = {0};
    find_spread(runs, given.runs, mean, deviation);
    if (status == STATUS_OK)
        status = comm_agree(comm_rank() == 0
                                ? write_spread(folder, options, &last.fingerprint, mean, deviation)
                                : STATUS_OK);
    if (status == STATUS_OK) {
        log_result("the last seed's costs");
        summary_print_costs(&last);
        log_result("mean and deviation over %lld seed%s", (long long)given.runs,
                   given.runs > 1 ? "s" : "");
        score_table_print(mean, deviation);
    }
    summary_free(&last);
    free(runs);
    return status;
}
