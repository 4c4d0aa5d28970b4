/* A network's layers and parameters. Every rank holds all of them. */
#ifndef TRAIN_MODEL_MODEL_H
#define TRAIN_MODEL_MODEL_H

#include "data/schema.h"
#include "kernels/device.h"

typedef enum { MODEL_GCN, MODEL_CACHED_GCN, MODEL_SAGE, MODEL_GAT, MODEL_RGCN } ModelKind;
typedef enum { NORM_NONE, NORM_LAYER, NORM_BATCH } NormKind;

/* As options and files spell them; each list ends with NULL. */
extern const char *const MODEL_NAMES[], *const ACTIVATION_NAMES[], *const NORM_NAMES[];

enum { MAX_LAYERS = 1000, MAX_WIDTH = 1 << 20, MAX_HEADS = 1024 };

typedef struct {
    int kind; /* ModelKind */
    int64_t layers, pre_layers, post_layers, hidden;
    int64_t heads, out_heads; /* GAT's */
    int64_t bases;            /* R-GCN's, or 0 */
    int64_t embedding_dim;    /* 0 stands for `hidden` */
    int activation;           /* Activation */
    int norm;                 /* NormKind */
    bool residual, no_bias;
} ModelSpec;

static inline int model_layer_count(const ModelSpec *spec) {
    return (int)(spec->pre_layers + spec->layers + spec->post_layers);
}

/* Both absent where a layer has no such parameter. */
typedef struct {
    Tensor value, gradient;
} Parameter;

typedef struct {
    Parameter weight; /* [out, in] */
    Parameter bias;   /* [1, out] */
} Projection;

typedef enum { LAYER_DENSE, LAYER_GCN, LAYER_SAGE, LAYER_GAT, LAYER_RGCN } LayerKind;

/* Whether each node gets exactly one self loop. */
static inline bool layer_adds_loops(LayerKind kind) {
    return kind == LAYER_GCN || kind == LAYER_GAT;
}

typedef struct {
    int64_t heads;
    Parameter source_vector, target_vector;
    /* Constant weights, where several heads are averaged: [out, heads * out] and its transpose. */
    Tensor average, spread;
} AttentionParameters;

/* R-GCN's weights, [relations, out * in]: as they are, or as mixtures * bases'. */
typedef struct {
    Parameter weights;
    Parameter mixtures; /* [relations, bases] */
    Parameter bases;    /* [out * in, bases] */
} RelationParameters;

typedef struct {
    NormKind kind;
    Parameter weight, bias;
    Parameter running_mean, running_variance; /* batch norm's; they have no gradient */
} NormParameters;

typedef struct {
    LayerKind kind;
    int64_t in, out;
    int64_t first_value;   /* of its parameters, in the flat tensors */
    Projection neighbours; /* of the aggregated rows */
    Projection own[MAX_TERMS - 1];
    int own_count; /* projections of a node's own row */
    AttentionParameters attention;
    RelationParameters relations;
    NormParameters norm;
} Layer;

/* How the order of a parameter's axes differs from PyTorch's. */
typedef enum { AXES_SAME, AXES_LAST_TWO_SWAPPED, AXES_REVERSED } Axes;

typedef struct {
    char name[48]; /* as in PyTorch's state_dict, and so is the shape */
    H5Shape shape;
    Axes axes;
    int64_t offset, count; /* in the flat tensors */
    double centre, bound;  /* starts uniform in centre + [-bound, bound] */
    Parameter *parameter;
} NamedParameter;

typedef struct {
    ModelSpec spec;
    Layer *layers; /* the dense ones before, the graph layers, the dense ones after */
    int layer_count;
    int32_t relations;
    /* The input. Where the nodes have no features of one width, each type with features of another
     * width than the first layer's has a projection, and those without get embeddings. */
    bool has_plain_input;
    Projection *projections; /* [node types] */
    bool *fixed_types;       /* [node types] those whose features enter as they are */
    bool learns_input;
    NamedParameter *parameters;
    int64_t parameter_count, parameter_capacity;
    /* Flat, so that one all-reduce and one optimiser step serve them all. */
    int64_t trained;  /* the leading values that have a gradient; running statistics follow */
    Tensor values;    /* [1, n] */
    Tensor gradients; /* [1, trained + AFTER_GRADIENTS] */
} Model;

/* What follows the gradients: the loss, which travels with them, the optimiser's sums, and this
 * rank's share of the loss. */
enum { AFTER_LOSS, AFTER_SUM, AFTER_SQUARE_NORM, AFTER_OWN_LOSS, AFTER_GRADIENTS };

/* Whether the heads of a GAT's hidden layers share --hidden evenly. */
bool model_heads_fit(const ModelSpec *spec);

/* The values are not set yet. */
void model_build(Model *model, const Device *device, const ModelSpec *spec, const Schema *data);
/* Accepts a zeroed model. */
void model_free(Model *model, const Device *device);

/* Where element `index` of PyTorch's array is, counted from the parameter's offset. */
int64_t parameter_place(const NamedParameter *named, int64_t index);

/* A flat [n] array on the host, which the caller frees. */
float *model_initial_values(const Model *model, int64_t seed);

#endif
