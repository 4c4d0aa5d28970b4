/* How many negatives and positives have which score. Unlike sorted scores, such counts take little
 * memory and add up over the ranks exactly. Local unless noted. */
#ifndef TRAIN_TASK_HISTOGRAM_H
#define TRAIN_TASK_HISTOGRAM_H

#include <string.h>

#include "kernels/device.h"
#include "train/graph/targets.h"

/* The bins lie as floats of few digits do, so that they suit scores of any size: on either side of
 * 0 they begin evenly, and then double their width after each 2^digits bins. */
typedef struct {
    int digits, doublings;
    float even_reach; /* a power of two: how far the first 2^digits bins go */
} Binning;

typedef struct {
    Binning binning;
    int32_t count, bins;
    LabelCounts *cells; /* [count, bins]; NULL in a dry run */
} Histograms;

/* Uninitialised. */
Histograms histograms_new(const Device *device, Binning binning, int32_t count);
void histograms_clear(Histograms *histograms);
/* Collective. */
void histograms_sum_over_ranks(Histograms *histograms);
void histograms_free(Histograms *histograms);

LabelCounts histogram_total(const Histograms *histograms, int32_t index);
/* Bin b has the scores above edge b, up to edge b + 1. The outer bins also take all beyond them. */
float histograms_edge(const Histograms *histograms, int32_t bin);

static inline LabelCounts *histogram_of(const Histograms *histograms, int32_t index) {
    return histograms->cells + (int64_t)index * histograms->bins;
}

enum { FLOAT_DIGITS = 23 };

static inline int64_t float_bits(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline int32_t histograms_bin(const Histograms *histograms, float score) {
    Binning binning = histograms->binning;
    int32_t half = histograms->bins / 2;
    int64_t beyond =
        float_bits(__builtin_fabsf(score) + binning.even_reach) - float_bits(binning.even_reach);
    bool is_above = score > 0 && beyond > 0;
    int64_t steps = (beyond - is_above) >> (FLOAT_DIGITS - binning.digits);
    int32_t away = steps < half ? (int32_t)steps : half - 1;
    return is_above ? half + away : half - 1 - away;
}

static inline void histograms_add(const Histograms *histograms, int32_t index, float score,
                                  bool positive) {
    LabelCounts *cell = histogram_of(histograms, index) + histograms_bin(histograms, score);
    cell->positive += positive;
    cell->negative += !positive;
}

#endif
