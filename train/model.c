#include "train/model.h"

#include <math.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/ops.h"
#include "train/streams.h"

const char *const MODEL_NAMES[] = {"gcn", "cachedgcn", NULL};
const char *const ACTIVATION_NAMES[] = {"relu", "elu", NULL};

enum { ALIGNED_FLOATS = 4 };

static int64_t floats_declared(const Model *model) {
    if (model->parameter_count == 0)
        return 0;
    const NamedParameter *last = &model->parameters[model->parameter_count - 1];
    return round_up(last->offset + last->count, ALIGNED_FLOATS);
}

static void declare(Model *model, Parameter *parameter, const char *module, int index,
                    const char *leaf, H5Shape shape, double bound) {
    NamedParameter named = {
        .shape = shape, .offset = floats_declared(model), .bound = bound, .parameter = parameter};
    int length = snprintf(named.name, sizeof named.name, "%s.%d.%s", module, index, leaf);
    REQUIRE(length < (int)sizeof named.name);
    named.count = shape.dims[0] * (shape.rank == 2 ? shape.dims[1] : 1);
    model->parameters = memory_reserve(model->parameters, &model->parameter_capacity,
                                       model->parameter_count + 1, sizeof named);
    model->parameters[model->parameter_count++] = named;
}

/* As torch.nn.Linear. */
static void declare_linear(Model *model, Layer *layer, const char *module, int index) {
    Projection *linear = &layer->own[layer->own_count++];
    double bound = 1 / sqrt((double)layer->in);
    declare(model, &linear->weight, module, index, "weight", H5_MATRIX(layer->out, layer->in),
            bound);
    declare(model, &linear->bias, module, index, "bias", H5_VECTOR(layer->out), bound);
}

/* As PyG's GCNConv. */
static void declare_gcn(Model *model, Layer *layer, int index) {
    double glorot = sqrt(6 / (double)(layer->in + layer->out));
    declare(model, &layer->neighbours.weight, "convs", index, "lin.weight",
            H5_MATRIX(layer->out, layer->in), glorot);
    if (!model->spec.no_bias)
        declare(model, &layer->neighbours.bias, "convs", index, "bias", H5_VECTOR(layer->out), 0);
}

static Tensor view_of(Tensor flat, const NamedParameter *named) {
    int64_t rows = named->shape.rank == 2 ? named->shape.dims[0] : 1;
    Tensor view = tensor_packed(TYPE_F32, rows, named->count / rows);
    view.data = tensor_address(flat, 0, named->offset);
    return view;
}

void model_build(Model *model, const Device *device, const ModelSpec *spec, int64_t features,
                 int64_t classes) {
    *model = (Model){.spec = *spec, .layer_count = (int)spec->layers};
    model->layers = NEW_ZEROED(Layer, model->layer_count);
    for (int k = 0; k < model->layer_count; k++) {
        Layer *layer = &model->layers[k];
        layer->in = k == 0 ? features : spec->hidden;
        layer->out = k == model->layer_count - 1 ? classes : spec->hidden;
        declare_gcn(model, layer, k);
        if (spec->residual)
            declare_linear(model, layer, "res", k);
    }

    int64_t floats = floats_declared(model);
    model->values = device_tensor(device, tensor_packed(TYPE_F32, 1, floats));
    model->gradients = device_tensor(device, tensor_packed(TYPE_F32, 1, floats + 1));
    ops_zero(device, model->gradients);
    for (int64_t i = 0; i < model->parameter_count; i++) {
        const NamedParameter *named = &model->parameters[i];
        *named->parameter =
            (Parameter){view_of(model->values, named), view_of(model->gradients, named)};
    }
}

void model_free(Model *model, const Device *device) {
    device_free(device, &model->values);
    device_free(device, &model->gradients);
    free(model->layers);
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
        for (int64_t at = 0; named->bound > 0 && at < named->count; at++)
            values[named->offset + at] =
                (float)((2 * random_unit(random_at(key, at)) - 1) * named->bound);
    }
    return values;
}
