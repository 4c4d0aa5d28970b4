/* What a dataset holds, in brief. Both forms end with the fingerprint. */
#ifndef DATA_DATASET_DATASET_REPORT_H
#define DATA_DATASET_DATASET_REPORT_H

#include "base/json.h"
#include "base/output.h"
#include "data/dataset/dataset.h"

/* Logs a few lines as results. */
void dataset_report(const Dataset *dataset);
/* Adds the same to an open object, with the size of every class in each split. */
void dataset_report_json(const Dataset *dataset, Json *json);
/* Publishes the output, to which the dataset was written, and then reports. */
MUST_CHECK Status dataset_publish(const Dataset *dataset, Output *output);

#endif
