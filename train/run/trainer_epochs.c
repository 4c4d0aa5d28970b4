/* The loop over the epochs: steps, evaluations, checkpoints and stops. */
#include "train/run/trainer_private.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/activity.h"
#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/progress.h"
#include "base/timer.h"
#include "train/comm/comm.h"
#include "train/model/model_file.h"
#include "train/run/score_table.h"

typedef struct {
    Trainer *trainer;
    const RunState *state;
    Status written;  /* this rank's last line of metrics */
    unsigned wishes; /* of all ranks */
    bool saved;      /* the checkpoint holds the last epoch taken */
} Loop;

static Status check_loss(const Trainer *trainer, double loss) {
    if (isfinite(loss))
        return STATUS_OK;
    return FAIL_RUN(
        "the loss is %g at epoch %lld, so training has diverged; lower --lr, or scale "
        "the features with --normalize-features%s",
        fabs(loss), (long long)trainer->record.epoch,
        trainer->engine->rows_type == TYPE_F16 ? "; fp16 also overflows sooner than bf16" : "");
}

/* Collective. Says whose own nodes gave a loss that is not finite, unless all or none did. */
static Status check_step_loss(const Trainer *trainer) {
    Status status = check_loss(trainer, trainer->record.loss);
    if (status == STATUS_OK)
        return status;
    bool is_own = !isfinite(trainer->step.results[AFTER_OWN_LOSS]);
    int64_t owners = is_own;
    comm_sum_integers(&owners, 1);
    return comm_agree(is_own || owners == 0 ? status : STATUS_OK);
}

static void note_longest(double *longest, double start) {
    *longest = fmax(*longest, timer_now() - start);
}

/* Scores the model as it is now. */
static Status evaluate(Trainer *trainer, EpochRecord *record) {
    double start = timer_now();
    bool first = trainer->latest_epoch < 0;
    TRY((trainer_scores_as_selected(trainer) ? evaluator_run_selected : evaluator_run)(
        trainer->evaluator, trainer->options->seed, &trainer->latest));
    trainer->latest_epoch = record->epoch;
    note_longest(&trainer->pace.longest_evaluation, start);
    record->evaluated = true;
    memcpy(record->scores, trainer->latest->scores, sizeof record->scores);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        TRY(check_loss(trainer, record->scores[split].values[METRIC_LOSS]));
    score_table_print_epoch(record->epoch, record->scores, first);
    return STATUS_OK;
}

static void keep_if_best(Trainer *trainer, const EpochRecord *record, Summary *summary) {
    if (summary->best_epoch >= 0 &&
        !scores_are_better(&record->scores[SPLIT_VAL], &summary->best[SPLIT_VAL], summary->select))
        return;
    summary->best_epoch = record->epoch;
    memcpy(summary->best, record->scores, sizeof summary->best);
    device_download(&trainer->engine->device, trainer->best_values, trainer->model.values);
    const Embeddings *embeddings = trainer_embeddings(trainer);
    if (embeddings != NULL)
        ops_map(&trainer->engine->device, embeddings->best, embeddings->values, NULL);
}

static Status save_gradients(const Trainer *trainer, const RunFolder *folder) {
    const Model *model = &trainer->model;
    float *gradients = NEW_ARRAY(float, model->gradients.columns);
    device_download(&trainer->engine->device, gradients, model->gradients);
    char *path = path_join(folder->path, GRADIENTS_FILE_NAME);
    activity_set_in_step(false);
    Status status = run_folder_claim(folder, GRADIENTS_FILE_NAME);
    if (status == STATUS_OK && comm_rank() == 0)
        status = gradient_file_write(path, model, gradients);
    activity_set_in_step(true);
    free(path);
    free(gradients);
    return comm_agree(status);
}

/* Fills trainer->ranks. The last write's status and the wishes ride along with the epoch's figures,
 * so that all ranks act together at no extra cost. */
static Status confer(Loop *loop, RankEpoch mine) {
    Trainer *trainer = loop->trainer;
    mine.status = loop->written;
    mine.wishes = stop_signals() | pace_wishes(&trainer->pace, trainer->record.epoch, stop_clock());
    comm_all_gather(&mine, sizeof mine, trainer->ranks);
    loop->wishes = 0;
    for (const RankEpoch *rank = trainer->ranks; rank < trainer->ranks + comm_size(); rank++) {
        if (rank->status != STATUS_OK)
            return comm_agree(loop->written);
        loop->wishes |= rank->wishes;
    }
    return STATUS_OK;
}

static Status take_step(Trainer *trainer, RankEpoch *mine) {
    Engine *engine = trainer->engine;
    int64_t epoch = trainer->record.epoch + 1;
    engine->halo_bytes = engine->reduce_bytes = 0;
    double start = timer_now(), loss = 0;
    TRY(step_take(&trainer->step, epoch, &loss));
    *mine = (RankEpoch){.seconds = timer_now() - start,
                        .halo_bytes = engine->halo_bytes,
                        .reduce_bytes = engine->reduce_bytes};
    note_longest(&trainer->pace.longest_step, start);
    log_detail("epoch %lld: loss %.6f, %s on this rank", (long long)epoch, loss,
               text_seconds(mine->seconds).text);
    trainer->record = (EpochRecord){
        .epoch = epoch, .loss = loss, .rate = optimizer_rate(&trainer->step.optimizer, epoch)};
    return STATUS_OK;
}

