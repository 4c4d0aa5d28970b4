#include "train/step/train_folds.h"

#include "base/memory.h"
#include "train/model/network.h"

struct TrainFolds {
    Engine *engine;
    Plan *plan;
    Layerwise *layerwise;
    MemoryPlan memory_plan;
    int fold; /* at work */
    int64_t starts[LABEL_FOLDS + 1];
    Tensor rows;   /* I32 [train nodes, 1]: theirs in the plan, fold by fold */
    Tensor logits; /* in that order */
};

static void fold_pass(void *context) {
    TrainFolds *folds = context;
    Engine *engine = folds->engine;
    Tensor logits = folds->layerwise != NULL
                        ? layerwise_logits(folds->layerwise)
                        : network_forward(&(Network){.engine = engine, .plan = folds->plan});
    int64_t first = folds->starts[folds->fold], count = folds->starts[folds->fold + 1] - first;
    ops_copy_rows(&engine->device, tensor_rows(folds->logits, first, count), logits,
                  &(RowPairs){.count = count, .from = tensor_rows(folds->rows, first, count)});
    engine_give(engine, logits);
}

/* Sets the starts. The caller frees the result. */
static int32_t *list_rows(TrainFolds *folds, const RankGraph *graph, const bool *trained) {
    const Plan *plan = folds->plan;
    if (rank_graph_is_counted(graph)) {
        int level = counts_origin(&graph->counts, ORIGIN_TRAINED);
        folds->starts[LABEL_FOLDS] = counts_share(&graph->counts, level).of[REACH_NODES];
        return NULL;
    }
    int32_t *rows = NEW_ARRAY(int32_t, plan_outputs(plan)), count = 0;
    for (int fold = 0; fold < LABEL_FOLDS; folds->starts[++fold] = count)
        for (int32_t row = 0; row < plan_outputs(plan); row++)
            if (trained[plan->order.node[row]] &&
                label_fold_of(graph->shard.dataset_index[plan->order.node[row]]) == fold)
                rows[count++] = row;
    return rows;
}

Status train_folds_new(Engine *engine, Plan *plan, Layerwise *layerwise, const RankGraph *graph,
                       const bool *trained, TrainFolds **made) {
    TrainFolds *folds = *made = NEW_ARRAY(TrainFolds, 1);
    *folds = (TrainFolds){.engine = engine, .plan = plan, .layerwise = layerwise};
    int32_t *rows = list_rows(folds, graph, trained);
    int64_t count = folds->starts[LABEL_FOLDS];
    folds->rows = device_tensor_from(&engine->device, tensor_packed(TYPE_I32, count, 1), rows);
    free(rows);
    TRY(device_try_tensor(&engine->device,
                          tensor_padded(TYPE_F32, count, graph->set.schema.classes),
                          layerwise != NULL, &folds->logits));
    engine_trace(engine, &folds->memory_plan, fold_pass, folds);
    return STATUS_OK;
}

static void show_labels(const TrainFolds *folds, LabelMask mask) {
    if (folds->layerwise != NULL)
        layerwise_show_labels(folds->layerwise, mask);
    else
        plan_show_labels(folds->plan, &folds->engine->device, mask);
}

Status train_folds_run(TrainFolds *folds, uint64_t key) {
    for (folds->fold = 0; folds->fold < LABEL_FOLDS; folds->fold++) {
        show_labels(folds, label_mask_of_fold(folds->fold));
        if (folds->layerwise != NULL)
            TRY(layerwise_run(folds->layerwise, key));
        engine_run(folds->engine, &folds->memory_plan, fold_pass, folds);
        device_wait(&folds->engine->device);
    }
    show_labels(folds, (LabelMask){0});
    return STATUS_OK;
}

void train_folds_put(const TrainFolds *folds, Tensor logits) {
    ops_copy_rows(&folds->engine->device, logits, folds->logits,
                  &(RowPairs){.count = folds->rows.rows, .to = folds->rows});
}

void train_folds_free(TrainFolds *folds) {
    if (folds == NULL)
        return;
    memory_plan_free(&folds->memory_plan);
    device_free(&folds->engine->device, &folds->rows);
    device_free(&folds->engine->device, &folds->logits);
    free(folds);
}
