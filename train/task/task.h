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
    float *thresholds; /* [classes], the scorer's, as a model stores them; or NULL for zeros */
} Evaluation;

/* When thresholds are tuned: never, for the selected model alone, or at every evaluation. */
typedef enum { TUNE_NEVER, TUNE_SELECTED, TUNE_ALWAYS } Tuning;

/* What the user asks of the scores. */
typedef struct {
    unsigned metrics; /* a bit for each Metric to report */
    Metric select;
    RegressionLoss loss;
    Tuning tuning;
    float threshold; /* a logit, in force until one is tuned */
} ScoreRequest;

/* What a scorer works on. All of it outlives the scorer. */
typedef struct {
    Engine *engine;
    const RankGraph *graph;
    const Targets *targets;
    const RowOrder *order;
    int32_t rows; /* of the outputs: the first of the order. Only the evaluated ones count */
    ScoreRequest request;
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
    /* The end of a forward pass, which may be a trace: takes to the host what `score` needs. For
     * the selected model it also takes what the files need. */
    void (*take)(void *scorer, Tensor outputs, bool is_selected);
    /* Fills the result's scores, apart from the loss. */
    void (*score)(void *scorer);
    /* The test scores of the best constant answer. */
    Scores (*baseline)(const void *scorer);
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
    /* Whether thresholds can decide among so many classes, and whether they are tuned unasked. The
     * first is NULL where nothing is decided. */
    bool (*has_thresholds)(int32_t classes);
    bool tunes_by_default;

    unsigned metrics;   /* those that are always reported */
    unsigned optional;  /* those that may be asked for too */
    unsigned redundant; /* those that only repeat another, and so get no chart */
    /* What selects the model where --select names none of those metrics. */
    Metric (*usual_select)(const Schema *schema, RegressionLoss loss);
    const Scoring *scoring;
    const struct ClassRules *class_rules; /* where that is CLASS_SCORING */
} Task;

/* NULL for LABELS_NONE. */
extern const Task *const TASKS[LABEL_KIND_COUNT];

static inline bool task_offers(const Task *task, Metric metric) {
    return (task->metrics | task->optional) & METRIC_BIT(metric);
}

static inline const Task *task_of(const Schema *schema) {
    return TASKS[schema->labels];
}

#endif
