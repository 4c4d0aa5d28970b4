#include "api/report/history.h"

#include <math.h>
#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "train/run/folder/run_folder.h"

enum { STRETCHES = 250, MOST_POINTS = 2 * STRETCHES + 2 };

void curve_add(Curve *curve, double x, double y) {
    /* All figures are floats at most. A larger one would overflow an axis. */
    y = fabs(y) < 1e39 ? y : NAN;
    curve->has_gaps |= isnan(y);
    curve->points =
        memory_reserve(curve->points, &curve->capacity, curve->count + 1, sizeof *curve->points);
    curve->points[curve->count++] = (Point){x, y};
}

static void add_point(Curve *curve, int64_t epoch, JsonValue value) {
    if (value != NULL)
        curve_add(curve, (double)epoch, tree_number(value));
}

/* Keeps both ends, and every spike. */
static void thin(Curve *curve) {
    if (curve->count <= MOST_POINTS)
        return;
    Point *kept = NEW_ARRAY(Point, MOST_POINTS);
    const Point *inner = curve->points + 1;
    int64_t inner_count = curve->count - 2, count = 0;
    kept[count++] = curve->points[0];
    for (int64_t stretch = 0; stretch < STRETCHES; stretch++) {
        const Point *low = inner + inner_count * stretch / STRETCHES, *high = low;
        for (const Point *at = low; at < inner + inner_count * (stretch + 1) / STRETCHES; at++) {
            low = at->y < low->y || isnan(low->y) ? at : low;
            high = at->y > high->y || isnan(high->y) ? at : high;
        }
        kept[count++] = *(low < high ? low : high);
        if (low != high)
            kept[count++] = *(low < high ? high : low);
    }
    kept[count++] = curve->points[curve->count - 1];
    free(curve->points);
    *curve = (Curve){kept, count, MOST_POINTS, curve->has_gaps, .thinned = true};
}

static bool add_epoch(Curves *curves, JsonValue line) {
    if (tree_integer(tree_member(line, "epoch")) != curves->epochs + 1)
        return false;
    int64_t epoch = ++curves->epochs;
    add_point(&curves->of[STEP_LOSS], epoch, tree_member(line, "loss"));
    add_point(&curves->of[STEP_SECONDS], epoch, tree_member(line, "seconds"));
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        JsonValue scores = tree_member(line, split_name(split));
        for (int metric = 0; scores != NULL && metric < METRIC_COUNT; metric++)
            add_point(&curves->of[score_curve(split, metric)], epoch,
                      tree_member(scores, METRICS[metric].name));
    }
    return true;
}

Status curves_read(const char *folder, Curves *curves) {
    char *path = path_join(folder, METRICS_FILE_NAME), *text = NULL, *end = NULL;
    int64_t size = 0;
    Status status = file_read_all(path, &text, &size);
    for (char *at = text;
         status == STATUS_OK && (end = memchr(at, '\n', (size_t)(text + size - at))) != NULL;
         at = end + 1) {
        *end = '\0';
        JsonValue line = tree_parse_object(at, end - at);
        if (!add_epoch(curves, line))
            status =
                FAIL_INPUT("%s is damaged at line %s", path, text_count(curves->epochs + 1).text);
        tree_free(line);
    }
    for (int i = 0; i < CURVE_COUNT; i++)
        thin(&curves->of[i]);
    free(text);
    free(path);
    return status;
}

static bool is_shares(JsonValue list, size_t length) {
    bool good = tree_is_array(list) && tree_child_count(list) == length;
    for (size_t i = 0; good && i < length; i++)
        good = tree_number(tree_child(list, i)) >= 0 && tree_number(tree_child(list, i)) <= 1;
    return good;
}

static bool add_ranking(Curves *curves, Split split, JsonValue lists) {
    JsonValue false_rates = tree_member(lists, "false_positive_rate"),
              recalls = tree_member(lists, "true_positive_rate"),
              precisions = tree_member(lists, "precision");
    size_t count = tree_child_count(recalls);
    if (!is_shares(false_rates, count) || !is_shares(recalls, count) ||
        !is_shares(precisions, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        double recall = tree_number(tree_child(recalls, i));
        curve_add(&curves->of[ranking_curve(split, RANKING_ROC)],
                  tree_number(tree_child(false_rates, i)), recall);
        curve_add(&curves->of[ranking_curve(split, RANKING_PRECISION)], recall,
                  tree_number(tree_child(precisions, i)));
    }
    return true;
}

bool curves_add_ranking(Curves *curves, JsonValue confusion) {
    bool good = true;
    for (Split split = SPLIT_VAL; split <= SPLIT_TEST; split++) {
        JsonValue lists = tree_member(tree_member(confusion, split_name(split)), "curves");
        if (lists != NULL && !tree_is_null(lists))
            good &= add_ranking(curves, split, lists);
    }
    return good;
}

void curves_free(Curves *curves) {
    for (int i = 0; i < CURVE_COUNT; i++)
        free(curves->of[i].points);
}
