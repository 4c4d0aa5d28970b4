/* How a model runs on a rank for some wanted nodes: which rows each layer computes, over which
 * block, and in which order of products. Choices come from counts over all ranks, so they are the
 * same on each. Calls are collective unless they say otherwise. */
#ifndef TRAIN_PLAN_PLAN_H
#define TRAIN_PLAN_PLAN_H

#include "train/graph/aggregate.h"
#include "train/graph/edge_dropout/thinned_block.h"
#include "train/plan/label_rows.h"
#include "train/plan/stack.h"

enum { MAX_EXTRA_SAVED = 8 };

/* What a layer's forward pass leaves for its backward pass. */
typedef struct {
    Tensor input;
    Tensor aggregated, transformed; /* A H or H W, whichever comes first */
    Tensor target_rows;             /* a second such product, which goes and comes with H W */
    Tensor extra[MAX_EXTRA_SAVED];  /* numbered by the layer's type */
    Tensor sums, statistics;        /* the norm's */
    /* What train/model/recomputation.h has dropped: all but `statistics`, or one tensor. */
    bool is_dropped, lacks_input, lacks_aggregated, lacks_transformed;
} SavedTensors;

/* What train/model/jumps.h holds during a pass. */
typedef struct {
    Tensor joined;  /* the head's input, and later its gradient */
    Tensor winners; /* of a maximum, in training */
} Jumps;

typedef struct {
    int32_t sources, targets; /* rows of the layer's input and output on this rank */
    int64_t all_targets;      /* on all ranks */
    bool whole;               /* every node that the plan sees is a target */
    int level;                /* of the targets, in a counted graph */
    Block *block;             /* NULL for a dense layer */
    Block *own_block;         /* the same, unless another stage made it */
    ThinnedBlock *thinned;    /* with edge dropout, the copy of `own_block` that is `block` */
    ProductOrder order;
    bool exact_halo; /* never stale or quantised, as it stands in for ORDER_CONSTANT */
    /* Borrowed, for a batch's first layer. Where it is present the block reads these rows, which
     * are those of H W if the layer transforms first, and the input has no more than the targets.
     */
    Tensor table;
    Tensor output;                      /* borrowed, optional: where inference may put its result */
    Tensor stale_rows, stale_gradients; /* see HaloMode */
    HaloDrift rows_drift, gradients_drift;
    Tensor halo_nodes; /* the block's */
    SavedTensors saved;
} Stage;

typedef struct {
    const char *name;   /* for the log */
    const bool *wanted; /* [the shard's nodes]; NULL wants all */
    const bool *seen;   /* the same, where the graph has edges between these only */
    bool training;
    bool stale, stale_gradients; /* keeps the rows, or the gradients, that it receives */
    bool drifts;                 /* and, for --stale auto, copies of those that it sends */
    bool plain_halo;
    bool drops_edges;
    bool constant_input; /* runs many times on the very same features */
    bool constant_types; /* the same, for the stack's fixed types alone */
} PlanRequest;

typedef struct Plan {
    const Stack *stack;
    const struct Model *model;  /* the stack's */
    Stage *stages;              /* one per layer */
    int first_layer, end_layer; /* those that it runs */
    bool sees_all, trains;
    int open_choices;              /* those that the counts of a counted graph could not settle */
    const LabelTable *label_table; /* borrowed; NULL where the model takes no labels */
    Tensor label_rows;             /* I32 [the input's rows, 1]: those of the table that it shows */
    Jumps jumps;
    /* The rest is borrowed where `lender` is set. */
    const struct Plan *lender;
    Block *whole_block; /* which whole stages share, or NULL */
    RowOrder order;
    Tensor nodes;               /* I32 [rows, 1]: each row's index in the dataset */
    Tensor features;            /* absent where only their aggregation is used */
    Tensor aggregated_features; /* for ORDER_CONSTANT */
    InputRows input;            /* in the place of those two */
    bool remakes_input;         /* for the backward pass, rather than keep it */
} Plan;

