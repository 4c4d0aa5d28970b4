#include "train/trainer.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/progress.h"
#include "base/timer.h"
#include "train/class_report.h"
#include "train/comm.h"
#include "train/inductive.h"
#include "train/model_file.h"
#include "train/score_table.h"
#include "train/step.h"

/* One rank's part in an epoch. */
typedef struct {
    double seconds;
    int64_t halo_bytes, reduce_bytes;
    int64_t status; /* of what it wrote before */
} RankEpoch;

struct Trainer {
    Engine *engine;
    const TrainOptions *options;
    RankGraph graph;
    Targets targets;
    Scaling scaling;
    Model model;
    Plan training, evaluation;
    Step step;
    Evaluator *evaluator;
    float *given_values; /* by --init, on the host */

    int64_t epoch;
    const Evaluation *latest;
    float *best_values; /* on the host */
    RankEpoch *ranks;   /* [ranks] */
};

static Status read_given_values(Trainer *trainer) {
    const Device *device = &trainer->engine->device;
    char *path = NULL;
    Status status = run_folder_model_path(trainer->options->init, &path);
    ModelCard now = {.spec = trainer->model.spec,
                     .schema = trainer->graph.set.schema,
                     .scaling.kind = trainer->options->scaling};
    status = comm_agree(
        status == STATUS_OK ? model_file_check_fit(path, &trainer->model, &now, device) : status);
    if (status == STATUS_OK)
        status = model_file_load(path, &trainer->model, device);
    free(path);
    TRY(status);
    trainer->given_values = NEW_ARRAY(float, trainer->model.values.columns);
    device_download(device, trainer->given_values, trainer->model.values);
    return STATUS_OK;
}

static bool can_rank(const Trainer *trainer, Metric metric) {
    const Schema *schema = &trainer->graph.set.schema;
    bool binary = schema->labels == LABELS_SINGLE && schema->classes == 2;
    const LabelCounts *counts = trainer->targets.counts[SPLIT_VAL];
    for (int32_t c = binary; c < schema->classes; c++)
        if (counts[c].positive > 0 && (counts[c].negative > 0 || metric != METRIC_ROC_AUC))
            return true;
    return false;
}

static Status check_validation(const Trainer *trainer, const char *data_name) {
    const TrainOptions *options = trainer->options;
    if (options->tune_threshold && trainer->graph.set.schema.labels != LABELS_MULTI)
        return FAIL_INPUT("--tune-threshold is for a label matrix, and %s has one class per node; "
                          "leave it out",
                          data_name);
    bool validates = trainer->targets.nodes[SPLIT_VAL] > 0;
    if (!validates && (options->tune_threshold || options->patience > 0))
        return FAIL_INPUT("--%s needs validation nodes with a known label, and %s has none; leave "
                          "it out, or import the data with another split",
                          options->tune_threshold ? "tune-threshold" : "patience", data_name);
    if (validates && (METRIC_BIT(options->select) & RANKING_METRICS) &&
        !can_rank(trainer, options->select))
        return FAIL_INPUT("--select %s cannot be computed: no class has both positive and negative "
                          "validation nodes in %s; select by another metric",
                          METRIC_NAMES[options->select], data_name);
    return STATUS_OK;
}

