#include "train/task/metrics.h"

#include <math.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "kernels/backend.h"

const char *const METRIC_NAMES[] = {
    "loss", "accuracy", "micro_f1", "macro_f1", "roc_auc", "average_precision",
    "rmse", "mae",      "r2",       NULL};

const MetricInfo METRICS[METRIC_COUNT] = {
    {"loss", "loss", "loss", "loss", "Loss", true, false},
    {"accuracy", "acc", "accuracy", "accuracy", "Accuracy", false, true},
    {"micro_f1", "mi-F1", "micro-F1", "micro-F1", "Micro-F1", false, true},
    {"macro_f1", "ma-F1", "macro-F1", "macro-F1", "Macro-F1", false, true},
    {"roc_auc", "AUC", "ROC-AUC", "ROC-AUC", "ROC-AUC", false, true},
    {"average_precision", "AP", "avg prec", "average precision", "Average precision", false, true},
    {"rmse", "RMSE", "RMSE", "RMSE", "RMSE", true, false},
    {"mae", "MAE", "MAE", "MAE", "MAE", true, false},
    {"r2", "R2", "R2", "R2", "R²", false, false},
};

ShortText metric_deviation_text(Metric metric, double value, double deviation) {
    ShortText shown;
    /* These are in the user's units, and so of any size. */
    double size = metric == METRIC_RMSE || metric == METRIC_MAE ? fabs(value) : 1;
    if (METRICS[metric].is_percent)
        (void)snprintf(shown.text, sizeof shown.text, "%.2f", 100 * deviation);
    else if (fabs(value) >= 1e9 || (size > 0 && size < 0.01))
        (void)snprintf(shown.text, sizeof shown.text, "%.3e", deviation);
    else
        (void)snprintf(shown.text, sizeof shown.text, "%.*f",
                       size < 100   ? 4
                       : size < 1e4 ? 2
                                    : 0,
                       deviation);
    return shown;
}

ShortText metric_text(Metric metric, double value) {
    ShortText shown;
    (void)snprintf(shown.text, sizeof shown.text, "%.30s%s",
                   metric_deviation_text(metric, value, value).text,
                   METRICS[metric].is_percent ? "%" : "");
    return shown;
}

const char *const CLASS_COUNT_NAMES[3] = {"hits", "false_alarms", "misses"};

static int larger_first(const void *left, const void *right, void *context) {
    const int64_t *sizes = context;
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    return sizes[a] != sizes[b] ? (sizes[a] < sizes[b]) - (sizes[a] > sizes[b]) : a - b;
}

bool *classes_largest(int64_t *sizes, int64_t classes, int64_t most) {
    int32_t *order = NEW_ARRAY(int32_t, classes);
    for (int32_t c = 0; c < classes; c++)
        order[c] = c;
    qsort_r(order, (size_t)classes, sizeof *order, larger_first, sizes);
    bool *marks = NEW_ZEROED(bool, classes);
    for (int64_t i = 0; i < most && i < classes; i++)
        marks[order[i]] = true;
    free(order);
    return marks;
}

Confusion confusion_new(int32_t classes) {
    return (Confusion){.classes = classes, .counts = NEW_ZEROED(ClassCounts, classes)};
}

void confusion_set(Confusion *confusion, const int32_t *counts) {
    confusion->nodes = counts[CONFUSION_NODES];
    confusion->exact_matches = counts[CONFUSION_EXACT_MATCHES];
    counts += CONFUSION_FIRST_CLASS;
    for (int32_t c = 0; c < confusion->classes; c++, counts += CONFUSION_CLASS_COUNTS)
        confusion->counts[c] =
            (ClassCounts){counts[CONFUSION_TRUE_POSITIVES], counts[CONFUSION_FALSE_POSITIVES],
                          counts[CONFUSION_FALSE_NEGATIVES]};
}

void confusion_free(Confusion *confusion) {
    free(confusion->counts);
    *confusion = (Confusion){0};
}

void class_counts_add(ClassCounts *sum, ClassCounts counts) {
    sum->true_positives += counts.true_positives;
    sum->false_positives += counts.false_positives;
    sum->false_negatives += counts.false_negatives;
}

static double share(double part, int64_t whole) {
    return whole > 0 ? part / (double)whole : 0;
}

double class_precision(ClassCounts counts) {
    return share((double)counts.true_positives, counts.true_positives + counts.false_positives);
}

double class_recall(ClassCounts counts) {
    return share((double)counts.true_positives, counts.true_positives + counts.false_negatives);
}

double class_f1(ClassCounts counts) {
    return share(2 * (double)counts.true_positives,
                 2 * counts.true_positives + counts.false_positives + counts.false_negatives);
}

Scores confusion_scores(const Confusion *confusion, bool skips_absent) {
    ClassCounts pooled = {0};
    double f1_sum = 0;
    int64_t averaged = 0;
    for (int32_t c = 0; c < confusion->classes; c++) {
        ClassCounts counts = confusion->counts[c];
        class_counts_add(&pooled, counts);
        f1_sum += class_f1(counts);
        averaged += !skips_absent ||
                    counts.true_positives + counts.false_positives + counts.false_negatives > 0;
    }
    Scores scores = {.nodes = confusion->nodes};
    scores.values[METRIC_ACCURACY] = share((double)confusion->exact_matches, confusion->nodes);
    scores.values[METRIC_MICRO_F1] = class_f1(pooled);
    scores.values[METRIC_MACRO_F1] = share(f1_sum, averaged);
    return scores;
}

bool scores_are_better(const Scores *new, const Scores *best, Metric metric) {
    if (new->nodes == 0)
        return true;
    if (new->values[metric] == best->values[metric] || isnan(new->values[metric]))
        metric = METRIC_LOSS;
    return METRICS[metric].is_error ? new->values[metric] < best->values[metric]
                                    : new->values[metric] > best->values[metric];
}

void split_scores_to_json(const Scores *scores, const char *key, Json *json) {
    if (scores->nodes == 0) {
        json_null(json, key);
        return;
    }
    json_begin_object(json, key);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (scores->reported & METRIC_BIT(metric))
            json_number(json, METRICS[metric].name, scores->values[metric]);
    json_end_object(json);
}

void scores_to_json(const Scores scores[SPLIT_COUNT], Json *json) {
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        split_scores_to_json(&scores[split], split_name(split), json);
}

JsonValue scores_member(JsonValue scores, Metric metric) {
    ShortText key;
    (void)snprintf(key.text, sizeof key.text, "tuned_%s", METRICS[metric].name);
    JsonValue tuned = tree_member(scores, key.text);
    return tuned != NULL ? tuned : tree_member(scores, METRICS[metric].name);
}

Scores split_scores_from_json(JsonValue object, int64_t nodes) {
    Scores scores = {.nodes = tree_is_object(object) ? nodes : 0};
    for (Metric metric = METRIC_LOSS; metric < METRIC_COUNT; metric++) {
        JsonValue value = scores_member(object, metric);
        scores.reported |= value != NULL ? METRIC_BIT(metric) : 0;
        scores.values[metric] = tree_number(value);
    }
    return scores;
}

void scores_from_json(JsonValue object, const int64_t nodes[SPLIT_COUNT],
                      Scores scores[SPLIT_COUNT]) {
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        scores[split] =
            split_scores_from_json(tree_member(object, split_name(split)), nodes[split]);
}
