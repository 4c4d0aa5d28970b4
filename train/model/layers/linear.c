/* The layers that are linear in their input: A H W', plus the own rows' terms. */
#include "train/model/layers/layer.h"

#include <math.h>
#include <string.h>

/* What moving one number costs, in the operations of a dense product that take as long. */
enum { GATHER_COST = 12, SEND_COST = 100 };
/* A product skips the zeros of ReLU, and in training those of dropout too. */
static const double TRAINING_SPARSE_COST = 0.5, INFERENCE_SPARSE_COST = 0.8;

double glorot_bound(int64_t rows, int64_t columns) {
    return sqrt(6 / (double)(rows + columns));
}

void declare_linear(Module module, const Layer *layer, Projection *linear, const char *weight,
                    const char *bias) {
    double bound = 1 / sqrt((double)layer->in);
    declare_parameter(module, &linear->weight, weight, H5_MATRIX(layer->out, layer->in), bound);
    if (bias != NULL)
        declare_parameter(module, &linear->bias, bias, H5_VECTOR(layer->out), bound);
}

void declare_glorot(Module module, Layer *layer, int64_t width) {
    declare_parameter(module, &layer->neighbours.weight, "lin.weight", H5_MATRIX(width, layer->in),
                      glorot_bound(width, layer->in));
    if (!module.model->spec.no_bias)
        declare_parameter(module, &layer->neighbours.bias, "bias", H5_VECTOR(layer->out), 0);
}

double linear_layer_cost(ProductOrder order, const Workload *work) {
    const int64_t *size = work->size;
    double product = 2.0 * (double)work->in * (double)work->out;
    double column = GATHER_COST * (double)size[ENTRIES] + SEND_COST * (double)size[HALO_ROWS];
    double backward = work->training ? 1 + work->passes_gradient : 0, passes = 1 + work->training;
    double sparse = work->training ? TRAINING_SPARSE_COST : INFERENCE_SPARSE_COST;
    if (order == ORDER_TRANSFORM_FIRST)
        return (1 + backward) * (work->sparse_input ? sparse : 1) * product *
                   (double)size[SOURCES] +
               passes * column * (double)work->out;
    /* Aggregating fills the input's zeros. Where no gradient is passed on, its transpose is spared.
     */
    return (1 + backward * (work->sparse_gradient ? sparse : 1)) * product * (double)size[TARGETS] +
           (work->passes_gradient ? passes : 1) * column * (double)work->in;
}

/* The result is allocated here, unless it is one of the two. */
static Tensor sum_parameters(Engine *engine, Tensor first, Tensor second) {
    if (!tensor_present(first) || !tensor_present(second))
        return tensor_present(first) ? first : second;
    Tensor sum = engine_take_shape(engine, tensor_packed(TYPE_F32, first.rows, first.columns));
    ops_map(&engine->device, sum, first,
            &(Epilogue){.addend = second, .activation = ACTIVATION_NONE});
    return sum;
}

void linear_layer_join_own(LayerPass *pass) {
    const Projection *own = pass->layer->own;
    pass->own = own[0];
    pass->own.weight.value = sum_parameters(pass->engine, own[0].weight.value, own[1].weight.value);
    pass->own.bias.value = sum_parameters(pass->engine, own[0].bias.value, own[1].bias.value);
}

void linear_layer_give_own(const LayerPass *pass) {
    engine_give(pass->engine, pass->own.weight.value);
    engine_give(pass->engine, pass->own.bias.value);
}

int linear_layer_own_terms(const LayerPass *pass, Term *terms, int count) {
    if (pass->layer->own_count > 0)
        terms[count++] = (Term){tensor_rows(pass->stage->saved.input, 0, pass->stage->targets),
                                pass->own.weight.value, pass->own.bias.value};
    return count;
}

/* A weight's columns, or its gradient's, for the two parts of an input that has a sparse one. */
static Tensor sparse_columns(const LayerPass *pass, Tensor weight) {
    return tensor_columns(weight, 0, pass->sparse.entries->forward.columns);
}

static Tensor dense_columns(const LayerPass *pass, Tensor weight) {
    int64_t count = pass->stage->saved.input.columns;
    return tensor_columns(weight, weight.columns - count, count);
}