static Status make_plans(Trainer *trainer) {
    const TrainOptions *options = trainer->options;
    Engine *engine = trainer->engine;
    RankGraph *graph = &trainer->graph;
    InductiveGraph inductive =
        options->inductive ? inductive_graph_make(graph) : (InductiveGraph){0};
    PlanRequest training = {.name = "training",
                            .wanted = trainer->targets.trained,
                            .seen = inductive.seen,
                            .training = true,
                            .stale = options->stale > 1,
                            .stale_gradients = options->stale_gradients,
                            .plain_halo = options->plain_halo,
                            .constant_input = options->dropout.input == 0};
    PlanRequest evaluation = {.name = "evaluation",
                              .wanted = trainer->targets.evaluated,
                              .plain_halo = options->plain_halo,
                              .constant_input = training.constant_input};
    plan_build(&trainer->training, engine, &trainer->model,
               options->inductive ? &inductive.graph : graph, &training, NULL);
    inductive_graph_free(&inductive);
    plan_build(&trainer->evaluation, engine, &trainer->model, graph, &evaluation,
               &trainer->training);
    shard_free_edges(&graph->shard);
    TRY(scaling_fit(&trainer->scaling, options->scaling, graph));
    TRY(plan_load_features(&trainer->training, engine, graph, &trainer->scaling));
    return plan_load_features(&trainer->evaluation, engine, graph, &trainer->scaling);
}

static Status make_step(Trainer *trainer) {
    LossWeights weights;
    Status status =
        loss_weights_find(&weights, trainer->options, &trainer->graph, &trainer->targets);
    if (status == STATUS_OK)
        status = make_plans(trainer);
    if (status == STATUS_OK)
        step_init(&trainer->step, trainer->engine, trainer->options, &trainer->training,
                  &trainer->graph, &trainer->targets, &weights);
    free(weights.values);
    return status;
}

Status trainer_new(Engine *engine, const TrainOptions *options, const char *parts_path,
                   const char *data_name, Trainer **made) {
    Trainer *trainer = *made = NEW_ZEROED(Trainer, 1);
    trainer->engine = engine;
    trainer->options = options;
    engine->device.unfused = options->no_fuse;
    RankGraph *graph = &trainer->graph;
    TRY(rank_graph_load(graph, parts_path, data_name));
    TRY(targets_find(&trainer->targets, graph, data_name));
    TRY(check_validation(trainer, data_name));
    rank_graph_notice_unused_weights(graph, &options->model);
    const Schema *schema = &graph->set.schema;
    model_build(&trainer->model, &engine->device, &options->model, schema->features,
                schema->classes);
    if (options->init != NULL)
        TRY(read_given_values(trainer));
    TRY(make_step(trainer));

    unsigned metrics = USUAL_METRICS | options->metrics | METRIC_BIT(options->select) |
                       (options->tune_threshold ? TUNED_METRICS : 0);
    trainer->evaluator =
        evaluator_new(engine, &trainer->evaluation, graph, &trainer->targets, metrics);
    trainer->best_values = NEW_ARRAY(float, trainer->model.values.columns);
    trainer->ranks = NEW_ARRAY(RankEpoch, comm_size());
    log_detail("workspace: %s", text_bytes(engine->workspace.needed_bytes).text);
    workspace_reserve(&engine->workspace);
    return STATUS_OK;
}

void trainer_free(Trainer *trainer) {
    if (trainer == NULL)
        return;
    const Device *device = &trainer->engine->device;
    evaluator_free(trainer->evaluator);
    step_free(&trainer->step, device);
    plan_free(&trainer->evaluation, device);
    plan_free(&trainer->training, device);
    model_free(&trainer->model, device);
    scaling_free(&trainer->scaling);
    targets_free(&trainer->targets);
    rank_graph_free(&trainer->graph);
    free(trainer->given_values);
    free(trainer->best_values);
    free(trainer->ranks);
    free(trainer);
}

static Status diverged(const Trainer *trainer, double loss) {
    return FAIL_RUN(
        "the loss is %g at epoch %lld, so training has diverged; lower --lr, or scale "
        "the features with --normalize-features%s",
        fabs(loss), (long long)trainer->epoch,
        trainer->engine->rows_type == TYPE_F16 ? "; fp16 also overflows sooner than bf16" : "");
}

/* `written` is the status of this rank's last write. It rides along with the epoch's figures, so
 * that all ranks stop together at no extra cost. */
