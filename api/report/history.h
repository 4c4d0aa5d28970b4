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

/* A training's curves: two of its steps, and then one for each split and metric. */
enum {
    STEP_LOSS,
    STEP_SECONDS,
    FIRST_SCORE,
    CURVE_COUNT = FIRST_SCORE + SPLIT_COUNT * METRIC_COUNT
};

static inline int score_curve(Split split, int metric) {
    return FIRST_SCORE + (int)split * METRIC_COUNT + metric;
}

typedef struct {
    int64_t epochs;
    Curve of[CURVE_COUNT];
} Curves;

/* Fills zeroed curves. After a failure they hold the epochs before the damage. A last line that is
 * still being written is none. */
MUST_CHECK Status curves_read(const char *folder, Curves *curves);
void curves_free(Curves *curves);

#endif
