/* Cut k of a histogram predicts the bins from k on. The outer bins are open, so cuts run from 1 to
 * the last bin. */
#include "train/task/thresholds.h"

#include <math.h>

#include "base/memory.h"
#include "base/numbers.h"

/* The standard errors by which a label's own cut must beat the common one. */
static const double CAUTION = 2;

enum {
    MOST_DIGITS = 5,
    LEAST_DIGITS = 2,
    DOUBLINGS = 16,
    MOST_BINS = 2 * DOUBLINGS << MOST_DIGITS
};
/* Beyond this many, the bins grow wider. */
enum { AMPLE_CELLS = 1 << 20 };

Binning thresholds_binning(int32_t count) {
    Binning binning = {MOST_DIGITS, DOUBLINGS, 0x1p-4F};
    while (binning.digits > LEAST_DIGITS &&
           (int64_t)count * (2 * DOUBLINGS << binning.digits) > AMPLE_CELLS)
        binning.digits--;
    return binning;
}

/* Fills at[bins] with the counts of each cut. */
static void count_cuts(const LabelCounts *cells, int32_t bins, ClassCounts *at) {
    ClassCounts counts = {0};
    for (int32_t cut = bins - 1; cut >= 0; cut--) {
        counts.true_positives += cells[cut].positive;
        counts.false_positives += cells[cut].negative;
        at[cut] = counts;
    }
    for (int32_t cut = 0; cut < bins; cut++)
        at[cut].false_negatives = counts.true_positives - at[cut].true_positives;
}

/* The cut of the highest value. Of neighbours that tie it takes the middle one, or the one nearest
 * to `usual` if they go on to an end; of others that tie, the highest. */
static int32_t best_cut(const Histograms *histograms, const double *values, int32_t usual) {
    int32_t last = histograms->bins - 1, high = last;
    for (int32_t cut = last; cut > 0; cut--)
        high = values[cut] > values[high] ? cut : high;
    int32_t low = high;
    while (low > 1 && values[low - 1] == values[high])
        low--;
    if (low == 1 || high == last)
        return (int32_t)max_i64(low, min_i64(usual, high));
    float middle = (histograms_edge(histograms, low) + histograms_edge(histograms, high)) / 2;
    return (int32_t)max_i64(low, histograms_bin(histograms, middle));
}

/* Fills f1[bins] with what each cut gives if all labels take it. */
static void score_common_cuts(const Histograms *histograms, bool is_macro, double *f1) {
    int32_t bins = histograms->bins;
    LabelCounts pooled[MOST_BINS] = {0};
    ClassCounts at[MOST_BINS];
    for (int32_t label = 0; label < histograms->count; label++) {
        const LabelCounts *cells = histogram_of(histograms, label);
        if (is_macro)
            count_cuts(cells, bins, at);
        for (int32_t bin = 0; bin < bins; bin++) {
            pooled[bin].positive += cells[bin].positive;
            pooled[bin].negative += cells[bin].negative;
            f1[bin] += is_macro ? class_f1(at[bin]) / histograms->count : 0;
        }
    }
    count_cuts(pooled, bins, at);
    for (int32_t cut = 0; !is_macro && cut < bins; cut++)
        f1[cut] = class_f1(at[cut]);
}

/* F1 is 2 TP / (positives + predicted), so a further prediction raises it if it is right with a
 * chance above F1 / 2. Where a move is of no use, the nodes that it passes are right with just that
 * chance, which gives the standard error. */
static int32_t own_cut(const Histograms *histograms, int32_t label, int32_t common, bool is_macro,
                       double common_f1) {
    ClassCounts at[MOST_BINS];
    double gains[MOST_BINS];
    count_cuts(histogram_of(histograms, label), histograms->bins, at);
    if (at[0].true_positives == 0)
        return common;
    double f1 = is_macro ? 0 : common_f1;
    for (int32_t cut = 1; is_macro && cut < histograms->bins; cut++)
        f1 = fmax(f1, class_f1(at[cut]));
    double chance = f1 / 2;
    bool moves = false;
    for (int32_t cut = 1; cut < histograms->bins; cut++) {
        double right = (double)(at[cut].true_positives - at[common].true_positives);
        double passed = right + (double)(at[cut].false_positives - at[common].false_positives);
        gains[cut] = right - chance * passed - CAUTION * sqrt(fabs(passed) * chance * (1 - chance));
        moves |= gains[cut] > 0;
    }
    return moves ? best_cut(histograms, gains, common) : common;
}

void thresholds_of_labels(const Histograms *histograms, Metric select, float *thresholds) {
    bool is_macro = select == METRIC_MACRO_F1;
    double f1[MOST_BINS] = {0};
    score_common_cuts(histograms, is_macro, f1);
    int32_t common = best_cut(histograms, f1, histograms->bins / 2);
    for (int32_t label = 0; label < histograms->count; label++)
        thresholds[label] =
            histograms_edge(histograms, own_cut(histograms, label, common, is_macro, f1[common]));
}

void thresholds_of_two_classes(const Histograms *histogram, Metric select, float *thresholds) {
    ClassCounts at[MOST_BINS];
    double values[MOST_BINS];
    count_cuts(histogram->cells, histogram->bins, at);
    bool counts_hits = select == METRIC_ACCURACY || select == METRIC_MICRO_F1;
    for (int32_t cut = 1; cut < histogram->bins; cut++) {
        ClassCounts second = at[cut], first = {at[0].false_positives - second.false_positives,
                                               second.false_negatives, second.false_positives};
        values[cut] = counts_hits ? (double)(first.true_positives + second.true_positives)
                                  : class_f1(first) + class_f1(second);
    }
    bool has_both = at[0].true_positives > 0 && at[0].false_positives > 0;
    thresholds[0] = 0;
    thresholds[1] =
        has_both ? histograms_edge(histogram, best_cut(histogram, values, histogram->bins / 2)) : 0;
}
