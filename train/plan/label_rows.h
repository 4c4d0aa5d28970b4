/* The labels that a pass shows to the model, in the last columns of its input. */
#ifndef TRAIN_PLAN_LABEL_ROWS_H
#define TRAIN_PLAN_LABEL_ROWS_H

#include "data/parts/parts.h"
#include "data/target_scale.h"
#include "kernels/tensor.h"
#include "train/engine/streams.h"

/* One for each class. A regression has its standardised values, with 0 for an unknown one, and then
 * a 1 for each that is known. */
static inline int64_t label_input_columns(const Schema *schema) {
    return (int64_t)schema->classes * (schema_is_regression(schema) ? 2 : 1);
}

/* The labels that a rank may show. It holds no others. */
typedef struct {
    const Shard *shard;
    Tensor rows;     /* [any, columns]; the first is zeros. Absent where the model takes none */
    int32_t *places; /* [the shard's nodes] in those rows; NULL in a counted graph */
} LabelTable;

/* Hides the labels of the nodes whose random number lies in [first, end). A zeroed one hides none.
 */
typedef struct {
    uint64_t key;
    double first, end;
    bool train_alone; /* also hides those of the nodes outside the train split */
} LabelMask;

/* `index` is the node's in the dataset. */
static inline bool label_mask_hides(LabelMask mask, Node index) {
    double number = random_unit(random_at(mask.key, (uint64_t)index));
    return number >= mask.first && number < mask.end;
}

/* That of a training step, which shows about `rate` of the labels. */
static inline LabelMask label_mask_of_step(int64_t seed, int64_t step, double rate) {
    uint64_t key = random_at(stream_key(seed, STREAM_LABELS), (uint64_t)step);
    return (LabelMask){.key = key, .first = rate, .end = 1};
}

/* Labelled nodes are predicted in folds, each with its own labels hidden. A node's fold follows
 * from its index alone, so that a run's train scores are those of its predictions. */
enum { LABEL_FOLDS = 5 };

static inline LabelMask label_mask_of_fold(int fold) {
    return (LabelMask){.first = (double)fold / LABEL_FOLDS,
                       .end = (double)(fold + 1) / LABEL_FOLDS};
}

static inline int label_fold_of(Node index) {
    int fold = 0;
    while (!label_mask_hides(label_mask_of_fold(fold), index))
        fold++;
    return fold;
}

#endif
