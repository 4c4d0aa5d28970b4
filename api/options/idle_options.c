#include "api/options/idle_options.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/numbers.h"
#include "train/input/feature_groups.h"
#include "train/step/settings.h"
#include "train/task/task.h"

typedef struct {
    const char *name;
    bool idle;
    const char *why;
} Rule;

typedef struct {
    char text[2 * sizeof(ModelNames)];
} Reason;

static const char NO_HIDDEN_LAYER[] = "with --layers 1, which leaves no hidden layer";

static bool lacks_hidden_rows(const ModelSpec *model) {
    return model_layer_count(model) == 1 && !model_type(model)->has_inner_rows;
}

/* Each of the next five returns why an option is idle, or NULL. Some write that into `words`. */

static const char *find_reason(const Rule *rules, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (rules[i].idle && strcmp(rules[i].name, name) == 0)
            return rules[i].why;
    return NULL;
}

static const char *reason_in_layer_type(const ModelSpec *model, const char *name, Reason *words) {
    const LayerType *type = model_type(model);
    ModelNames takers = models_taking(name);
    if (takers.text[0] != '\0' && !layer_type_takes(type, name)) {
        (void)snprintf(words->text, sizeof words->text, "unless --model is %s", takers.text);
        return words->text;
    }
    bool no_edges = !type->aggregation.uses_edges;
    const char *uses_none = "uses no edges";
    const Rule rules[] = {
        {"plain-halo", type->aggregation.takes_max,
         "sends no partial results with --aggregate max"},
        {"plain-halo", type->aggregation.per_edge, "sends no partial sums anyway"},
        {"plain-halo", no_edges, uses_none},
        {"label-input", no_edges, uses_none},
        {"edge-dropout", no_edges, uses_none},
        {"piece-bytes", no_edges, uses_none},
        {"halo-bits", no_edges, uses_none},
        {"stale", no_edges, uses_none},
        {"stale-drift", no_edges, uses_none},
        {"stale-warmup", no_edges, uses_none},
        {"stale-gradients", no_edges, uses_none},
        {"eval-fanouts", no_edges, uses_none},
    };
    const char *why = find_reason(rules, COUNT_OF(rules), name);
    if (why == NULL)
        return NULL;
    (void)snprintf(words->text, sizeof words->text, "with --model %s, which %s",
                   MODEL_NAMES[model->kind], why);
    return words->text;
}

static const char *reason_in_options(const TrainOptions *options, const char *name, Reason *words) {
    const ModelSpec *model = &options->model;
    const char *why = reason_in_layer_type(model, name, words);
    if (why != NULL)
        return why;
    bool one_layer = model_layer_count(model) == 1;
    bool sampled = options->fanouts != NULL;
    bool drifts = options->stale == STALE_AUTO;
    const char *without_fanouts = "without --fanouts";
    const char *without_stale = "unless --stale is auto, or 2 or more";
    const Rule rules[] = {
        {"hidden", lacks_hidden_rows(model) && model->embedding_dim > 0, NO_HIDDEN_LAYER},
        {"activation", one_layer, NO_HIDDEN_LAYER},
        {"dropout", one_layer, NO_HIDDEN_LAYER},
        {"norm", one_layer, NO_HIDDEN_LAYER},
        {"heads", model->layers + model_final_layers(model) == 1,
         "with --layers 1, whose one graph layer has --out-heads"},
        {"out-heads", model->post_layers > 0,
         "with --post-layers, since a dense layer is then last"},
        {"out-heads", model->jk != JK_NONE, "with --jk, since a dense layer is then last"},
        {"structure-dim", model->structure.kind != STRUCTURE_SPECTRAL,
         "without --structure spectral"},
        {"init-nodes", options->init == NULL, "without --init"},
        {"batch-size", !sampled, without_fanouts},
        {"eval-fanouts", !sampled, without_fanouts},
        {"features-on", !sampled, without_fanouts},
        {"feature-cache", !sampled, without_fanouts},
        {"feature-cache", options->features_on != FEATURES_ON_HOST, "without --features-on host"},
        {"stale-warmup", options->stale == 1, without_stale},
        {"stale-gradients", options->stale == 1, without_stale},
        {"stale-gradients", drifts, "with --stale auto, which always covers the gradients"},
        {"halo-bits", drifts, "with --stale auto, whose differences have fewer bits"},
        {"stale-drift", !drifts, "without --stale auto"},
    };
    return find_reason(rules, COUNT_OF(rules), name);
}

