#include "train/input/scaling.h"

#include <math.h>

#include "base/log.h"
#include "base/memory.h"
#include "train/comm/comm.h"
#include "train/input/scaling_auto.h"

const char *const SCALING_NAMES[] = {"none", "row", "standard", "quantile", "auto", NULL};

/* Initial weights and the usual rates suit features of a size near 1. */
static const double LARGE_FEATURE = 30;

typedef struct {
    const uint8_t *split; /* NULL where all nodes count */
    int32_t features;
    const double *centre;
    double *sums; /* [2 features + 1]: of differences from the centre, of their squares, of rows */
    int32_t *entries; /* [features] those that were summed, of sparse rows */
} FeatureSums;

static void add_moments(void *context, const int32_t *nodes, int32_t count, float *rows) {
    FeatureSums *moments = context;
    int64_t features = moments->features;
    for (int32_t i = 0; i < count; i++) {
        if (moments->split != NULL && moments->split[nodes[i]] != SPLIT_TRAIN)
            continue;
        for (int64_t column = 0; column < features; column++) {
            double difference = rows[i * features + column] - moments->centre[column];
            moments->sums[column] += difference;
            moments->sums[features + column] += difference * difference;
        }
        moments->sums[2 * features]++;
    }
}

static void add_sparse_moments(void *context, const int32_t *nodes, SparseRows *rows) {
    FeatureSums *moments = context;
    int64_t features = moments->features;
    for (int64_t i = 0; i < rows->count; i++) {
        if (moments->split != NULL && moments->split[nodes[i]] != SPLIT_TRAIN)
            continue;
        for (int64_t at = rows->offsets[i]; at < rows->offsets[i + 1]; at++) {
            int32_t column = rows->columns[at];
            double difference = rows->values[at] - moments->centre[column];
            moments->sums[column] += difference;
            moments->sums[features + column] += difference * difference;
            moments->entries[column]++;
        }
        moments->sums[2 * features]++;
    }
}

static Status sum_moments(const RankGraph *graph, FeatureGroup group, FeatureSums *moments) {
    if (!feature_group_is_sparse(&graph->set, group, 0))
        return feature_group_scan(graph, group, add_moments, moments);
    int64_t features = group.width;
    moments->entries = NEW_ZEROED(int32_t, features);
    Status status = feature_group_scan_sparse(graph, group, add_sparse_moments, moments);
    for (int64_t column = 0; column < features; column++) {
        double zeros = moments->sums[2 * features] - moments->entries[column],
               centre = moments->centre[column];
        moments->sums[column] -= zeros * centre;
        moments->sums[features + column] += zeros * centre * centre;
    }
    free(moments->entries);
    return status;
}

static bool has_train_nodes(const Shard *shard, FeatureGroup group) {
    int64_t count = 0;
    for (int32_t node = 0; node < shard->nodes; node++)
        count += shard->split[node] == SPLIT_TRAIN &&
                 (group.type == ALL_TYPES || shard->node_types[node] == group.type);
    comm_sum_integers(&count, 1);
    return count > 0;
}

/* The split to go by, or NULL for all nodes. */
static const uint8_t *split_for_statistics(const RankGraph *graph, FeatureGroup group) {
    return has_train_nodes(&graph->shard, group) ? graph->shard.split : NULL;
}

/* Moves the mean by the average difference from it, and measures the deviation round it. Both are
 * [group.width]. */
static Status refine_moments(const RankGraph *graph, FeatureGroup group, double *mean,
                             double *deviation) {
    int64_t features = group.width;
    FeatureSums moments = {.split = split_for_statistics(graph, group),
                           .features = group.width,
                           .centre = mean,
                           .sums = NEW_ZEROED(double, 2 * features + 1)};
    Status status = comm_agree(sum_moments(graph, group, &moments));
    comm_sum_numbers(moments.sums, 2 * features + 1);
    double rows = fmax(moments.sums[2 * features], 1);
    for (int64_t column = 0; column < features; column++) {
        double shift = moments.sums[column] / rows;
        double variance = moments.sums[features + column] / rows - shift * shift;
        mean[column] += shift;
        /* Less than the spacing of floats can show is rounding, not variation. */
        bool varies = variance > pow(0x1p-40 * mean[column], 2);
        deviation[column] = varies ? sqrt(variance) : 1;
    }
    free(moments.sums);
    return status;
}

/* Twice, since squares taken round 0 lose the spread of a column such as a year or a date. */
static Status fit_standard(const RankGraph *graph, FeatureGroup group, double *mean,
                           double *deviation) {
    TRY(refine_moments(graph, group, mean, deviation));
    return refine_moments(graph, group, mean, deviation);
}

static Status fit_auto(const RankGraph *graph, FeatureGroup group, double *mean,
                       double *deviation) {
    ColumnScale *scales = NEW_ZEROED(ColumnScale, group.width);
    Status status = scaling_auto_choose(graph, group, split_for_statistics(graph, group), scales);
    bool refines = false;
    for (int32_t column = 0; column < group.width; column++) {
        mean[column] = scales[column].centre;
        refines |= scales[column].standard;
    }
    if (status == STATUS_OK && refines)
        status = refine_moments(graph, group, mean, deviation);
    for (int32_t column = 0; column < group.width; column++) {
        if (!scales[column].standard) {
            mean[column] = scales[column].centre;
            deviation[column] = scales[column].divisor;
        }
    }
    free(scales);
    return status;
}