void linear_layer_multiply(const LayerPass *pass, Tensor out, Tensor weight, Tensor bias,
                           Epilogue epilogue) {
    const Device *device = &pass->engine->device;
    Tensor input = tensor_rows(pass->stage->saved.input, 0, out.rows);
    if (pass->sparse.entries == NULL) {
        ops_linear(device, out, &(Term){input, weight, bias}, 1, &epilogue);
        return;
    }
    if (tensor_present(input)) {
        ops_linear(device, out, &(Term){input, dense_columns(pass, weight), NO_TENSOR}, 1,
                   &(Epilogue){.addend = epilogue.addend, .activation = ACTIVATION_NONE});
        epilogue.addend = out;
    }
    ops_sparse_linear(device, out, &(SparseTerm){pass->sparse, sparse_columns(pass, weight), bias},
                      &epilogue);
}

void linear_layer_end_with_own(const LayerPass *pass, Tensor out, Epilogue epilogue) {
    Term term = {0};
    if (pass->sparse.entries != NULL)
        linear_layer_multiply(pass, out, pass->own.weight.value, pass->own.bias.value, epilogue);
    else
        norm_end_product(pass, out, &term, linear_layer_own_terms(pass, &term, 0), epilogue);
}

static bool aggregates_in_place(const LayerPass *pass, Tensor input, HaloMode mode) {
    return aggregate_may_overwrite_input(pass->engine, pass->stage->block, input, mode) &&
           !tensor_present(pass->stage->table);
}

static Tensor transform_then_aggregate(const LayerPass *pass, Epilogue epilogue) {
    Engine *engine = pass->engine;
    const Layer *layer = pass->layer;
    const Stage *stage = pass->stage;
    Tensor transformed = stage->table;
    if (!tensor_present(transformed)) {
        transformed = engine_take(engine, stage->sources, layer->out);
        linear_layer_multiply(pass, transformed, layer->neighbours.weight.value, NO_TENSOR,
                              PLAIN_EPILOGUE);
    }

    bool in_place = aggregates_in_place(pass, transformed, pass->rows_halo) &&
                    pass->out_type == transformed.type && !tensor_present(stage->output);
    Tensor out = in_place ? transformed : layer_take_output(pass);
    epilogue.bias = layer->neighbours.bias.value;
    aggregate_forward(engine, out, stage->block, transformed,
                      layer->own_count > 0 ? NULL : &epilogue, pass->rows_halo);
    if (!in_place)
        engine_give(engine, transformed);
    epilogue.addend = out;
    if (layer->own_count > 0)
        linear_layer_end_with_own(pass, out, epilogue);
    return out;
}

void linear_layer_aggregate(const LayerPass *pass) {
    const Stage *stage = pass->stage;
    SavedTensors *saved = &pass->stage->saved;
    if (stage->order == ORDER_CONSTANT)
        saved->aggregated = pass->plan->aggregated_features;
    if (stage->order == ORDER_AGGREGATE_FIRST) {
        int k = (int)(stage - pass->plan->stages);
        saved->aggregated =
            engine_take_shape(pass->engine, plan_aggregated_shape(pass->plan, k, pass->engine));
        aggregate_forward(pass->engine, saved->aggregated, stage->block,
                          tensor_present(stage->table) ? stage->table : saved->input, NULL,
                          pass->rows_halo);
    }
}

Tensor linear_layer_end_with_rows(const LayerPass *pass, Tensor rows, Tensor weight,
                                  Epilogue epilogue) {
    Tensor out = layer_take_output(pass);
    Term terms[MAX_TERMS] = {{rows, weight, pass->layer->neighbours.bias.value}};
    if (pass->sparse.entries != NULL && pass->layer->own_count > 0) {
        ops_linear(&pass->engine->device, out, terms, 1, NULL);
        epilogue.addend = out;
        linear_layer_end_with_own(pass, out, epilogue);
    } else {
        norm_end_product(pass, out, terms, linear_layer_own_terms(pass, terms, 1), epilogue);
    }
    if (!pass->training)
        engine_give(pass->engine, rows);
    return out;
}

