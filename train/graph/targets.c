#include "train/graph/targets.h"

#include <math.h>
#include <string.h>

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

/* Sets sums[classes] to those of the values, or of their squared distances from `means`. */
static void sum_values(const Targets *targets, const RankGraph *graph, Split split,
                       const double *means, double *sums) {
    const Shard *shard = &graph->shard;
    const Schema *schema = &graph->set.schema;
    memset(sums, 0, (size_t)schema->classes * sizeof *sums);
    for (int32_t node = 0; node < shard->nodes; node++) {
        if (!targets->evaluated[node] || shard->split[node] != split)
            continue;
        const float *values = schema_label_row(schema, shard->labels, node);
        for (int32_t c = 0; c < schema->classes; c++)
            if (!isnan(values[c]))
                sums[c] += means ? (values[c] - means[c]) * (values[c] - means[c]) : values[c];
    }
    comm_sum_numbers(sums, schema->classes);
}

/* In two passes, since a sum of plain squares would lose a small spread about a large mean. */
void targets_find_moments(const Targets *targets, const RankGraph *graph, Split split,
                          double *means, double *variations) {
    sum_values(targets, graph, split, NULL, means);
    for (int32_t c = 0; c < graph->set.schema.classes; c++)
        means[c] /= fmax((double)targets->counts[split][c].positive, 1);
    sum_values(targets, graph, split, means, variations);
}

static Status find_scale(Targets *targets, const RankGraph *graph, const char *data_name) {
    TargetScale *scale = &targets->scale;
    *scale = target_scale_new(graph->set.schema.classes);
    targets_find_moments(targets, graph, SPLIT_TRAIN, scale->mean, scale->deviation);
    StringList names = schema_class_labels(&graph->set.schema);
    Status status = STATUS_OK;
    for (int32_t c = 0, constants = 0; c < scale->targets && status == STATUS_OK; c++) {
        double known = (double)targets->counts[SPLIT_TRAIN][c].positive;
        scale->deviation[c] = sqrt(scale->deviation[c] / known);
        if (known == 0)
            status =
                FAIL_INPUT("%s has no train node with a value of the target '%.80s'; import it "
                           "again with another split, or without that target",
                           data_name, strings_at(&names, c));
        else if (scale->deviation[c] == 0 && constants++ == 0)
            log_notice("the target '%.80s' is %g on all train nodes, and so is its prediction",
                       strings_at(&names, c), scale->mean[c]);
    }
    strings_free(&names);
    return status;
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
    return schema_is_regression(&graph->set.schema) ? find_scale(targets, graph, data_name)
                                                    : STATUS_OK;
}

void targets_free(Targets *targets) {
    free(targets->trained);
    free(targets->evaluated);
    target_scale_free(&targets->scale);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        free(targets->counts[split]);
    *targets = (Targets){0};
}
