/* A network's layers and parameters. Every rank holds all of them. */
#ifndef TRAIN_MODEL_H
#define TRAIN_MODEL_H

#include "data/h5.h"
#include "kernels/device.h"

typedef enum { MODEL_GCN, MODEL_CACHED_GCN, MODEL_SAGE, MODEL_GAT } ModelKind;
typedef enum { NORM_NONE, NORM_LAYER, NORM_BATCH } NormKind;

/* As options and files spell them; each list ends with NULL. */
extern const char *const MODEL_NAMES[], *const ACTIVATION_NAMES[], *const NORM_NAMES[];

enum { MAX_LAYERS = 1000, MAX_WIDTH = 1 << 20, MAX_HEADS = 1024 };

typedef struct {
    int kind; /* ModelKind */
    int64_t layers, pre_layers, post_layers, hidden;
    int64_t heads, out_heads; /* GAT's */
    int activation;           /* Activation */
    int norm;                 /* NormKind */
    bool residual, no_bias;
} ModelSpec;

/* Both absent where a layer has no such parameter. */
typedef struct {
    Tensor value, gradient;
} Parameter;

typedef struct {
    Parameter weight; /* [out, in] */
    Parameter bias;   /* [1, out] */
} Projection;

typedef enum { LAYER_DENSE, LAYER_GCN, LAYER_SAGE, LAYER_GAT } LayerKind;

typedef struct {
    int64_t heads;
    Parameter source_vector, target_vector;
    /* Constant weights, where several heads are averaged: [out, heads * out] and its transpose. */
    Tensor average, spread;
} AttentionParameters;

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
    NormParameters norm;
} Layer;

typedef struct {
    char name[48]; /* as in PyTorch's state_dict */
    H5Shape shape;
    int64_t offset, count; /* in the flat tensors */
    double centre, bound;  /* starts uniform in centre + [-bound, bound] */
    Parameter *parameter;
} NamedParameter;

typedef struct {
    ModelSpec spec;
    Layer *layers; /* the dense ones before, the graph layers, the dense ones after */
    int layer_count;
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
void model_build(Model *model, const Device *device, const ModelSpec *spec, int64_t features,
                 int64_t classes);
/* Accepts a zeroed model. */
void model_free(Model *model, const Device *device);

/* A flat [n] array on the host, which the caller frees. */
float *model_initial_values(const Model *model, int64_t seed);

#endif
