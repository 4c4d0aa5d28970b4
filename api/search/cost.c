#include "api/search/cost.h"

#include <math.h>

#include "base/numbers.h"
#include "train/input/feature_groups.h"
#include "train/plan/label_rows.h"
#include "train/run/trainer.h"
#include "train/task/task.h"

/* Seconds for one multiply-add of a dense product, for one value that an edge carries, and for one
 * value of a layer's input or output, each with its backward pass. */
static const double PRODUCT = 2.2e-11, GATHER = 1.5e-10, ELEMENT = 1.7e-9;
/* A product skips zeros, at this many times the cost for each of the other values. */
static const double SPARSE_FACTOR = 4;
/* An edge's value costs so many times more in attention, and in a maximum. */
static const double ATTENTION_FACTOR = 4, MAXIMUM_FACTOR = 2;
static const double EVALUATION_SHARE = 0.45;

DataShape data_shape_of_set(const PartSet *set) {
    DataShape shape = {&set->schema, set->nodes, set->edges, .density = 1};
    int64_t entries = parts_feature_entries(set, 0, set->parts, EVERY_TYPE);
    if (entries >= 0)
        shape.density =
            (double)entries / (double)max_i64(schema_feature_values(&set->schema, set->nodes), 1);
    for (int32_t part = 0; part < set->parts; part++) {
        shape.train_nodes += set->counts[part].split_nodes[SPLIT_TRAIN];
        shape.val_nodes += set->counts[part].split_nodes[SPLIT_VAL];
    }
    return shape;
}

static bool is_imbalanced(const Schema *schema, const Targets *targets) {
    const LabelCounts *second = &targets->counts[SPLIT_TRAIN][schema->classes - 1];
    bool has_two = schema->classes == (schema_label_format(schema)->multilabel ? 1 : 2);
    return has_two &&
           2 * min_i64(second->positive, second->negative) <
               max_i64(second->positive, second->negative) &&
           task_of(schema)->scoring->can_select(schema, targets, METRIC_ROC_AUC);
}

void data_shape_find(const TrainingData *data, DataShape *shape) {
    const Schema *schema = &data->graph.set.schema;
    *shape = data_shape_of_set(&data->graph.set);
    shape->train_nodes = data->targets.nodes[SPLIT_TRAIN];
    shape->val_nodes = data->targets.nodes[SPLIT_VAL];
    shape->is_imbalanced = is_imbalanced(schema, &data->targets);
}

/* The mean over the nodes. */
static double input_width(const TrainOptions *options, const DataShape *shape) {
    const ModelSpec *model = &options->model;
    double features =
        (double)schema_feature_values(shape->schema, shape->nodes) / (double)shape->nodes;
    int32_t added = added_input_width(options, shape->schema);
    return features + (model_embeds(model, shape->schema) ? (double)model->hidden : 0) + added +
           (model->label_input > 0 ? (double)label_input_columns(shape->schema) : 0);
}

/* The entries of a node's features where the first layer is likely to get those sparse, or else -1.
 */
static double sparse_entries_of_node(const TrainOptions *options, const DataShape *shape) {
    const ModelSpec *model = &options->model;
    int32_t added = added_input_width(options, shape->schema), width = shape->schema->features;
    double entries = shape->density * width + added;
    LayerShape layer = {.in = (int64_t)input_width(options, shape),
                        .out =
                            model_layer_count(model) > 1 ? model->hidden : shape->schema->classes};
    if (model_graph_start(model) == 0) {
        layer.aggregation = model_type(model)->aggregation;
        layer.order = model_type(model)->order;
    }
    layer.transformed = layer.out;
    FirstLayer first = {&layer, shape->schema->edge_types, shape->nodes, shape->edges};
    int64_t further_entries = 0;
    bool is_sparse = !options->dense_features && options->scaling != SCALING_STANDARD &&
                     input_may_be_sparse(&first, trainer_dense_use(options), &further_entries) &&
                     rows_suit_sparse(shape->nodes, width + added,
                                      (int64_t)(entries * (double)shape->nodes) + further_entries);
    return is_sparse ? entries : -1;
}

/* Attention then scores an edge from both ends' whole rows. */
static bool transforms_targets(const LayerType *type) {
    return type->transform != NULL;
}

