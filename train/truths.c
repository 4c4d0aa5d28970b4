#include "train/truths.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm.h"

static void pack_record(const Truths *truths, const Shard *shard, int32_t node, uint8_t *record) {
    const Schema *schema = truths->schema;
    const int8_t *labels = (const int8_t *)shard->labels + node * schema_label_bytes(schema);
    *record++ = shard->split[node];
    if (schema->labels == LABELS_SINGLE) {
        memcpy(record, labels, sizeof(int32_t));
        return;
    }
    uint8_t *known = record + truths->prediction_bytes;
    for (int32_t c = 0; c < schema->classes; c++) {
        record[c / 8] |= (uint8_t)((labels[c] == 1) << (c % 8));
        known[c / 8] |= (uint8_t)((labels[c] != LABEL_UNKNOWN) << (c % 8));
    }
}

Truths truths_gather(const RankGraph *graph, const Targets *targets, const RowOrder *order,
                     int32_t rows) {
    int ranks = comm_size();
    Truths truths = {.schema = &graph->set.schema,
                     .targets = targets,
                     .starts = NEW_ZEROED(int64_t, ranks + 1),
                     .own_rows = NEW_ARRAY(int32_t, rows)};
    for (int32_t row = 0; row < rows; row++)
        if (targets->evaluated[order->node[row]])
            truths.own_rows[truths.own_count++] = row;
    comm_all_gather(&truths.own_count, sizeof truths.own_count, truths.starts + 1);
    for (int rank = 0; rank < ranks; rank++)
        truths.starts[rank + 1] += truths.starts[rank];
    truths.count = truths.starts[ranks];

    bool single = truths.schema->labels == LABELS_SINGLE;
    truths.prediction_bytes =
        single ? (int64_t)sizeof(int32_t) : divide_up(truths.schema->classes, 8);
    int64_t size = truths.record_bytes = 1 + (single ? 1 : 2) * truths.prediction_bytes;
    uint8_t *own = memory_zeroed(truths.own_count, (size_t)size);
    for (int64_t i = 0; i < truths.own_count; i++)
        pack_record(&truths, &graph->shard, order->node[truths.own_rows[i]], own + i * size);
    truths.records = memory_alloc(truths.count, (size_t)size);
    comm_all_gather_rows(own, truths.starts, size, truths.records);
    free(own);
    return truths;
}

void truths_free(Truths *truths) {
    free(truths->starts);
    free(truths->own_rows);
    free(truths->records);
    *truths = (Truths){0};
}

static const uint8_t *right_prediction(const Truths *truths, int64_t node) {
    return truths->records + node * truths->record_bytes + 1;
}

static int32_t class_in(const uint8_t *prediction) {
    int32_t id = 0;
    memcpy(&id, prediction, sizeof id);
    return id;
}

int truths_label(const Truths *truths, int64_t node, int32_t column) {
    const uint8_t *right = right_prediction(truths, node);
    if (truths->schema->labels == LABELS_SINGLE)
        return class_in(right) == column;
    bool known = right[truths->prediction_bytes + column / 8] >> (column % 8) & 1;
    return known ? right[column / 8] >> (column % 8) & 1 : LABEL_UNKNOWN;
}

void truths_tally(const Truths *truths, const uint8_t *predictions,
                  Confusion confusions[SPLIT_COUNT]) {
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        confusion_clear(&confusions[split]);
    for (int64_t node = 0; node < truths->count; node++) {
        const uint8_t *right = right_prediction(truths, node);
        const uint8_t *predicted = predictions + node * truths->prediction_bytes;
        Confusion *confusion = &confusions[truths_split(truths, node)];
        if (truths->schema->labels == LABELS_SINGLE)
            confusion_add_class(confusion, class_in(right), class_in(predicted));
        else
            confusion_add_labels(confusion, right, right + truths->prediction_bytes, predicted);
    }
}