/* Of a column among those of all groups; NULL where it has none. */
static const char *column_name(const Schema *schema, int64_t column) {
    FeatureGroup group = feature_group(schema, 0);
    for (int i = 1; column >= group.first_column + group.width; i++)
        group = feature_group(schema, i);
    const StringList *names =
        group.type == ALL_TYPES ? &schema->feature_names : schema_feature_names(schema, group.type);
    return names->count > 0 ? strings_at(names, column - group.first_column) : NULL;
}

/* Tells what auto has done. Where that is nothing, no statistics are kept. */
static void settle_auto(Scaling *scaling, const Schema *schema, const char *plural) {
    int64_t columns = feature_columns(schema), changed = 0;
    const char *example = NULL;
    for (int64_t column = 0; column < columns; column++) {
        if (scaling->mean[column] == 0 && scaling->deviation[column] == 1)
            continue;
        const char *name = column_name(schema, column);
        example = changed++ == 0 ? name : example;
        log_detail("feature %lld%s%s: less %.9g, over %.9g", (long long)column + 1,
                   name != NULL ? ", " : "", name != NULL ? name : "", scaling->mean[column],
                   scaling->deviation[column]);
    }
    if (changed == 0)
        scaling_free(scaling);
    else
        log_info("scaling %s of %s %s to a size near 1%s%s", text_count(changed).text,
                 text_count(columns).text, plural,
                 example == NULL ? ""
                 : changed > 1   ? ", such as "
                                 : ": ",
                 example != NULL ? example : "");
}

static Status fit_quantiles(Quantiles *quantiles, const RankGraph *graph) {
    const Schema *schema = &graph->set.schema;
    int64_t columns = feature_columns(schema);
    TRY(comm_agree(quantiles_open(quantiles, columns, quantiles_count(columns))));
    for (int i = 0; i < feature_group_count(schema); i++) {
        FeatureGroup group = feature_group(schema, i);
        TRY(quantiles_fit(quantiles, graph, group, split_for_statistics(graph, group)));
    }
    return STATUS_OK;
}

Status scaling_fit(Scaling *scaling, int kind, const RankGraph *graph) {
    return scaling_fit_named(scaling, kind, graph, "features");
}

Status scaling_fit_named(Scaling *scaling, int kind, const RankGraph *graph, const char *plural) {
    const Schema *schema = &graph->set.schema;
    int64_t columns = feature_columns(schema);
    *scaling = (Scaling){.kind = columns > 0 ? kind : SCALING_NONE};
    if (scaling->kind == SCALING_NONE)
        scaling->sizes = NEW_ZEROED(double, columns);
    if (scaling->kind == SCALING_NONE || scaling->kind == SCALING_ROW)
        return STATUS_OK;
    if (scaling->kind == SCALING_QUANTILE)
        return fit_quantiles(&scaling->quantiles, graph);
    *scaling = (Scaling){.kind = SCALING_STANDARD,
                         .mean = NEW_ZEROED(double, columns),
                         .deviation = NEW_ZEROED(double, columns)};
    for (int i = 0; i < feature_group_count(schema); i++) {
        FeatureGroup group = feature_group(schema, i);
        TRY((kind == SCALING_AUTO ? fit_auto
                                  : fit_standard)(graph, group, scaling->mean + group.first_column,
                                                  scaling->deviation + group.first_column));
    }
    if (kind == SCALING_AUTO)
        settle_auto(scaling, schema, plural);
    return STATUS_OK;
}

void scaling_notice_large(const Scaling *scaling, const Schema *schema) {
    double largest = LARGE_FEATURE;
    const char *name = NULL;
    int64_t columns = scaling->sizes != NULL ? feature_columns(schema) : 0;
    for (int64_t column = 0; column < columns; column++) {
        if (scaling->sizes[column] > largest) {
            largest = scaling->sizes[column];
            name = column_name(schema, column);
        }
    }
    if (largest > LARGE_FEATURE)
        log_notice("%s%s%s has a mean size of %.4g, and models learn poorly from such large "
                   "numbers; --normalize-features auto would scale it",
                   name != NULL ? "the feature '" : "a feature", name != NULL ? name : "",
                   name != NULL ? "'" : "", largest);
}

/* For a kind that has statistics. */
static inline float scale_value(const Scaling *scaling, int64_t column, float value) {
    return scaling->kind == SCALING_STANDARD
               ? (float)((value - scaling->mean[column]) / scaling->deviation[column])
               : quantiles_score(&scaling->quantiles, column, value);
}

void scaling_apply(const Scaling *scaling, int64_t first, float *row, int64_t features) {
    if (scaling_has_statistics(scaling->kind)) {
        for (int64_t i = 0; i < features; i++)
            row[i] = scale_value(scaling, first + i, row[i]);
    } else if (scaling->kind == SCALING_ROW) {
        double norm = 0;
        for (int64_t i = 0; i < features; i++)
            norm += fabsf(row[i]);
        for (int64_t i = 0; norm > 0 && i < features; i++)
            row[i] = (float)(row[i] / norm);
    }
}

void scaling_apply_entries(const Scaling *scaling, int64_t first, const int32_t *columns,
                           float *values, int64_t count) {
    if (!scaling_has_statistics(scaling->kind)) {
        scaling_apply(scaling, first, values, count);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        values[i] = scale_value(scaling, first + columns[i], values[i]);
}

bool scaling_keeps_zero(const Scaling *scaling, int64_t column) {
    return !scaling_has_statistics(scaling->kind) || scale_value(scaling, column, 0) == 0;
}

void scaling_free(Scaling *scaling) {
    free(scaling->sizes);
    quantiles_free(&scaling->quantiles);
    free(scaling->mean);
    free(scaling->deviation);
    for (int32_t map = 0; map < scaling->column_maps; map++)
        free(scaling->columns[map]);
    free((void *)scaling->columns);
    *scaling = (Scaling){0};
}
