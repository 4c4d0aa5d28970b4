/* --label-input: known labels as columns of the input, and which of them a pass hides. */
#ifndef TRAIN_INPUT_LABEL_INPUT_H
#define TRAIN_INPUT_LABEL_INPUT_H

#include "train/plan/plan.h"

typedef struct {
    const Schema *schema;     /* the model's */
    const void *rows;         /* [the shard's nodes] in its format */
    const bool *nodes;        /* the same: those whose labels may be shown */
    const TargetScale *scale; /* the model's */
} GivenLabels;

/* Reads no other node's labels. Local. Free the table whatever the result. */
MUST_CHECK Status label_table_make(LabelTable *table, const Engine *engine, const RankGraph *graph,
                                   GivenLabels given, bool on_host);
/* Accepts a zeroed table. */
void label_table_free(LabelTable *table, const Device *device);

/* After plan_build: the plan shows all labels of the table, which outlives it and may be NULL. */
void plan_take_labels(Plan *plan, const Device *device, const LabelTable *table);

#endif
