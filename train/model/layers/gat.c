/* GAT, as PyG's GATConv: its parameters and products. gat_pieces.c has the attention. */
#include "train/model/layers/gat.h"

#include "base/numbers.h"

const char *const GAT_OPTIONS[] = {"heads", "out-heads", "attn-dropout", NULL};

void gat_declare_edge_weight(Module module, Layer *layer) {
    GatParameters *attention = layer->state;
    int64_t all = attention->heads.count * attention->heads.width;
    declare_parameter(module, &attention->edge_weight, "lin_edge.weight",
                      H5_MATRIX(all, layer->edge_features), glorot_bound(all, layer->edge_features))
        ->axes = AXES_REVERSED;
}

static void declare(Module module, Layer *layer) {
    GatParameters *attention = layer->state;
    const Heads *heads = heads_choose(module, layer);
    declare_glorot(module, layer, heads->count * heads->width);
    heads_declare_vector(module, layer, &attention->source_vector, "att_src");
    heads_declare_vector(module, layer, &attention->target_vector, "att_dst");
    if (layer->edge_features == 0)
        return;
    heads_declare_vector(module, layer, &attention->edge_vector, "att_edge");
    gat_declare_edge_weight(module, layer);
}

static Tensor head_columns(const LayerPass *pass, Tensor all, int64_t head) {
    return tensor_columns(all, head * heads_of(pass)->width, heads_of(pass)->width);
}

/* An edge's transformed features only ever meet their head's vector, so the two weights are
 * multiplied first. Absent without edge features. */
static Tensor make_edge_vectors(const LayerPass *pass) {
    const GatParameters *parameters = gat_parameters(pass);
    if (pass->layer->edge_features == 0)
        return NO_TENSOR;
    Tensor vectors = engine_take_shape(
        pass->engine, tensor_packed(TYPE_F32, parameters->heads.count, pass->layer->edge_features));
    for (int64_t head = 0; head < vectors.rows; head++) {
        Term term = {.input = head_columns(pass, parameters->edge_vector.value, head),
                     .weight = head_columns(pass, parameters->edge_weight.value, head)};
        ops_linear(&pass->engine->device, tensor_rows(vectors, head, 1), &term, 1, NULL);
    }
    return vectors;
}

static void undo_edge_vectors(const LayerPass *pass, Tensor gradient) {
    const GatParameters *parameters = gat_parameters(pass);
    for (int64_t head = 0; head < gradient.rows; head++) {
        GradientTerm term = {.gradient = tensor_rows(gradient, head, 1),
                             .weight = head_columns(pass, parameters->edge_weight.value, head),
                             .weight_gradient =
                                 head_columns(pass, parameters->edge_weight.gradient, head)};
        ops_linear_backward(
            &pass->engine->device, head_columns(pass, parameters->edge_vector.gradient, head),
            head_columns(pass, parameters->edge_vector.value, head), &term, 1, NULL);
    }
}

void gat_give_attention(const LayerPass *pass) {
    const SavedTensors *saved = &pass->stage->saved;
    engine_give(pass->engine, saved->extra[SCORES]);
    engine_give(pass->engine, saved->extra[RECORDS]);
    engine_give(pass->engine, saved->extra[REMOTE_SCORES]);
    engine_give(pass->engine, saved->extra[EDGE_VECTORS]);
}

/* Memory peaks in the last layer. Where its transformed rows are narrow, they overwrite the leading
 * ones of the layer before, which that makes again, unless its input is wide. */
static Tensor take_transformed(const LayerPass *pass) {
    const Layer *layer = pass->layer;
    Tensor shape = tensor_padded(pass->engine->rows_type, pass->stage->sources,
                                 layer->neighbours.weight.value.rows);
    if (!pass->training || !layer->is_last ||
        pass->stage == &pass->plan->stages[pass->plan->first_layer] ||
        layer[-1].type != layer->type)
        return engine_take_shape(pass->engine, shape);
    SavedTensors *before = &pass->stage[-1].saved;
    Tensor wider = before->transformed;
    if (2 * shape.stride > wider.stride || layer[-1].in > wider.columns)
        return engine_take_shape(pass->engine, shape);
    before->extra[OVERWRITTEN] =
        tensor_rows(wider, 0, divide_up(shape.rows * shape.stride, wider.stride));
    shape.data = wider.data;
    return shape;
}

static Tensor gat_forward(const LayerPass *pass, Epilogue epilogue) {
    Engine *engine = pass->engine;
    const Layer *layer = pass->layer;
    SavedTensors *saved = &pass->stage->saved;
    Tensor weight = layer->neighbours.weight.value;
    saved->transformed = take_transformed(pass);
    linear_layer_multiply(pass, saved->transformed, weight, NO_TENSOR, PLAIN_EPILOGUE);

    Epilogue of_heads = heads_epilogue(pass, epilogue);
    Tensor heads = heads_take_output(pass);
    saved->extra[EDGE_VECTORS] = make_edge_vectors(pass);
    gat_attend(pass, heads, &of_heads);
    if (!pass->training) {
        gat_give_attention(pass);
        engine_give(engine, saved->transformed);
    }
    return heads_end_forward(pass, heads, epilogue);
}

static void undo_attention(const LayerPass *pass, Tensor of_heads) {
    Engine *engine = pass->engine;
    ops_zero(&engine->device, gat_parameters(pass)->source_vector.gradient);
    ops_zero(&engine->device, gat_parameters(pass)->target_vector.gradient);
    Tensor of_vectors = NO_TENSOR;
    if (pass->layer->edge_features > 0) {
        of_vectors = engine_take_shape(engine, pass->stage->saved.extra[EDGE_VECTORS]);
        ops_zero(&engine->device, of_vectors);
    }
    gat_undo_attention(pass, of_heads, of_vectors);
    undo_edge_vectors(pass, of_vectors);
    engine_give(engine, of_vectors);
}

static Tensor gat_backward(const LayerPass *pass, Tensor gradient, const Epilogue *gate) {
    Engine *engine = pass->engine;
    Tensor overwritten = pass->stage->saved.extra[OVERWRITTEN];
    if (tensor_present(overwritten))
        linear_layer_multiply(pass, overwritten, pass->layer->neighbours.weight.value, NO_TENSOR,
                              PLAIN_EPILOGUE);
    Tensor of_heads = heads_spread_gradient(pass, gradient);
    undo_attention(pass, of_heads);
    engine_give(engine, of_heads);
    gat_give_attention(pass);
    return linear_layer_undo_products(pass, pass->stage->saved.transformed, gradient, gate);
}

const LayerType gat_layer = {
    .options = GAT_OPTIONS,
    .aggregation = {.uses_edges = true,
                    .adds_loops = true,
                    .per_edge = true,
                    .uses_edge_features = true},
    .order = ORDER_TRANSFORM_FIRST,
    .declare = declare,
    .state_size = sizeof(GatParameters),
    .make_constants = heads_make_averaging,
    .free_constants = heads_free_averaging,
    .forward = gat_forward,
    .backward = gat_backward,
};
