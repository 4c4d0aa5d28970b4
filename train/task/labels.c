#include "train/task/labels.h"

#include "base/memory.h"
#include "train/comm/comm.h"

/* Gathers `size` bytes for each node, and frees this rank's. */
static uint8_t *gather(const EvalLabels *true_labels, uint8_t *own, int64_t size) {
    uint8_t *all = memory_alloc(true_labels->count, (size_t)size);
    comm_all_gather_rows(own, true_labels->starts, size, all);
    free(own);
    return all;
}

static void gather_labels(EvalLabels *true_labels, const Shard *shard, const RowOrder *order) {
    const Schema *schema = true_labels->schema;
    const ClassRules *rules = true_labels->rules;
    int64_t size = true_labels->prediction_bytes;
    uint8_t *splits = NEW_ARRAY(uint8_t, true_labels->own_count);
    uint8_t *right = memory_zeroed(true_labels->own_count, (size_t)size);
    uint8_t *known = rules->has_known ? memory_zeroed(true_labels->own_count, (size_t)size) : NULL;
    for (int64_t i = 0; i < true_labels->own_count; i++) {
        int32_t node = order->node[true_labels->own_rows[i]];
        splits[i] = shard->split[node];
        rules->pack(right + i * size, known != NULL ? known + i * size : NULL,
                    schema_label_row(schema, shard->labels, node), schema->classes);
    }
    true_labels->splits = gather(true_labels, splits, 1);
    true_labels->right = gather(true_labels, right, size);
    true_labels->known = known != NULL ? gather(true_labels, known, size) : NULL;
}

static void count_labels(EvalLabels *true_labels, const RankCounts *counts) {
    int level = counts_origin(counts, ORIGIN_EVALUATED);
    true_labels->own_count = counts_share(counts, level).of[REACH_NODES];
    true_labels->count = counts_total(counts, level).of[REACH_NODES];
    true_labels->starts = comm_row_starts(true_labels->own_count);
    int64_t bytes = 1 + (1 + true_labels->rules->has_known) * true_labels->prediction_bytes;
    counter_hold(counts->memory, PLACE_HOST, true_labels->count * bytes);
}

EvalLabels eval_labels_gather(const ScoredRows *rows) {
    const Schema *schema = &rows->graph->set.schema;
    EvalLabels true_labels = {
        .schema = schema,
        .rules = task_of(schema)->class_rules,
        .targets = rows->targets,
        .own_rows = device_host_array(&rows->engine->device, rows->rows, sizeof(int32_t))};
    true_labels.prediction_bytes = tensor_bytes(true_labels.rules->shape(schema->classes, 1));
    if (rank_graph_is_counted(rows->graph)) {
        count_labels(&true_labels, &rows->graph->counts);
        return true_labels;
    }
    for (int32_t row = 0; row < rows->rows; row++)
        if (rows->targets->evaluated[rows->order->node[row]])
            true_labels.own_rows[true_labels.own_count++] = row;
    true_labels.starts = comm_row_starts(true_labels.own_count);
    true_labels.count = true_labels.starts[comm_size()];
    gather_labels(&true_labels, &rows->graph->shard, rows->order);
    return true_labels;
}

void eval_labels_free(EvalLabels *true_labels) {
    free(true_labels->starts);
    free(true_labels->own_rows);
    free(true_labels->splits);
    free(true_labels->right);
    free(true_labels->known);
    *true_labels = (EvalLabels){0};
}
