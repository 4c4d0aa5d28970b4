#include "api/search/cost.h"

#include <math.h>

#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/input/feature_groups.h"
#include "train/task/task.h"

/* Seconds for one multiply-add of a dense product, for one value that an edge carries, and for one
 * value of a layer's input or output, each with its backward pass. */
static const double PRODUCT = 2.2e-11, GATHER = 1.5e-10, ELEMENT = 1.7e-9;
/* A product skips zeros, at this many times the cost for each of the other values. */
static const double SPARSE_FACTOR = 4;
static const double ATTENTION_FACTOR = 4, EVALUATION_SHARE = 0.45;

DataShape data_shape_of_set(const PartSet *set) {
    DataShape shape = {&set->schema, set->nodes, set->edges, .density = 1};
    for (int32_t part = 0; part < set->parts; part++) {
        shape.train_nodes += set->counts[part].split_nodes[SPLIT_TRAIN];
        shape.val_nodes += set->counts[part].split_nodes[SPLIT_VAL];
    }
    return shape;
}

typedef struct {
    int64_t values, nonzeros, width;
} FeatureCounts;

static void count_features(void *context, const int32_t *nodes, int32_t count, float *rows) {
    (void)nodes;
    FeatureCounts *counts = context;
    counts->values += count * counts->width;
    for (int64_t at = 0; at < count * counts->width; at++)
        counts->nonzeros += rows[at] != 0;
}

static bool is_imbalanced(const Schema *schema, const Targets *targets) {
    const LabelCounts *second = &targets->counts[SPLIT_TRAIN][schema->classes - 1];
    bool has_two = schema->classes == (schema_label_format(schema)->multilabel ? 1 : 2);
    return has_two &&
           2 * min_i64(second->positive, second->negative) <
               max_i64(second->positive, second->negative) &&
           task_of(schema)->scoring->can_select(schema, targets, METRIC_ROC_AUC);
}

Status data_shape_find(const TrainingData *data, DataShape *shape) {
    const Schema *schema = &data->graph.set.schema;
    FeatureCounts counts = {0};
    for (int i = 0; i < feature_group_count(schema); i++) {
        counts.width = feature_group(schema, i).width;
        TRY(comm_agree(
            feature_group_scan(&data->graph, feature_group(schema, i), count_features, &counts)));
    }
    comm_sum_integers(&counts.values, 1);
    comm_sum_integers(&counts.nonzeros, 1);
    *shape = data_shape_of_set(&data->graph.set);
    shape->train_nodes = data->targets.nodes[SPLIT_TRAIN];
    shape->val_nodes = data->targets.nodes[SPLIT_VAL];
    shape->density = (double)counts.nonzeros / (double)max_i64(counts.values, 1);
    shape->is_imbalanced = is_imbalanced(schema, &data->targets);
    return STATUS_OK;
}

/* The mean over the nodes. */
static double input_width(const ModelSpec *model, const DataShape *shape) {
    double features =
        (double)schema_feature_values(shape->schema, shape->nodes) / (double)shape->nodes;
    bool embeds = schema_lacks_features(shape->schema) && model->structure.kind == STRUCTURE_NONE;
    return features + (embeds ? (double)model->hidden : structure_width(model->structure)) +
           (model->label_input > 0 ? shape->schema->classes : 0);
}

double cost_epoch_seconds(const TrainOptions *options, const DataShape *shape) {
    const ModelSpec *model = &options->model;
    Aggregation aggregation = model_type(model)->aggregation;
    double nodes = (double)shape->nodes, edges = (double)shape->edges, seconds = 0;
    if (!aggregation.uses_edges && model->norm != NORM_BATCH)
        nodes = (double)shape->train_nodes;
    double in = input_width(model, shape);
    for (int k = 0; k < model_layer_count(model); k++) {
        double out =
            (double)(k == model_layer_count(model) - 1 ? shape->schema->classes : model->hidden);
        int conv = k - model_graph_start(model);
        bool is_conv = conv >= 0 && conv < model->layers,
             gathers = is_conv && aggregation.uses_edges;
        double products = 1 + (is_conv && model->residual) + (gathers && !aggregation.adds_loops) +
                          (gathers && aggregation.by_relation ? fmin(edges / nodes, 2) : 0);
        double share = k == 0 && shape->density > 0 ? fmin(SPARSE_FACTOR * shape->density, 1) : 1;
        seconds += nodes * (PRODUCT * products * share * in * out +
                            ELEMENT * out * (model->norm != NORM_NONE ? 2 : 1));
        if (k == 0)
            seconds += nodes * in * ELEMENT / 2;
        if (gathers)
            seconds +=
                GATHER * edges * (aggregation.per_edge ? ATTENTION_FACTOR * out : fmin(in, out));
        in = out;
    }
    return seconds * (1 + EVALUATION_SHARE / (double)options->eval_every);
}

double cost_bytes(const TrainOptions *options, const DataShape *shape) {
    const ModelSpec *model = &options->model;
    double tensors = 2 + model_layer_count(model) * (model->norm != NORM_NONE ? 3 : 2);
    double row =
        2 * (input_width(model, shape) + shape->schema->classes) + tensors * (double)model->hidden;
    return sizeof(float) * (row * (double)shape->nodes + 4 * (double)shape->edges);
}
