#include "train/step/evaluate.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/engine/streams.h"
#include "train/model/network.h"

struct Evaluator {
    Engine *engine;
    Plan *plan;
    Layerwise *layerwise;
    const RankGraph *graph;
    unsigned metrics;
    EvalLabels true_labels;
    MemoryPlan memory_plan;
    Tensor labels;
    Tensor picks;              /* the rows of the logits that are evaluated */
    ConfusionCounts confusion; /* without its predictions */
    Tensor thresholds;
    bool tuned; /* this pass uses them */

    /* On the host. */
    float *losses;   /* [plan_outputs] */
    float *logits;   /* [plan_outputs, classes], where a metric needs them */
    int32_t *counts; /* [SPLIT_COUNT] rows of the confusion counts */
    Evaluation result;
};

static Tensor prediction_shape(const EvalLabels *true_labels, int64_t rows) {
    return true_labels->schema->labels == LABELS_SINGLE
               ? tensor_packed(TYPE_I32, rows, 1)
               : tensor_packed(TYPE_I8, rows, true_labels->prediction_bytes);
}

static Tensor counts_shape(const EvalLabels *true_labels) {
    return tensor_packed(TYPE_I32, SPLIT_COUNT,
                         CONFUSION_FIRST_CLASS +
                             (int64_t)CONFUSION_CLASS_COUNTS * true_labels->schema->classes);
}

static ConfusionCounts upload_labels(const Device *device, const EvalLabels *true_labels) {
    Tensor shape = prediction_shape(true_labels, true_labels->count);
    return (ConfusionCounts){
        .true_labels = device_tensor_from(device, shape, true_labels->right),
        .known = true_labels->known != NULL ? device_tensor_from(device, shape, true_labels->known)
                                            : NO_TENSOR,
        .groups = device_tensor_from(device, tensor_packed(TYPE_I8, true_labels->count, 1),
                                     true_labels->splits)};
}

static void predict_pass(void *context) {
    Evaluator *evaluator = context;
    Engine *engine = evaluator->engine;
    const Device *device = &engine->device;
    const EvalLabels *true_labels = &evaluator->true_labels;
    Tensor logits = evaluator->layerwise != NULL
                        ? layerwise_logits(evaluator->layerwise)
                        : network_forward(&(Network){.engine = engine, .plan = evaluator->plan});
    Tensor losses = engine_take_shape(engine, tensor_packed(TYPE_F32, logits.rows, 1));
    ops_loss(device,
             &(Loss){.logits = logits, .labels = evaluator->labels, .scale = 1, .losses = losses});

    Tensor all = engine_take_shape(engine, prediction_shape(true_labels, true_labels->count));
    bool alone = comm_size() == 1;
    Tensor mine =
        alone ? all
              : engine_take_shape(engine, prediction_shape(true_labels, true_labels->own_count));
    ops_classify(device, mine, logits, evaluator->picks,
                 evaluator->tuned ? evaluator->thresholds : NO_TENSOR);
    if (!alone) {
        engine_all_gather(engine, mine, true_labels->starts, all);
        engine_give(engine, mine);
    }
    ConfusionCounts confusion = evaluator->confusion;
    confusion.predictions = all;
    Tensor counts = engine_take_shape(engine, counts_shape(true_labels));
    ops_count_confusion(device, counts, &confusion);
    device_download(device, evaluator->counts, counts);
    device_download(device, evaluator->losses, losses);
    if (evaluator->result.own_predictions != NULL)
        device_download(device, evaluator->result.own_predictions,
                        tensor_rows(all, true_labels->starts[comm_rank()], true_labels->own_count));
    if (evaluator->logits != NULL)
        device_download(device, evaluator->logits, logits);
    engine_give(engine, counts);
    engine_give(engine, all);
    engine_give(engine, losses);
    engine_give(engine, logits);
}

Evaluator *evaluator_new(Engine *engine, Plan *plan, Layerwise *layerwise, const RankGraph *graph,
                         const Targets *targets, unsigned metrics) {
    int32_t rows = plan_outputs(plan), classes = graph->set.schema.classes;
    EvalLabels true_labels = eval_labels_gather(graph, targets, &plan->order, rows);
    Evaluator *evaluator = NEW_ARRAY(Evaluator, 1);
    *evaluator = (Evaluator){
        .engine = engine,
        .plan = plan,
        .layerwise = layerwise,
        .graph = graph,
        .metrics = metrics,
        .true_labels = true_labels,
        .labels = plan_labels(plan, &engine->device, graph, targets->evaluated),
        .picks =
            device_tensor_from(&engine->device, tensor_packed(TYPE_I32, true_labels.own_count, 1),
                               true_labels.own_rows),
        .losses = NEW_ARRAY(float, rows),
        .confusion = upload_labels(&engine->device, &true_labels),
        .counts = memory_alloc(tensor_bytes(counts_shape(&true_labels)), 1),
    };
    if (metrics & (RANKING_METRICS | TUNED_METRICS))
        evaluator->logits = NEW_ARRAY(float, (int64_t)rows *classes);
    Evaluation *result = &evaluator->result;
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        result->confusions[split] = confusion_new(classes);
        result->tuned[split] = confusion_new(classes);
        result->rankings[split] = NEW_ZEROED(RankingScores, classes);
    }
    if (graph->set.schema.labels == LABELS_SINGLE)
        result->own_predictions = NEW_ARRAY(int32_t, true_labels.own_count);
    if (metrics & TUNED_METRICS) {
        result->thresholds = NEW_ZEROED(float, classes);
        evaluator->thresholds = device_tensor(&engine->device, tensor_packed(TYPE_F32, 1, classes));
    }
    engine_trace(engine, &evaluator->memory_plan, predict_pass, evaluator);
    return evaluator;
}

