#include "train/task/metrics.h"

#include "base/memory.h"
#include "kernels/backend.h"

const char *const METRIC_NAMES[] = {"loss",    "accuracy",          "micro_f1", "macro_f1",
                                    "roc_auc", "average_precision", NULL};
static const char *const TUNED_NAMES[] = {"tuned_accuracy", "tuned_micro_f1", "tuned_macro_f1"};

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
        pooled.true_positives += counts.true_positives;
        pooled.false_positives += counts.false_positives;
        pooled.false_negatives += counts.false_negatives;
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

const char *metric_name(int metric) {
    return metric < METRIC_TUNED_ACCURACY ? METRIC_NAMES[metric]
                                          : TUNED_NAMES[metric - METRIC_TUNED_ACCURACY];
}

void scores_to_json(const Scores scores[SPLIT_COUNT], Json *json) {
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        if (scores[split].nodes == 0) {
            json_null(json, split_name(split));
            continue;
        }
        json_begin_object(json, split_name(split));
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            if (scores[split].reported & METRIC_BIT(metric))
                json_number(json, metric_name(metric), scores[split].values[metric]);
        json_end_object(json);
    }
}
