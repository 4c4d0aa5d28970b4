#include "train/graph/targets.h"

#include "base/log.h"
#include "base/memory.h"
#include "train/comm/comm.h"

static LabelCounts *count_labels(const Targets *targets, const RankGraph *graph, Split split) {
    const Shard *shard = &graph->shard;
    const Schema *schema = &graph->set.schema;
    int32_t classes = schema->classes;
    int64_t *positives = NEW_ZEROED(int64_t, 2 * (int64_t)classes), *unknowns = positives + classes;
    for (int32_t node = 0; node < shard->nodes; node++)
        if (targets->evaluated[node] && shard->split[node] == split)
            (void)schema_label_format(schema)->count_classes(
                schema_label_row(schema, shard->labels, node), classes, positives, unknowns);
    comm_sum_integers(positives, 2 * (int64_t)classes);
    LabelCounts *counts = NEW_ARRAY(LabelCounts, classes);
    for (int32_t c = 0; c < classes; c++)
        counts[c] = (LabelCounts){positives[c], targets->nodes[split] - positives[c] - unknowns[c]};
    free(positives);
    return counts;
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
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        targets->counts[split] = count_labels(targets, graph, split);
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
