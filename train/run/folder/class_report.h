/* classes.csv: a model's scores for each split and class. Local. */
#ifndef TRAIN_RUN_FOLDER_CLASS_REPORT_H
#define TRAIN_RUN_FOLDER_CLASS_REPORT_H

#include "train/step/evaluate.h"

MUST_CHECK Status class_report_write(const char *path, const Schema *schema,
                                     const Evaluation *evaluation);

#endif
