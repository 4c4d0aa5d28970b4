#include "train/trainer.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/progress.h"
#include "base/timer.h"
#include "train/comm.h"
#include "train/evaluate.h"
#include "train/model_file.h"
#include "train/network.h"
#include "train/streams.h"
#include "train/summary.h"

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
    Optimizer optimizer;
    Plan training, evaluation;
    Tensor labels;
    Ledger step_ledger;
    Evaluator *evaluator;

    int64_t epoch;
    float loss;         /* of this epoch's step */
    float *best_values; /* on the host */
    RankEpoch *ranks;   /* [ranks] */
};

static bool reuses_halos(const TrainOptions *options, int64_t epoch) {
    return epoch > 1 && epoch > options->stale_warmup &&
           (epoch - options->stale_warmup) % options->stale != 0;
}

static void step_pass(void *context) {
    Trainer *trainer = context;
    const TrainOptions *options = trainer->options;
    const Model *model = &trainer->model;
    Engine *engine = trainer->engine;
    const Device *device = &engine->device;
    Network network = {
        .engine = engine,
        .plan = &trainer->training,
        .training = true,
        .dropout = options->dropout,
        .input_dropout = options->input_dropout,
        .dropout_key = random_at(stream_key(options->seed, STREAM_DROPOUT), trainer->epoch),
        .reuse_halos = reuses_halos(options, trainer->epoch),
    };
    engine_enter(engine, PHASE_FORWARD);
    Tensor logits = network_forward(&network);

    engine_enter(engine, PHASE_LOSS);
    Tensor losses = engine_take(engine, logits.rows, 1);
    Tensor loss = tensor_columns(model->gradients, model->values.columns, 1);
    ops_loss(device, &(Loss){.logits = logits,
                             .labels = trainer->labels,
                             .scale = (float)(1 / (double)trainer->targets.labels[SPLIT_TRAIN]),
                             .losses = losses,
                             .gradient = logits});
    ops_column_sum(device, loss, losses);
    engine_give(engine, losses);

    engine_enter(engine, PHASE_BACKWARD);
    network_backward(&network, logits);
    engine_enter(engine, PHASE_ALL_REDUCE);
    engine_all_reduce(engine, model->gradients);
    engine_enter(engine, PHASE_OPTIMIZER);
    optimizer_step(&trainer->optimizer, device, model, trainer->epoch);
    device_download(device, &trainer->loss, loss);
    engine_enter(engine, PHASE_OTHER);
}

static Status set_initial_values(Trainer *trainer) {
    const Device *device = &trainer->engine->device;
    if (trainer->options->init != NULL) {
        char *path = NULL;
        Status status = run_folder_model_path(trainer->options->init, &path);
        if (status == STATUS_OK)
            status = model_file_check_fit(path, &trainer->model, device);
        if (status == STATUS_OK)
            status = model_file_load(path, &trainer->model, device);
        free(path);
        return comm_agree(status);
    }
    float *values = model_initial_values(&trainer->model, trainer->options->seed);
    device_upload(device, trainer->model.values, values);
    free(values);
    return STATUS_OK;
}

static Status make_plans(Trainer *trainer) {
    const TrainOptions *options = trainer->options;
    Engine *engine = trainer->engine;
    RankGraph *graph = &trainer->graph;
    PlanRequest training = {.name = "training",
                            .wanted = trainer->targets.trained,
                            .training = true,
                            .stale = options->stale > 1,
                            .constant_input = options->input_dropout == 0};
    PlanRequest evaluation = {.name = "evaluation",
                              .wanted = trainer->targets.evaluated,
                              .constant_input = training.constant_input};
    plan_build(&trainer->training, engine, &trainer->model, graph, &training, NULL);
    plan_build(&trainer->evaluation, engine, &trainer->model, graph, &evaluation,
               &trainer->training);
    shard_free_edges(&graph->shard);
    TRY(scaling_fit(&trainer->scaling, options->scaling, graph));
    TRY(plan_load_features(&trainer->training, engine, graph, &trainer->scaling));
    return plan_load_features(&trainer->evaluation, engine, graph, &trainer->scaling);
}

