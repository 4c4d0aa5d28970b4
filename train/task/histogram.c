#include "train/task/histogram.h"

#include <math.h>
#include <stdlib.h>

#include "train/comm/comm.h"

static int64_t cell_count(const Histograms *histograms) {
    return (int64_t)histograms->count * histograms->bins;
}

Histograms histograms_new(const Device *device, Binning binning, int32_t count) {
    Histograms histograms = {binning, count, 2 * binning.doublings << binning.digits, NULL};
    histograms.cells = device_host_array(device, cell_count(&histograms), sizeof(LabelCounts));
    return histograms;
}

void histograms_clear(Histograms *histograms) {
    memset(histograms->cells, 0, (size_t)cell_count(histograms) * sizeof(LabelCounts));
}

void histograms_sum_over_ranks(Histograms *histograms) {
    comm_sum_integers((int64_t *)histograms->cells, 2 * cell_count(histograms));
}

void histograms_free(Histograms *histograms) {
    free(histograms->cells);
    *histograms = (Histograms){0};
}

LabelCounts histogram_total(const Histograms *histograms, int32_t index) {
    const LabelCounts *cells = histogram_of(histograms, index);
    LabelCounts total = {0};
    for (int32_t bin = 0; bin < histograms->bins; bin++) {
        total.positive += cells[bin].positive;
        total.negative += cells[bin].negative;
    }
    return total;
}

float histograms_edge(const Histograms *histograms, int32_t bin) {
    Binning binning = histograms->binning;
    int32_t away = abs(bin - histograms->bins / 2), each = 1 << binning.digits;
    int32_t doublings = away / each;
    float size = ldexpf(binning.even_reach * (1 + (float)(away % each) / (float)each), doublings) -
                 binning.even_reach;
    return bin < histograms->bins / 2 ? -size : size;
}
