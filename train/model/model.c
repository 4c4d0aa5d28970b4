#include "train/model/model.h"
#include "train/plan/label_rows.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/ops.h"
#include "train/comm/comm.h"
#include "train/engine/streams.h"
#include "train/model/layers/layer.h"

const char *const ACTIVATION_NAMES[] = {"relu", "elu", NULL};
const char *const NORM_NAMES[] = {"none", "layer", "batch", NULL};
const char *const AGGREGATE_NAMES[] = {"mean", "sum", "max", NULL};
const char *const JK_NAMES[] = {"none", "cat", "max", "sum", NULL};

enum { ALIGNED_FLOATS = 4 };

static int64_t floats_declared(const Model *model) {
    if (model->parameter_count == 0)
        return 0;
    const NamedParameter *last = &model->parameters[model->parameter_count - 1];
    return round_up(last->offset + last->count, ALIGNED_FLOATS);
}

NamedParameter *declare_parameter(Module module, Parameter *parameter, const char *leaf,
                                  H5Shape shape, double bound) {
    Model *model = module.model;
    NamedParameter named = {.shape = shape,
                            .offset = floats_declared(model),
                            .count = 1,
                            .bound = bound,
                            .parameter = parameter};
    int length = module.index < 0
                     ? snprintf(named.name, sizeof named.name, "%s.%s", module.list, leaf)
                     : snprintf(named.name, sizeof named.name, "%s.%lld.%s", module.list,
                                (long long)module.index, leaf);
    REQUIRE(length < (int)sizeof named.name);
    for (int axis = 0; axis < shape.rank; axis++)
        named.count *= shape.dims[axis];
    model->parameters = memory_reserve(model->parameters, &model->parameter_capacity,
                                       model->parameter_count + 1, sizeof named);
    model->parameters[model->parameter_count] = named;
    return &model->parameters[model->parameter_count++];
}

/* Where layer k of the stack, or its norm, stands in the state_dict. */
static Module module_of(Model *model, int64_t k, bool norm) {
    int64_t pre = model_graph_start(&model->spec), convs = model->spec.layers;
    if (k < model->spec.pre_linear)
        return (Module){model, "pre_linear", k};
    if (k < pre)
        return (Module){model, norm ? "pre_norms" : "pre", k - model->spec.pre_linear};
    if (k < pre + convs)
        return (Module){model, norm ? "norms" : "convs", k - pre};
    int64_t post = k - pre - convs - (model->spec.jk != JK_NONE);
    if (post < 0)
        return (Module){model, norm ? "lin_norm" : "lin", -1};
    return (Module){model, norm ? "post_norms" : "post", post};
}

static void declare_layer(Model *model, int k, const Schema *data) {
    const ModelSpec *spec = &model->spec;
    Layer *layer = &model->layers[k];
    int conv = k - model_graph_start(spec);
    bool is_conv = conv >= 0 && conv < spec->layers;
    layer->type = is_conv ? model_type(spec) : &dense_layer;
    layer->is_last = k == model->layer_count - 1;
    layer->is_bare = k < spec->pre_linear;
    layer->edge_features = layer->type->aggregation.uses_edge_features ? data->edge_features : 0;
    if (layer->type->state_size > 0)
        layer->state = NEW_ZEROED(char, (int64_t)layer->type->state_size);
    layer->type->declare(module_of(model, k, false), layer);
    if (is_conv && spec->residual)
        declare_linear((Module){model, "res", conv}, layer, &layer->own[layer->own_count++],
                       "weight", "bias");
    if (layer->is_last || layer->is_bare || spec->norm == NORM_NONE)
        return;
    Module module = module_of(model, k, true);
    layer->norm.kind = (NormKind)spec->norm;
    declare_parameter(module, &layer->norm.weight, "weight", H5_VECTOR(layer->out), 0)->centre = 1;
    declare_parameter(module, &layer->norm.bias, "bias", H5_VECTOR(layer->out), 0);
}

static void declare_running_statistics(Model *model, int k) {
    NormParameters *norm = &model->layers[k].norm;
    H5Shape shape = H5_VECTOR(model->layers[k].out);
    declare_parameter(module_of(model, k, true), &norm->running_mean, "running_mean", shape, 0);
    declare_parameter(module_of(model, k, true), &norm->running_variance, "running_var", shape, 0)
        ->centre = 1;
}

