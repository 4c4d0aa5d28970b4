#include "train/evaluate.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm.h"
#include "train/network.h"

struct Evaluator {
    Engine *engine;
    Plan *plan;
    const RankGraph *graph;
    const Targets *targets;
    Ledger ledger;
    Tensor labels;
    Tensor picks;  /* the rows of the logits that are evaluated */
    float *losses; /* [plan_outputs] */

    /* The evaluated nodes of all ranks, in rank order. */
    int64_t *starts; /* [ranks + 1] */
    Tensor prediction_shape;
    uint8_t *predictions;
    uint8_t *truths; /* each: the split, then a class id, or the bits that are true and known */
    int64_t truth_bytes;
    Confusion confusions[SPLIT_COUNT];
};

static void pack_truth(const Evaluator *evaluator, int32_t node, uint8_t *truth) {
    const Schema *schema = &evaluator->graph->set.schema;
    const Shard *shard = &evaluator->graph->shard;
    const int8_t *labels = (const int8_t *)shard->labels + node * schema_label_bytes(schema);
    *truth++ = shard->split[node];
    if (schema->labels == LABELS_SINGLE) {
        memcpy(truth, labels, sizeof(int32_t));
        return;
    }
    uint8_t *known = truth + evaluator->prediction_shape.columns;
    for (int32_t c = 0; c < schema->classes; c++) {
        truth[c / 8] |= (uint8_t)((labels[c] == 1) << (c % 8));
        known[c / 8] |= (uint8_t)((labels[c] != LABEL_UNKNOWN) << (c % 8));
    }
}

/* Picks this rank's rows, and gathers everybody's true labels once. */
static void gather_truths(Evaluator *evaluator) {
    const Plan *plan = evaluator->plan;
    int32_t *picks = NEW_ARRAY(int32_t, plan_outputs(plan));
    int64_t count = 0;
    for (int32_t row = 0; row < plan_outputs(plan); row++)
        if (evaluator->targets->evaluated[plan->order.node[row]])
            picks[count++] = row;
    evaluator->picks =
        device_tensor_from(&evaluator->engine->device, tensor_packed(TYPE_I32, count, 1), picks);

    int ranks = comm_size();
    evaluator->starts = NEW_ZEROED(int64_t, ranks + 1);
    comm_all_gather(&count, sizeof count, evaluator->starts + 1);
    for (int rank = 0; rank < ranks; rank++)
        evaluator->starts[rank + 1] += evaluator->starts[rank];
    int64_t total = evaluator->starts[ranks];

    const Schema *schema = &evaluator->graph->set.schema;
    bool single = schema->labels == LABELS_SINGLE;
    evaluator->prediction_shape =
        single ? tensor_packed(TYPE_I32, total, 1)
               : tensor_packed(TYPE_I8, total, divide_up(schema->classes, 8));
    int64_t size = 1 + (single ? 1 : 2) * tensor_row_bytes(evaluator->prediction_shape);
    uint8_t *mine = memory_zeroed(count, (size_t)size);
    for (int64_t i = 0; i < count; i++)
        pack_truth(evaluator, plan->order.node[picks[i]], mine + i * size);
    evaluator->truth_bytes = size;
    evaluator->truths = memory_alloc(total, (size_t)size);
    comm_all_gather_rows(mine, evaluator->starts, size, evaluator->truths);
    free(mine);
    free(picks);
}

static void predict_pass(void *context) {
    Evaluator *evaluator = context;
    Engine *engine = evaluator->engine;
    const Device *device = &engine->device;
    Tensor logits = network_forward(&(Network){.engine = engine, .plan = evaluator->plan});
    Tensor losses = engine_take(engine, logits.rows, 1);
    ops_loss(device,
             &(Loss){.logits = logits, .labels = evaluator->labels, .scale = 1, .losses = losses});

    Tensor all = engine_take_shape(engine, evaluator->prediction_shape);
    Tensor mine = engine_take_shape(engine, tensor_rows(all, 0, evaluator->picks.rows));
    ops_classify(device, mine, logits, evaluator->picks);
    engine_all_gather(engine, mine, evaluator->starts, all);
    device_download(device, evaluator->predictions, all);
    device_download(device, evaluator->losses, losses);
    engine_give(engine, mine);
    engine_give(engine, all);
    engine_give(engine, losses);
    engine_give(engine, logits);
}

Evaluator *evaluator_new(Engine *engine, Plan *plan, const RankGraph *graph,
                         const Targets *targets) {
    Evaluator *evaluator = NEW_ARRAY(Evaluator, 1);
    *evaluator = (Evaluator){
        .engine = engine,
        .plan = plan,
        .graph = graph,
        .targets = targets,
        .labels = plan_labels(plan, &engine->device, graph, targets->evaluated),
        .losses = NEW_ARRAY(float, plan_outputs(plan)),
    };
    gather_truths(evaluator);
    evaluator->predictions = NEW_ARRAY(uint8_t, tensor_bytes(evaluator->prediction_shape));
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        evaluator->confusions[split] = confusion_new(graph->set.schema.classes);
    engine_rehearse(engine, &evaluator->ledger, predict_pass, evaluator);
    return evaluator;
}

static void tally_predictions(Evaluator *evaluator) {
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        confusion_clear(&evaluator->confusions[split]);
    Tensor shape = evaluator->prediction_shape;
    for (int64_t i = 0; i < shape.rows; i++) {
        const uint8_t *truth = evaluator->truths + i * evaluator->truth_bytes;
        const uint8_t *predicted = evaluator->predictions + i * tensor_row_bytes(shape);
        Confusion *confusion = &evaluator->confusions[*truth++];
        if (shape.type == TYPE_I32) {
            int32_t classes[2];
            memcpy(&classes[0], truth, sizeof(int32_t));
            memcpy(&classes[1], predicted, sizeof(int32_t));
            confusion_add_class(confusion, classes[0], classes[1]);
        } else {
            confusion_add_labels(confusion, truth, truth + shape.columns, predicted);
        }
    }
}

void evaluator_run(Evaluator *evaluator, Scores scores[SPLIT_COUNT]) {
    const Plan *plan = evaluator->plan;
    const RankGraph *graph = evaluator->graph;
    engine_enter(evaluator->engine, PHASE_EVALUATION);
    engine_run(evaluator->engine, &evaluator->ledger, predict_pass, evaluator);
    tally_predictions(evaluator);

    double losses[SPLIT_COUNT] = {0};
    for (int32_t row = 0; row < plan_outputs(plan); row++)
        losses[graph->shard.split[plan->order.node[row]]] += evaluator->losses[row];
    comm_sum_numbers(losses, SPLIT_COUNT);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        scores[split] = confusion_scores(&evaluator->confusions[split], graph->set.schema.labels);
        scores[split].values[METRIC_LOSS] =
            losses[split] / (double)max_i64(evaluator->targets->labels[split], 1);
    }
    engine_enter(evaluator->engine, PHASE_OTHER);
}

void evaluator_free(Evaluator *evaluator) {
    if (evaluator == NULL)
        return;
    ledger_free(&evaluator->ledger);
    device_free(&evaluator->engine->device, &evaluator->labels);
    device_free(&evaluator->engine->device, &evaluator->picks);
    free(evaluator->losses);
    free(evaluator->starts);
    free(evaluator->predictions);
    free(evaluator->truths);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        confusion_free(&evaluator->confusions[split]);
    free(evaluator);
}
