#include "train/input/features.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/half.h"
#include "train/comm/comm.h"

/* Features pass through HDF5's chunks and two buffers. */
enum { BUFFER_BYTES = (6 + 2 * 4) << 20, PIECE_ROWS = 1024 };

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

static Status load_stored(Loader *loader, const RankGraph *graph) {
    const Schema *data = &graph->set.schema;
    if (loader->group.type != ALL_TYPES || data->features > 0)
        return load_type(loader, graph, loader->group.type);
    for (int32_t type = 0; type < data->node_types; type++)
        TRY(load_type(loader, graph, type));
    return STATUS_OK;
}

static void load_added(const Device *device, Tensor out, const RankGraph *graph, int32_t type,
                       const int32_t *places) {
    const Shard *shard = &graph->shard;
    int64_t width = out.columns, count = 0;
    int32_t *rows = NEW_ARRAY(int32_t, PIECE_ROWS);
    float *values = NEW_ARRAY(float, PIECE_ROWS *width);
    for (int32_t node = 0; node < shard->nodes; node++) {
        bool is_member = type == ALL_TYPES || shard->node_types[node] == type;
        if (is_member && places[node] >= 0 && places[node] < out.rows) {
            memcpy(values + count * width, graph->added.rows + node * width,
                   (size_t)width * sizeof *values);
            rows[count++] = places[node];
        }
        if (count == PIECE_ROWS || node == shard->nodes - 1) {
            device_upload_rows(device, out, rows, count, values);
            count = 0;
        }
    }
    free(values);
    free(rows);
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
    RankGraph stored = features_stored(graph);
    Loader loader = {.device = device,
                     .out = tensor_columns(out, 0, out.columns - graph->added.width),
                     .places = places,
                     .scaling = scaling,
                     .group = group};
    loader.sizes = scaling->sizes != NULL ? NEW_ZEROED(double, loader.out.columns + 1) : NULL;
    Status status = tensor_present(loader.out) ? load_stored(&loader, &stored) : STATUS_OK;
    if (graph->added.width > 0)
        load_added(device, tensor_columns(out, loader.out.columns, graph->added.width), graph,
                   group.type, places);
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