Tensor linear_layer_forward(const LayerPass *pass, Epilogue epilogue) {
    if (pass->stage->order == ORDER_TRANSFORM_FIRST)
        return transform_then_aggregate(pass, epilogue);
    if (pass->stage->order == ORDER_DENSE) {
        Tensor out = layer_take_output(pass);
        linear_layer_end_with_own(pass, out, epilogue);
        return out;
    }
    linear_layer_aggregate(pass);
    return linear_layer_end_with_rows(pass, pass->stage->saved.aggregated,
                                      pass->layer->neighbours.weight.value, epilogue);
}

static GradientTerm gradient_term(const Projection *projection, Tensor gradient) {
    return (GradientTerm){gradient, projection->weight.value, projection->weight.gradient,
                          NO_TENSOR};
}

static int add_own_gradient_terms(GradientTerm *terms, int count, const LayerPass *pass,
                                  Tensor gradient) {
    if (pass->layer->own_count > 0)
        terms[count++] = gradient_term(&pass->own, gradient);
    return count;
}

/* Leaves in the terms the dense part of the input, if there is one. */
static void undo_sparse_products(const LayerPass *pass, GradientTerm *terms, int count) {
    for (GradientTerm *term = terms; term < terms + count; term++) {
        ops_sparse_linear_backward(
            &pass->engine->device, &pass->sparse,
            &(GradientTerm){term->gradient, sparse_columns(pass, term->weight),
                            sparse_columns(pass, term->weight_gradient), NO_TENSOR});
        if (tensor_present(term->bias_gradient) && !tensor_present(pass->stage->saved.input))
            ops_column_sum(&pass->engine->device, term->bias_gradient, term->gradient);
        term->weight = dense_columns(pass, term->weight);
        term->weight_gradient = dense_columns(pass, term->weight_gradient);
    }
}

void linear_layer_sum_bias(const LayerPass *pass, Tensor gradient) {
    if (tensor_present(pass->bias_gradient))
        ops_column_sum(&pass->engine->device, pass->bias_gradient, gradient);
}

/* Of a product with the targets' rows. Where `out` is present, it receives their share of the
 * input's gradient. */
static void undo_own_product(const LayerPass *pass, Tensor out, GradientTerm term,
                             const Epilogue *gate) {
    Tensor input = tensor_rows(pass->stage->saved.input, 0, pass->stage->targets);
    Epilogue skip = layer_skip_zeros(pass, input);
    ops_linear_backward(&pass->engine->device, out, input, &term, 1,
                        gate != NULL && gate->activation == ACTIVATION_RELU ? &skip : NULL);
}

Tensor linear_layer_undo_several_products(const LayerPass *pass, const GradientTerm *products,
                                          int count, Tensor gradient, const Epilogue *gate) {
    Engine *engine = pass->engine;
    Tensor input = pass->stage->saved.input, out = NO_TENSOR;
    bool in_place = gate != NULL && ops_linear_may_overwrite_gate(&engine->device, gate);
    GradientTerm terms[MAX_TERMS + 1];
    memcpy(terms, products, (size_t)count * sizeof *terms);
    int all = add_own_gradient_terms(terms, count, pass, gradient);
    if (pass->layer->own_count > 0)
        terms[count].bias_gradient = pass->bias_gradient;
    else
        linear_layer_sum_bias(pass, gradient);
    if (pass->sparse.entries != NULL)
        undo_sparse_products(pass, terms, all);
    /* Where no term has the gradient, the result can take its place. */
    if (pass->layer->own_count == 0)
        engine_give(engine, gradient);
    if (gate != NULL)
        out = in_place ? input : engine_take(engine, input.rows, input.columns);
    Epilogue epilogue = gate != NULL ? *gate : PLAIN_EPILOGUE;
    if (gate != NULL && pass->fusion != NULL) {
        epilogue.norm = &pass->fusion->steps;
        pass->fusion->done = true;
    }
    /* A term too many goes first. */
    if (tensor_present(input) && all > MAX_TERMS) {
        if (gate != NULL)
            epilogue.addend = engine_take(engine, gradient.rows, input.columns);
        undo_own_product(pass, epilogue.addend, terms[--all], gate);
    }
    if (tensor_present(input))
        ops_linear_backward(&engine->device, out, input, terms, all, &epilogue);
    if (all < count + (pass->layer->own_count > 0))
        engine_give(engine, epilogue.addend);
    for (int i = 0; i < count; i++)
        engine_give(engine, products[i].gradient);
    if (pass->layer->own_count > 0)
        engine_give(engine, gradient);
    if (!in_place)
        engine_give(engine, input);
    return out;
}