static double edge_seconds(const LayerType *type, double in, double out, double features) {
    Aggregation aggregation = type->aggregation;
    if (aggregation.takes_max)
        return GATHER * MAXIMUM_FACTOR * in;
    if (!aggregation.per_edge)
        return GATHER * fmin(in, out);
    if (transforms_targets(type))
        return (GATHER * 2 * ATTENTION_FACTOR + 2 * PRODUCT * features) * out;
    return GATHER * ATTENTION_FACTOR * (out + features);
}

double cost_epoch_seconds(const TrainOptions *options, const DataShape *shape) {
    const ModelSpec *model = &options->model;
    const LayerType *type = model_type(model);
    Aggregation aggregation = type->aggregation;
    double nodes = (double)shape->nodes, edges = (double)shape->edges, seconds = 0;
    if (!aggregation.uses_edges && model->norm != NORM_BATCH)
        nodes = (double)shape->train_nodes;
    double in = input_width(options, shape), entries = sparse_entries_of_node(options, shape);
    for (int k = 0; k < model_layer_count(model); k++) {
        double out =
            (double)(k == model_layer_count(model) - 1 ? shape->schema->classes : model->hidden);
        int conv = k - model_graph_start(model);
        bool is_conv = conv >= 0 && conv < model->layers,
             gathers = is_conv && aggregation.uses_edges;
        /* GIN's second product is at the inner width, and so is its first. */
        if (is_conv && type->has_inner_rows) {
            seconds += nodes * (PRODUCT * (double)model->hidden + ELEMENT) * out;
            out = (double)model->hidden;
        }
        bool has_own = !aggregation_has_diagonal(aggregation) || transforms_targets(type);
        double products = 1 + (is_conv && model->residual) + (gathers && has_own) +
                          (gathers && aggregation.by_relation ? fmin(edges / nodes, 2) : 0);
        double share = k == 0 && shape->density > 0 ? fmin(SPARSE_FACTOR * shape->density, 1) : 1;
        seconds += nodes * (PRODUCT * products * share * in * out +
                            ELEMENT * out * (model->norm != NORM_NONE ? 2 : 1));
        if (k == 0)
            seconds += entries >= 0 ? (nodes * entries + products * in * out) * ELEMENT
                                    : nodes * in * ELEMENT / 2;
        if (gathers)
            seconds +=
                edges * edge_seconds(type, in, out, edge_features_used(options, shape->schema));
        /* Its output is joined, and the head's share of the gradient is added. */
        if (is_conv && model->jk != JK_NONE)
            seconds += nodes * ELEMENT * out / 2;
        in = (double)model_hidden_input(model, k + 1);
    }
    return seconds * (1 + EVALUATION_SHARE / (double)options->eval_every);
}

/* The numbers that the blocks hold for an edge. */
static double edge_values(const TrainOptions *options, const Schema *schema) {
    int32_t features =
        model_takes_edge_features(&options->model) ? edge_features_used(options, schema) : 0;
    double structure = features > 0 ? 6 : 4; /* a transpose finds the features by a 64-bit row */
    return structure * (options->dropout.edges > 0 ? 2 : 1) + features;
}

double cost_bytes(const TrainOptions *options, const DataShape *shape) {
    const ModelSpec *model = &options->model;
    double tensors = 2 + model_layer_count(model) * (model->norm != NORM_NONE ? 3 : 2);
    tensors += model->jk == JK_CAT ? (double)model->layers : 2 * (model->jk != JK_NONE);
    const LayerType *type = model_type(model);
    /* Each layer keeps its inner rows, its targets' rows, or its ties. */
    if (type->has_inner_rows || transforms_targets(type) || type->aggregation.takes_max)
        tensors += (double)model->layers;
    double in = input_width(options, shape), entries = sparse_entries_of_node(options, shape);
    /* An entry has an index and a value, in the rows and in their transpose. */
    double row = 2 * ((entries >= 0 ? 2 * entries : in) + shape->schema->classes) +
                 tensors * (double)model->hidden;
    /* Beside sparse rows, the first weights count: with gradients, moments and copies. */
    double weights = entries >= 0 ? 12 * in * (double)model->hidden : 0;
    return sizeof(float) * (row * (double)shape->nodes +
                            edge_values(options, shape->schema) * (double)shape->edges + weights);
}
