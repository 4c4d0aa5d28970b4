/* A network's layers and parameters. Every rank holds all of them. */
#ifndef TRAIN_MODEL_MODEL_H
#define TRAIN_MODEL_MODEL_H

#include "data/schema.h"
#include "train/graph/rank_graph.h"
#include "train/input/edge_input.h"
#include "train/input/feature_groups.h"
#include "train/input/structure.h"
#include "train/model/layers/layer_type.h"

typedef enum { NORM_NONE, NORM_LAYER, NORM_BATCH } NormKind;
typedef enum { JK_NONE, JK_CAT, JK_MAX, JK_SUM } JumpKind;

/* As options and files spell them; each list ends with NULL. */
extern const char *const ACTIVATION_NAMES[], *const NORM_NAMES[], *const AGGREGATE_NAMES[];
extern const char *const JK_NAMES[];

enum { MAX_LAYERS = 1000, MAX_WIDTH = 1 << 20, MAX_HEADS = 1024 };

typedef struct {
    int kind; /* its place in MODEL_NAMES and MODEL_TYPES */
    int64_t layers, pre_layers, post_layers, hidden;
    int64_t heads, out_heads; /* GAT's */
    int64_t bases;            /* R-GCN's, or 0 */
    int64_t embedding_dim;    /* 0 stands for `hidden` */
    int activation;           /* Activation */
    int norm;                 /* NormKind */
    int aggregate;            /* Aggregate, for SAGE */
    int jk;                   /* JumpKind */
    bool residual, no_bias;
    bool pre_linear; /* a first layer with neither norm nor activation */
    bool self_loops;
    double label_input; /* the share of the train labels that a step shows, or 0 */
    StructureSpec structure;
} ModelSpec;

/* The place of the first graph layer among all layers. */
static inline int model_graph_start(const ModelSpec *spec) {
    return (int)(spec->pre_linear + spec->pre_layers);
}

/* The dense layers after the graph layers, with the head of jumping knowledge. */
static inline int model_final_layers(const ModelSpec *spec) {
    return (int)spec->post_layers + (spec->jk != JK_NONE);
}

static inline int model_layer_count(const ModelSpec *spec) {
    return (int)(model_graph_start(spec) + spec->layers + model_final_layers(spec));
}

/* Of the input of a layer that is not the first. */
static inline int64_t model_hidden_input(const ModelSpec *spec, int k) {
    bool joins = spec->jk == JK_CAT && k == model_graph_start(spec) + spec->layers;
    return joins ? spec->layers * spec->hidden : spec->hidden;
}

/* Whether a search has yet to choose it. Such a model has no type. */
static inline bool model_is_auto(const ModelSpec *spec) {
    return MODEL_NAMES[spec->kind] == NULL;
}

static inline const LayerType *model_type(const ModelSpec *spec) {
    REQUIRE(!model_is_auto(spec));
    const LayerType *type = MODEL_TYPES[spec->kind], *variant = type->variants[spec->aggregate];
    return variant != NULL ? variant : type;
}

static inline bool model_uses_graph(const ModelSpec *spec) {
    return model_type(spec)->aggregation.uses_edges || spec->structure.kind != STRUCTURE_NONE ||
           spec->label_input > 0;
}

static inline bool model_takes_edge_features(const ModelSpec *spec) {
    return model_type(spec)->aggregation.uses_edge_features;
}

/* Whether the nodes without features learn embeddings. `data` has no added columns. */
static inline bool model_embeds(const ModelSpec *spec, const Schema *data) {
    return schema_lacks_features(data) && spec->structure.kind == STRUCTURE_NONE;
}

/* The edges' means of a model that embeds. They count as no node's features, which would end its
 * embedding, and instead follow the embeddings and projections. */
static inline int32_t model_mean_columns(const ModelSpec *spec, const Schema *data) {
    return model_embeds(spec, data) ? edge_mean_width(data, model_takes_edge_features(spec)) : 0;
}

/* The columns that follow each node's own features, or else are those model_mean_columns. */
static inline int32_t model_added_width(const ModelSpec *spec, const Schema *data) {
    return edge_mean_width(data, model_takes_edge_features(spec)) +
           structure_width(spec->structure);
}

static inline bool model_uses_weights(const ModelSpec *spec) {
    return model_type(spec)->aggregation.uses_weights || spec->structure.kind == STRUCTURE_SPECTRAL;
}

typedef struct {
    NormKind kind;
    Parameter weight, bias;
    Parameter running_mean, running_variance; /* batch norm's; they have no gradient */
} NormParameters;

struct Layer {
    const LayerType *type;
    bool is_last;
    bool is_bare; /* only dropout follows it */
    int64_t in, out;
    int32_t edge_features; /* the columns that it reads of each edge, or 0 */
    int64_t first_value;   /* of its parameters, in the flat tensors */
    Projection neighbours; /* of the aggregated rows */
    Projection own[2];     /* of a node's own row: the type's, and the residual */
    int own_count;
    void *state; /* what else its type has */
    NormParameters norm;
};

/* How the order of a parameter's axes differs from PyTorch's. */
typedef enum { AXES_SAME, AXES_LAST_TWO_SWAPPED, AXES_REVERSED } Axes;

typedef struct {
    char name[48]; /* as in PyTorch's state_dict, and so is the shape */
    H5Shape shape;
    Axes axes;
    int64_t offset, count; /* in the flat tensors */
    double centre, bound;  /* starts uniform in centre + [-bound, bound] */
    bool is_fixed;         /* at its centre, which the passes take for granted */
    Parameter *parameter;
} NamedParameter;

typedef struct Model {
    ModelSpec spec;
    Stack stack;   /* points back here, so a model cannot be moved */
    Layer *layers; /* the dense ones before, the graph layers, the dense ones after */
    int layer_count;
    /* The input. Where the nodes have no features of one width, each type with features of another
     * width than the first layer's has a projection, and those without get embeddings. */
    bool has_plain_input;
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

/* Whether the heads of the hidden layers, if they have any, share --hidden evenly. */
bool model_heads_fit(const ModelSpec *spec);

/* Tells where the graph has weights that the model ignores. */
void model_notice_unused_weights(const RankGraph *graph, const ModelSpec *spec);
/* Merges the graph's relations, unless the model tells them apart. Local. */
void model_merge_relations(RankGraph *graph, const ModelSpec *spec);

/* The type of the model's rows on this graph, which still has its edges. It is the precision's,
 * unless sums over the in-edges could outgrow fp16. Collective. */
ElementType model_choose_rows_type(const Engine *engine, const RankGraph *graph,
                                   const ModelSpec *spec);

/* `data` has the added columns, but for the `mean_columns`. The values are not set yet. Local. Free
 * the model whatever the result. */
MUST_CHECK Status model_build(Model *model, const Device *device, const ModelSpec *spec,
                              const Schema *data, int32_t mean_columns);
/* Accepts a zeroed model. */
void model_free(Model *model, const Device *device);

/* Where element `index` of PyTorch's array is, counted from the parameter's offset. */
int64_t parameter_place(const NamedParameter *named, int64_t index);

/* Fills a flat [n] array on the host. */
void model_initial_values(const Model *model, int64_t seed, float *values);

#endif
