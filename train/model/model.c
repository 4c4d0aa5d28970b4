#include "train/model/model.h"

#include <math.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/ops.h"
#include "train/engine/streams.h"

const char *const MODEL_NAMES[] = {"gcn", "cachedgcn", "sage", "gat", "rgcn", NULL};
const char *const ACTIVATION_NAMES[] = {"relu", "elu", NULL};
const char *const NORM_NAMES[] = {"none", "layer", "batch", NULL};

enum { ALIGNED_FLOATS = 4 };

static int64_t floats_declared(const Model *model) {
    if (model->parameter_count == 0)
        return 0;
    const NamedParameter *last = &model->parameters[model->parameter_count - 1];
    return round_up(last->offset + last->count, ALIGNED_FLOATS);
}

/* One of a PyTorch ModuleList: "convs", 2. */
typedef struct {
    Model *model;
    const char *list;
    int64_t index;
} Module;

static NamedParameter *declare(Module module, Parameter *parameter, const char *leaf, H5Shape shape,
                               double bound) {
    Model *model = module.model;
    NamedParameter named = {.shape = shape,
                            .offset = floats_declared(model),
                            .count = 1,
                            .bound = bound,
                            .parameter = parameter};
    int length = snprintf(named.name, sizeof named.name, "%s.%lld.%s", module.list,
                          (long long)module.index, leaf);
    REQUIRE(length < (int)sizeof named.name);
    for (int axis = 0; axis < shape.rank; axis++)
        named.count *= shape.dims[axis];
    model->parameters = memory_reserve(model->parameters, &model->parameter_capacity,
                                       model->parameter_count + 1, sizeof named);
    model->parameters[model->parameter_count] = named;
    return &model->parameters[model->parameter_count++];
}

static double glorot(int64_t rows, int64_t columns) {
    return sqrt(6 / (double)(rows + columns));
}

/* As torch.nn.Linear. `bias` may be NULL. */
static void declare_linear(Module module, const Layer *layer, Projection *linear,
                           const char *weight, const char *bias) {
    double bound = 1 / sqrt((double)layer->in);
    declare(module, &linear->weight, weight, H5_MATRIX(layer->out, layer->in), bound);
    if (bias != NULL)
        declare(module, &linear->bias, bias, H5_VECTOR(layer->out), bound);
}

/* As PyG's GCNConv, and the same part of GATConv. */
static void declare_glorot(Module module, Layer *layer, int64_t width) {
    declare(module, &layer->neighbours.weight, "lin.weight", H5_MATRIX(width, layer->in),
            glorot(width, layer->in));
    if (!module.model->spec.no_bias)
        declare(module, &layer->neighbours.bias, "bias", H5_VECTOR(layer->out), 0);
}

static void make_averaging(AttentionParameters *attention, const Device *device, int64_t width) {
    int64_t all = attention->heads * width;
    float *average = NEW_ZEROED(float, width *all), *spread = NEW_ZEROED(float, all *width);
    for (int64_t column = 0; column < all; column++)
        average[column % width * all + column] = spread[column * width + column % width] =
            1 / (float)attention->heads;
    attention->average = device_tensor_from(device, tensor_packed(TYPE_F32, width, all), average);
    attention->spread = device_tensor_from(device, tensor_packed(TYPE_F32, all, width), spread);
    free(average);
    free(spread);
}

static void declare_gat(Module module, Layer *layer, const Device *device, bool last) {
    AttentionParameters *attention = &layer->attention;
    int64_t heads = attention->heads =
        last ? module.model->spec.out_heads : module.model->spec.heads;
    int64_t width = last ? layer->out : layer->out / heads;
    declare_glorot(module, layer, heads * width);
    H5Shape shape = {3, {1, heads, width}};
    declare(module, &attention->source_vector, "att_src", shape, glorot(heads, width));
    declare(module, &attention->target_vector, "att_dst", shape, glorot(heads, width));
    if (last && heads > 1)
        make_averaging(attention, device, width);
}

/* As PyG's RGCNConv, which multiplies from the other side. */
static void declare_rgcn(Module module, Layer *layer) {
    const ModelSpec *spec = &module.model->spec;
    RelationParameters *parameters = &layer->relations;
    int64_t relations = module.model->relations;
    double bound = glorot(layer->in, layer->out);
    H5Shape shape = {3, {spec->bases > 0 ? spec->bases : relations, layer->in, layer->out}};
    if (spec->bases > 0) {
        declare(module, &parameters->bases, "weight", shape, bound)->axes = AXES_REVERSED;
        declare(module, &parameters->mixtures, "comp", H5_MATRIX(relations, spec->bases),
                glorot(relations, spec->bases));
    } else {
        declare(module, &parameters->weights, "weight", shape, bound)->axes = AXES_LAST_TWO_SWAPPED;
    }
    Projection *root = &layer->own[layer->own_count++];
    declare(module, &root->weight, "root", H5_MATRIX(layer->in, layer->out), bound)->axes =
        AXES_REVERSED;
    if (!spec->no_bias)
        declare(module, &root->bias, "bias", H5_VECTOR(layer->out), 0);
}

