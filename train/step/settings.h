/* What a user chooses about a training run. */
#ifndef TRAIN_STEP_SETTINGS_H
#define TRAIN_STEP_SETTINGS_H

#include "train/input/inputs.h"
#include "train/model/network.h"
#include "train/step/optimizer.h"

typedef enum { HALO_FULL, HALO_16, HALO_8, HALO_4 } HaloBits;

enum { STALE_AUTO = -1 };

typedef enum { INIT_NODES_AUTO, INIT_NODES_SAME, INIT_NODES_OTHER } InitNodes;

typedef struct {
    ModelSpec model;
    OptimizerOptions optimizer;
    DropoutRates dropout;
    int scaling; /* ScalingKind */
    int loss;    /* RegressionLoss */
    bool inductive, no_edge_features;
    bool undirected;                       /* --undirected, which the data has met */
    const char *class_weight, *pos_weight; /* as typed, or NULL */
    int64_t epochs, seed, runs;
    const char *init; /* a run folder, or NULL */
    int init_nodes;   /* InitNodes */
    /* Set by api/job/init_run.h, or NULL: the model to start from, and the files that have
     * taken its place as the source of auto's statistics, of its train nodes and of the scale
     * of its targets. */
    char *init_model, *scaling_file, *structure_file, *init_nodes_file, *target_scale_file;
    bool has_init_shape;        /* no option gave the model a shape, so it has that of `init` */
    bool predates_node_records; /* version 0.1.0 began the run, and scored all nodes */

    int64_t eval_every, patience; /* a patience of 0 never ends */
    int select;                   /* Metric; settings_select gives the one in force */
    unsigned metrics;             /* a bit for each Metric that is asked for */
    const char *threshold;        /* as typed */
    bool tune_threshold, save_gradients;

    const char *fanouts, *eval_fanouts; /* as typed, or NULL */
    int64_t batch_size;
    int features_on; /* FeaturePlace */
    double feature_cache;

    bool plain_halo;
    int64_t piece_bytes;
    int64_t stale, stale_warmup; /* the first is a period, or STALE_AUTO */
    double stale_drift;
    bool stale_gradients;
    int halo_bits; /* HaloBits */

    bool resume;
    bool has_checkpoint;      /* to resume from, so that `init` is not needed */
    int64_t checkpoint_every; /* 0 goes by the clock */
    const char *time_limit;   /* as typed, or NULL */
    double time_limit_seconds;

    bool profile, no_fuse, dense_features;
    const char *config;
} TrainOptions;

static inline bool keeps_stale_rows(const TrainOptions *options) {
    return options->stale != 1;
}

/* Whether every step would aggregate the same features over the same edges. */
static inline bool aggregation_is_constant(const TrainOptions *options) {
    return options->dropout.input == 0 && options->dropout.edges == 0;
}

/* The edge features that a new model gets of such data. */
static inline int32_t edge_features_used(const TrainOptions *options, const Schema *data) {
    return options->no_edge_features ? 0 : data->edge_features;
}

/* As model_added_width, for a new model. */
static inline int32_t added_input_width(const TrainOptions *options, const Schema *data) {
    Schema used = *data;
    used.edge_features = edge_features_used(options, data);
    return model_added_width(&options->model, &used);
}

/* Whether an evaluation at `epoch` ends the training. */
static inline bool patience_is_lost(const TrainOptions *options, int64_t epoch,
                                    int64_t best_epoch) {
    return options->patience > 0 && epoch - best_epoch >= options->patience;
}

#endif