static Tensor view_of(Tensor flat, const NamedParameter *named) {
    int64_t rows = named->shape.rank > 1 ? named->shape.dims[0] : 1;
    rows = named->axes == AXES_REVERSED ? named->count / rows : rows;
    Tensor view = tensor_packed(TYPE_F32, rows, named->count / rows);
    view.data = tensor_address(flat, 0, named->offset);
    return view;
}

bool model_heads_fit(const ModelSpec *spec) {
    return !layer_type_takes(model_type(spec), "heads") ||
           spec->layers + model_final_layers(spec) == 1 || spec->hidden % spec->heads == 0;
}

void model_notice_unused_weights(const RankGraph *graph, const ModelSpec *spec) {
    Aggregation aggregation = model_type(spec)->aggregation;
    if (graph->set.weighted && aggregation.uses_edges && !model_uses_weights(spec))
        log_notice("%s does not use the graph's edge weights; only %s does",
                   MODEL_NAMES[spec->kind], models_using_weights().text);
}

void model_merge_relations(RankGraph *graph, const ModelSpec *spec) {
    Aggregation aggregation = model_type(spec)->aggregation;
    bool reads_edges = aggregation.uses_edges || graph->shard.edge_attr != NULL;
    if (graph->shard.edge_types == NULL || !reads_edges || aggregation.by_relation)
        return;
    log_notice("%s takes all relations as one; only %s tells them apart", MODEL_NAMES[spec->kind],
               models_using_relations().text);
    rank_graph_merge_relations(graph);
}

ElementType model_choose_rows_type(const Engine *engine, const RankGraph *graph,
                                   const ModelSpec *spec) {
    enum { MOST_GROWTH = 128 }; /* which leaves room for numbers up to 500 */
    const Accelerator *accelerator = engine->device.backend->accelerator;
    ElementType type = precision_rows_type(engine->precision);
    if (type != TYPE_F16 || !aggregation_sums(model_type(spec)->aggregation))
        return type;
    const Shard *shard = &graph->shard;
    double most[] = {0, accelerator != NULL && !accelerator->has_bf16()};
    for (int32_t node = 0; node < shard->nodes; node++)
        most[0] = fmax(most[0], (double)(shard->offsets[node + 1] - shard->offsets[node]));
    comm_max_numbers(most, COUNT_OF(most));
    /* A norm undoes each layer's growth. */
    if (pow(most[0] + 1, spec->norm == NORM_NONE ? (double)spec->layers : 1) <= MOST_GROWTH)
        return type;
    bool lacks_bf16 = most[1] > 0;
    log_notice("sums over a node with %s in-edges could overflow fp16%s",
               text_count((int64_t)most[0]).text,
               lacks_bf16 ? ", and a GPU here has no bf16; if they do, use --precision fp32"
                          : ", so this model's rows are bf16");
    return lacks_bf16 ? TYPE_F16 : TYPE_BF16;
}

int64_t parameter_place(const NamedParameter *named, int64_t index) {
    if (named->axes == AXES_SAME)
        return index;
    int64_t last = named->shape.dims[named->shape.rank - 1],
            before = named->shape.dims[named->shape.rank - 2];
    int64_t matrix = index / (before * last),
            swapped = index % last * before + index / last % before;
    return named->axes == AXES_REVERSED ? swapped * (named->count / (before * last)) + matrix
                                        : matrix * before * last + swapped;
}

/* Returns the width of the input. */
static int64_t declare_input(Model *model, const Schema *data) {
    model->has_plain_input = data->features > 0;
    if (model->has_plain_input)
        return data->features;
    int64_t width = model->spec.embedding_dim > 0 ? model->spec.embedding_dim : model->spec.hidden;
    model->stack.projections = NEW_ZEROED(Projection, data->node_types);
    model->stack.fixed_types = NEW_ZEROED(bool, data->node_types);
    model->stack.learns_input = data->node_types == 0;
    for (int32_t type = 0; type < data->node_types; type++) {
        Layer shape = {.in = data->type_features[type], .out = width};
        if (shape.in > 0 && shape.in != width)
            declare_linear((Module){model, "inputs", type}, &shape, &model->stack.projections[type],
                           "weight", "bias");
        model->stack.fixed_types[type] = shape.in == width;
        model->stack.learns_input |= !model->stack.fixed_types[type];
    }
    return width;
}