Status trainer_new(Engine *engine, const TrainOptions *options, const char *parts_path,
                   const char *data_name, Trainer **made) {
    Trainer *trainer = *made = NEW_ZEROED(Trainer, 1);
    trainer->engine = engine;
    trainer->options = options;
    RankGraph *graph = &trainer->graph;
    TRY(rank_graph_load(graph, parts_path, data_name));
    TRY(targets_find(&trainer->targets, graph, data_name));
    const Schema *schema = &graph->set.schema;
    model_build(&trainer->model, &engine->device, &options->model, schema->features,
                schema->classes);
    TRY(set_initial_values(trainer));
    TRY(make_plans(trainer));

    optimizer_init(&trainer->optimizer, &engine->device, &trainer->model, &options->optimizer);
    trainer->labels =
        plan_labels(&trainer->training, &engine->device, graph, trainer->targets.trained);
    trainer->evaluator = evaluator_new(engine, &trainer->evaluation, graph, &trainer->targets);
    trainer->best_values = NEW_ARRAY(float, trainer->model.values.columns);
    trainer->ranks = NEW_ARRAY(RankEpoch, comm_size());
    trainer->epoch = 1;
    engine_rehearse(engine, &trainer->step_ledger, step_pass, trainer);
    log_detail("workspace: %s", text_bytes(engine->workspace.needed_bytes).text);
    return STATUS_OK;
}

void trainer_free(Trainer *trainer) {
    if (trainer == NULL)
        return;
    const Device *device = &trainer->engine->device;
    evaluator_free(trainer->evaluator);
    ledger_free(&trainer->step_ledger);
    device_free(device, &trainer->labels);
    plan_free(&trainer->evaluation, device);
    plan_free(&trainer->training, device);
    optimizer_free(&trainer->optimizer, device);
    model_free(&trainer->model, device);
    scaling_free(&trainer->scaling);
    targets_free(&trainer->targets);
    rank_graph_free(&trainer->graph);
    free(trainer->best_values);
    free(trainer->ranks);
    free(trainer);
}

static Status diverged(const Trainer *trainer, double loss) {
    return FAIL_RUN("the loss is %g at epoch %lld, so training has diverged; lower --lr, or scale "
                    "the features with --normalize-features",
                    fabs(loss), (long long)trainer->epoch);
}

/* `written` is the status of this rank's last write. It rides along with the epoch's figures, so
 * that all ranks stop together at no extra cost. */
static Status take_step(Trainer *trainer, Status written, EpochRecord *record) {
    Engine *engine = trainer->engine;
    engine->halo_bytes = engine->reduce_bytes = 0;
    double start = timer_now();
    engine_run(engine, &trainer->step_ledger, step_pass, trainer);
    RankEpoch mine = {timer_now() - start, engine->halo_bytes, engine->reduce_bytes, written};
    log_detail("epoch %lld: loss %.6f, %s on this rank", (long long)trainer->epoch, trainer->loss,
               text_seconds(mine.seconds).text);

    comm_all_gather(&mine, sizeof mine, trainer->ranks);
    *record = (EpochRecord){.epoch = trainer->epoch, .loss = trainer->loss};
    for (const RankEpoch *rank = trainer->ranks; rank < trainer->ranks + comm_size(); rank++) {
        if (rank->status != STATUS_OK)
            return comm_agree(written);
        record->seconds = fmax(record->seconds, rank->seconds);
        record->halo_bytes += rank->halo_bytes;
        record->reduce_bytes += rank->reduce_bytes;
    }
    return isfinite(trainer->loss) ? STATUS_OK : diverged(trainer, trainer->loss);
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
    evaluator_run(trainer->evaluator, scores);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        if (!isfinite(scores[split].values[METRIC_LOSS]))
            return diverged(trainer, scores[split].values[METRIC_LOSS]);
    bool first = summary->best_epoch < 0;
    summary_print_evaluation(trainer->epoch, scores, first);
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
    }
    return comm_agree(written);
}

static Status write_results(const Trainer *trainer, RunFolder *folder, const Summary *summary) {
    char *path = path_join(folder->path, MODEL_FILE_NAME);
    Status status = model_file_write(path, &trainer->model, trainer->best_values,
                                     &trainer->graph.set.schema, &trainer->scaling);
    free(path);
    TRY(status);
    return summary_write(summary, folder);
}

Status trainer_run(Trainer *trainer, RunFolder *folder, double preparation_seconds) {
    const TrainOptions *options = trainer->options;
    Summary summary = {.best_epoch = -1,
                       .select = (Metric)options->select,
                       .preparation_seconds = preparation_seconds,
                       .fingerprint = trainer->graph.set.data_fingerprint};
    trainer->engine->clock = (PhaseClock){0};
    trainer->epoch = 0;
    comm_barrier();

    Scores initial[SPLIT_COUNT];
    progress_begin("training", options->epochs);
    Status status = options->epochs == 0 ? evaluate(trainer, initial, &summary)
                                         : run_epochs(trainer, folder, &summary);
    progress_end();
    if (status == STATUS_OK) {
        summary_close(&summary, trainer->engine);
        status =
            comm_agree(comm_rank() == 0 ? write_results(trainer, folder, &summary) : STATUS_OK);
    }
    if (status == STATUS_OK)
        summary_print(&summary);
    summary_free(&summary);
    return status;
}
