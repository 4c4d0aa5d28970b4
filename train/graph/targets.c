#include "train/graph/targets.h"

#include "base/log.h"
#include "base/memory.h"
#include "train/comm/comm.h"

static void count_labels(Targets *targets, const RankGraph *graph) {
    const Shard *shard = &graph->shard;
    int64_t classes = graph->set.schema.classes;
    bool single = graph->set.schema.labels == LABELS_SINGLE;
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        targets->counts[split] = NEW_ZEROED(LabelCounts, classes);
    for (int32_t node = 0; node < shard->nodes; node++) {
        LabelCounts *counts = targets->counts[shard->split[node]];
        if (targets->evaluated[node] && single)
            counts[((const int32_t *)shard->labels)[node]].positive++;
        for (int64_t c = 0; targets->evaluated[node] && !single && c < classes; c++) {
            int8_t flag = ((const int8_t *)shard->labels)[node * classes + c];
            counts[c].positive += flag == 1;
            counts[c].negative += flag == 0;
        }
    }
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        LabelCounts *counts = targets->counts[split];
        comm_sum_integers((int64_t *)counts, 2 * classes);
        for (int64_t c = 0; single && c < classes; c++)
            counts[c].negative = targets->nodes[split] - counts[c].positive;
    }
}

Status targets_find(Targets *targets, const RankGraph *graph, const bool *left_out,
                    const char *data_name) {
    const Shard *shard = &graph->shard;
    *targets = (Targets){.trained = NEW_ZEROED(bool, shard->nodes),
                         .evaluated = NEW_ZEROED(bool, shard->nodes)};
    if (graph->set.schema.labels == LABELS_NONE)
        return FAIL_INPUT("%s has no labels; import the data again with --labels", data_name);

    int64_t unlabelled = 0;
    for (int32_t node = 0; node < shard->nodes; node++) {
        Split split = shard->split[node];
        if (split == SPLIT_NONE || left_out[node])
            continue;
        int32_t known = rank_graph_known_labels(graph, node);
        targets->evaluated[node] = known > 0;
        targets->trained[node] = known > 0 && split == SPLIT_TRAIN;
        targets->nodes[split] += known > 0;
        targets->labels[split] += known;
        unlabelled += known == 0;
    }
    comm_sum_integers(targets->nodes, SPLIT_COUNT);
    comm_sum_integers(targets->labels, SPLIT_COUNT);
    comm_sum_integers(&unlabelled, 1);
    count_labels(targets, graph);
    if (targets->nodes[SPLIT_TRAIN] == 0)
        return FAIL_INPUT("%s has no train nodes with a known label; import it again with a split "
                          "that has some",
                          data_name);
    if (unlabelled > 0)
        log_notice("%s nodes of the split have no known label, and count in no loss or score",
                   text_count(unlabelled).text);
    if (targets->nodes[SPLIT_VAL] == 0)
        log_notice("there are no validation nodes, so the model of the last epoch is kept");
    return STATUS_OK;
}

void targets_free(Targets *targets) {
    free(targets->trained);
    free(targets->evaluated);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        free(targets->counts[split]);
    *targets = (Targets){0};
}
