#include "train/task/labels.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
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
    bool single = schema->labels == LABELS_SINGLE;
    int64_t size = true_labels->prediction_bytes = eval_labels_prediction_bytes(schema);
    uint8_t *splits = NEW_ARRAY(uint8_t, true_labels->own_count);
    uint8_t *right = memory_zeroed(true_labels->own_count, (size_t)size);
    uint8_t *known = single ? NULL : memory_zeroed(true_labels->own_count, (size_t)size);
    for (int64_t i = 0; i < true_labels->own_count; i++) {
        int32_t node = order->node[true_labels->own_rows[i]];
        const int8_t *labels = (const int8_t *)shard->labels + node * schema_label_bytes(schema);
        splits[i] = shard->split[node];
        if (single)
            memcpy(right + i * size, labels, sizeof(int32_t));
        for (int32_t c = 0; !single && c < schema->classes; c++) {
            right[i * size + c / 8] |= (uint8_t)((labels[c] == 1) << (c % 8));
            known[i * size + c / 8] |= (uint8_t)((labels[c] != LABEL_UNKNOWN) << (c % 8));
        }
    }
    true_labels->splits = gather(true_labels, splits, 1);
    true_labels->right = gather(true_labels, right, size);
    true_labels->known = single ? NULL : gather(true_labels, known, size);
}

EvalLabels eval_labels_gather(const RankGraph *graph, const Targets *targets, const RowOrder *order,
                              int32_t rows) {
    EvalLabels true_labels = {
        .schema = &graph->set.schema, .targets = targets, .own_rows = NEW_ARRAY(int32_t, rows)};
    for (int32_t row = 0; row < rows; row++)
        if (targets->evaluated[order->node[row]])
            true_labels.own_rows[true_labels.own_count++] = row;
    true_labels.starts = comm_row_starts(true_labels.own_count);
    true_labels.count = true_labels.starts[comm_size()];
    gather_labels(&true_labels, &graph->shard, order);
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

int eval_labels_label(const EvalLabels *true_labels, int64_t node, int32_t column) {
    if (true_labels->known == NULL)
        return ((const int32_t *)(const void *)true_labels->right)[node] == column;
    int64_t byte = node * true_labels->prediction_bytes + column / 8;
    return true_labels->known[byte] >> (column % 8) & 1
               ? true_labels->right[byte] >> (column % 8) & 1
               : LABEL_UNKNOWN;
}
