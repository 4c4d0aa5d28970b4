/* Cut k of a histogram predicts the bins from k on. The outer bins are open, so cuts run from 1 to
 * the last bin. */
#include "train/task/thresholds.h"

#include <float.h>
#include <math.h>

#include "base/memory.h"
#include "base/numbers.h"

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

static int32_t nearest_cut(const Histograms *histograms, float threshold) {
    int32_t bin = histograms_bin(histograms, threshold);
    bool is_upper = histograms_edge(histograms, bin + 1) - threshold <
                    threshold - histograms_edge(histograms, bin);
    return (int32_t)min_i64(max_i64(bin + is_upper, 1), histograms->bins - 1);
}

/* The cut of the highest value. Of neighbours that tie it takes the middle one, or the one nearest
 * to 0 if they go on to an end; of others that tie, the highest. */
static int32_t best_cut(const Histograms *histograms, const double *values) {
    REQUIRE(histograms->bins > 1);
    int32_t usual = histograms->bins / 2;
    int32_t last = histograms->bins - 1, high = last;
    for (int32_t cut = last; cut > 0; cut--)
        high = values[cut] > values[high] ? cut : high;
    int32_t low = high;
    while (low > 1 && values[low - 1] == values[high])
        low--;
    if (low == 1 || high == last)
        return (int32_t)max_i64(low, min_i64(usual, high));
    return nearest_cut(histograms,
                       (histograms_edge(histograms, low) + histograms_edge(histograms, high)) / 2);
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

/* Shrinkage, by a hierarchical model. The labels' best thresholds lie around the common one, in a
 * Laplace distribution of unknown spread. Each label takes its posterior mean. So labels with few
 * positives stay near the common threshold, and all do if their logits prove equally calibrated. */

enum { SPREADS = 6 }; /* each twice the one before */
static const double LEAST_SPREAD = 1.0 / 16;
/* The log-likelihood that one more true positive is worth. Scores on held-out nodes hardly differ
 * from half to twice this. */
static const double EVIDENCE = 2;

typedef struct {
    const Histograms *histograms;
    bool is_macro;
    int32_t common;
    double common_f1;
    double edges[MOST_BINS], priors[MOST_BINS][SPREADS]; /* by cut */
} Shrinkage;

static void set_priors(Shrinkage *model) {
    const Histograms *histograms = model->histograms;
    double totals[SPREADS] = {0}, centre = histograms_edge(histograms, model->common);
    for (int32_t cut = 1; cut < histograms->bins; cut++) {
        model->edges[cut] = histograms_edge(histograms, cut);
        double width = histograms_edge(histograms, cut + 1) - histograms_edge(histograms, cut - 1);
        double density = exp(-fabs(model->edges[cut] - centre) / ldexp(LEAST_SPREAD, SPREADS - 1));
        for (int spread = SPREADS - 1; spread >= 0; spread--) {
            totals[spread] += model->priors[cut][spread] = width * density;
            /* Subnormal numbers are slow. */
            density = density > 1e-100 ? density * density : 0;
        }
    }
    for (int32_t cut = 1; cut < histograms->bins; cut++)
        for (int spread = 0; spread < SPREADS; spread++)
            model->priors[cut][spread] /= totals[spread];
}

/* How good a cut is for one label, counted in true positives. Micro-F1 is 2 TP / (positives +
 * predictions), so a prediction costs half the F1. */
static double worth_of(const Shrinkage *model, ClassCounts counts) {
    int64_t positives = counts.true_positives + counts.false_negatives;
    if (model->is_macro)
        return positives > 0 ? (double)positives * log(class_f1(counts)) : 0;
    return (double)counts.true_positives -
           model->common_f1 / 2 * (double)(counts.true_positives + counts.false_positives);
}

static bool is_empty(LabelCounts cell) {
    return cell.positive + cell.negative == 0;
}

/* Fills means[SPREADS] with a label's posterior means, and adds to the spreads' log-likelihoods. */
static void weigh_label(const Shrinkage *model, int32_t label, double *means, double *fits) {
    const LabelCounts *cells = histogram_of(model->histograms, label);
    int32_t bins = model->histograms->bins;
    ClassCounts at[MOST_BINS];
    double worths[MOST_BINS] = {0}, masses[SPREADS] = {0}, moments[SPREADS] = {0}, likelihood = 0;
    count_cuts(cells, bins, at);
    for (int32_t cut = 1; cut < bins; cut++)
        worths[cut] =
            cut > 1 && is_empty(cells[cut - 1]) ? worths[cut - 1] : worth_of(model, at[cut]);
    int32_t best = best_cut(model->histograms, worths);
    for (int32_t cut = 1; cut < bins && isfinite(worths[best]); cut++) {
        if (cut == 1 || worths[cut] != worths[cut - 1]) {
            double lost = EVIDENCE * (worths[best] - worths[cut]);
            likelihood = lost < 200 ? exp(-lost) : 0;
        }
        for (int spread = 0; spread < SPREADS; spread++) {
            masses[spread] += likelihood * model->priors[cut][spread];
            moments[spread] += likelihood * model->priors[cut][spread] * model->edges[cut];
        }
    }
    for (int spread = 0; spread < SPREADS; spread++) {
        means[spread] = masses[spread] > 0 ? moments[spread] / masses[spread] : model->edges[best];
        fits[spread] += log(fmax(masses[spread], DBL_MIN));
    }
}

static void find_own_cuts(Shrinkage *model, int32_t *cuts) {
    int32_t labels = model->histograms->count;
    double *means = NEW_ARRAY(double, (int64_t)labels *SPREADS), fits[SPREADS] = {0};
    set_priors(model);
    for (int32_t label = 0; label < labels; label++)
        weigh_label(model, label, means + (int64_t)label * SPREADS, fits);
    double peak = -INFINITY, total = 0, shares[SPREADS];
    for (int spread = 0; spread < SPREADS; spread++)
        peak = fmax(peak, fits[spread]);
    for (int spread = 0; spread < SPREADS; spread++)
        total += shares[spread] = exp(fits[spread] - peak);
    for (int32_t label = 0; label < labels; label++) {
        double mean = 0;
        for (int spread = 0; spread < SPREADS; spread++)
            mean += shares[spread] / total * means[(int64_t)label * SPREADS + spread];
        cuts[label] = nearest_cut(model->histograms, (float)mean);
    }
    free(means);
}

static double score_own_cuts(const Histograms *histograms, bool is_macro, const int32_t *cuts) {
    ClassCounts at[MOST_BINS], pooled = {0};
    double macro_f1 = 0;
    for (int32_t label = 0; label < histograms->count; label++) {
        count_cuts(histogram_of(histograms, label), histograms->bins, at);
        class_counts_add(&pooled, at[cuts[label]]);
        macro_f1 += class_f1(at[cuts[label]]) / histograms->count;
    }
    return is_macro ? macro_f1 : class_f1(pooled);
}

void thresholds_of_labels(const Histograms *histograms, Metric select, float *thresholds) {
    Shrinkage model = {.histograms = histograms, .is_macro = select == METRIC_MACRO_F1};
    double f1[MOST_BINS] = {0};
    score_common_cuts(histograms, model.is_macro, f1);
    model.common = best_cut(histograms, f1);
    model.common_f1 = f1[model.common];
    int32_t *cuts = NEW_ARRAY(int32_t, histograms->count);
    find_own_cuts(&model, cuts);
    bool gains = score_own_cuts(histograms, model.is_macro, cuts) > model.common_f1;
    for (int32_t label = 0; label < histograms->count; label++)
        thresholds[label] = histograms_edge(histograms, gains ? cuts[label] : model.common);
    free(cuts);
}

void thresholds_of_two_classes(const Histograms *histogram, Metric select, float *thresholds) {
    ClassCounts at[MOST_BINS];
    REQUIRE(histogram->bins > 1);
    double values[MOST_BINS] = {0};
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
    thresholds[1] = has_both ? histograms_edge(histogram, best_cut(histogram, values)) : 0;
}
