#include "train/input/scaling_quantile.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "data/csr.h"
#include "train/comm/comm.h"

/* The quantiles are those of a sample, and both shrink where there are many columns. */
enum { MOST_SAMPLED = 10000, LEAST_SAMPLED = 256, LEAST_QUANTILES = 16, BUDGET_VALUES = 1 << 22 };

static int64_t within_budget(int64_t columns, int64_t least, int64_t most) {
    return min_i64(max_i64(BUDGET_VALUES / max_i64(columns, 1), least), most);
}

int64_t quantiles_count(int64_t columns) {
    return within_budget(columns, LEAST_QUANTILES, MOST_QUANTILES);
}

typedef struct {
    int32_t column;
    float value;
} Entry;

/* A rank's sample may have grown to twice its size, and rank 0 has a copy. */
static int64_t sample_bytes(const PartSet *set, FeatureGroup group) {
    int64_t values = within_budget(group.width, LEAST_SAMPLED, MOST_SAMPLED) * group.width;
    if (!feature_group_is_sparse(set, group, 0))
        return 3 * values * FLOAT_BYTES;
    int64_t entries = parts_feature_entries(set, 0, set->parts, group.type);
    return 3 * min_i64(values, entries) * (int64_t)sizeof(Entry);
}

void quantiles_count_memory(const RankGraph *graph) {
    const Schema *schema = &graph->set.schema;
    MemoryCounter *counter = graph->counts.memory;
    int64_t columns = feature_columns(schema);
    counter_hold(counter, PLACE_HOST, 2 * quantiles_count(columns) * columns * FLOAT_BYTES);
    /* Each column also has two ends, a count and a start. */
    for (int i = 0; i < feature_group_count(schema); i++)
        counter_hold_briefly(counter, PLACE_HOST,
                             sample_bytes(&graph->set, feature_group(schema, i)) +
                                 4 * columns * OFFSET_BYTES);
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
    double share;  /* of the train nodes that are taken */
    float *values; /* [count][width], or once sparse rows are collected, their entries by column */
    int64_t count, capacity;
    double *ends; /* [2][width] over all train nodes: the highest, and the lowest negated */

    /* For sparse rows. */
    Entry *entries;
    int64_t entry_count;
    int32_t *train_counts; /* [width + 1] the entries of the train nodes, and their number */
    int64_t *starts;       /* [width + 1] of the columns in `values` */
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

static bool is_taken(const Sample *sample, int32_t node) {
    return random_unit(random_at(0, sample->shard->dataset_index[node])) < sample->share;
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
        if (!is_taken(sample, nodes[i]))
            continue;
        sample->values = memory_reserve(sample->values, &sample->capacity, sample->count + 1,
                                        (size_t)width * sizeof *row);
        memcpy(sample->values + sample->count++ * width, row, (size_t)width * sizeof *row);
    }
}

static void sample_sparse_rows(void *context, const int32_t *nodes, SparseRows *rows) {
    Sample *sample = context;
    double *high = sample->ends, *low = high + sample->width;
    for (int64_t i = 0; i < rows->count; i++) {
        if (!counts_as_train(sample, nodes[i]))
            continue;
        int64_t start = rows->offsets[i], end = rows->offsets[i + 1];
        for (int64_t at = start; at < end; at++) {
            widen_ends(high + rows->columns[at], low + rows->columns[at], rows->values[at]);
            sample->train_counts[rows->columns[at]]++;
        }
        sample->train_counts[sample->width]++;
        if (!is_taken(sample, nodes[i]))
            continue;
        sample->count++;
        sample->entries = memory_reserve(sample->entries, &sample->capacity,
                                         sample->entry_count + end - start, sizeof(Entry));
        for (int64_t at = start; at < end; at++)
            sample->entries[sample->entry_count++] = (Entry){rows->columns[at], rows->values[at]};
    }
}

/* Frees a rank's own items, and gives those of all ranks to rank 0, with their count. */
static void *collect(void *own, int64_t *count, int64_t item_bytes) {
    int64_t *starts = NEW_ARRAY(int64_t, comm_size() + 1);
    void *all = comm_collect_rows(own, *count, item_bytes, starts);
    *count = starts[comm_size()];
    free(starts);
    free(own);
    return all;
}

/* Filling moves each `next` on to the start of the column after it. */
static void sort_by_column(Sample *sample) {
    const Entry *end = sample->entries + sample->entry_count;
    int64_t *next = (sample->starts = NEW_ZEROED(int64_t, sample->width + 2)) + 1;
    for (const Entry *entry = sample->entries; entry < end; entry++)
        next[entry->column + 1]++;
    csr_sum_lengths(next, sample->width);
    sample->values = NEW_ARRAY(float, sample->entry_count);
    for (const Entry *entry = sample->entries; entry < end; entry++)
        sample->values[next[entry->column]++] = entry->value;
}

/* These two leave the whole sample on rank 0. Collective. */

static Status sample_dense(Sample *sample, const RankGraph *graph, FeatureGroup group) {
    sample->values = NEW_ARRAY(float, 0);
    Status status = comm_agree(feature_group_scan(graph, group, sample_rows, sample));
    sample->values = collect(sample->values, &sample->count, sample->width * FLOAT_BYTES);
    return status;
}

static Status sample_sparse(Sample *sample, const RankGraph *graph, FeatureGroup group) {
    int64_t width = sample->width;
    sample->entries = NEW_ARRAY(Entry, 0);
    sample->train_counts = NEW_ZEROED(int32_t, width + 1);
    Status status = comm_agree(feature_group_scan_sparse(graph, group, sample_sparse_rows, sample));
    for (int64_t column = 0; column < width; column++)
        if (sample->train_counts[column] < sample->train_counts[width])
            widen_ends(sample->ends + column, sample->ends + width + column, 0);
    free(sample->train_counts);
    comm_sum_integers(&sample->count, 1);
    sample->entries = collect(sample->entries, &sample->entry_count, sizeof(Entry));
    sort_by_column(sample);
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
    const int64_t *starts = sample->starts;
    int64_t step = starts != NULL ? 1 : sample->width,
            end = starts != NULL ? starts[column + 1] : sample->count * sample->width;
    for (int64_t at = starts != NULL ? starts[column] : column; at < end; at += step) {
        float value = sorted[nonzeros] = sample->values[at];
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
                     .ends = NEW_ARRAY(double, 2 * width)};
    sample.share = sampled_share(&sample, group.type);
    for (int64_t i = 0; i < 2 * width; i++)
        sample.ends[i] = -INFINITY;
    Status status = feature_group_is_sparse(&graph->set, group, 0)
                        ? sample_sparse(&sample, graph, group)
                        : sample_dense(&sample, graph, group);
    comm_max_numbers(sample.ends, 2 * width);

    float *values = quantiles->values + group.first_column * count,
          *scores = quantiles->scores + group.first_column * count;
    if (comm_rank() == 0 && sample.count > 0)
        fit_columns(&sample, count, values, scores);
    comm_broadcast(values, width * count * (int64_t)sizeof *values);
    comm_broadcast(scores, width * count * (int64_t)sizeof *scores);
    free(sample.values);
    free(sample.starts);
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
