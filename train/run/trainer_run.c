/* One run: from its start or its checkpoint, through the epochs, to its results. */
#include "train/run/trainer_private.h"

#include <math.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "train/comm/comm.h"
#include "train/model/model_file.h"
#include "train/run/checkpoint_arrays.h"
#include "train/run/settings_check.h"

/* A run that starts from a trained model is measured against an even guess, since its own first
 * loss may be next to nothing. */
static double starting_loss(const Trainer *trainer, const Summary *summary) {
    const Schema *schema = &trainer->graph.set.schema;
    return fmax(summary->first_loss, task_of(schema)->guess_loss(schema));
}

static double selected_loss(const Summary *summary) {
    return summary->best[SPLIT_TRAIN].values[METRIC_LOSS];
}

static Status check_divergence(const Trainer *trainer, Summary *summary) {
    enum { RECOVERY_EPOCHS = 10 };
    const double far = 10; /* Adam's first steps may overshoot severalfold, and recover */
    double start = starting_loss(trainer, summary), selected = selected_loss(summary);
    summary->diverged = summary->epochs > 0 && fmax(summary->last_loss, selected) > far * start;
    bool may_recover = summary->epochs < RECOVERY_EPOCHS && selected <= far * far * far * start;
    if (!summary->diverged || selected <= start || may_recover)
        return STATUS_OK;
    return FAIL_RUN("training has diverged: the loss began at %.3g and ended at %.3g, and the "
                    "selected model, of epoch %lld, has %.3g, so it is not saved; lower --lr, or "
                    "scale the features with --normalize-features",
                    summary->first_loss, summary->last_loss, (long long)summary->best_epoch,
                    selected);
}

/* Leaves the evaluator with the selected model's result. */
static Status score_best(Trainer *trainer, Summary *summary) {
    if (summary->best_epoch != trainer->latest_epoch || !trainer_scores_as_selected(trainer)) {
        device_upload(&trainer->engine->device, trainer->model.values, trainer->best_values);
        const Embeddings *embeddings = trainer_embeddings(trainer);
        if (embeddings != NULL)
            ops_map(&trainer->engine->device, embeddings->values, embeddings->best, NULL);
        TRY(evaluator_run_selected(trainer->evaluator, trainer->options->seed, &trainer->latest));
    }
    memcpy(summary->best, trainer->latest->scores, sizeof summary->best);
    const Scoring *scoring = trainer->evaluator->task->scoring;
    summary->baseline = scoring->baseline(trainer->evaluator->scorer);
    scoring->advise(trainer->evaluator->scorer);
    return STATUS_OK;
}

static Status write_model(const Trainer *trainer, const RunFolder *folder) {
    TRY(run_folder_claim(folder, MODEL_FILE_NAME));
    const ScoreFile *files = trainer->evaluator->task->scoring->files;
    for (const ScoreFile *file = files; file->name != NULL; file++)
        TRY(run_folder_claim(folder, file->name));
    ModelCard card = {.spec = trainer->model.spec,
                      .schema = trainer_model_schema(trainer),
                      .scaling = trainer->scaling,
                      .edge_scaling = trainer->edge_scaling,
                      .thresholds = trainer->latest->thresholds,
                      .target_scale = trainer->targets.scale,
                      .classified_types = rank_graph_classified_types(&trainer->graph),
                      .labelled_share = (double)trainer->targets.nodes[SPLIT_TRAIN] /
                                        (double)trainer->graph.set.nodes,
                      .weighted = trainer->graph.set.weighted,
                      .trained_nodes = &trainer->data->trained_nodes};
    if (trainer->structure != NULL) {
        card.structure = &trainer->structure->structure;
        card.structure_nodes = &trainer->structure->nodes;
    }
    /* A partition set may meet --undirected without ever having been mirrored. */
    if (trainer->options->undirected && !card.schema.mirrored) {
        card.schema.mirrored = card.schema.was_symmetric = true;
        card.schema.directed = false;
    }
    char *model = path_join(folder->path, MODEL_FILE_NAME);
    Status status =
        comm_agree(model_file_write(model, &trainer->model, trainer->best_values, &card,
                                    trainer_embeddings(trainer), &trainer->engine->device));
    free(model);
    free(card.classified_types);
    for (const ScoreFile *file = files; file->name != NULL && status == STATUS_OK; file++) {
        char *path = path_join(folder->path, file->name);
        status = comm_agree(file->write(trainer->evaluator->scorer, path));
        free(path);
    }
    return status;
}

static bool has_overflowed(const Trainer *trainer) {
    const EpochRecord *record = &trainer->record;
    double sum = record->loss;
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        sum += record->scores[split].values[METRIC_LOSS];
    int64_t ranks =
        !isfinite(sum) || !flat_is_finite(&trainer->engine->device, trainer->model.values);
    comm_sum_integers(&ranks, 1);
    return ranks > 0;
}

