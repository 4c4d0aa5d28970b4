/* The curves in a metrics.jsonl. */
#ifndef API_REPORT_HISTORY_H
#define API_REPORT_HISTORY_H

#include "train/task/metrics.h"

typedef struct {
    double epoch, value; /* NaN where the file has none that is finite */
} Point;

typedef struct {
    Point *points;
    int64_t count, capacity;
    bool has_gaps; /* or had, before it was thinned */
    bool thinned;  /* to the lowest and the highest of each stretch of epochs */
} Curve;

typedef struct {
    int64_t epochs;
    Curve loss, seconds; /* of the steps */
    Curve scores[SPLIT_COUNT][METRIC_COUNT];
} Curves;

/* Fills zeroed curves. After a failure they hold the epochs before the damage. A last line that is
 * still being written is none. */
MUST_CHECK Status curves_read(const char *folder, Curves *curves);
void curves_free(Curves *curves);

#endif
