/* What a partition set holds, and how good the partition is. */
#ifndef DATA_PARTS_PARTS_REPORT_H
#define DATA_PARTS_PARTS_REPORT_H

#include "base/json.h"
#include "data/parts/parts.h"

/* Logs a few lines as results, with a table of the parts unless there are very many. */
void parts_report(const PartSet *set);
/* Adds to an open object; the counts are lists by part. */
void parts_report_json(const PartSet *set, Json *json);

#endif
