/* What a dataset holds, in brief. Both forms end with the fingerprint. */
#ifndef DATA_DATASET_DATASET_REPORT_H
#define DATA_DATASET_DATASET_REPORT_H

#include "base/json.h"
#include "data/dataset/dataset.h"

/* Logs a few lines as results. */
void dataset_report(const Dataset *dataset);
/* Adds the same to an open object, with the size of every class in each split. */
void dataset_report_json(const Dataset *dataset, Json *json);

/* What the report needs of the edges and labels. */
typedef struct DatasetCounts DatasetCounts;

/* As dataset_write, while other threads count. That also sets the dataset's one-way edges. Free the
 * counts whatever the result. */
MUST_CHECK Status dataset_write_and_count(Dataset *dataset, const char *path,
                                          DatasetCounts **counts);
void dataset_report_counted(const Dataset *dataset, const DatasetCounts *counts);
/* Accepts NULL. */
void dataset_counts_free(DatasetCounts *counts);

#endif
