/* A model as plans, batches and inputs see it: the shapes of its layers, and what each needs. */
#ifndef TRAIN_PLAN_STACK_H
#define TRAIN_PLAN_STACK_H

#include "train/graph/aggregation.h"
#include "train/plan/input_rows.h"

typedef enum {
    ORDER_DENSE,           /* H W */
    ORDER_TRANSFORM_FIRST, /* A (H W) */
    ORDER_AGGREGATE_FIRST, /* (A H) W */
    ORDER_CONSTANT,        /* (A X) W, with A X made once */
} ProductOrder;

/* A stage's size over all ranks. */
enum { SOURCES, TARGETS, ENTRIES, HALO_ROWS, SIZE_COUNT };

typedef struct {
    const int64_t *size; /* [SIZE_COUNT] */
    int64_t in, out;
    bool training;
    bool passes_gradient; /* to the layer's input */
    /* Whether ReLU has left zeros in the input, and in the gradient of the layer's sums. */
    bool sparse_input, sparse_gradient;
} Workload;

/* Of transforming first or of aggregating first, in any one unit. */
typedef double OrderCost(ProductOrder order, const Workload *work);

typedef struct {
    Aggregation aggregation;
    ProductOrder order;
    OrderCost *cost; /* NULL where `order` is the only one */
    int64_t in, out;
    int64_t transformed; /* the width of H W */
    bool reads_own_rows; /* besides their aggregation */
    bool has_norm, has_batch_norm;
    bool is_rectified;   /* ReLU follows it */
    bool has_inner_rows; /* ReLU and a second product follow its aggregation */
} LayerShape;

typedef struct {
    const struct Model *model; /* its owner, which is opaque below train/model/ */
    LayerShape *layers;
    int layer_count;
    /* What the layers that use edges have in common, and the end of those. */
    Aggregation aggregation;
    int graph_end;
    int32_t relations;
    Projection *projections; /* [node types] of the features; NULL for a plain input */
    bool *fixed_types;       /* [node types] those whose features enter as they are, or NULL */
    bool learns_input;
    bool has_sparse_input; /* but for the labels. Set before any plan is made */
    int64_t mean_columns;  /* the edges' means beside embeddings, before the labels; or 0 */
    int64_t label_columns; /* the last of the first layer's input, or 0 */
} Stack;

/* The columns of the input that come before the labels. */
static inline int64_t stack_input_width(const Stack *stack) {
    return stack->layers[0].in - stack->label_columns;
}

/* The columns of layer k's input that a tensor holds. */
static inline int64_t stack_dense_width(const Stack *stack, int k) {
    return k == 0 && stack->has_sparse_input ? stack->label_columns : stack->layers[k].in;
}

/* Where no cost decides. Sparse rows are multiplied before anything else. */
static inline ProductOrder stack_usual_order(const Stack *stack, int k) {
    ProductOrder order = stack->layers[k].order;
    return k == 0 && stack->has_sparse_input && order != ORDER_DENSE ? ORDER_TRANSFORM_FIRST
                                                                     : order;
}

#endif
