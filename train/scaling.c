#include "train/scaling.h"

#include <math.h>

#include "base/log.h"
#include "base/memory.h"
#include "train/comm.h"

const char *const SCALING_NAMES[] = {"none", "row", "standard", NULL};

/* Initial weights and the usual rates suit features of a size near 1. */
static const double LARGE_FEATURE = 30;

typedef struct {
    const uint8_t *split; /* NULL where all nodes count */
    int32_t features;
    const double *centre;
    double *sums; /* [2 features + 1]: of differences from the centre, of their squares, of rows */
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

static bool has_train_nodes(const Shard *shard, FeatureGroup group) {
    int64_t count = 0;
    for (int32_t node = 0; node < shard->nodes; node++)
        count += shard->split[node] == SPLIT_TRAIN &&
                 (group.type == ALL_TYPES || shard->node_types[node] == group.type);
    comm_sum_integers(&count, 1);
    return count > 0;
}

/* Moves the mean by the average difference from it, and measures the deviation round it. */
static Status refine_moments(Scaling *scaling, const RankGraph *graph, FeatureGroup group) {
    int64_t features = group.width;
    double *mean = scaling->mean + group.first_column;
    FeatureSums moments = {.split =
                               has_train_nodes(&graph->shard, group) ? graph->shard.split : NULL,
                           .features = group.width,
                           .centre = mean,
                           .sums = NEW_ZEROED(double, 2 * features + 1)};
    Status status = comm_agree(feature_group_scan(graph, group, add_moments, &moments));
    comm_sum_numbers(moments.sums, 2 * features + 1);
    double rows = fmax(moments.sums[2 * features], 1);
    for (int64_t column = 0; column < features; column++) {
        double shift = moments.sums[column] / rows;
        double variance = moments.sums[features + column] / rows - shift * shift;
        mean[column] += shift;
        /* Less than the spacing of floats can show is rounding, not variation. */
        bool varies = variance > pow(0x1p-40 * mean[column], 2);
        scaling->deviation[group.first_column + column] = varies ? sqrt(variance) : 1;
    }
    free(moments.sums);
    return status;
}

Status scaling_fit(Scaling *scaling, int kind, const RankGraph *graph) {
    const Schema *schema = &graph->set.schema;
    *scaling = (Scaling){.kind = kind};
    if (kind == SCALING_NONE)
        scaling->sizes = NEW_ZEROED(double, feature_columns(schema));
    if (kind != SCALING_STANDARD)
        return STATUS_OK;
    scaling->mean = NEW_ZEROED(double, feature_columns(schema));
    scaling->deviation = NEW_ZEROED(double, feature_columns(schema));
    /* Twice, since squares taken round 0 lose the spread of a column such as a year or a date. */
    for (int i = 0; i < feature_group_count(schema); i++) {
        TRY(refine_moments(scaling, graph, feature_group(schema, i)));
        TRY(refine_moments(scaling, graph, feature_group(schema, i)));
    }
    return STATUS_OK;
}

void scaling_notice_large(const Scaling *scaling, const Schema *schema) {
    double largest = LARGE_FEATURE;
    const char *name = NULL;
    for (int i = 0; scaling->sizes != NULL && i < feature_group_count(schema); i++) {
        FeatureGroup group = feature_group(schema, i);
        const StringList *names = group.type == ALL_TYPES
                                      ? &schema->feature_names
                                      : schema_feature_names(schema, group.type);
        for (int32_t column = 0; column < group.width; column++) {
            if (scaling->sizes[group.first_column + column] > largest) {
                largest = scaling->sizes[group.first_column + column];
                name = names->count > 0 ? strings_at(names, column) : NULL;
            }
        }
    }
    if (largest > LARGE_FEATURE)
        log_notice("%s%s%s has a mean size of %.4g, and models learn poorly from such large "
                   "numbers; try --normalize-features standard",
                   name != NULL ? "the feature '" : "a feature", name != NULL ? name : "",
                   name != NULL ? "'" : "", largest);
}

void scaling_apply(const Scaling *scaling, int64_t first, float *row, int64_t features) {
    if (scaling->kind == SCALING_STANDARD) {
        for (int64_t i = 0; i < features; i++)
            row[i] = (float)((row[i] - scaling->mean[first + i]) / scaling->deviation[first + i]);
    } else if (scaling->kind == SCALING_ROW) {
        double norm = 0;
        for (int64_t i = 0; i < features; i++)
            norm += fabsf(row[i]);
        for (int64_t i = 0; norm > 0 && i < features; i++)
            row[i] = (float)(row[i] / norm);
    }
}

void scaling_free(Scaling *scaling) {
    free(scaling->sizes);
    free(scaling->mean);
    free(scaling->deviation);
    for (int32_t map = 0; map < scaling->column_maps; map++)
        free(scaling->columns[map]);
    free((void *)scaling->columns);
    *scaling = (Scaling){0};
}
