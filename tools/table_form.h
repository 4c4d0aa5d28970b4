/* Compares the options for a prediction's tables with those that its run was trained from. */
#ifndef TOOLS_PREDICT_RECALL_H
#define TOOLS_PREDICT_RECALL_H

#include "tools/input.h"
#include "train/model.h"

/* Tells of a forgotten option that changes what a table means, and refuses a relation that now
 * joins other node types. Does nothing unless `run` is a folder, and both are from tables. */
MUST_CHECK Status predict_recall_import(const char *run, const ModelSpec *spec, const Input *input);

#endif
