#include "train/model/layers/heads.h"

#include "base/memory.h"

const Heads *heads_choose(Module module, Layer *layer) {
    const ModelSpec *spec = &module.model->spec;
    Heads *heads = layer->state;
    heads->count = layer->is_last ? spec->out_heads : spec->heads;
    heads->width = layer->is_last ? layer->out : layer->out / heads->count;
    return heads;
}

void heads_declare_vector(Module module, const Layer *layer, Parameter *vector, const char *leaf) {
    const Heads *heads = layer->state;
    declare_parameter(module, vector, leaf, (H5Shape){3, {1, heads->count, heads->width}},
                      glorot_bound(heads->count, heads->width));
}

void heads_make_averaging(Layer *layer, const Device *device) {
    Heads *heads = layer->state;
    if (!layer->is_last || heads->count == 1)
        return;
    int64_t width = heads->width, all = heads->count * width;
    float *average = NEW_ZEROED(float, width *all), *spread = NEW_ZEROED(float, all *width);
    for (int64_t column = 0; column < all; column++)
        average[column % width * all + column] = spread[column * width + column % width] =
            1 / (float)heads->count;
    heads->average = device_tensor_from(device, tensor_packed(TYPE_F32, width, all), average);
    heads->spread = device_tensor_from(device, tensor_packed(TYPE_F32, all, width), spread);
    free(average);
    free(spread);
}

void heads_free_averaging(Layer *layer, const Device *device) {
    Heads *heads = layer->state;
    device_free(device, &heads->average);
    device_free(device, &heads->spread);
}

Tensor heads_take_floats(const LayerPass *pass, int64_t rows, int64_t fields) {
    return engine_take_shape(pass->engine,
                             tensor_packed(TYPE_F32, rows, fields * heads_of(pass)->count));
}

static bool averages(const LayerPass *pass) {
    return tensor_present(heads_of(pass)->average);
}

Tensor heads_take_output(const LayerPass *pass) {
    return averages(pass)
               ? engine_take(pass->engine, pass->stage->targets, heads_of(pass)->average.columns)
               : layer_take_output(pass);
}

Epilogue heads_epilogue(const LayerPass *pass, Epilogue epilogue) {
    epilogue.bias = pass->layer->neighbours.bias.value;
    return averages(pass) || pass->layer->own_count > 0 ? PLAIN_EPILOGUE : epilogue;
}

Tensor heads_end_forward(const LayerPass *pass, Tensor heads, Epilogue epilogue) {
    bool has_own = pass->layer->own_count > 0;
    epilogue.bias = pass->layer->neighbours.bias.value;
    Tensor out = heads;
    if (averages(pass)) {
        out = layer_take_output(pass);
        ops_linear(&pass->engine->device, out, &(Term){heads, heads_of(pass)->average, NO_TENSOR},
                   1, has_own ? NULL : &epilogue);
        engine_give(pass->engine, heads);
    }
    epilogue.addend = out;
    if (has_own)
        linear_layer_end_with_own(pass, out, epilogue);
    return out;
}

Tensor heads_spread_gradient(const LayerPass *pass, Tensor gradient) {
    if (!averages(pass)) {
        gradient.allocation = 0;
        return gradient;
    }
    Tensor spread = heads_of(pass)->spread;
    Tensor of_heads = engine_take(pass->engine, gradient.rows, spread.rows);
    ops_linear(&pass->engine->device, of_heads, &(Term){gradient, spread, NO_TENSOR}, 1, NULL);
    return of_heads;
}
