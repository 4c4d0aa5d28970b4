/* What the files of the layer types are written with. A pass's calls are all collective.
 *
 * A forward call reads stage->saved.input, leaves in stage->saved what the backward call needs, and
 * returns epilogue(the layer's sums) allocated here. A backward call takes the gradient of those
 * sums, sets this rank's share of the layer's gradients, and gives back that gradient and all that
 * was saved. It returns gate(the gradient of the input) allocated here, or nothing where `gate` is
 * NULL. */
#ifndef TRAIN_MODEL_LAYERS_LAYER_H
#define TRAIN_MODEL_LAYERS_LAYER_H

#include "train/model/model.h"
#include "train/plan/plan.h"

/* One of a PyTorch ModuleList: "convs", 2. A module of its own has a negative index. */
struct Module {
    Model *model;
    const char *list;
    int64_t index;
};

/* Adds a parameter under PyTorch's name and shape, which starts uniform in [-bound, bound]. The
 * result lasts until the next one is declared. */
NamedParameter *declare_parameter(Module module, Parameter *parameter, const char *leaf,
                                  H5Shape shape, double bound);
double glorot_bound(int64_t rows, int64_t columns);
/* As torch.nn.Linear. `bias` may be NULL. */
void declare_linear(Module module, const Layer *layer, Projection *linear, const char *weight,
                    const char *bias);
/* layer->neighbours with `width` outputs, as in PyG's GCNConv and GATConv. */
void declare_glorot(Module module, Layer *layer, int64_t width);

/* A layer may leave the norm to the network. One that ends in a dense product has that product take
 * the norm along: in the forward pass its own, and in the backward pass that of the layer before.
 */
typedef struct {
    Epilogue after;     /* forward: what follows the norm */
    NormEpilogue steps; /* backward */
    bool done;
} NormFusion;

struct LayerPass {
    Engine *engine;
    const Plan *plan;
    const Layer *layer;
    Projection own; /* the sum of the layer's own projections, with the first one's gradient */
    Tensor
        bias_gradient; /* which a backward call sets for all of its biases, unless it is absent */
    Stage *stage;
    /* The input's leading columns, where they are sparse. saved.input then has the rest, if any. */
    SparseInput sparse;
    bool training;
    HaloMode rows_halo, gradients_halo;
    bool repeated;        /* this step has run before, and left its mark on running statistics */
    ElementType out_type; /* logits are F32 at any precision */
    Dropout attention_dropout;
    NormFusion *fusion; /* or NULL */
};

static inline Tensor layer_take_output(const LayerPass *pass) {
    if (tensor_present(pass->stage->output))
        return pass->stage->output;
    return engine_take_shape(pass->engine,
                             tensor_padded(pass->out_type, pass->stage->targets, pass->layer->out));
}

/* For a share of the gradient of an input that came from ReLU, whose gate comes later. This tells
 * the product which results it can skip. An accelerator skips none, and would only pay for a pass.
 */
static inline Epilogue layer_skip_zeros(const LayerPass *pass, Tensor input) {
    return device_is_host(&pass->engine->device)
               ? (Epilogue){.activation = ACTIVATION_RELU, .gate = input}
               : PLAIN_EPILOGUE;
}

/* linear.c: any layer that is A H W' with `neighbours`, or H W' with `own`, or their sum. */
OrderCost linear_layer_cost;
Tensor linear_layer_forward(const LayerPass *pass, Epilogue epilogue);
Tensor linear_layer_backward(const LayerPass *pass, Tensor gradient, const Epilogue *gate);
/* The own projections multiply the same rows, so one product with their sum serves them all. These
 * two stand round each call of a layer, and set and give back pass->own. */
void linear_layer_join_own(LayerPass *pass);
void linear_layer_give_own(const LayerPass *pass);
/* out = epilogue(the input's leading rows * weight' + bias), be they dense or sparse. */
void linear_layer_multiply(const LayerPass *pass, Tensor out, Tensor weight, Tensor bias,
                           Epilogue epilogue);
/* The end of a forward call: out = epilogue(the own rows' product). */
void linear_layer_end_with_own(const LayerPass *pass, Tensor out, Epilogue epilogue);
/* Another end: returns epilogue(rows * weight' + the neighbours' bias + the own rows' product). In
 * inference it gives back the rows. */
Tensor linear_layer_end_with_rows(const LayerPass *pass, Tensor rows, Tensor weight,
                                  Epilogue epilogue);
/* Appends the term of a layer's own dense rows, if it has one, and returns the new count. */
int linear_layer_own_terms(const LayerPass *pass, Term *terms, int count);
/* Sets pass->bias_gradient, where no product does on its way. */
void linear_layer_sum_bias(const LayerPass *pass, Tensor gradient);
/* The end of a backward call that began with `input * neighbours.weight'`, whose gradient is
 * `of_product`. That may be absent, and is given back too. */
Tensor linear_layer_undo_products(const LayerPass *pass, Tensor of_product, Tensor gradient,
                                  const Epilogue *gate);
/* The same after up to MAX_TERMS such products, whose gradients it gives back. */
Tensor linear_layer_undo_several_products(const LayerPass *pass, const GradientTerm *products,
                                          int count, Tensor gradient, const Epilogue *gate);
/* A backward call, where the neighbours' term may have another gradient than the own one. Without
 * own projections they are the same tensor. */
Tensor linear_layer_undo_terms(const LayerPass *pass, Tensor of_neighbours, Tensor gradient,
                               const Epilogue *gate);
/* The two products of a layer that aggregates first. Each sets its weight's gradient and, where
 * `out` is present, that of saved.aggregated or of the own rows. */
void linear_layer_undo_neighbours(const LayerPass *pass, Tensor out, Tensor gradient,
                                  const Epilogue *epilogue);
void linear_layer_undo_own(const LayerPass *pass, Tensor out, Tensor gradient,
                           const Epilogue *gate);

/* Sets saved.aggregated, where the layer aggregates first. */
void linear_layer_aggregate(const LayerPass *pass);

/* norm.c: what lies between a layer's sums and its epilogue. Takes over `sums`. */
Tensor norm_forward(const LayerPass *pass, Tensor sums, const Epilogue *epilogue);
/* As ops_linear, for the last step of a forward call. */
void norm_end_product(const LayerPass *pass, Tensor out, const Term *terms, int count,
                      Epilogue epilogue);
/* What the next layer's product may do of this layer's norm_backward. */
NormEpilogue norm_backward_steps(const LayerPass *pass);
/* In place, from the gradient of the norm's result to that of the sums. */
void norm_backward(const LayerPass *pass, Tensor gradient, const NormFusion *fusion);

#endif
