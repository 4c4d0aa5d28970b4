#include "train/run/overlap.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "train/comm/comm.h"

enum { MOST_VALUES = 1 << KEY_LABEL_BITS };

/* Of one field of the keys, over the pairs of a node and a recorded key with its id. */
typedef struct {
    int64_t pairs, equal;
    int64_t now[MOST_VALUES], then[MOST_VALUES]; /* how often each value occurs */
} PairCounts;

typedef struct {
    int64_t nodes[SPLIT_COUNT]; /* with a recorded id */
    int64_t ranks_with_own_ids;
    /* Of the validation and test nodes alone, since the record may hold several graphs. */
    PairCounts labels, degrees;
    PairCounts all_degrees; /* with the train nodes, as those may be too few to rule out chance */
} Evidence;

static void confusion(PairCounts *field, int64_t now, int64_t then, int bits) {
    now %= 1 << bits;
    then %= 1 << bits;
    field->pairs++;
    field->equal += now == then;
    field->now[now]++;
    field->then[then]++;
}

static void compare(const NodeRecord *record, const Shard *shard, const int64_t *keys,
                    bool *is_recorded, Evidence *evidence) {
    for (int32_t node = 0; node < shard->nodes; node++) {
        int64_t key = keys[node];
        if (key == NO_KEY)
            continue;
        int64_t id = key >> KEY_ID_SHIFT;
        for (int64_t at = node_record_find(record, id << KEY_ID_SHIFT);
             at < record->count && record->keys[at] >> KEY_ID_SHIFT == id; at++) {
            confusion(&evidence->all_degrees, key, record->keys[at], KEY_DEGREE_BITS);
            if (shard->split[node] == SPLIT_TRAIN)
                continue;
            is_recorded[node] = true;
            confusion(&evidence->degrees, key, record->keys[at], KEY_DEGREE_BITS);
            confusion(&evidence->labels, key >> KEY_DEGREE_BITS,
                      record->keys[at] >> KEY_DEGREE_BITS, KEY_LABEL_BITS);
        }
        evidence->nodes[shard->split[node]] += is_recorded[node];
    }
}

typedef struct {
    bool is_high;        /* Cohen's kappa is a half or more, or nothing differs */
    bool is_significant; /* three standard deviations above chance */
} Agreement;

static Agreement agreement(const PairCounts *field) {
    double pairs = (double)field->pairs, chance = 0;
    for (int value = 0; value < MOST_VALUES; value++)
        chance += (double)field->now[value] * (double)field->then[value] / pairs;
    double excess = (double)field->equal - chance, room = fmax(pairs - chance, 0);
    return (Agreement){.is_high = field->equal == field->pairs || 2 * excess >= room,
                       .is_significant = excess > 3 * sqrt(chance * room / pairs)};
}

/* Two graphs that are sorted by class agree in their row numbers and labels, but not in degrees.
 * Returns auto where it cannot tell. */
static InitNodes judge(const Evidence *evidence) {
    Agreement labels = agreement(&evidence->labels);
    if (!labels.is_high && !labels.is_significant)
        return INIT_NODES_OTHER;
    bool has_same_edges =
        agreement(&evidence->degrees).is_high && agreement(&evidence->all_degrees).is_significant;
    return evidence->ranks_with_own_ids > 0 || has_same_edges ? INIT_NODES_SAME : INIT_NODES_AUTO;
}

static Status decide(const TrainOptions *options, const Evidence *evidence, bool *are_same) {
    ShortText val = text_count(evidence->nodes[SPLIT_VAL]);
    ShortText test = text_count(evidence->nodes[SPLIT_TEST]);
    InitNodes answer =
        options->init_nodes != INIT_NODES_AUTO ? (InitNodes)options->init_nodes : judge(evidence);
    if (answer == INIT_NODES_AUTO)
        return FAIL_INPUT("%s validation and %s test nodes have the numbers of train nodes of %s, "
                          "and labels like theirs, but other edges; give --init-nodes same if they "
                          "are those nodes, to leave them out of the scores, or --init-nodes other "
                          "if this is another graph",
                          val.text, test.text, options->init);
    *are_same = answer == INIT_NODES_SAME;
    if (*are_same)
        log_notice("%s was trained on %s of the validation nodes and %s of the test nodes, so "
                   "they count in no score",
                   options->init, val.text, test.text);
    else
        log_detail("%s validation and %s test nodes share only their ids with train nodes of %s",
                   val.text, test.text, options->init);
    return STATUS_OK;
}

Status overlap_find(const TrainOptions *options, const NodeRecord *earlier, const Shard *shard,
                    const int64_t *keys, bool positional, bool *left_out) {
    NodeRecord record = *earlier;
    comm_broadcast(&record.count, sizeof record.count);
    if (record.count == 0)
        return STATUS_OK;
    int64_t *copy = comm_rank() > 0 ? NEW_ARRAY(int64_t, record.count) : NULL;
    record.keys = copy != NULL ? copy : record.keys;
    comm_broadcast(record.keys, record.count * (int64_t)sizeof *record.keys);
    Evidence *evidence = NEW_ZEROED(Evidence, 1);
    evidence->ranks_with_own_ids = !positional;
    compare(&record, shard, keys, left_out, evidence);
    free(copy);
    comm_sum_integers((int64_t *)evidence, sizeof *evidence / sizeof(int64_t));
    bool are_same = false;
    Status status = evidence->labels.pairs > 0 ? decide(options, evidence, &are_same) : STATUS_OK;
    if (!are_same)
        memset(left_out, 0, (size_t)shard->nodes * sizeof *left_out);
    free(evidence);
    return status;
}
