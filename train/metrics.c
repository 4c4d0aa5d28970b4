#include "train/metrics.h"

#include <string.h>

#include "base/memory.h"

const char *const METRIC_NAMES[] = {"loss",    "accuracy",          "micro_f1", "macro_f1",
                                    "roc_auc", "average_precision", NULL};
static const char *const TUNED_NAMES[] = {"tuned_accuracy", "tuned_micro_f1", "tuned_macro_f1"};

Confusion confusion_new(int32_t classes) {
    return (Confusion){.classes = classes, .counts = NEW_ZEROED(ClassCounts, classes)};
}

void confusion_clear(Confusion *confusion) {
    confusion->nodes = confusion->exact_matches = 0;
    memset(confusion->counts, 0, (size_t)confusion->classes * sizeof(ClassCounts));
}

void confusion_free(Confusion *confusion) {
    free(confusion->counts);
    *confusion = (Confusion){0};
}

void confusion_add_class(Confusion *confusion, int32_t truth, int32_t predicted) {
    confusion->nodes++;
    if (truth == predicted) {
        confusion->exact_matches++;
        confusion->counts[truth].hits++;
    } else {
        confusion->counts[truth].misses++;
        confusion->counts[predicted].false_alarms++;
    }
}

void confusion_add_labels(Confusion *confusion, const uint8_t *truth, const uint8_t *known,
                          const uint8_t *predicted) {
    unsigned wrong = 0;
    for (int64_t byte = 0; byte * 8 < confusion->classes; byte++) {
        unsigned is = truth[byte], said = predicted[byte] & known[byte];
        wrong |= is ^ said;
        for (unsigned left = is | said; left != 0; left &= left - 1) {
            int bit = __builtin_ctz(left);
            ClassCounts *counts = &confusion->counts[byte * 8 + bit];
            counts->hits += (is & said) >> bit & 1;
            counts->misses += (is & ~said) >> bit & 1;
            counts->false_alarms += (~is & said) >> bit & 1;
        }
    }
    confusion->nodes++;
    confusion->exact_matches += wrong == 0;
}

static double share(double part, int64_t whole) {
    return whole > 0 ? part / (double)whole : 0;
}

double class_precision(ClassCounts counts) {
    return share((double)counts.hits, counts.hits + counts.false_alarms);
}

double class_recall(ClassCounts counts) {
    return share((double)counts.hits, counts.hits + counts.misses);
}

double class_f1(ClassCounts counts) {
    return share(2 * (double)counts.hits, 2 * counts.hits + counts.false_alarms + counts.misses);
}

Scores confusion_scores(const Confusion *confusion, LabelKind kind) {
    ClassCounts pooled = {0};
    double f1_sum = 0;
    int64_t averaged = 0;
    for (int32_t c = 0; c < confusion->classes; c++) {
        ClassCounts counts = confusion->counts[c];
        pooled.hits += counts.hits;
        pooled.false_alarms += counts.false_alarms;
        pooled.misses += counts.misses;
        f1_sum += class_f1(counts);
        /* A class counts once it is true or predicted somewhere; a label column always does. */
        averaged += kind == LABELS_MULTI || counts.hits + counts.false_alarms + counts.misses > 0;
    }
    Scores scores = {.nodes = confusion->nodes};
    scores.values[METRIC_ACCURACY] = share((double)confusion->exact_matches, confusion->nodes);
    scores.values[METRIC_MICRO_F1] = class_f1(pooled);
    scores.values[METRIC_MACRO_F1] = share(f1_sum, averaged);
    return scores;
}

static const char *metric_name(int metric) {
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