static void describe_stack(Model *model) {
    Stack *stack = &model->stack;
    stack->model = model;
    stack->layers = NEW_ARRAY(LayerShape, model->layer_count);
    stack->layer_count = model->layer_count;
    stack->aggregation = model_type(&model->spec)->aggregation;
    stack->aggregation.adds_loops |= model->spec.self_loops;
    stack->aggregation.edge_features = model->layers[model_graph_start(&model->spec)].edge_features;
    stack->graph_end = (int)(model_graph_start(&model->spec) + model->spec.layers);
    for (int k = 0; k < model->layer_count; k++) {
        const Layer *layer = &model->layers[k];
        bool uses_edges = layer->type->aggregation.uses_edges;
        stack->layers[k] =
            (LayerShape){.aggregation = uses_edges ? stack->aggregation : (Aggregation){0},
                         .order = layer->type->order,
                         .cost = layer->type->cost,
                         .in = layer->in,
                         .out = layer->out,
                         .transformed = layer->neighbours.weight.value.rows,
                         .reads_own_rows = layer->own_count > 0,
                         .has_inner_rows = layer->type->has_inner_rows,
                         .has_norm = layer->norm.kind != NORM_NONE,
                         .is_rectified = !layer->is_last && !layer->is_bare &&
                                         model->spec.activation == ACTIVATION_RELU,
                         .has_batch_norm = layer->norm.kind == NORM_BATCH};
    }
}

Status model_build(Model *model, const Device *device, const ModelSpec *spec, const Schema *data,
                   int32_t mean_columns) {
    REQUIRE(model_heads_fit(spec));
    *model = (Model){.spec = *spec, .layer_count = model_layer_count(spec)};
    model->stack.relations = data->edge_types > 0 ? data->edge_types : 1;
    model->layers = NEW_ZEROED(Layer, model->layer_count);
    int64_t features = declare_input(model, data) + mean_columns, classes = data->classes;
    model->stack.mean_columns = mean_columns;
    model->stack.label_columns = spec->label_input > 0 ? label_input_columns(data) : 0;
    for (int k = 0; k < model->layer_count; k++) {
        model->layers[k].in =
            k == 0 ? features + model->stack.label_columns : model_hidden_input(spec, k);
        model->layers[k].out = k == model->layer_count - 1 ? classes : spec->hidden;
        model->layers[k].first_value = floats_declared(model);
        declare_layer(model, k, data);
    }
    model->trained = floats_declared(model);
    for (int k = 0; k < model->layer_count; k++) {
        Layer *layer = &model->layers[k];
        if (layer->norm.kind == NORM_BATCH)
            declare_running_statistics(model, k);
        if (layer->type->declare_buffers != NULL)
            layer->type->declare_buffers(module_of(model, k, false), layer);
    }

    Tensor values = tensor_packed(TYPE_F32, 1, floats_declared(model));
    Tensor gradients = tensor_packed(TYPE_F32, 1, model->trained + AFTER_GRADIENTS);
    TRY(device_try_tensor(device, values, false, &model->values));
    TRY(device_try_tensor(device, gradients, false, &model->gradients));
    ops_zero(device, model->gradients);
    for (int64_t i = 0; i < model->parameter_count; i++) {
        const NamedParameter *named = &model->parameters[i];
        named->parameter->value = view_of(model->values, named);
        if (named->offset < model->trained)
            named->parameter->gradient = view_of(model->gradients, named);
    }
    for (Layer *layer = model->layers; layer < model->layers + model->layer_count; layer++)
        if (layer->type->make_constants != NULL)
            layer->type->make_constants(layer, device);
    describe_stack(model);
    return STATUS_OK;
}

void model_free(Model *model, const Device *device) {
    for (int k = 0; k < model->layer_count; k++) {
        Layer *layer = &model->layers[k];
        if (layer->type->free_constants != NULL)
            layer->type->free_constants(layer, device);
        free(layer->state);
    }
    device_free(device, &model->values);
    device_free(device, &model->gradients);
    free(model->layers);
    free(model->stack.layers);
    free(model->stack.projections);
    free(model->stack.fixed_types);
    free(model->parameters);
    *model = (Model){0};
}

void model_initial_values(const Model *model, int64_t seed, float *values) {
    memset(values, 0, (size_t)tensor_bytes(model->values));
    for (int64_t i = 0; i < model->parameter_count; i++) {
        const NamedParameter *named = &model->parameters[i];
        /* Keyed by name, so that an option that adds parameters leaves the others as they were. */
        uint64_t key = stream_key(seed, STREAM_WEIGHTS);
        for (const char *letter = named->name; *letter != '\0'; letter++)
            key = random_at(key, (unsigned char)*letter);
        for (int64_t at = 0; at < named->count; at++)
            values[named->offset + at] =
                (float)(named->centre + (2 * random_unit(random_at(key, at)) - 1) * named->bound);
    }
}
