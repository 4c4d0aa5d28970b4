#include "train/task/curves.h"

#include <math.h>

#include "base/numbers.h"

/* Fine near 0, where the logarithms of confident probabilities lie. */
const Binning CURVE_BINNING = {.digits = 8, .doublings = 32, .even_reach = 0x1p-22F};

enum { MOST_POINTS = 200 };

typedef struct {
    double values[3]; /* by COORDINATES */
} Point;

static const char *const COORDINATES[] = {"false_positive_rate", "true_positive_rate", "precision"};

/* Takes points at even steps of the two rates' sum, which runs from 0 to 2, so that a steep part
 * gets as many as a flat one. The first predicts nothing, and repeats the next one's precision. */
static int find_points(const Histograms *histogram, LabelCounts total, Point *points) {
    int count = 1;
    double reached = -1;
    LabelCounts taken = {0};
    for (int32_t bin = histogram->bins - 1; bin >= 0; bin--) {
        LabelCounts cell = histogram->cells[bin];
        if (cell.positive + cell.negative == 0)
            continue;
        taken.positive += cell.positive;
        taken.negative += cell.negative;
        Point point = {{(double)taken.negative / (double)total.negative,
                        (double)taken.positive / (double)total.positive,
                        (double)taken.positive / (double)(taken.positive + taken.negative)}};
        double step = floor((point.values[0] + point.values[1]) / 2 * (MOST_POINTS - 2));
        if (step > reached)
            points[count++] = point;
        reached = step;
    }
    points[0] = (Point){{0, 0, points[1].values[2]}};
    return count;
}

void curves_to_json(const Histograms *histogram, Json *json) {
    LabelCounts total = histogram_total(histogram, 0);
    if (total.positive == 0 || total.negative == 0) {
        json_null(json, "curves");
        return;
    }
    Point points[MOST_POINTS] = {0};
    int count = find_points(histogram, total, points);
    json_begin_object(json, "curves");
    for (int axis = 0; axis < COUNT_OF(COORDINATES); axis++) {
        json_begin_array(json, COORDINATES[axis]);
        for (int i = 0; i < count; i++)
            json_number(json, NULL, points[i].values[axis]);
        json_end_array(json);
    }
    json_end_object(json);
}
