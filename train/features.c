#include "train/features.h"

#include <math.h>

#include "base/log.h"
#include "base/memory.h"
#include "kernels/half.h"
#include "train/comm.h"

const char *const SCALING_NAMES[] = {"none", "row", "standard", NULL};

/* Initial weights and the usual rates suit features of a size near 1. */
static const double LARGE_FEATURE = 30;

int feature_group_count(const Schema *schema) {
    int count = 0;
    for (int32_t type = 0; type < schema->node_types; type++)
        count += schema->type_features[type] > 0;
    return schema->features > 0 ? 1 : count;
}

FeatureGroup feature_group(const Schema *schema, int index) {
    if (schema->features > 0)
        return (FeatureGroup){ALL_TYPES, schema->features, 0};
    FeatureGroup group = {0};
    for (;; group.type++) {
        group.first_column += group.width;
        group.width = schema->type_features[group.type];
        if (group.width > 0 && index-- == 0)
            return group;
    }
}

int64_t feature_columns(const Schema *schema) {
    int64_t columns = 0;
    for (int32_t type = 0; type < schema->node_types; type++)
        columns += schema->type_features[type];
    return schema->features > 0 ? schema->features : columns;
}

bool schema_lacks_features(const Schema *schema) {
    return schema->features == 0 &&
           (schema->node_types == 0 || feature_group_count(schema) < schema->node_types);
}

static Status scan_group(const RankGraph *graph, FeatureGroup group, FeatureVisitor *visit,
                         void *context) {
    return group.type == ALL_TYPES
               ? shard_scan_features(&graph->set, &graph->shard, visit, context)
               : shard_scan_type_features(&graph->set, &graph->shard, group.type, visit, context);
}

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
    FeatureSums moments = {has_train_nodes(&graph->shard, group) ? graph->shard.split : NULL,
                           group.width, mean, NEW_ZEROED(double, 2 * features + 1)};
    Status status = comm_agree(scan_group(graph, group, add_moments, &moments));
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
    for (int turn = 0; turn < 2 * feature_group_count(schema); turn++)
        TRY(refine_moments(scaling, graph, feature_group(schema, turn / 2)));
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

void scaling_free(Scaling *scaling) {
    free(scaling->sizes);
    free(scaling->mean);
    free(scaling->deviation);
    for (int32_t map = 0; map < scaling->column_maps; map++)
        free(scaling->columns[map]);
    free((void *)scaling->columns);
    *scaling = (Scaling){0};
}

static void scale_row(const Scaling *scaling, int64_t first, float *row, int64_t features) {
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

typedef struct {
    const Device *device;
    Tensor out;
    const int32_t *places;
    const Scaling *scaling;
    FeatureGroup group;     /* as it is stored */
    const int32_t *columns; /* its map, or NULL */
    float largest;          /* in size, where the type is fp16 */
    double *sizes;          /* [columns + 1] or NULL: sums of absolute values, and the rows */
} Loader;

static void load_rows(void *context, const int32_t *nodes, int32_t count, float *rows) {
    Loader *loader = context;
    int64_t columns = loader->out.columns, kept = 0;
    int32_t *places = NEW_ARRAY(int32_t, count);
    float *arranged = NEW_ARRAY(float, count *columns);
    for (int32_t i = 0; i < count; i++) {
        int32_t row = loader->places[nodes[i]];
        if (row < 0 || row >= loader->out.rows)
            continue;
        const float *stored = rows + (int64_t)i * loader->group.width;
        const int32_t *where = loader->columns;
        float *values = arranged + kept * columns;
        for (int64_t column = 0; column < columns; column++)
            values[column] = stored[where != NULL ? where[column] : column];
        scale_row(loader->scaling, loader->group.first_column, values, columns);
        for (int64_t column = 0; loader->out.type == TYPE_F16 && column < columns; column++)
            loader->largest = fmaxf(loader->largest, fabsf(values[column]));
        for (int64_t column = 0; loader->sizes != NULL && column < columns; column++)
            loader->sizes[column] += fabsf(values[column]);
        places[kept++] = row;
    }
    if (loader->sizes != NULL)
        loader->sizes[columns] += (double)kept;
    device_upload_rows(loader->device, loader->out, places, kept, arranged);
    free(arranged);
    free(places);
}

static Status load_type(Loader *loader, const RankGraph *graph, int32_t type) {
    const Schema *data = &graph->set.schema;
    const Scaling *scaling = loader->scaling;
    loader->group.type = type;
    loader->group.width = type == ALL_TYPES ? data->features : data->type_features[type];
    if (scaling->column_maps > 0)
        loader->columns = scaling->columns[type == ALL_TYPES ? 0 : type];
    return scan_group(graph, loader->group, load_rows, loader);
}

static void note_sizes(const Loader *loader) {
    int64_t columns = loader->out.columns;
    double *sizes = loader->scaling->sizes + loader->group.first_column;
    comm_sum_numbers(loader->sizes, columns + 1);
    for (int64_t column = 0; column < columns; column++)
        sizes[column] = loader->sizes[column] / fmax(loader->sizes[columns], 1);
}

Status features_load(const Device *device, Tensor out, const RankGraph *graph, FeatureGroup group,
                     const int32_t *places, const Scaling *scaling) {
    const Schema *data = &graph->set.schema;
    Loader loader = {device, out, places, scaling, group, NULL, 0, NULL};
    loader.sizes = scaling->sizes != NULL ? NEW_ZEROED(double, out.columns + 1) : NULL;
    Status status = STATUS_OK;
    if (group.type != ALL_TYPES || data->features > 0)
        status = load_type(&loader, graph, group.type);
    else
        for (int32_t type = 0; type < data->node_types && status == STATUS_OK; type++)
            status = load_type(&loader, graph, type);
    if (loader.sizes != NULL)
        note_sizes(&loader);
    free(loader.sizes);
    if (status == STATUS_OK && loader.largest > F16_LARGEST)
        status =
            FAIL_INPUT("a feature has the size %g, and fp16 ends at %g; use --precision bf16, or "
                       "train with --normalize-features",
                       loader.largest, F16_LARGEST);
    return comm_agree(status);
}