static void declare_conv(Module module, Layer *layer, const Device *device, bool last) {
    const ModelSpec *spec = &module.model->spec;
    if (spec->kind == MODEL_GAT) {
        layer->kind = LAYER_GAT;
        declare_gat(module, layer, device, last);
    } else if (spec->kind == MODEL_RGCN) {
        layer->kind = LAYER_RGCN;
        declare_rgcn(module, layer);
    } else if (spec->kind == MODEL_SAGE) {
        layer->kind = LAYER_SAGE;
        declare_linear(module, layer, &layer->neighbours, "lin_l.weight",
                       spec->no_bias ? NULL : "lin_l.bias");
        declare_linear(module, layer, &layer->own[layer->own_count++], "lin_r.weight", NULL);
    } else {
        layer->kind = LAYER_GCN;
        declare_glorot(module, layer, layer->out);
    }
    module.list = "res";
    if (spec->residual)
        declare_linear(module, layer, &layer->own[layer->own_count++], "weight", "bias");
}

/* Where layer k of the stack, or its norm, stands in the state_dict. */
static Module module_of(Model *model, int64_t k, bool norm) {
    int64_t pre = model->spec.pre_layers, convs = model->spec.layers;
    if (k < pre)
        return (Module){model, norm ? "pre_norms" : "pre", k};
    if (k < pre + convs)
        return (Module){model, norm ? "norms" : "convs", k - pre};
    return (Module){model, norm ? "post_norms" : "post", k - pre - convs};
}

static void declare_layer(Model *model, const Device *device, int k) {
    const ModelSpec *spec = &model->spec;
    Layer *layer = &model->layers[k];
    bool last = k == model->layer_count - 1;
    if (k >= spec->pre_layers && k < spec->pre_layers + spec->layers)
        declare_conv(module_of(model, k, false), layer, device, last);
    else
        declare_linear(module_of(model, k, false), layer, &layer->own[layer->own_count++], "weight",
                       "bias");
    if (last || spec->norm == NORM_NONE)
        return;
    Module module = module_of(model, k, true);
    layer->norm.kind = (NormKind)spec->norm;
    declare(module, &layer->norm.weight, "weight", H5_VECTOR(layer->out), 0)->centre = 1;
    declare(module, &layer->norm.bias, "bias", H5_VECTOR(layer->out), 0);
}

static void declare_running_statistics(Model *model, int k) {
    NormParameters *norm = &model->layers[k].norm;
    H5Shape shape = H5_VECTOR(model->layers[k].out);
    declare(module_of(model, k, true), &norm->running_mean, "running_mean", shape, 0);
    declare(module_of(model, k, true), &norm->running_variance, "running_var", shape, 0)->centre =
        1;
}

static Tensor view_of(Tensor flat, const NamedParameter *named) {
    int64_t rows = named->shape.rank > 1 ? named->shape.dims[0] : 1;
    rows = named->axes == AXES_REVERSED ? named->count / rows : rows;
    Tensor view = tensor_packed(TYPE_F32, rows, named->count / rows);
    view.data = tensor_address(flat, 0, named->offset);
    return view;
}

bool model_heads_fit(const ModelSpec *spec) {
    return spec->kind != MODEL_GAT || spec->layers + spec->post_layers == 1 ||
           spec->hidden % spec->heads == 0;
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
    model->projections = NEW_ZEROED(Projection, data->node_types);
    model->fixed_types = NEW_ZEROED(bool, data->node_types);
    model->learns_input = data->node_types == 0;
    for (int32_t type = 0; type < data->node_types; type++) {
        Layer shape = {.in = data->type_features[type], .out = width};
        if (shape.in > 0 && shape.in != width)
            declare_linear((Module){model, "inputs", type}, &shape, &model->projections[type],
                           "weight", "bias");
        model->fixed_types[type] = shape.in == width;
        model->learns_input |= !model->fixed_types[type];
    }
    return width;
}

void model_build(Model *model, const Device *device, const ModelSpec *spec, const Schema *data) {
    REQUIRE(model_heads_fit(spec));
    *model = (Model){.spec = *spec, .layer_count = model_layer_count(spec)};
    model->relations = data->edge_types > 0 ? data->edge_types : 1;
    model->layers = NEW_ZEROED(Layer, model->layer_count);
    int64_t features = declare_input(model, data), classes = data->classes;
    for (int k = 0; k < model->layer_count; k++) {
        model->layers[k].in = k == 0 ? features : spec->hidden;
        model->layers[k].out = k == model->layer_count - 1 ? classes : spec->hidden;
        model->layers[k].first_value = floats_declared(model);
        declare_layer(model, device, k);
    }
    model->trained = floats_declared(model);
    for (int k = 0; k < model->layer_count; k++)
        if (model->layers[k].norm.kind == NORM_BATCH)
            declare_running_statistics(model, k);

    model->values = device_tensor(device, tensor_packed(TYPE_F32, 1, floats_declared(model)));
    model->gradients =
        device_tensor(device, tensor_packed(TYPE_F32, 1, model->trained + AFTER_GRADIENTS));
    ops_zero(device, model->gradients);
    for (int64_t i = 0; i < model->parameter_count; i++) {
        const NamedParameter *named = &model->parameters[i];
        named->parameter->value = view_of(model->values, named);
        if (named->offset < model->trained)
            named->parameter->gradient = view_of(model->gradients, named);
    }
}

void model_free(Model *model, const Device *device) {
    for (int k = 0; k < model->layer_count; k++) {
        device_free(device, &model->layers[k].attention.average);
        device_free(device, &model->layers[k].attention.spread);
    }
    device_free(device, &model->values);
    device_free(device, &model->gradients);
    free(model->layers);
    free(model->projections);
    free(model->fixed_types);
    free(model->parameters);
    *model = (Model){0};
}

float *model_initial_values(const Model *model, int64_t seed) {
    float *values = NEW_ZEROED(float, model->values.columns);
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
    return values;
}
