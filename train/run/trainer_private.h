/* What trainer.c and trainer_plans.c prepare, and trainer_epochs.c and trainer_run.c work on. */
#ifndef TRAIN_RUN_TRAINER_PRIVATE_H
#define TRAIN_RUN_TRAINER_PRIVATE_H

#include "train/comm/stop.h"
#include "train/graph/inductive.h"
#include "train/input/label_input.h"
#include "train/run/checkpoint.h"
#include "train/run/trainer.h"
#include "train/step/evaluate.h"

/* One rank's part in an epoch. */
typedef struct {
    double seconds;
    int64_t halo_bytes, reduce_bytes;
    int32_t status; /* of what it wrote before */
    uint32_t wishes;
} RankEpoch;

struct Trainer {
    Engine *engine;
    const TrainOptions *options;
    const TrainingData *data; /* NULL in a dry run */
    RankGraph graph;          /* a view of the data's */
    Targets targets;          /* borrowed likewise */
    KeptStructure *structure; /* the data's; NULL without one, and in a dry run */
    Scaling scaling;
    EdgeScaling edge_scaling;
    EdgeMeans edge_means;
    Model model;
    Plan training, evaluation;
    Inputs inputs;          /* unless the plans hold the features */
    LabelTable label_table; /* with --label-input */
    Inputs whole_inputs; /* for evaluation, where the steps' structure is that of another graph */
    /* With --fanouts. */
    InductiveGraph inductive;
    int32_t *fanouts, *eval_fanouts;
    BatchSource batches, chunks;
    Layerwise *layerwise;
    Savings savings;
    ElementType rows_type; /* where the precision is fp16, which not every model can take */
    Step step;
    Evaluator *evaluator;
    float *given_values; /* by --init, on the host */
    char *given_path;    /* of that model */
    Pace pace;

    EpochRecord record;       /* of the last epoch taken */
    const Evaluation *latest; /* in this job */
    int64_t latest_epoch;     /* whose weights it scored, or -1 */
    float *best_values;       /* on the host */
    RankEpoch *ranks;         /* [ranks] */
};

/* NULL where there are none. */
static inline const Embeddings *trainer_embeddings(const Trainer *trainer) {
    return embeddings_exist(&trainer->inputs.embeddings) ? &trainer->inputs.embeddings : NULL;
}

/* Whether an evaluation now is the last, and so is made as for the selected model, which it may be.
 * Not with --tune-threshold, whose scores may not take part in the selection. */
static inline bool trainer_scores_as_selected(const Trainer *trainer) {
    return trainer->record.epoch == trainer->options->epochs && !trainer->options->tune_threshold &&
           trainer->options->model.label_input == 0;
}

/* Gives the graph the model's edge features, and merges its relations unless the model tells them
 * apart. *mean_width is for trainer_build_model. Collective. */
MUST_CHECK Status trainer_fit_edges(Trainer *trainer, int32_t *mean_width);
/* Widens the graph by the columns that are added to its features, and builds the model. Local. */
MUST_CHECK Status trainer_build_model(Trainer *trainer, int32_t mean_width);
/* The data's, with the model's edge features. It borrows all. */
Schema trainer_model_schema(const Trainer *trainer);

/* Sets what the trainer's passes are traced with, in an engine that others may have used. */
void trainer_claim_engine(const Trainer *trainer);
/* Makes the plans, the step and the evaluator, once the graph, the targets and the model are
 * there. A dry run calls it too, with a counted graph. Collective. */
MUST_CHECK Status trainer_set_up(Trainer *trainer, const LossWeights *weights);
/* The first part of that. */
MUST_CHECK Status trainer_make_plans(Trainer *trainer);
/* What follows it, once the savings are chosen. Collective. */
MUST_CHECK Status trainer_take_workspace(Trainer *trainer);

/* Gives the weights and the embeddings their initial values. Collective. */
MUST_CHECK Status trainer_start_over(Trainer *trainer);
/* Goes on from trainer->record, which the folder's checkpoint holds if `saved`, to the end of the
 * run or to a stop. Collective, with the same status on every rank. */
MUST_CHECK Status trainer_take_epochs(Trainer *trainer, const RunState *state, bool saved);

#endif
