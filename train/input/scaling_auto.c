#include "train/input/scaling_auto.h"

#include <math.h>

#include "base/memory.h"
#include "train/comm/comm.h"

/* Initial weights and the usual rates suit sizes up to about this. */
static const double LARGEST_SIZE = 10;
/* The least size, as a share of the entries in a row of unit length, such as an embedding. */
static const double LEAST_SHARE = 0.1;
/* Fewer values may be small or close together by chance, and going by that would blow up the other
 * nodes'. */
enum { FEWEST_VALUES = 5 };

/* The rows of Survey's tables. A low end is kept negated, so that one maximum serves all. */
enum { SUM, SQUARES, NONZEROS, SUM_KINDS };
enum { TRAIN_HIGH, TRAIN_LOW, OTHER_HIGH, OTHER_LOW, END_KINDS };

typedef struct {
    const uint8_t *split;
    int64_t width;
    double *sums; /* [SUM_KINDS][width] over the train nodes, and then their number */
    float *ends;  /* [END_KINDS][width] */
    int32_t
        *other_counts; /* [width + 1] for sparse rows: the other nodes' entries, and their number */
} Survey;

static void widen_ends(float *high, float *low, const float *row, int64_t width) {
#pragma omp simd
    for (int64_t column = 0; column < width; column++) {
        high[column] = row[column] > high[column] ? row[column] : high[column];
        low[column] = -row[column] > low[column] ? -row[column] : low[column];
    }
}

/* `sums` starts at the value's column. */
static inline void add_value(double *sums, int64_t width, double value) {
    sums[SUM * width] += value;
    sums[SQUARES * width] += value * value;
    sums[NONZEROS * width] += value != 0 ? 1 : 0;
}

static void add_sums(double *sums, const float *row, int64_t width) {
#pragma omp simd
    for (int64_t column = 0; column < width; column++)
        add_value(sums + column, width, row[column]);
    sums[SUM_KINDS * width]++;
}

static void survey_rows(void *context, const int32_t *nodes, int32_t count, float *rows) {
    Survey *survey = context;
    int64_t width = survey->width;
    for (int32_t i = 0; i < count; i++) {
        bool trains = survey->split == NULL || survey->split[nodes[i]] == SPLIT_TRAIN;
        float *high = survey->ends + (trains ? TRAIN_HIGH : OTHER_HIGH) * width;
        widen_ends(high, high + width, rows + i * width, width);
        if (trains)
            add_sums(survey->sums, rows + i * width, width);
    }
}

static void widen_column(const Survey *survey, bool trains, int64_t column, float value) {
    float *high = survey->ends + (trains ? TRAIN_HIGH : OTHER_HIGH) * survey->width + column;
    widen_ends(high, high + survey->width, &value, 1);
}

static void survey_sparse_rows(void *context, const int32_t *nodes, SparseRows *rows) {
    Survey *survey = context;
    int64_t width = survey->width;
    for (int64_t i = 0; i < rows->count; i++) {
        bool trains = survey->split == NULL || survey->split[nodes[i]] == SPLIT_TRAIN;
        for (int64_t at = rows->offsets[i]; at < rows->offsets[i + 1]; at++) {
            widen_column(survey, trains, rows->columns[at], rows->values[at]);
            if (trains)
                add_value(survey->sums + rows->columns[at], width, rows->values[at]);
            survey->other_counts[rows->columns[at]] += !trains;
        }
        survey->sums[SUM_KINDS * width] += trains;
        survey->other_counts[width] += !trains;
    }
}

static Status survey_group(Survey *survey, const RankGraph *graph, FeatureGroup group) {
    if (!feature_group_is_sparse(&graph->set, group, 0))
        return feature_group_scan(graph, group, survey_rows, survey);
    int64_t width = survey->width;
    survey->other_counts = NEW_ZEROED(int32_t, width + 1);
    Status status = feature_group_scan_sparse(graph, group, survey_sparse_rows, survey);
    for (int64_t column = 0; column < width; column++) {
        if (survey->sums[NONZEROS * width + column] < survey->sums[SUM_KINDS * width])
            widen_column(survey, true, column, 0);
        if (survey->other_counts[column] < survey->other_counts[width])
            widen_column(survey, false, column, 0);
    }
    free(survey->other_counts);
    return status;
}