static Status take_epoch(Loop *loop) {
    Trainer *trainer = loop->trainer;
    EpochRecord *record = &trainer->record;
    RankEpoch mine;
    TRY(take_step(trainer, &mine));
    loop->saved = false;
    TRY(check_step_loss(trainer));
    if (record->epoch == 1 && trainer->options->save_gradients)
        TRY(save_gradients(trainer, loop->state->folder));
    if (record->epoch % trainer->options->eval_every == 0) {
        TRY(evaluate(trainer, record));
        keep_if_best(trainer, record, loop->state->summary);
    }
    TRY(confer(loop, mine));
    for (const RankEpoch *rank = trainer->ranks; rank < trainer->ranks + comm_size(); rank++) {
        record->seconds = fmax(record->seconds, rank->seconds);
        record->halo_bytes += rank->halo_bytes;
        record->reduce_bytes += rank->reduce_bytes;
    }
    summary_add_epoch(loop->state->summary, record);
    return STATUS_OK;
}

static void write_line(Loop *loop, const EpochRecord *record) {
    if (record->epoch > 0)
        loop->written = metrics_file_add(&loop->state->folder->metrics, record);
}

static Status save(Loop *loop) {
    TRY(comm_agree(loop->written));
    if (loop->saved)
        return STATUS_OK;
    Trainer *trainer = loop->trainer;
    double start = timer_now();
    engine_settle_clock(trainer->engine);
    activity_set_in_step(false);
    TRY(checkpoint_write(loop->state));
    activity_set_in_step(true);
    note_longest(&trainer->pace.longest_write, start);
    trainer->pace.saved_at = stop_clock();
    loop->saved = true;
    log_detail("checkpoint of epoch %lld written in %s", (long long)trainer->record.epoch,
               text_seconds(timer_now() - start).text);
    return STATUS_OK;
}

static bool lost_patience(const Trainer *trainer, const Summary *summary) {
    return trainer->record.evaluated &&
           patience_is_lost(trainer->options, trainer->record.epoch, summary->best_epoch);
}

/* The last epoch always has an evaluation. One that --eval-every does not call for stays out of the
 * checkpoint, so that a longer run which goes on from there is as if this one had never ended. */
static Status finish(Loop *loop) {
    Trainer *trainer = loop->trainer;
    Summary *summary = loop->state->summary;
    EpochRecord last = trainer->record;
    if (!last.evaluated)
        TRY(evaluate(trainer, &last));
    summary->last_loss = fmax(last.loss, last.scores[SPLIT_TRAIN].values[METRIC_LOSS]);
    write_line(loop, &last);
    TRY(save(loop));
    if (!trainer->record.evaluated)
        keep_if_best(trainer, &last, summary);
    if (last.epoch < trainer->options->epochs)
        log_info("stopping early: the validation %s has not improved since epoch %lld",
                 METRIC_NAMES[summary->select], (long long)summary->best_epoch);
    return STATUS_OK;
}

static Status stop(Loop *loop) {
    TRY(save(loop));
    const Trainer *trainer = loop->trainer;
    error_record("stopped by %s after epoch %lld of %lld, which %s holds; run the same command "
                 "with --resume to go on, and without --force",
                 stop_cause(loop->wishes), (long long)trainer->record.epoch,
                 (long long)trainer->options->epochs, loop->state->folder->path);
    return STATUS_STOPPED;
}

static Status run_loop(Loop *loop) {
    Trainer *trainer = loop->trainer;
    const EpochRecord *record = &trainer->record;
    int64_t first = record->epoch;
    TRY(confer(loop, (RankEpoch){0}));
    loop->wishes &= ~(unsigned)WISH_CHECKPOINT;
    /* Or a job whose preparation outlasts the scheduler's warning would be requeued for ever. */
    if (loop->state->folder->reentered)
        loop->wishes &= ~(unsigned)WISH_SIGUSR1;
    while (record->epoch < trainer->options->epochs &&
           !lost_patience(trainer, loop->state->summary)) {
        write_line(loop, record);
        if (stop_cause(loop->wishes) != NULL)
            return stop(loop);
        if (loop->wishes & WISH_CHECKPOINT)
            TRY(save(loop));
        TRY(take_epoch(loop));
        char note[40];
        (void)snprintf(note, sizeof note, "loss %.4f", record->loss);
        progress_update(record->epoch - first, note);
    }
    return finish(loop);
}

Status trainer_take_epochs(Trainer *trainer, const RunState *state, bool saved) {
    Loop loop = {.trainer = trainer, .state = state, .saved = saved};
    trainer->pace.saved_at = stop_clock();
    progress_begin("training", trainer->options->epochs - trainer->record.epoch);
    activity_set_in_step(true);
    Status status = run_loop(&loop);
    activity_set_in_step(false);
    progress_end();
    return status;
}
