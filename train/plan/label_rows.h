/* The labels that a pass shows to the model, in the last columns of its input. */
#ifndef TRAIN_PLAN_LABEL_ROWS_H
#define TRAIN_PLAN_LABEL_ROWS_H

#include "data/parts/parts.h"
#include "kernels/tensor.h"
#include "train/engine/streams.h"

/* The labels that a rank may show. It holds no others. */
typedef struct {
    const Shard *shard;
    Tensor rows;     /* [any, classes]; the first is zeros. Absent where the model takes none */
    int32_t *places; /* [the shard's nodes] in those rows; NULL in a counted graph */
} LabelTable;

/* Hides the labels of the nodes whose random number lies in [first, end). A zeroed one hides none.
 */
typedef struct {
    uint64_t key;
    double first, end;
} LabelMask;

/* `index` is the node's in the dataset. */
static inline bool label_mask_hides(LabelMask mask, Node index) {
    double number = random_unit(random_at(mask.key, (uint64_t)index));
    return number >= mask.first && number < mask.end;
}

/* That of a training step, which shows about `rate` of the labels. */
static inline LabelMask label_mask_of_step(int64_t seed, int64_t step, double rate) {
    return (LabelMask){random_at(stream_key(seed, STREAM_LABELS), (uint64_t)step), rate, 1};
}

#endif