static Status take_step(Trainer *trainer, Status written, EpochRecord *record) {
    Engine *engine = trainer->engine;
    engine->halo_bytes = engine->reduce_bytes = 0;
    double start = timer_now();
    double loss = step_take(&trainer->step, trainer->epoch);
    RankEpoch mine = {timer_now() - start, engine->halo_bytes, engine->reduce_bytes, written};
    log_detail("epoch %lld: loss %.6f, %s on this rank", (long long)trainer->epoch, loss,
               text_seconds(mine.seconds).text);

    comm_all_gather(&mine, sizeof mine, trainer->ranks);
    *record = (EpochRecord){.epoch = trainer->epoch,
                            .loss = loss,
                            .rate = optimizer_rate(&trainer->step.optimizer, trainer->epoch)};
    for (const RankEpoch *rank = trainer->ranks; rank < trainer->ranks + comm_size(); rank++) {
        if (rank->status != STATUS_OK)
            return comm_agree(written);
        record->seconds = fmax(record->seconds, rank->seconds);
        record->halo_bytes += rank->halo_bytes;
        record->reduce_bytes += rank->reduce_bytes;
    }
    return isfinite(loss) ? STATUS_OK : diverged(trainer, loss);
}

static bool is_better(const Scores *new, const Scores *best, Metric metric) {
    if (new->nodes == 0)
        return true;
    if (metric != METRIC_LOSS && new->values[metric] != best->values[metric])
        return new->values[metric] > best->values[metric];
    return new->values[METRIC_LOSS] < best->values[METRIC_LOSS];
}

/* Scores the model as it is now, and keeps it if it is the best so far. */
static Status evaluate(Trainer *trainer, Scores scores[SPLIT_COUNT], Summary *summary) {
    trainer->latest = evaluator_run(trainer->evaluator);
    memcpy(scores, trainer->latest->scores, sizeof trainer->latest->scores);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        if (!isfinite(scores[split].values[METRIC_LOSS]))
            return diverged(trainer, scores[split].values[METRIC_LOSS]);
    bool first = summary->best_epoch < 0;
    score_table_print_epoch(trainer->epoch, scores, first);
    if (first || is_better(&scores[SPLIT_VAL], &summary->best[SPLIT_VAL], summary->select)) {
        summary->best_epoch = trainer->epoch;
        memcpy(summary->best, scores, sizeof summary->best);
        device_download(&trainer->engine->device, trainer->best_values, trainer->model.values);
    }
    return STATUS_OK;
}

static Status save_gradients(const Trainer *trainer, const RunFolder *folder) {
    const Model *model = &trainer->model;
    float *gradients = NEW_ARRAY(float, model->gradients.columns);
    device_download(&trainer->engine->device, gradients, model->gradients);
    char *path = path_join(folder->path, "gradients.h5");
    Status status = comm_rank() == 0 ? gradient_file_write(path, model, gradients) : STATUS_OK;
    free(path);
    free(gradients);
    return comm_agree(status);
}

static Status run_epochs(Trainer *trainer, RunFolder *folder, Summary *summary) {
    const TrainOptions *options = trainer->options;
    Status written = STATUS_OK;
    for (int64_t epoch = 1; epoch <= options->epochs; epoch++) {
        trainer->epoch = epoch;
        EpochRecord record;
        TRY(take_step(trainer, written, &record));
        if (epoch == 1 && options->save_gradients)
            TRY(save_gradients(trainer, folder));
        record.evaluated = epoch % options->eval_every == 0 || epoch == options->epochs;
        if (record.evaluated)
            TRY(evaluate(trainer, record.scores, summary));
        summary_add_epoch(summary, &record);

        char note[40];
        (void)snprintf(note, sizeof note, "loss %.4f", record.loss);
        progress_update(epoch, note);
        written = run_folder_add_epoch(folder, &record);
        if (record.evaluated && options->patience > 0 && epoch < options->epochs &&
            epoch - summary->best_epoch >= options->patience) {
            log_info("stopping early: the validation %s has not improved since epoch %lld",
                     METRIC_NAMES[summary->select], (long long)summary->best_epoch);
            break;
        }
    }
    return comm_agree(written);
}

