#include "train/features.h"

#include <math.h>

#include "base/memory.h"
#include "kernels/half.h"
#include "train/comm.h"

const char *const SCALING_NAMES[] = {"none", "row", "standard", NULL};

typedef struct {
    const uint8_t *split;
    int32_t features;
    const double *centre;
    double *sums; /* [2 features + 1]: of differences from the centre, of their squares, of rows */
} FeatureSums;

static void add_moments(void *context, const int32_t *nodes, int32_t count, float *rows) {
    FeatureSums *moments = context;
    int64_t features = moments->features;
    for (int32_t i = 0; i < count; i++) {
        if (moments->split[nodes[i]] != SPLIT_TRAIN)
            continue;
        for (int64_t column = 0; column < features; column++) {
            double difference = rows[i * features + column] - moments->centre[column];
            moments->sums[column] += difference;
            moments->sums[features + column] += difference * difference;
        }
        moments->sums[2 * features]++;
    }
}

/* Moves the mean by the average difference from it, and measures the deviation round it. */
static Status refine_moments(Scaling *scaling, const RankGraph *graph) {
    int64_t features = graph->set.schema.features;
    FeatureSums moments = {graph->shard.split, graph->set.schema.features, scaling->mean,
                           NEW_ZEROED(double, 2 * features + 1)};
    Status status =
        comm_agree(shard_scan_features(&graph->set, &graph->shard, add_moments, &moments));
    comm_sum_numbers(moments.sums, 2 * features + 1);
    double rows = fmax(moments.sums[2 * features], 1);
    for (int64_t column = 0; column < features; column++) {
        double shift = moments.sums[column] / rows;
        double variance = moments.sums[features + column] / rows - shift * shift;
        scaling->mean[column] += shift;
        /* Less than the spacing of floats can show is rounding, not variation. */
        bool varies = variance > pow(0x1p-40 * scaling->mean[column], 2);
        scaling->deviation[column] = varies ? sqrt(variance) : 1;
    }
    free(moments.sums);
    return status;
}

Status scaling_fit(Scaling *scaling, int kind, const RankGraph *graph) {
    *scaling = (Scaling){.kind = kind};
    if (kind != SCALING_STANDARD)
        return STATUS_OK;
    scaling->mean = NEW_ZEROED(double, graph->set.schema.features);
    scaling->deviation = NEW_ZEROED(double, graph->set.schema.features);
    /* Twice, since squares taken round 0 lose the spread of a column such as a year or a date. */
    TRY(refine_moments(scaling, graph));
    return refine_moments(scaling, graph);
}

void scaling_free(Scaling *scaling) {
    free(scaling->mean);
    free(scaling->deviation);
    free(scaling->columns);
    *scaling = (Scaling){0};
}

static void scale_row(const Scaling *scaling, float *row, int64_t features) {
    if (scaling->kind == SCALING_STANDARD) {
        for (int64_t i = 0; i < features; i++)
            row[i] = (float)((row[i] - scaling->mean[i]) / scaling->deviation[i]);
    } else if (scaling->kind == SCALING_ROW) {
        double norm = 0;
        for (int64_t i = 0; i < features; i++)
            norm += fabsf(row[i]);
        for (int64_t i = 0; norm > 0 && i < features; i++)
            row[i] = (float)(row[i] / norm);
    }
}

typedef struct {
    const Device *device;
    Tensor out;
    const RowOrder *order;
    const Scaling *scaling;
    int64_t stored_columns;
    float largest; /* in size, where the type is fp16 */
} Loader;

static void load_rows(void *context, const int32_t *nodes, int32_t count, float *rows) {
    Loader *loader = context;
    int64_t columns = loader->out.columns, kept = 0;
    int32_t *places = NEW_ARRAY(int32_t, count);
    float *arranged = NEW_ARRAY(float, count *columns);
    for (int32_t i = 0; i < count; i++) {
        int32_t row = loader->order->row[nodes[i]];
        if (row < 0 || row >= loader->out.rows)
            continue;
        const float *stored = rows + i * loader->stored_columns;
        const int32_t *where = loader->scaling->columns;
        float *values = arranged + kept * columns;
        for (int64_t column = 0; column < columns; column++)
            values[column] = stored[where != NULL ? where[column] : column];
        scale_row(loader->scaling, values, columns);
        for (int64_t column = 0; loader->out.type == TYPE_F16 && column < columns; column++)
            loader->largest = fmaxf(loader->largest, fabsf(values[column]));
        places[kept++] = row;
    }
    device_upload_rows(loader->device, loader->out, places, kept, arranged);
    free(arranged);
    free(places);
}

Status features_load(const Device *device, Tensor out, const RankGraph *graph,
                     const RowOrder *order, const Scaling *scaling) {
    Loader loader = {device, out, order, scaling, graph->set.schema.features, 0};
    Status status = shard_scan_features(&graph->set, &graph->shard, load_rows, &loader);
    if (status == STATUS_OK && loader.largest > F16_LARGEST)
        status =
            FAIL_INPUT("a feature has the size %g, and fp16 ends at %g; use --precision bf16, or "
                       "train with --normalize-features",
                       loader.largest, F16_LARGEST);
    return comm_agree(status);
}
