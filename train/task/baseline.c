#include "train/task/baseline.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "train/task/class_scores.h"

/* Over the nodes that may choose. */
static LabelCounts seen(const EvalLabels *true_labels, int32_t c) {
    LabelCounts *const *counts = true_labels->targets->counts;
    return (LabelCounts){counts[SPLIT_TRAIN][c].positive + counts[SPLIT_VAL][c].positive,
                         counts[SPLIT_TRAIN][c].negative + counts[SPLIT_VAL][c].negative};
}

static ClassCounts counts_of(LabelCounts nodes, bool predicted) {
    return predicted ? (ClassCounts){nodes.positive, nodes.negative, 0}
                     : (ClassCounts){0, 0, nodes.positive};
}

/* Of equally frequent ones, the first. */
static void choose_class(const EvalLabels *true_labels, bool *answer) {
    int32_t best = 0;
    for (int32_t c = 1; c < true_labels->schema->classes; c++)
        best = seen(true_labels, c).positive > seen(true_labels, best).positive ? c : best;
    answer[best] = true;
}

/* A label raises the F1 if its frequency is above half of it. Taking those until the F1 no longer
 * rises finds the best set: Dinkelbach's method. */
static void choose_for_micro_f1(const EvalLabels *true_labels, bool *answer) {
    for (double f1 = 0, before = -1; f1 > before;) {
        ClassCounts pooled = {0};
        for (int32_t c = 0; c < true_labels->schema->classes; c++) {
            LabelCounts nodes = seen(true_labels, c);
            answer[c] = 2 * (double)nodes.positive > f1 * (double)(nodes.positive + nodes.negative);
            class_counts_add(&pooled, counts_of(nodes, answer[c]));
        }
        before = f1;
        f1 = class_f1(pooled);
    }
}

static int compare_labels(const void *left, const void *right, void *context) {
    const EvalLabels *true_labels = context;
    int64_t size = true_labels->prediction_bytes;
    return memcmp(true_labels->right + *(const int64_t *)left * size,
                  true_labels->right + *(const int64_t *)right * size, (size_t)size);
}

/* The most frequent set of labels. */
static void choose_for_accuracy(const EvalLabels *true_labels, bool *answer) {
    int64_t *nodes = NEW_ARRAY(int64_t, true_labels->count), count = 0, best = 0, longest = 0;
    for (int64_t node = 0; node < true_labels->count; node++)
        if (eval_labels_split(true_labels, node) != SPLIT_TEST)
            nodes[count++] = node;
    void *context = (void *)true_labels;
    qsort_r(nodes, (size_t)count, sizeof *nodes, compare_labels, context);
    for (int64_t i = 0, first = 0; i < count; i++) {
        first = compare_labels(&nodes[i], &nodes[first], context) == 0 ? first : i;
        if (i - first + 1 > longest) {
            longest = i - first + 1;
            best = nodes[i];
        }
    }
    for (int32_t c = 0; c < true_labels->schema->classes; c++)
        answer[c] = true_labels->rules->label(true_labels, best, c) == 1;
    free(nodes);
}

static bool *choose_answer(const EvalLabels *true_labels, Metric select) {
    bool *answer = NEW_ZEROED(bool, true_labels->schema->classes);
    if (true_labels->rules->is_exclusive)
        choose_class(true_labels, answer);
    else if (select == METRIC_ACCURACY)
        choose_for_accuracy(true_labels, answer);
    else if (select == METRIC_MACRO_F1)
        memset(answer, true, (size_t)true_labels->schema->classes);
    else
        choose_for_micro_f1(true_labels, answer);
    return answer;
}

static int64_t count_exact_matches(const EvalLabels *true_labels, const bool *answer) {
    int64_t matches = 0;
    for (int64_t node = 0; node < true_labels->count; node++) {
        bool is_match = eval_labels_split(true_labels, node) == SPLIT_TEST;
        for (int32_t c = 0; is_match && c < true_labels->schema->classes; c++)
            is_match = true_labels->rules->label(true_labels, node, c) != !answer[c];
        matches += is_match;
    }
    return matches;
}

/* Each outcome counts once more than it was seen, so that none has a probability of 0. */
static double find_loss(const EvalLabels *true_labels) {
    int32_t classes = true_labels->schema->classes;
    bool is_exclusive = true_labels->rules->is_exclusive;
    double sum = 0;
    for (int32_t c = 0; c < classes; c++) {
        LabelCounts nodes = seen(true_labels, c),
                    test = true_labels->targets->counts[SPLIT_TEST][c];
        double chance = (double)(nodes.positive + 1) /
                        (double)(nodes.positive + nodes.negative + (is_exclusive ? classes : 2));
        sum -= (double)test.positive * log(chance) +
               (is_exclusive ? 0 : (double)test.negative * log1p(-chance));
    }
    return sum / (double)max_i64(true_labels->targets->labels[SPLIT_TEST], 1);
}

Scores baseline_scores(const EvalLabels *true_labels, Metric select, unsigned metrics) {
    int32_t classes = true_labels->schema->classes;
    bool *answer = choose_answer(true_labels, select), skips = true_labels->rules->skips_absent;
    Confusion confusion = confusion_new(classes);
    confusion.nodes = true_labels->targets->nodes[SPLIT_TEST];
    if (true_labels->rules->is_exclusive) {
        for (int32_t c = 0; c < classes; c++)
            confusion.exact_matches +=
                answer[c] ? true_labels->targets->counts[SPLIT_TEST][c].positive : 0;
    } else {
        confusion.exact_matches = count_exact_matches(true_labels, answer);
    }
    RankingScores *tied = NEW_ARRAY(RankingScores, classes);
    for (int32_t c = 0; c < classes; c++) {
        LabelCounts test = true_labels->targets->counts[SPLIT_TEST][c];
        confusion.counts[c] = counts_of(test, answer[c]);
        bool is_absent = test.positive == 0 && (skips || test.negative == 0);
        tied[c] = (RankingScores){test.positive > 0 && test.negative > 0 ? 0.5 : NAN,
                                  is_absent ? NAN : class_precision(counts_of(test, true))};
    }
    Scores scores = confusion_scores(&confusion, skips);
    RankingScores mean = class_scores_mean(true_labels->schema, tied);
    scores.reported = metrics;
    scores.values[METRIC_LOSS] = find_loss(true_labels);
    scores.values[METRIC_ROC_AUC] = mean.roc_auc;
    scores.values[METRIC_AVERAGE_PRECISION] = mean.average_precision;
    free(tied);
    confusion_free(&confusion);
    free(answer);
    return scores;
}
