#include "train/step/evaluate.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/engine/streams.h"
#include "train/model/network.h"

static void evaluation_pass(void *context) {
    Evaluator *evaluator = context;
    Engine *engine = evaluator->engine;
    Tensor logits = evaluator->layerwise != NULL
                        ? layerwise_logits(evaluator->layerwise)
                        : network_forward(&(Network){.engine = engine, .plan = evaluator->plan});
    if (evaluator->folds != NULL && evaluator->is_selected)
        train_folds_put(evaluator->folds, logits);
    Tensor losses = engine_take_shape(engine, tensor_packed(TYPE_F32, logits.rows, 1));
    evaluator->task->loss(&engine->device, &(Loss){.logits = logits,
                                                   .labels = evaluator->labels,
                                                   .kind = evaluator->loss,
                                                   .scale = 1,
                                                   .losses = losses});
    evaluator->task->scoring->take(evaluator->scorer, logits, evaluator->is_selected);
    device_download(&engine->device, evaluator->losses, losses);
    engine_give(engine, losses);
    engine_give(engine, logits);
}

Status evaluator_new(Engine *engine, Plan *plan, Layerwise *layerwise, const RankGraph *graph,
                     const Targets *targets, ScoreRequest request, Evaluator **made) {
    int32_t rows = plan_outputs(plan);
    Evaluator *evaluator = *made = NEW_ARRAY(Evaluator, 1);
    *evaluator = (Evaluator){
        .task = task_of(&graph->set.schema),
        .engine = engine,
        .plan = plan,
        .layerwise = layerwise,
        .graph = graph,
        .targets = targets,
        .loss = request.loss,
        .losses = device_host_array(&engine->device, rows, sizeof(float)),
    };
    evaluator->scorer = evaluator->task->scoring->open(
        &(ScoredRows){engine, graph, targets, &plan->order, rows, request, &evaluator->result});
    TRY(comm_agree(plan_labels(plan, &engine->device, graph, targets->evaluated, &targets->scale,
                               &evaluator->labels)));
    if (plan->stack->label_columns > 0)
        TRY(comm_agree(
            train_folds_new(engine, plan, layerwise, graph, targets->trained, &evaluator->folds)));
    engine_trace(engine, &evaluator->memory_plan, evaluation_pass, evaluator);
    return STATUS_OK;
}

Status evaluator_run(Evaluator *evaluator, int64_t seed, const Evaluation **result) {
    const Plan *plan = evaluator->plan;
    engine_enter(evaluator->engine, PHASE_EVALUATION);
    uint64_t key = stream_key(seed, STREAM_EVALUATION);
    if (evaluator->folds != NULL && evaluator->is_selected)
        TRY(train_folds_run(evaluator->folds, key));
    if (evaluator->layerwise != NULL)
        TRY(layerwise_run(evaluator->layerwise, key));
    engine_run(evaluator->engine, &evaluator->memory_plan, evaluation_pass, evaluator);
    evaluator->task->scoring->score(evaluator->scorer);

    double losses[SPLIT_COUNT] = {0};
    for (int32_t row = 0; row < plan_outputs(plan); row++)
        losses[evaluator->graph->shard.split[plan->order.node[row]]] += evaluator->losses[row];
    comm_sum_numbers(losses, SPLIT_COUNT);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        evaluator->result.scores[split].values[METRIC_LOSS] =
            losses[split] / (double)max_i64(evaluator->targets->labels[split], 1);
    Scores *train = &evaluator->result.scores[SPLIT_TRAIN];
    if (evaluator->folds != NULL && !evaluator->is_selected)
        *train = (Scores){.reported = train->reported};
    engine_enter(evaluator->engine, PHASE_OTHER);
    *result = &evaluator->result;
    return STATUS_OK;
}

Status evaluator_run_selected(Evaluator *evaluator, int64_t seed, const Evaluation **result) {
    evaluator->is_selected = true;
    Status status = evaluator_run(evaluator, seed, result);
    evaluator->is_selected = false;
    return status;
}

void evaluator_free(Evaluator *evaluator) {
    if (evaluator == NULL)
        return;
    memory_plan_free(&evaluator->memory_plan);
    train_folds_free(evaluator->folds);
    evaluator->task->scoring->close(evaluator->scorer);
    device_free(&evaluator->engine->device, &evaluator->labels);
    free(evaluator->losses);
    free(evaluator);
}
