/* What is learnt from the labels: the loss, the decision from the outputs, and the scores. Each
 * task has a file of its own, and a line in task.c. data/label_format.h says how its labels are
 * stored. */
#ifndef TRAIN_TASK_TASK_H
#define TRAIN_TASK_TASK_H

#include "data/predictions/predictions.h"
#include "train/engine/engine.h"
#include "train/graph/rows.h"
#include "train/task/loss_weights.h"
#include "train/task/metrics.h"

typedef struct {
    Scores scores[SPLIT_COUNT]; /* unused at SPLIT_NONE */
    float *thresholds;          /* [classes], the scorer's; NULL unless they are to be tuned */
} Evaluation;

/* What a scorer works on. All of it outlives the scorer. */
typedef struct {
    Engine *engine;
    const RankGraph *graph;
    const Targets *targets;
    const RowOrder *order;
    int32_t rows;     /* of the outputs: the first of the order. Only the evaluated ones count */
    unsigned metrics; /* a bit for each Metric to report, tuned ones too */
    Evaluation *result;
} ScoredRows;

/* A file of detailed scores in a run's folder. Collective; rank 0 writes, and alone can fail. */
typedef struct {
    const char *name;
    Status (*write)(const void *scorer, const char *path);
} ScoreFile;

/* How outputs become scores that are the same on all ranks. Unless local, calls are collective. */
typedef struct {
    void *(*open)(const ScoredRows *rows); /* returns the scorer */
    /* The end of a forward pass, which may be a trace: takes to the host what `score` needs. */
    void (*take)(void *scorer, Tensor outputs);
    /* Fills the result's scores, apart from the loss. */
    void (*score)(void *scorer);
    /* Fits thresholds to the last outputs. The next `take` and `score` add the tuned scores. */
    void (*tune)(void *scorer, Metric select);
    /* Tells the user if the last predictions are of no use. Local, as are the next two. */
    void (*advise)(const void *scorer);
    /* Whether the validation nodes give the metric a value. */
    bool (*can_select)(const Schema *schema, const Targets *targets, Metric metric);
    void (*close)(void *scorer);
    const ScoreFile *files; /* ends with a NULL name */
} Scoring;

typedef struct {
    const char *data_phrase; /* completes "the data has" */
    /* For the HTML report: what the outputs are, and a note on the scores or NULL. */
    const char *outputs_phrase, *scores_note;

    void (*loss)(const Device *device, const Loss *loss); /* and its gradient */
    double (*guess_loss)(const Schema *schema);           /* of a model that knows nothing */
    LossWeighting weighting;

    Decoder decoder;
    bool has_thresholds;

    unsigned metrics;   /* those that are always reported */
    unsigned redundant; /* those that only repeat another, and so get no chart */
    const Scoring *scoring;
    const struct ClassRules *class_rules; /* where that is CLASS_SCORING */
} Task;

/* NULL for LABELS_NONE. */
extern const Task *const TASKS[LABEL_KIND_COUNT];

static inline const Task *task_of(const Schema *schema) {
    return TASKS[schema->labels];
}

#endif