/* One column, on all ranks. */
typedef struct {
    double nodes, nonzeros, mean, squares, range; /* of the train nodes */
    double other_low, other_high;                 /* infinite where there are no others */
} Column;

/* The train nodes say nothing of its size, and the model learns little from it. It is only kept
 * from swamping the rest, for which the other nodes' values must count. */
static ColumnScale scale_constant(Column column) {
    double centre = fabs(column.mean) > LARGEST_SIZE ? column.mean : 0;
    double size = fmax(fabs(centre), fmax(column.other_high - centre, centre - column.other_low));
    return (ColumnScale){.centre = centre, .divisor = size > LARGEST_SIZE ? size : 1};
}

/* Sizes are roots of mean squares and not quantiles, so that a heavy tail ends up bounded too. */
static ColumnScale scale_column(Column column, double least_size) {
    /* A few units in a float's last place are rounding, as in a sum of shares. */
    if (column.range <= 0x1p-22 * fabs(column.mean))
        return scale_constant(column);
    bool sparse = 2 * column.nonzeros <= column.nodes;
    double size = sqrt(column.squares / (sparse ? column.nonzeros : column.nodes));
    double spread = sparse ? size : sqrt(fmax(size * size - column.mean * column.mean, 0));
    /* A range of 1, as of a flag that is nearly always set, is not small, whatever its spread. */
    double unit = fmax(fabs(column.mean), 1);
    bool few = column.nonzeros < FEWEST_VALUES;
    bool small = !few && spread < least_size * unit && column.range < unit;
    if (size <= LARGEST_SIZE && !small)
        return (ColumnScale){.divisor = 1};
    return sparse || few ? (ColumnScale){.divisor = size}
                         : (ColumnScale){.centre = column.mean, .standard = true};
}

Status scaling_auto_choose(const RankGraph *graph, FeatureGroup group, const uint8_t *split,
                           ColumnScale *scales) {
    int64_t width = group.width;
    Survey survey = {split, width, NEW_ZEROED(double, SUM_KINDS *width + 1),
                     NEW_ARRAY(float, END_KINDS *width), NULL};
    for (int64_t i = 0; i < END_KINDS * width; i++)
        survey.ends[i] = -INFINITY;
    Status status = comm_agree(survey_group(&survey, graph, group));

    double *sums = survey.sums, *ends = NEW_ARRAY(double, END_KINDS *width);
    for (int64_t i = 0; i < END_KINDS * width; i++)
        ends[i] = survey.ends[i];
    comm_sum_numbers(sums, SUM_KINDS * width + 1);
    comm_max_numbers(ends, END_KINDS * width);
    /* The choice decides what is collective, so no rank may round its way to another. */
    comm_broadcast(sums, (SUM_KINDS * width + 1) * (int64_t)sizeof *sums);
    double nodes = fmax(sums[SUM_KINDS * width], 1);
    for (int64_t i = 0; i < width; i++) {
        Column column = {.nodes = nodes,
                         .nonzeros = sums[NONZEROS * width + i],
                         .mean = sums[SUM * width + i] / nodes,
                         .squares = sums[SQUARES * width + i],
                         .range = ends[TRAIN_HIGH * width + i] + ends[TRAIN_LOW * width + i],
                         .other_low = -ends[OTHER_LOW * width + i],
                         .other_high = ends[OTHER_HIGH * width + i]};
        scales[i] = scale_column(column, LEAST_SHARE / sqrt((double)width));
    }
    free(ends);
    free(survey.ends);
    free(sums);
    return status;
}
