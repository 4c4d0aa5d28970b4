#include "train/run/trial.h"

#include <math.h>
#include <string.h>

#include "base/timer.h"
#include "train/comm/comm.h"
#include "train/run/settings_check.h"
#include "train/run/trainer_private.h"

static Status evaluate(Trainer *trainer, TrialResult *result) {
    const TrainOptions *options = trainer->options;
    TRY(evaluator_run(trainer->evaluator, options->seed, &trainer->latest));
    const Scores *scores = trainer->latest->scores;
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        result->diverged |= !isfinite(scores[split].values[METRIC_LOSS]);
    if (result->diverged)
        return STATUS_OK;
    if (result->best_epoch < 0 ||
        scores_are_better(&scores[SPLIT_VAL], &result->best[SPLIT_VAL],
                          settings_select(options, &trainer->graph.set.schema))) {
        result->best_epoch = result->epochs;
        memcpy(result->best, scores, sizeof result->best);
    }
    result->ended = patience_is_lost(options, result->epochs, result->best_epoch);
    return STATUS_OK;
}

static Status take_epoch(Trainer *trainer, TrialResult *result) {
    const TrainOptions *options = trainer->options;
    double start = timer_now(), loss = 0;
    if (result->epochs < options->epochs) {
        trainer->record.epoch = ++result->epochs;
        TRY(step_take(&trainer->step, result->epochs, &loss));
        result->diverged = !isfinite(loss);
    }
    bool is_last = result->epochs == options->epochs;
    if (!result->diverged && (is_last || result->epochs % options->eval_every == 0))
        TRY(evaluate(trainer, result));
    result->ended |= is_last || result->diverged;
    double seconds = timer_now() - start;
    trainer->pace.longest_step = fmax(trainer->pace.longest_step, seconds);
    result->seconds += seconds;
    return STATUS_OK;
}

Status trial_start(Trainer *trainer, TrialResult *result) {
    *result = (TrialResult){.best_epoch = -1, .seconds = result->seconds};
    trainer->record = (EpochRecord){0};
    return trainer_start_over(trainer);
}

Status trial_advance(Trainer *trainer, int64_t epoch, unsigned heeded, TrialResult *result,
                     unsigned *wishes) {
    trainer_claim_engine(trainer);
    while (!result->ended && result->epochs < epoch) {
        double any =
            heeded & (stop_signals() | pace_wishes(&trainer->pace, result->epochs, stop_clock()));
        comm_max_numbers(&any, 1);
        *wishes |= (unsigned)any;
        if (any > 0)
            break;
        TRY(take_epoch(trainer, result));
    }
    return STATUS_OK;
}