static const char *reason_in_task(const TrainOptions *options, const Schema *data,
                                  const char *name) {
    const Task *task = task_of(data);
    if (task == NULL)
        return NULL;
    bool is_regression = schema_is_regression(data);
    const char *no_classes = "in a regression, which has no classes";
    const char *no_score = is_regression
                               ? "where it names a score of classes, which a regression lacks"
                               : "where it names a score of a regression, which classes lack";
    const Rule rules[] = {
        {"loss", !is_regression, "unless the task is a regression"},
        {"class-weight", is_regression, no_classes},
        {"pos-weight", is_regression, no_classes},
        {"threshold", is_regression, no_classes},
        {"tune-threshold", is_regression, no_classes},
        {"select", !task_offers(task, (Metric)options->select), no_score},
        {"metrics", (options->metrics & ~(task->metrics | task->optional)) != 0, no_score},
    };
    return find_reason(rules, COUNT_OF(rules), name);
}

static const char *reason_in_data(const TrainOptions *options, const Schema *data,
                                  const char *name) {
    const char *why = reason_in_task(options, data, name);
    if (why != NULL)
        return why;
    bool one_layer = model_layer_count(&options->model) == 1;
    bool has_structure = options->model.structure.kind != STRUCTURE_NONE;
    bool is_plain = data->features > 0 || (has_structure && data->node_types == 0);
    bool aggregates_once = one_layer && is_plain &&
                           model_type(&options->model)->order == ORDER_AGGREGATE_FIRST &&
                           options->fanouts == NULL && aggregation_is_constant(options);
    const char *once = "with --layers 1, whose one aggregation of the features is made only once";
    const char *no_embeddings = "with --structure, which takes the place of learned embeddings";
    const char *all_have = "where all nodes have features",
               *none_has = "where no node has features";
    const Rule rules[] = {
        /* Elsewhere it is the width of the learned inputs. */
        {"hidden", lacks_hidden_rows(&options->model) && is_plain, NO_HIDDEN_LAYER},
        {"embedding-dim", data->features > 0, all_have},
        {"embedding-dim", is_plain, no_embeddings},
        {"sparse-lr", !schema_lacks_features(data), all_have},
        {"sparse-lr", has_structure, no_embeddings},
        {"normalize-features", feature_columns(data) + edge_features_used(options, data) == 0,
         none_has},
        {"no-edge-features", data->edge_features == 0, "where the edges have none"},
        {"feature-cache", feature_columns(data) == 0 && !has_structure, none_has},
        {"halo-bits", aggregates_once, once},
        {"stale", aggregates_once, once},
        {"stale-drift", aggregates_once, once},
        {"stale-warmup", aggregates_once, once},
        {"stale-gradients", aggregates_once, once},
    };
    return find_reason(rules, COUNT_OF(rules), name);
}

/* Returns whether it told. `why` may be NULL. */
static bool tell(const OptionValues *training, const char *name, const char *why) {
    if (why == NULL || !options_given(training, name))
        return false;
    log_notice("--%s has no effect %s", name, why);
    return true;
}

/* These keep their values, since --epochs may grow when the run is resumed. */
static void tell_of_too_few_epochs(const OptionValues *training) {
    const TrainOptions *options = training->values;
    const Rule rules[] = {
        {"schedule",
         options->optimizer.schedule != SCHEDULE_CONSTANT && options->epochs > 0 &&
             options->optimizer.warmup >= options->epochs,
         "where --warmup takes all epochs"},
        {"save-gradients", options->epochs == 0, "with --epochs 0"},
        {"patience",
         options->eval_every + round_up(options->patience, options->eval_every) >= options->epochs,
         "here: no evaluation before the last of --epochs is that long after the first"},
    };
    for (int i = 0; i < COUNT_OF(rules); i++)
        (void)tell(training, rules[i].name, rules[i].idle ? rules[i].why : NULL);
}

void idle_options_drop(OptionValues *training, Precision precision) {
    const TrainOptions *options = training->values;
    for (int i = 0; i < training->group->count; i++) {
        const char *name = training->group->options[i].name;
        if (tell(training, name, reason_in_options(options, name, &(Reason){0})))
            options_reset(training, name);
    }
    if (options->halo_bits == HALO_16 && type_is_half(precision_rows_type(precision)) &&
        tell(training, "halo-bits", "where --precision has 16 bits already"))
        options_reset(training, "halo-bits");
    tell_of_too_few_epochs(training);
}

void idle_options_notice_on_data(const OptionValues *training, const Schema *data, bool on_gpu) {
    for (int i = 0; i < training->group->count; i++) {
        const char *name = training->group->options[i].name;
        const char *why = reason_in_data(training->values, data, name);
        bool lacks_gpu = !on_gpu && strcmp(name, "feature-cache") == 0;
        (void)tell(training, name, lacks_gpu ? "on the CPU" : why);
    }
}

bool idle_options_include(const OptionValues *training, const Schema *data, const char *name) {
    /* Other values of these would have an effect. */
    if (strcmp(name, "select") == 0 || strcmp(name, "metrics") == 0)
        return false;
    return reason_in_options(training->values, name, &(Reason){0}) != NULL ||
           (data != NULL && reason_in_data(training->values, data, name) != NULL);
}
