#include "train/input/features.h"

#include <math.h>

#include "base/memory.h"
#include "kernels/half.h"
#include "train/comm/comm.h"

/* Features pass through HDF5's chunks and two buffers. */
enum { BUFFER_BYTES = (6 + 2 * 4) << 20 };

typedef struct {
    const Device *device;
    Tensor out;
    const int32_t *places;
    const Scaling *scaling;
    FeatureGroup group;     /* as it is stored */
    const int32_t *columns; /* its map, which is negative for a feature that is 0; or NULL */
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
        for (int64_t column = 0; column < columns; column++) {
            int64_t from = where != NULL ? where[column] : column;
            values[column] = from >= 0 ? stored[from] : 0;
        }
        scaling_apply(loader->scaling, loader->group.first_column, values, columns);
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
    return feature_group_scan(graph, loader->group, load_rows, loader);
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
    if (rank_graph_is_counted(graph)) {
        int64_t nodes = counts_type_nodes(&graph->counts, ALL_TYPES);
        counter_hold_briefly(device->counter, PLACE_HOST, BUFFER_BYTES + nodes * (INDEX_BYTES + 1));
        return STATUS_OK;
    }
    const Schema *data = &graph->set.schema;
    Loader loader = {
        .device = device, .out = out, .places = places, .scaling = scaling, .group = group};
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
                       "train with --normalize-features standard",
                       loader.largest, F16_LARGEST);
    return comm_agree(status);
}
