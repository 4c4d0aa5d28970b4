#include "train/task/task.h"

extern const Task CLASSES_TASK, MULTILABEL_TASK;

const Task *const TASKS[LABEL_KIND_COUNT] = {
    [LABELS_SINGLE] = &CLASSES_TASK,
    [LABELS_MULTI] = &MULTILABEL_TASK,
};
