/* The curves in a metrics.jsonl and a confusion.json. */
#ifndef API_REPORT_HISTORY_H
#define API_REPORT_HISTORY_H

#include "train/task/metrics.h"

typedef struct {
    double x, y; /* y is NaN where the file has none that is finite */
} Point;

typedef struct {
    Point *points;
    int64_t count, capacity;
    bool has_gaps; /* or had, before it was thinned */
    bool thinned;  /* to the lowest and the highest of each stretch of epochs */
} Curve;

void curve_add(Curve *curve, double x, double y);

typedef enum { RANKING_ROC, RANKING_PRECISION, RANKING_KIND_COUNT } RankingKind;

/* A training's curves: two of its steps, one for each split and metric, and then those that follow
 * its model over the thresholds. */
enum {
    STEP_LOSS,
    STEP_SECONDS,
    FIRST_SCORE,
    FIRST_RANKING = FIRST_SCORE + SPLIT_COUNT * METRIC_COUNT,
    CURVE_COUNT = FIRST_RANKING + SPLIT_COUNT * RANKING_KIND_COUNT
};

static inline int ranking_curve(Split split, RankingKind kind) {
    return FIRST_RANKING + (int)split * RANKING_KIND_COUNT + (int)kind;
}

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
/* From a confusion.json. Returns false if it has curves that are damaged, and leaves those out. */
bool curves_add_ranking(Curves *curves, JsonValue confusion);
void curves_free(Curves *curves);

#endif
