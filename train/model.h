/* A network's layers and parameters. Every rank holds all of them. */
#ifndef TRAIN_MODEL_H
#define TRAIN_MODEL_H

#include "data/h5.h"
#include "kernels/device.h"

typedef enum { MODEL_GCN, MODEL_CACHED_GCN } ModelKind;

/* As options and files spell them; each list ends with NULL. */
extern const char *const MODEL_NAMES[], *const ACTIVATION_NAMES[];

enum { MAX_LAYERS = 1000, MAX_WIDTH = 1 << 20 };

typedef struct {
    int kind; /* ModelKind */
    int64_t layers, hidden;
    int activation; /* Activation */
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

typedef struct {
    int64_t in, out;
    Projection neighbours; /* of the aggregated rows */
    Projection own[MAX_TERMS - 1];
    int own_count; /* projections of a node's own row */
} Layer;

typedef struct {
    char name[48]; /* as in PyTorch's state_dict */
    H5Shape shape;
    int64_t offset, count; /* in the flat tensors */
    double bound;          /* starts uniform in [-bound, bound] */
    Parameter *parameter;
} NamedParameter;

typedef struct {
    ModelSpec spec;
    Layer *layers;
    int layer_count;
    NamedParameter *parameters;
    int64_t parameter_count, parameter_capacity;
    /* Flat, so that one all-reduce and one optimiser step serve them all. */
    Tensor values;    /* [1, n] */
    Tensor gradients; /* [1, n + 1]; the last is the loss, which travels with them */
} Model;

/* The values are not set yet. */
void model_build(Model *model, const Device *device, const ModelSpec *spec, int64_t features,
                 int64_t classes);
/* Accepts a zeroed model. */
void model_free(Model *model, const Device *device);

/* A flat [n] array on the host, which the caller frees. */
float *model_initial_values(const Model *model, int64_t seed);

#endif
