/* --label-input: known labels as columns of the input, and which of them a pass hides. */
#ifndef TRAIN_INPUT_LABEL_INPUT_H
#define TRAIN_INPUT_LABEL_INPUT_H

#include "train/plan/plan.h"

/* Takes the labels of the nodes that are given[the shard's nodes], and reads no other. Local. Free
 * the table whatever the result. */
MUST_CHECK Status label_table_make(LabelTable *table, const Engine *engine, const RankGraph *graph,
                                   const bool *given, bool on_host);
/* Accepts a zeroed table. */
void label_table_free(LabelTable *table, const Device *device);

/* After plan_build: the plan shows all labels of the table, which outlives it and may be NULL. */
void plan_take_labels(Plan *plan, const Device *device, const LabelTable *table);

#endif
