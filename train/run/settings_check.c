#include "train/run/settings_check.h"

#include "train/task/metrics.h"

static bool can_rank(const Schema *schema, const Targets *targets, Metric metric) {
    bool binary = schema->labels == LABELS_SINGLE && schema->classes == 2;
    const LabelCounts *counts = targets->counts[SPLIT_VAL];
    for (int32_t c = binary; c < schema->classes; c++)
        if (counts[c].positive > 0 && (counts[c].negative > 0 || metric != METRIC_ROC_AUC))
            return true;
    return false;
}

static Status check_validation(const TrainOptions *options, const Schema *schema,
                               const Targets *targets, const char *data_name) {
    bool validates = targets->nodes[SPLIT_VAL] > 0;
    if (!validates && (options->tune_threshold || options->patience > 0))
        return FAIL_INPUT("--%s needs validation nodes with a known label, and %s has none; leave "
                          "it out, or import the data with another split",
                          options->tune_threshold ? "tune-threshold" : "patience", data_name);
    if (validates && (METRIC_BIT(options->select) & RANKING_METRICS) &&
        !can_rank(schema, targets, options->select))
        return FAIL_INPUT("--select %s cannot be computed: no class has both positive and negative "
                          "validation nodes in %s; select by another metric",
                          METRIC_NAMES[options->select], data_name);
    return STATUS_OK;
}

Status settings_check_schema(const TrainOptions *options, const Schema *schema,
                             const char *data_name) {
    if (options->tune_threshold && schema->labels != LABELS_MULTI)
        return FAIL_INPUT("--tune-threshold is for a label matrix, and %s has one class per node; "
                          "leave it out",
                          data_name);
    return STATUS_OK;
}

Status settings_check(const TrainOptions *options, const Schema *schema, const Targets *targets,
                      const char *data_name) {
    TRY(settings_check_schema(options, schema, data_name));
    TRY(check_validation(options, schema, targets, data_name));
    if (options->save_gradients && options->fanouts != NULL &&
        options->batch_size < targets->nodes[SPLIT_TRAIN])
        return FAIL_INPUT(
            "--save-gradients needs one step per epoch; leave it out, or raise --batch-size");
    return STATUS_OK;
}