static void predict(Evaluator *evaluator, bool tuned, Confusion confusions[SPLIT_COUNT]) {
    evaluator->tuned = tuned;
    engine_run(evaluator->engine, &evaluator->memory_plan, predict_pass, evaluator);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        confusion_set(&confusions[split],
                      evaluator->counts + split * counts_shape(&evaluator->true_labels).columns);
}

static void add_ranking_metrics(Evaluator *evaluator) {
    Evaluation *result = &evaluator->result;
    class_scores_from_logits(&evaluator->true_labels, evaluator->logits);
    class_scores_rank(&evaluator->true_labels, evaluator->logits, result->rankings);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        RankingScores mean =
            class_scores_mean(evaluator->true_labels.schema, result->rankings[split]);
        result->scores[split].values[METRIC_ROC_AUC] = mean.roc_auc;
        result->scores[split].values[METRIC_AVERAGE_PRECISION] = mean.average_precision;
    }
}

const Evaluation *evaluator_run(Evaluator *evaluator, int64_t seed) {
    const Plan *plan = evaluator->plan;
    const EvalLabels *true_labels = &evaluator->true_labels;
    Evaluation *result = &evaluator->result;
    engine_enter(evaluator->engine, PHASE_EVALUATION);
    if (evaluator->layerwise != NULL)
        layerwise_run(evaluator->layerwise, stream_key(seed, STREAM_EVALUATION));
    predict(evaluator, false, result->confusions);

    double losses[SPLIT_COUNT] = {0};
    for (int32_t row = 0; row < plan_outputs(plan); row++)
        losses[evaluator->graph->shard.split[plan->order.node[row]]] += evaluator->losses[row];
    comm_sum_numbers(losses, SPLIT_COUNT);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        Scores *scores = &result->scores[split];
        *scores = confusion_scores(&result->confusions[split], true_labels->schema->labels);
        scores->reported = evaluator->metrics & ~TUNED_METRICS;
        scores->values[METRIC_LOSS] =
            losses[split] / (double)max_i64(true_labels->targets->labels[split], 1);
    }
    if (evaluator->metrics & RANKING_METRICS)
        add_ranking_metrics(evaluator);
    engine_enter(evaluator->engine, PHASE_OTHER);
    return result;
}

void evaluator_tune(Evaluator *evaluator, bool each_label) {
    const EvalLabels *true_labels = &evaluator->true_labels;
    Evaluation *result = &evaluator->result;
    class_scores_tune(true_labels, evaluator->logits, each_label, result->thresholds);
    device_upload(&evaluator->engine->device, evaluator->thresholds, result->thresholds);
    predict(evaluator, true, result->tuned);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        Scores tuned = confusion_scores(&result->tuned[split], LABELS_MULTI);
        Scores *scores = &result->scores[split];
        scores->reported |= TUNED_METRICS;
        scores->values[METRIC_TUNED_ACCURACY] = tuned.values[METRIC_ACCURACY];
        scores->values[METRIC_TUNED_MICRO_F1] = tuned.values[METRIC_MICRO_F1];
        scores->values[METRIC_TUNED_MACRO_F1] = tuned.values[METRIC_MACRO_F1];
    }
}

const EvalLabels *evaluator_labels(const Evaluator *evaluator) {
    return &evaluator->true_labels;
}

void evaluator_free(Evaluator *evaluator) {
    if (evaluator == NULL)
        return;
    memory_plan_free(&evaluator->memory_plan);
    Tensor *tensors[] = {&evaluator->labels,          &evaluator->picks,
                         &evaluator->thresholds,      &evaluator->confusion.true_labels,
                         &evaluator->confusion.known, &evaluator->confusion.groups};
    for (int i = 0; i < COUNT_OF(tensors); i++)
        device_free(&evaluator->engine->device, tensors[i]);
    eval_labels_free(&evaluator->true_labels);
    free(evaluator->losses);
    free(evaluator->logits);
    free(evaluator->counts);
    free(evaluator->result.thresholds);
    free(evaluator->result.own_predictions);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        confusion_free(&evaluator->result.confusions[split]);
        confusion_free(&evaluator->result.tuned[split]);
        free(evaluator->result.rankings[split]);
    }
    free(evaluator);
}
