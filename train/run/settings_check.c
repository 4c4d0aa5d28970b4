#include "train/run/settings_check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *settings_loss_weights(const TrainOptions *options, const LossWeighting *weighting) {
    if (weighting->option == NULL)
        return NULL;
    return strcmp(weighting->option, "pos-weight") == 0 ? options->pos_weight
                                                        : options->class_weight;
}

static Status check_weights(const TrainOptions *options, const Task *task) {
    if (task->weighting.option == NULL) /* then they are idle */
        return STATUS_OK;
    for (int kind = LABELS_NONE + 1; kind < LABEL_KIND_COUNT; kind++) {
        const Task *other = TASKS[kind];
        if (other != task && settings_loss_weights(options, &other->weighting) != NULL)
            return FAIL_INPUT("--%s is for %s, and the data has %s; use --%s",
                              other->weighting.option, other->data_phrase, task->data_phrase,
                              task->weighting.option);
    }
    return STATUS_OK;
}

static bool threshold_is(const TrainOptions *options, const char *word) {
    return strcasecmp(options->threshold, word) == 0;
}

/* NaN unless --threshold is a probability. */
static double threshold_logit(const TrainOptions *options) {
    char *end = NULL;
    double chance = strtod(options->threshold, &end);
    return *end == '\0' && chance > 0 && chance < 1 ? log(chance / (1 - chance)) : NAN;
}

Status settings_check_threshold(const TrainOptions *options) {
    if (threshold_is(options, "auto") || threshold_is(options, "tuned") ||
        !isnan(threshold_logit(options)))
        return STATUS_OK;
    return FAIL_INPUT(
        "--threshold must be auto, tuned or a probability above 0 and below 1, not '%s'",
        options->threshold);
}

Metric settings_select(const TrainOptions *options, const Schema *schema) {
    const Task *task = task_of(schema);
    return task_offers(task, (Metric)options->select)
               ? (Metric)options->select
               : task->usual_select(schema, (RegressionLoss)options->loss);
}

ScoreRequest settings_score_request(const TrainOptions *options, const Schema *schema) {
    const Task *task = task_of(schema);
    Metric select = settings_select(options, schema);
    ScoreRequest request = {.metrics = task->metrics | (options->metrics & task->optional) |
                                       METRIC_BIT(select),
                            .select = select,
                            .loss = (RegressionLoss)options->loss};
    if (!isnan(threshold_logit(options))) {
        request.threshold = (float)threshold_logit(options);
        request.tuning = options->tune_threshold ? TUNE_SELECTED : TUNE_NEVER;
    } else if (threshold_is(options, "tuned") || options->tune_threshold ||
               task->tunes_by_default) {
        request.tuning = TUNE_ALWAYS;
    }
    return request;
}

static Status check_validation(const TrainOptions *options, const Schema *schema,
                               const Targets *targets, const char *data_name) {
    bool validates = targets->nodes[SPLIT_VAL] > 0;
    bool tunes = options->tune_threshold && task_of(schema)->has_thresholds != NULL;
    if (!validates && (tunes || options->patience > 0))
        return FAIL_INPUT("--%s needs validation nodes with a known label, and %s has none; leave "
                          "it out, or import the data with another split",
                          tunes ? "tune-threshold" : "patience", data_name);
    if (validates &&
        !task_of(schema)->scoring->can_select(schema, targets, settings_select(options, schema)))
        return FAIL_INPUT("--select %s cannot be computed: no class has both positive and negative "
                          "validation nodes in %s; select by another metric",
                          METRIC_NAMES[options->select], data_name);
    return STATUS_OK;
}

Status settings_check_schema(const TrainOptions *options, const Schema *schema,
                             const char *data_name) {
    const Task *task = task_of(schema);
    TRY(settings_check_threshold(options));
    if (task == NULL || task->has_thresholds == NULL || task->has_thresholds(schema->classes))
        return STATUS_OK;
    /* 0.5 stands for the plain decision, which any task has. */
    ScoreRequest request = settings_score_request(options, schema);
    if (request.tuning != TUNE_NEVER || request.threshold != 0)
        return FAIL_INPUT(
            "--%s is for a label matrix or two classes, and %s has %s, of %d; leave it out",
            options->tune_threshold ? "tune-threshold" : "threshold", data_name, task->data_phrase,
            schema->classes);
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
    return check_weights(options, task_of(schema));
}
