/* The features of --structure, made once for each setting and kept for later trainers. */
#ifndef TRAIN_RUN_KEPT_STRUCTURE_H
#define TRAIN_RUN_KEPT_STRUCTURE_H

#include "train/input/structure.h"
#include "train/step/settings.h"

typedef struct KeptStructure {
    StructureSpec spec;
    bool inductive;
    Structure structure;
    float *rows;      /* [the shard's nodes][structure_width] */
    float *step_rows; /* the same for the graph that an inductive step sees; else NULL */
    struct KeptStructure *next;
} KeptStructure;

/* Finds the options' in the list, or else adds it. Needs the shard's edges. Collective, with the
 * same status on every rank. */
MUST_CHECK Status kept_structure_find(KeptStructure **list, Engine *engine, const RankGraph *graph,
                                      const TrainOptions *options, const KeptStructure **found);
/* Frees those that depend on the split, or all. */
void kept_structures_free(KeptStructure **list, bool of_split_only);

#endif
