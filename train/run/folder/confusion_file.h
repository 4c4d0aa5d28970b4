/* confusion.json: the counts behind a model's scores. docs/formats.md lists its content. */
#ifndef TRAIN_RUN_FOLDER_CONFUSION_FILE_H
#define TRAIN_RUN_FOLDER_CONFUSION_FILE_H

#include "train/step/evaluate.h"

/* `evaluation` is the evaluator's last result. Collective; rank 0 writes, and alone can fail. */
MUST_CHECK Status confusion_file_write(const char *path, const Evaluator *evaluator,
                                       const Evaluation *evaluation);

#endif
