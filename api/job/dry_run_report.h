/* What a dry run has found, as a table or as JSON. */
#ifndef API_JOB_DRY_RUN_REPORT_H
#define API_JOB_DRY_RUN_REPORT_H

#include "api/search/search.h"
#include "train/run/memory_estimate.h"

typedef struct {
    const TrainOptions *training;
    const Search *search; /* or NULL; `training` is then its largest trial */
    Platform platform;
    PartSet set;
    PartitionStatistics statistics;
    int64_t partition_bytes; /* where the input is a dataset */
    int64_t memory;          /* or 0 */
    int fewest_ranks;        /* that fit it, or 0 */
    MemoryEstimate *ranks;   /* [statistics.ranks] */
} DryRun;

void dry_run_print_table(const DryRun *run);
void dry_run_print_json(const DryRun *run);

#endif