Tensor linear_layer_undo_products(const LayerPass *pass, Tensor of_product, Tensor gradient,
                                  const Epilogue *gate) {
    GradientTerm term = gradient_term(&pass->layer->neighbours, of_product);
    return linear_layer_undo_several_products(pass, &term, tensor_present(of_product), gradient,
                                              gate);
}

void linear_layer_undo_own(const LayerPass *pass, Tensor out, Tensor gradient,
                           const Epilogue *gate) {
    undo_own_product(pass, out, gradient_term(&pass->own, gradient), gate);
}

/* Once saved.aggregated holds its own gradient. */
static Tensor undo_aggregation(const LayerPass *pass, Tensor gradient, const Epilogue *gate) {
    Engine *engine = pass->engine;
    const Layer *layer = pass->layer;
    const Stage *stage = pass->stage;
    Tensor aggregated = stage->saved.aggregated, input = stage->saved.input;
    Tensor out = NO_TENSOR, own = NO_TENSOR;
    bool in_place = gate != NULL && aggregate_may_overwrite_gate(engine, stage->block, aggregated,
                                                                 pass->gradients_halo);
    if (gate != NULL)
        out = in_place ? input : engine_take(engine, stage->sources, layer->in);
    if (gate != NULL && layer->own_count > 0)
        own = in_place ? engine_take(engine, stage->targets, layer->in)
                       : tensor_rows(out, 0, stage->targets);
    if (layer->own_count > 0)
        linear_layer_undo_own(pass, own, gradient, gate);
    engine_give(engine, gradient);
    if (gate != NULL) {
        Epilogue epilogue = *gate;
        epilogue.addend = own;
        aggregate_backward(engine, out, stage->block, aggregated, &epilogue, pass->gradients_halo);
    }
    engine_give(engine, aggregated);
    engine_give(engine, in_place ? own : input);
    return out;
}

void linear_layer_undo_neighbours(const LayerPass *pass, Tensor out, Tensor gradient,
                                  const Epilogue *epilogue) {
    GradientTerm term = gradient_term(&pass->layer->neighbours, gradient);
    term.bias_gradient = pass->bias_gradient;
    ops_linear_backward(&pass->engine->device, out, pass->stage->saved.aggregated, &term, 1,
                        epilogue);
}

Tensor linear_layer_undo_terms(const LayerPass *pass, Tensor of_neighbours, Tensor gradient,
                               const Epilogue *gate) {
    const Stage *stage = pass->stage;
    Tensor apart = of_neighbours.allocation != gradient.allocation ? of_neighbours : NO_TENSOR;
    if (stage->order != ORDER_TRANSFORM_FIRST) {
        linear_layer_undo_neighbours(pass, gate != NULL ? stage->saved.aggregated : NO_TENSOR,
                                     of_neighbours, NULL);
        engine_give(pass->engine, apart);
        return undo_aggregation(pass, gradient, gate);
    }
    if (aggregates_in_place(pass, gradient, pass->gradients_halo) && pass->layer->own_count == 0) {
        linear_layer_sum_bias(pass, gradient);
        LayerPass rest = *pass;
        rest.bias_gradient = NO_TENSOR;
        aggregate_backward(pass->engine, gradient, stage->block, gradient, NULL,
                           pass->gradients_halo);
        return linear_layer_undo_products(&rest, gradient, NO_TENSOR, gate);
    }
    Tensor spread = engine_take(pass->engine, stage->sources, of_neighbours.columns);
    aggregate_backward(pass->engine, spread, stage->block, of_neighbours, NULL,
                       pass->gradients_halo);
    engine_give(pass->engine, apart);
    return linear_layer_undo_products(pass, spread, gradient, gate);
}

Tensor linear_layer_backward(const LayerPass *pass, Tensor gradient, const Epilogue *gate) {
    return pass->stage->order == ORDER_DENSE
               ? linear_layer_undo_products(pass, NO_TENSOR, gradient, gate)
               : linear_layer_undo_terms(pass, gradient, gradient, gate);
}