/* A run that fails by numbers that are not finite still leaves a sound model from before them. */
static void save_earlier_model(Trainer *trainer, const RunFolder *folder, Summary *summary) {
    if (summary->best_epoch < 0 || selected_loss(summary) > starting_loss(trainer, summary) ||
        !has_overflowed(trainer))
        return;
    char *cause = text_copy(error_message());
    trainer->latest_epoch = -1;
    Status status = score_best(trainer, summary);
    if (status == STATUS_OK && selected_loss(summary) > starting_loss(trainer, summary))
        error_record("%s", cause); /* with --label-input, that loss is known only now */
    else if (status == STATUS_OK && write_model(trainer, folder) == STATUS_OK)
        error_record("%s. %s keeps the selected model, of epoch %lld", cause, folder->path,
                     (long long)summary->best_epoch);
    else
        error_record("%s. The selected model is lost too: %s", cause, error_message());
    free(cause);
}

Status trainer_start_over(Trainer *trainer) {
    const Device *device = &trainer->engine->device;
    /* The best values are not in use before the first evaluation. */
    if (trainer->given_values == NULL)
        model_initial_values(&trainer->model, trainer->options->seed, trainer->best_values);
    device_upload(device, trainer->model.values,
                  trainer->given_values != NULL ? trainer->given_values : trainer->best_values);
    const Embeddings *embeddings = trainer_embeddings(trainer);
    if (embeddings == NULL)
        return STATUS_OK;
    ops_zero(device, embeddings->means);
    ops_zero(device, embeddings->squares);
    if (trainer->given_path != NULL)
        return model_file_load_embeddings(trainer->given_path, embeddings, device);
    embeddings_initialise(embeddings, device, trainer->options->seed);
    return STATUS_OK;
}

/* Nothing in the folder changes until its checkpoint has proved good. */
static Status begin(Trainer *trainer, const RunState *state, bool resumes, History *history) {
    RunFolder *folder = state->folder;
    trainer->record = (EpochRecord){0};
    trainer->latest_epoch = -1;
    trainer->step.costs = (StepCosts){0};
    engine_reset_clock(trainer->engine);
    if (resumes) {
        TRY(checkpoint_read(state, history));
        log_info("resuming %s after epoch %lld of %lld", folder->path,
                 (long long)trainer->record.epoch, (long long)trainer->options->epochs);
    } else {
        TRY(trainer_start_over(trainer));
        if (folder->reentered)
            log_info("%s has no checkpoint; training from the first epoch", folder->path);
    }
    if (folder->reentered)
        TRY(run_folder_reenter(folder));
    TRY(run_folder_claim(folder, METRICS_FILE_NAME));
    TRY(comm_agree(comm_rank() == 0 ? metrics_file_open(&folder->metrics, folder->path, history)
                                    : STATUS_OK));
    engine_set_profile(trainer->engine, trainer->options->profile ? trainer->model.layer_count : 0);
    comm_barrier();
    return STATUS_OK;
}

Status trainer_run(Trainer *trainer, RunFolder *folder, double preparation_seconds,
                   Summary *summary) {
    const TrainOptions *options = trainer->options;
    *summary = (Summary){.best_epoch = -1,
                         .select = settings_select(options, &trainer->graph.set.schema),
                         .data = &trainer->graph.set,
                         .traffic = rank_traffic_new(comm_size(), 1)};
    RunState state = {.set = &trainer->graph.set,
                      .step = &trainer->step,
                      .best_values = trainer->best_values,
                      .summary = summary,
                      .latest = &trainer->record,
                      .folder = folder};
    bool resumes = folder->reentered && checkpoint_exists(folder->path);
    comm_broadcast(&resumes, sizeof resumes);
    History history = {0};
    Status status = begin(trainer, &state, resumes, &history);
    history_free(&history);
    summary->preparation_seconds += preparation_seconds;
    if (status == STATUS_OK) {
        status = trainer_take_epochs(trainer, &state, resumes);
        if (status == STATUS_FAILED)
            save_earlier_model(trainer, folder, summary);
    }
    TRY(comm_agree(metrics_file_close(&folder->metrics, status)));
    /* With --label-input, only this gives the train loss that the check goes by. */
    bool scores_first = options->model.label_input > 0;
    if (scores_first)
        TRY(score_best(trainer, summary));
    TRY(comm_agree(check_divergence(trainer, summary)));
    engine_settle_clock(trainer->engine);
    summary_close(summary, trainer->engine);
    if (options->fanouts != NULL)
        summary_add_steps(summary, &trainer->step);
    if (options->profile) {
        TRY(run_folder_claim(folder, PROFILE_FILE_NAME));
        TRY(run_folder_claim(folder, TRACE_FILE_NAME));
        TRY(profile_report(trainer->engine->profile, &trainer->engine->clock, folder->path));
    }
    if (!scores_first)
        TRY(score_best(trainer, summary));
    TRY(write_model(trainer, folder));
    return comm_agree(comm_rank() == 0 ? summary_write(summary, folder) : STATUS_OK);
}
