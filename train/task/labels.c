#include "train/task/labels.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"

/* Gathers `size` bytes for each node, and frees this rank's. */
static uint8_t *gather(const Truths *truths, uint8_t *own, int64_t size) {
    uint8_t *all = memory_alloc(truths->count, (size_t)size);
    comm_all_gather_rows(own, truths->starts, size, all);
    free(own);
    return all;
}

static void gather_labels(Truths *truths, const Shard *shard, const RowOrder *order) {
    const Schema *schema = truths->schema;
    bool single = schema->labels == LABELS_SINGLE;
    int64_t size = truths->prediction_bytes = truths_prediction_bytes(schema);
    uint8_t *splits = NEW_ARRAY(uint8_t, truths->own_count);
    uint8_t *right = memory_zeroed(truths->own_count, (size_t)size);
    uint8_t *known = single ? NULL : memory_zeroed(truths->own_count, (size_t)size);
    for (int64_t i = 0; i < truths->own_count; i++) {
        int32_t node = order->node[truths->own_rows[i]];
        const int8_t *labels = (const int8_t *)shard->labels + node * schema_label_bytes(schema);
        splits[i] = shard->split[node];
        if (single)
            memcpy(right + i * size, labels, sizeof(int32_t));
        for (int32_t c = 0; !single && c < schema->classes; c++) {
            right[i * size + c / 8] |= (uint8_t)((labels[c] == 1) << (c % 8));
            known[i * size + c / 8] |= (uint8_t)((labels[c] != LABEL_UNKNOWN) << (c % 8));
        }
    }
    truths->splits = gather(truths, splits, 1);
    truths->right = gather(truths, right, size);
    truths->known = single ? NULL : gather(truths, known, size);
}

Truths truths_gather(const RankGraph *graph, const Targets *targets, const RowOrder *order,
                     int32_t rows) {
    Truths truths = {
        .schema = &graph->set.schema, .targets = targets, .own_rows = NEW_ARRAY(int32_t, rows)};
    for (int32_t row = 0; row < rows; row++)
        if (targets->evaluated[order->node[row]])
            truths.own_rows[truths.own_count++] = row;
    truths.starts = comm_row_starts(truths.own_count);
    truths.count = truths.starts[comm_size()];
    gather_labels(&truths, &graph->shard, order);
    return truths;
}

void truths_free(Truths *truths) {
    free(truths->starts);
    free(truths->own_rows);
    free(truths->splits);
    free(truths->right);
    free(truths->known);
    *truths = (Truths){0};
}

int truths_label(const Truths *truths, int64_t node, int32_t column) {
    if (truths->known == NULL)
        return ((const int32_t *)(const void *)truths->right)[node] == column;
    int64_t byte = node * truths->prediction_bytes + column / 8;
    return truths->known[byte] >> (column % 8) & 1 ? truths->right[byte] >> (column % 8) & 1
                                                   : LABEL_UNKNOWN;
}
