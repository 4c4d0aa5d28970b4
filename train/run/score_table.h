/* Scores as tables for people. Local. */
#ifndef TRAIN_RUN_SCORE_TABLE_H
#define TRAIN_RUN_SCORE_TABLE_H

#include "train/task/metrics.h"

/* One line of the table that grows on stderr during training. */
void score_table_print_epoch(int64_t epoch, const Scores scores[SPLIT_COUNT], bool with_heading);
/* A line for each split, on stdout. `deviations` may be NULL. */
void score_table_print(const Scores scores[SPLIT_COUNT], const Scores *deviations);

#endif