static void notice_constant_predictions(const Trainer *trainer) {
    const Schema *schema = &trainer->graph.set.schema;
    int64_t predicted = 0, occurring = 0;
    for (int32_t c = 0; c < schema->classes; c++) {
        int64_t said = 0, is = 0;
        for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
            ClassCounts counts = trainer->latest->confusions[split].counts[c];
            said += counts.hits + counts.false_alarms;
            is += counts.hits + counts.misses;
        }
        predicted += said > 0;
        occurring += is > 0;
    }
    if (predicted == 0)
        log_notice("the model predicts no positive label for any node, so its plain F1 is 0; train "
                   "longer, or try --pos-weight balanced, --tune-threshold or --select roc_auc");
    else if (schema->labels == LABELS_SINGLE && predicted == 1 && occurring > 1)
        log_notice("the model predicts one class for every node; train longer, or try "
                   "--class-weight balanced or --select roc_auc");
}

/* Leaves the evaluator with the selected model's result. */
static void score_best(Trainer *trainer, Summary *summary) {
    if (summary->best_epoch != trainer->epoch) {
        device_upload(&trainer->engine->device, trainer->model.values, trainer->best_values);
        trainer->latest = evaluator_run(trainer->evaluator);
    }
    if (trainer->options->tune_threshold)
        evaluator_tune(trainer->evaluator, summary->select == METRIC_MACRO_F1);
    memcpy(summary->best, trainer->latest->scores, sizeof summary->best);
    notice_constant_predictions(trainer);
}

static Status write_results(const Trainer *trainer, const RunFolder *folder,
                            const Summary *summary) {
    ModelCard card = {trainer->model.spec, trainer->graph.set.schema, trainer->scaling,
                      trainer->latest->thresholds};
    char *model = path_join(folder->path, MODEL_FILE_NAME);
    char *classes = path_join(folder->path, "classes.csv");
    Status status = model_file_write(model, &trainer->model, trainer->best_values, &card);
    if (status == STATUS_OK)
        status = class_report_write(classes, &card.schema, trainer->latest);
    free(model);
    free(classes);
    TRY(status);
    return summary_write(summary, folder);
}

static void start_over(Trainer *trainer) {
    const Model *model = &trainer->model;
    float *drawn =
        trainer->given_values == NULL ? model_initial_values(model, trainer->options->seed) : NULL;
    device_upload(&trainer->engine->device, model->values,
                  drawn != NULL ? drawn : trainer->given_values);
    free(drawn);
    engine_reset_clock(trainer->engine);
    trainer->epoch = 0;
}

Status trainer_run(Trainer *trainer, RunFolder *folder, double preparation_seconds,
                   Summary *summary) {
    const TrainOptions *options = trainer->options;
    *summary = (Summary){.best_epoch = -1,
                         .select = (Metric)options->select,
                         .preparation_seconds = preparation_seconds,
                         .fingerprint = trainer->graph.set.data_fingerprint};
    start_over(trainer);
    TRY(comm_agree(run_folder_open_metrics(folder)));
    engine_set_profile(trainer->engine, options->profile ? trainer->model.layer_count : 0);
    comm_barrier();

    Scores initial[SPLIT_COUNT];
    progress_begin("training", options->epochs);
    Status status = options->epochs == 0 ? evaluate(trainer, initial, summary)
                                         : run_epochs(trainer, folder, summary);
    progress_end();
    TRY(comm_agree(run_folder_close_metrics(folder, status)));
    engine_settle_clock(trainer->engine);
    summary_close(summary, trainer->engine);
    if (options->profile)
        TRY(profile_report(trainer->engine->profile, &trainer->engine->clock, folder->path));
    score_best(trainer, summary);
    return comm_agree(comm_rank() == 0 ? write_results(trainer, folder, summary) : STATUS_OK);
}