/* With a stage for each layer, and no rows. Local. */
Plan plan_empty(const Stack *stack);
/* Needs the shard's edges. Where `other` (may be NULL) already computes a graph layer for the
 * whole graph, pruning would cost a second copy of graph and features: this plan then borrows
 * them, and `other` must outlive it. */
MUST_CHECK Status plan_build(Plan *plan, Engine *engine, const Stack *stack, const RankGraph *graph,
                             const PlanRequest *request, const Plan *other);
/* The start of plan_build: the rows, borrowed or in the order that the blocks want. */
void plan_arrange_rows(Plan *plan, const Stack *stack, const RankGraph *graph,
                       const PlanRequest *request, const Plan *other);
/* Only which rows each layer computes, for train/step/layerwise.h. Such a plan cannot run by
 * itself. */
void plan_choose_rows(Plan *plan, const Stack *stack, const RankGraph *graph,
                      const PlanRequest *request);
/* For ORDER_CONSTANT, once the plan has its features. */
MUST_CHECK Status plan_precompute_aggregation(Plan *plan, Engine *engine);
/* For `constant_types`, once the plan has its input. See train/graph/type_segments.h. */
MUST_CHECK Status plan_precompute_means(Plan *plan, Engine *engine);
/* Frees all but the memory of the stages and the order. Local. */
void plan_clear(Plan *plan, const Device *device);
/* Accepts a zeroed plan. Local. */
void plan_free(Plan *plan, const Device *device);

/* The rows of the logits: the wanted nodes, and others where pruning saved too little. */
static inline int32_t plan_outputs(const Plan *plan) {
    return plan->stages[plan->end_layer - 1].targets;
}

/* For the block of layer k, whose stage has its sources. Local, on any thread. */
BlockShape plan_block_shape(const Plan *plan, int k, const PlanRequest *request);

/* Of the result of layer k's aggregation, where that comes first. Local. */
Tensor plan_aggregated_shape(const Plan *plan, int k, const Engine *engine);

/* Each row's index in the dataset, which the caller frees. On any thread. */
Node *plan_list_nodes(const Plan *plan, const Shard *shard);

/* Chooses the labels that the next passes show, where the plan has a table of them. Local, and not
 * for inside a pass. */
void plan_show_labels(Plan *plan, const Device *device, LabelMask mask);
/* Inside a pass: writes those labels into the last columns of the first layer's dense input, which
 * may be absent, and of its precomputed aggregation. The features' columns are left alone. */
void plan_write_labels(const Plan *plan, Engine *engine, Tensor input);

/* At the start of a step's pass. Does nothing unless the plan was built to drop edges. Local. */
void plan_drop_edges(const Plan *plan, const Device *device, EdgeDropout dropout);
/* After its backward pass, for the plans that borrow its whole blocks. Local. */
void plan_restore_edges(const Plan *plan, const Device *device);

/* The labels of the outputs' rows as the loss takes them, unknown for all but the wanted nodes.
 * Fills the tensor anew if it is present. Free it whatever the result. Local. */
MUST_CHECK Status plan_labels(const Plan *plan, const Device *device, const RankGraph *graph,
                              const bool *wanted, const TargetScale *scale, Tensor *tensor);

/* For training, where the stage's block has them. Local, as is the rest. */
void plan_upload_halo_nodes(Plan *plan, int k, const Device *device);

ProductOrder plan_choose_order(const Plan *plan, int k, const int64_t size[SIZE_COUNT],
                               const PlanRequest *request);
ProductOrder plan_choose_counted_order(Plan *plan, int k, const RankCounts *counts,
                                       const PlanRequest *request);

static inline bool plan_take_open_choice(Plan *plan, const RankCounts *counts) {
    return counts->choices >> plan->open_choices++ % 64 & 1;
}

#endif
