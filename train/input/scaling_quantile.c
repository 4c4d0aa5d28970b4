#include "train/input/scaling_quantile.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "train/comm/comm.h"

/* The quantiles are those of a sample, and both shrink where there are many columns. */
enum { MOST_SAMPLED = 10000, LEAST_SAMPLED = 256, LEAST_QUANTILES = 16, BUDGET_VALUES = 1 << 22 };

static int64_t within_budget(int64_t columns, int64_t least, int64_t most) {
    return min_i64(max_i64(BUDGET_VALUES / max_i64(columns, 1), least), most);
}

int64_t quantiles_count(int64_t columns) {
    return within_budget(columns, LEAST_QUANTILES, MOST_QUANTILES);
}

void quantiles_count_memory(MemoryCounter *counter, int64_t columns) {
    int64_t sampled = within_budget(columns, LEAST_SAMPLED, MOST_SAMPLED);
    counter_hold(counter, PLACE_HOST, 2 * quantiles_count(columns) * columns * FLOAT_BYTES);
    /* A rank's sample may have grown to twice its size, and rank 0 has a copy. */
    counter_hold_briefly(counter, PLACE_HOST, 3 * sampled * columns * FLOAT_BYTES);
}

Status quantiles_open(Quantiles *quantiles, int64_t columns, int64_t count) {
    *quantiles = (Quantiles){.count = count};
    TRY_ZEROED(quantiles->values, columns * count);
    TRY_ZEROED(quantiles->scores, columns * count);
    return STATUS_OK;
}

void quantiles_free(Quantiles *quantiles) {
    free(quantiles->values);
    free(quantiles->scores);
    *quantiles = (Quantiles){0};
}

/* Sampling */

typedef struct {
    const Shard *shard;
    const uint8_t *split;
    int64_t width;
    double share; /* of the train nodes that are taken */
    float *rows;
    int64_t count, capacity;
    double *ends;     /* [2][width] over all train nodes: the highest, and the lowest negated */
    int32_t *entries; /* [width + 1] for sparse rows: those of the train nodes, and their number */
} Sample;

static bool counts_as_train(const Sample *sample, int32_t node) {
    return sample->split == NULL || sample->split[node] == SPLIT_TRAIN;
}

static double sampled_share(const Sample *sample, int32_t type) {
    int64_t nodes = 0;
    for (int32_t node = 0; node < sample->shard->nodes; node++)
        nodes += counts_as_train(sample, node) &&
                 (type == ALL_TYPES || sample->shard->node_types[node] == type);
    comm_sum_integers(&nodes, 1);
    return (double)within_budget(sample->width, LEAST_SAMPLED, MOST_SAMPLED) /
           (double)max_i64(nodes, 1);
}

/* Room for the row of a train node, or NULL where the sample leaves it out. */
static float *take_row(Sample *sample, int32_t node) {
    if (random_unit(random_at(0, sample->shard->dataset_index[node])) >= sample->share)
        return NULL;
    sample->rows = memory_reserve(sample->rows, &sample->capacity, sample->count + 1,
                                  (size_t)sample->width * sizeof(float));
    return sample->rows + sample->count++ * sample->width;
}

static inline void widen_ends(double *high, double *low, float value) {
    *high = value > *high ? value : *high;
    *low = -value > *low ? -value : *low;
}

static void sample_rows(void *context, const int32_t *nodes, int32_t count, float *rows) {
    Sample *sample = context;
    int64_t width = sample->width;
    double *high = sample->ends, *low = high + width;
    for (int32_t i = 0; i < count; i++) {
        const float *row = rows + i * width;
        if (!counts_as_train(sample, nodes[i]))
            continue;
#pragma omp simd
        for (int64_t column = 0; column < width; column++)
            widen_ends(high + column, low + column, row[column]);
        float *taken = take_row(sample, nodes[i]);
        if (taken != NULL)
            memcpy(taken, row, (size_t)width * sizeof *row);
    }
}

static void sample_sparse_rows(void *context, const int32_t *nodes, SparseRows *rows) {
    Sample *sample = context;
    double *high = sample->ends, *low = high + sample->width;
    for (int64_t i = 0; i < rows->count; i++) {
        if (!counts_as_train(sample, nodes[i]))
            continue;
        for (int64_t at = rows->offsets[i]; at < rows->offsets[i + 1]; at++) {
            widen_ends(high + rows->columns[at], low + rows->columns[at], rows->values[at]);
            sample->entries[rows->columns[at]]++;
        }
        sample->entries[sample->width]++;
        float *taken = take_row(sample, nodes[i]);
        if (taken != NULL)
            sparse_rows_expand(rows, i, 1, sample->width, taken);
    }
}

static Status sample_group(Sample *sample, const RankGraph *graph, FeatureGroup group) {
    if (!feature_group_is_sparse(&graph->set, group, 0))
        return feature_group_scan(graph, group, sample_rows, sample);
    int64_t width = sample->width;
    sample->entries = NEW_ZEROED(int32_t, width + 1);
    Status status = feature_group_scan_sparse(graph, group, sample_sparse_rows, sample);
    for (int64_t column = 0; column < width; column++)
        if (sample->entries[column] < sample->entries[width])
            widen_ends(sample->ends + column, sample->ends + width + column, 0);
    free(sample->entries);
    return status;
}

