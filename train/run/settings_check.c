#include "train/run/settings_check.h"

#include <string.h>

const char *settings_loss_weights(const TrainOptions *options, const LossWeighting *weighting) {
    if (weighting->option == NULL)
        return NULL;
    return strcmp(weighting->option, "pos-weight") == 0 ? options->pos_weight
                                                        : options->class_weight;
}

static Status check_weights(const TrainOptions *options, const Task *task) {
    for (int kind = LABELS_NONE + 1; kind < LABEL_KIND_COUNT; kind++) {
        const Task *other = TASKS[kind];
        if (other != task && settings_loss_weights(options, &other->weighting) != NULL)
            return FAIL_INPUT("--%s is for %s, and the data has %s; %s%s", other->weighting.option,
                              other->data_phrase, task->data_phrase,
                              task->weighting.option != NULL ? "use --" : "leave it out",
                              task->weighting.option != NULL ? task->weighting.option : "");
    }
    return STATUS_OK;
}

static Status check_validation(const TrainOptions *options, const Schema *schema,
                               const Targets *targets, const char *data_name) {
    bool validates = targets->nodes[SPLIT_VAL] > 0;
    if (!validates && (options->tune_threshold || options->patience > 0))
        return FAIL_INPUT("--%s needs validation nodes with a known label, and %s has none; leave "
                          "it out, or import the data with another split",
                          options->tune_threshold ? "tune-threshold" : "patience", data_name);
    if (validates && !task_of(schema)->scoring->can_select(schema, targets, options->select))
        return FAIL_INPUT("--select %s cannot be computed: no class has both positive and negative "
                          "validation nodes in %s; select by another metric",
                          METRIC_NAMES[options->select], data_name);
    return STATUS_OK;
}

Status settings_check_schema(const TrainOptions *options, const Schema *schema,
                             const char *data_name) {
    const Task *task = task_of(schema);
    if (options->tune_threshold && task != NULL && !task->has_thresholds)
        return FAIL_INPUT("--tune-threshold is for a label matrix, and %s has %s; leave it out",
                          data_name, task->data_phrase);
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