/* Fitting */

static int rising(const void *left, const void *right) {
    float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

/* Fills values[count] with the middle one of each equal share of a column. Zeros, of which there
 * are often many, are counted and not sorted. */
static void pick_values(const Sample *sample, int64_t column, int64_t count, float *values) {
    float *sorted = NEW_ARRAY(float, sample->count);
    int64_t nonzeros = 0, negatives = 0;
    for (int64_t row = 0; row < sample->count; row++) {
        float value = sorted[nonzeros] = sample->rows[row * sample->width + column];
        nonzeros += value != 0;
        negatives += value < 0;
    }
    qsort(sorted, (size_t)nonzeros, sizeof *sorted, rising);
    int64_t zeros = sample->count - nonzeros;
    for (int64_t i = 0; i < count; i++) {
        int64_t at = (2 * i + 1) * sample->count / (2 * count);
        values[i] = at < negatives ? sorted[at] : at < negatives + zeros ? 0 : sorted[at - zeros];
    }
    /* So that a flag which the sample missed is not lost. */
    values[0] = (float)-sample->ends[sample->width + column] + 0;
    values[count - 1] = (float)sample->ends[column] + 0;
    free(sorted);
}

/* By Newton's method, which from 0 never overshoots. */
static double normal_quantile(double share) {
    enum { STEPS = 20 };
    double z = 0;
    for (int step = 0; step < STEPS; step++)
        z -= (erfc(-z / M_SQRT2) / 2 - share) * sqrt(2 * M_PI) * exp(z * z / 2);
    return z;
}

/* Ties share the score of their middle. normal[i] is the score of the share i / (2 count). A column
 * that is mostly 0 is moved to stay so, since products are faster for it. */
static void find_scores(const float *values, int64_t count, const double *normal, float *scores) {
    double zero = 0;
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && values[end] == values[first])
            end++;
        for (int64_t i = first; i < end; i++)
            scores[i] = (float)normal[first + end];
        if (values[first] == 0 && 2 * (end - first) > count)
            zero = scores[first];
    }
    for (int64_t i = 0; i < count; i++)
        scores[i] -= (float)zero;
}

static void fit_columns(const Sample *sample, int64_t count, float *values, float *scores) {
    double *normal = NEW_ZEROED(double, 2 * count);
    for (int64_t i = 1; i < 2 * count; i++)
        normal[i] = normal_quantile((double)i / (double)(2 * count));
#pragma omp parallel for schedule(dynamic, 8)
    for (int64_t column = 0; column < sample->width; column++) {
        pick_values(sample, column, count, values + column * count);
        find_scores(values + column * count, count, normal, scores + column * count);
    }
    free(normal);
}

Status quantiles_fit(const Quantiles *quantiles, const RankGraph *graph, FeatureGroup group,
                     const uint8_t *split) {
    int64_t width = group.width, count = quantiles->count;
    Sample sample = {.shard = &graph->shard,
                     .split = split,
                     .width = width,
                     .rows = NEW_ARRAY(float, 0),
                     .ends = NEW_ARRAY(double, 2 * width)};
    sample.share = sampled_share(&sample, group.type);
    for (int64_t i = 0; i < 2 * width; i++)
        sample.ends[i] = -INFINITY;
    Status status = comm_agree(sample_group(&sample, graph, group));
    comm_max_numbers(sample.ends, 2 * width);

    int64_t *starts = NEW_ARRAY(int64_t, comm_size() + 1);
    float *own = sample.rows;
    sample.rows = comm_collect_rows(own, sample.count, width * (int64_t)sizeof *own, starts);
    sample.count = starts[comm_size()];
    float *values = quantiles->values + group.first_column * count,
          *scores = quantiles->scores + group.first_column * count;
    if (comm_rank() == 0 && sample.count > 0)
        fit_columns(&sample, count, values, scores);
    comm_broadcast(values, width * count * (int64_t)sizeof *values);
    comm_broadcast(scores, width * count * (int64_t)sizeof *scores);
    free(own);
    free(starts);
    free(sample.rows);
    free(sample.ends);
    return status;
}

float quantiles_score(const Quantiles *quantiles, int64_t column, float value) {
    int64_t count = quantiles->count, at = 0;
    const float *values = quantiles->values + column * count,
                *scores = quantiles->scores + column * count;
    if (value <= values[0])
        return scores[0];
    if (value >= values[count - 1])
        return scores[count - 1];
    /* The last one that is not above the value, without a branch to mispredict. */
    for (int64_t left = count; left > 1; left -= left / 2)
        at += values[at + left / 2] <= value ? left / 2 : 0;
    double share = ((double)value - values[at]) / ((double)values[at + 1] - values[at]);
    return (float)(scores[at] + share * ((double)scores[at + 1] - scores[at]));
}
