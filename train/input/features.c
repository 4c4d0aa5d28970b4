#include "train/input/features.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/half.h"
#include "train/comm/comm.h"

/* Features pass through HDF5's chunks and two buffers, and so are held a few times at most. */
enum { BUFFER_BYTES = (6 + 2 * 4) << 20, MOST_COPIES = 8, PIECE_ROWS = 1024 };

/* What loading needs, whether the rows are dense or sparse. */
typedef struct Loader {
    Status (*scan)(struct Loader *loader, const RankGraph *graph); /* reads the group */
    const Scaling *scaling;
    ElementType type;       /* of the rows that the model computes with */
    int64_t width;          /* the model's, without the added features */
    FeatureGroup group;     /* as it is stored */
    const int32_t *columns; /* its map, which is negative for a feature that is 0; or NULL */
    float largest;          /* in size, where the type is fp16 */
    double *sizes;          /* [width + 1] or NULL: sums of absolute values, and the rows */
} Loader;

static int64_t stored_column(const Loader *loader, int64_t column) {
    return loader->columns != NULL ? loader->columns[column] : column;
}

/* Of a scaled row, or of its entries in these columns. */
static void note_row(Loader *loader, const int32_t *columns, const float *values, int64_t count) {
    for (int64_t i = 0; loader->type == TYPE_F16 && i < count; i++)
        loader->largest = fmaxf(loader->largest, fabsf(values[i]));
    if (loader->sizes == NULL)
        return;
    for (int64_t i = 0; i < count; i++)
        loader->sizes[columns != NULL ? columns[i] : i] += fabsf(values[i]);
    loader->sizes[loader->width]++;
}

static Status load_type(Loader *loader, const RankGraph *graph, int32_t type) {
    const Schema *data = &graph->set.schema;
    const Scaling *scaling = loader->scaling;
    loader->group.type = type;
    loader->group.width = type == ALL_TYPES ? data->features : data->type_features[type];
    if (scaling->column_maps > 0)
        loader->columns = scaling->columns[type == ALL_TYPES ? 0 : type];
    return loader->scan(loader, graph);
}

static Status load_types(Loader *loader, const RankGraph *graph) {
    const Schema *data = &graph->set.schema;
    if (loader->group.type != ALL_TYPES || data->features > 0)
        return load_type(loader, graph, loader->group.type);
    for (int32_t type = 0; type < data->node_types; type++)
        TRY(load_type(loader, graph, type));
    return STATUS_OK;
}

static void note_sizes(const Loader *loader) {
    double *sizes = loader->scaling->sizes + loader->group.first_column;
    comm_sum_numbers(loader->sizes, loader->width + 1);
    for (int64_t column = 0; column < loader->width; column++)
        sizes[column] = loader->sizes[column] / fmax(loader->sizes[loader->width], 1);
}

/* Collective. */
static Status load_stored(Loader *loader, const RankGraph *graph) {
    RankGraph stored = features_stored(graph);
    loader->sizes = loader->scaling->sizes != NULL ? NEW_ZEROED(double, loader->width + 1) : NULL;
    Status status = loader->width > 0 ? load_types(loader, &stored) : STATUS_OK;
    if (loader->sizes != NULL)
        note_sizes(loader);
    free(loader->sizes);
    if (status == STATUS_OK && loader->largest > F16_LARGEST)
        status =
            FAIL_INPUT("a feature has the size %g, and fp16 ends at %g; use --precision bf16, or "
                       "train with --normalize-features standard",
                       loader->largest, F16_LARGEST);
    return comm_agree(status);
}

void features_count_scan(const RankGraph *graph) {
    int64_t nodes = counts_type_nodes(&graph->counts, ALL_TYPES);
    int64_t values = schema_feature_values(&graph->set.schema, graph->set.nodes);
    counter_hold_briefly(graph->counts.memory, PLACE_HOST,
                         min_i64(BUFFER_BYTES, values * MOST_COPIES * FLOAT_BYTES) +
                             nodes * (INDEX_BYTES + 1));
}

static float added_feature(const AddedFeatures *added, int64_t node, int64_t column) {
    int64_t means = added->mean_width;
    return column < means ? added->means[node * means + column]
                          : added->rows[node * (added->width - means) + column - means];
}

/* Dense rows */

typedef struct {
    Loader loader;
    const Device *device;
    Tensor out;
    const int32_t *places;
} DenseLoader;

static void arrange_row(const Loader *loader, const float *stored, float *values) {
    if (loader->columns == NULL) {
        memcpy(values, stored, (size_t)loader->width * sizeof *values);
        return;
    }
    for (int64_t column = 0; column < loader->width; column++)
        values[column] = loader->columns[column] >= 0 ? stored[loader->columns[column]] : 0;
}

static void load_rows(void *context, const int32_t *nodes, int32_t count, float *rows) {
    DenseLoader *dense = context;
    Loader *loader = &dense->loader;
    int64_t columns = loader->width, kept = 0;
    int32_t *places = NEW_ARRAY(int32_t, count);
    float *arranged = NEW_ARRAY(float, count *columns);
    for (int32_t i = 0; i < count; i++) {
        int32_t row = dense->places[nodes[i]];
        if (row < 0 || row >= dense->out.rows)
            continue;
        const float *stored = rows + (int64_t)i * loader->group.width;
        float *values = arranged + kept * columns;
        arrange_row(loader, stored, values);
        scaling_apply(loader->scaling, loader->group.first_column, values, columns);
        note_row(loader, NULL, values, columns);
        places[kept++] = row;
    }
    device_upload_rows(dense->device, dense->out, places, kept, arranged);
    free(arranged);
    free(places);
}

static Status scan_dense(Loader *loader, const RankGraph *graph) {
    return feature_group_scan(graph, loader->group, load_rows, loader);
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
            for (int64_t column = 0; column < width; column++)
                values[count * width + column] = added_feature(&graph->added, node, column);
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

Status features_load(const Device *device, Tensor out, const RankGraph *graph, FeatureGroup group,
                     const int32_t *places, const Scaling *scaling) {
    if (rank_graph_is_counted(graph)) {
        features_count_scan(graph);
        return STATUS_OK;
    }
    int64_t width = out.columns - graph->added.width;
    if (graph->added.width > 0)
        load_added(device, tensor_columns(out, width, graph->added.width), graph, group.type,
                   places);
    DenseLoader dense = {{scan_dense, scaling, out.type, width, .group = group},
                         device,
                         tensor_columns(out, 0, width),
                         places};
    return load_stored(&dense.loader, graph);
}

/* Sparse rows. A column whose zeros the scaling moves is filled: it has an entry in every row, and
 * so has each added feature. */

typedef struct {
    Loader loader;
    const AddedFeatures *added;
    int32_t *places;
    Sparse *matrix;
    int32_t rows;
    int64_t entries, capacity;
    int32_t *filled, filled_count; /* those columns, which are the first entries of each row */
    int32_t *filled_places;        /* [width] each column's among them, or -1 */
    /* The inverse of the map. A model with a repeated name uses one stored column several times. */
    int32_t *first_use, *next_use; /* [the stored width], [width]; -1 ends the list */
} SparseLoader;

static void append_entry(SparseLoader *sparse, int64_t column, float value) {
    Sparse *matrix = sparse->matrix;
    if (sparse->entries == sparse->capacity) {
        matrix->indices = memory_reserve(matrix->indices, &sparse->capacity, sparse->entries + 1,
                                         sizeof(int32_t));
        matrix->values = memory_resize(matrix->values, sparse->capacity, sizeof(float));
    }
    matrix->indices[sparse->entries] = (int32_t)column;
    matrix->values[sparse->entries++] = value;
}

static void load_sparse_row(SparseLoader *sparse, int32_t node, const SparseRows *rows, int64_t i) {
    Loader *loader = &sparse->loader;
    Sparse *matrix = sparse->matrix;
    int64_t start = sparse->entries;
    for (int32_t k = 0; k < sparse->filled_count; k++)
        append_entry(sparse, sparse->filled[k], 0);
    for (int64_t at = rows->offsets[i]; at < rows->offsets[i + 1]; at++) {
        for (int32_t column = sparse->first_use[rows->columns[at]]; column >= 0;
             column = sparse->next_use[column]) {
            if (sparse->filled_places[column] >= 0)
                matrix->values[start + sparse->filled_places[column]] = rows->values[at];
            else
                append_entry(sparse, column, rows->values[at]);
        }
    }
    scaling_apply_entries(loader->scaling, loader->group.first_column, matrix->indices + start,
                          matrix->values + start, sparse->entries - start);
    note_row(loader, matrix->indices + start, matrix->values + start, sparse->entries - start);
    for (int64_t k = 0; k < sparse->added->width; k++)
        append_entry(sparse, loader->width + k, added_feature(sparse->added, node, k));
    REQUIRE(sparse->rows < matrix->rows);
    sparse->places[node] = sparse->rows++;
    matrix->offsets[sparse->rows] = sparse->entries;
}

static void load_sparse_rows(void *context, const int32_t *nodes, SparseRows *rows) {
    for (int64_t i = 0; i < rows->count; i++)
        load_sparse_row(context, nodes[i], rows, i);
}

static Status scan_sparse(Loader *loader, const RankGraph *graph) {
    SparseLoader *sparse = (SparseLoader *)loader;
    sparse->first_use = memory_unset_indices(loader->group.width);
    sparse->next_use = memory_unset_indices(loader->width);
    for (int32_t column = 0; column < loader->width; column++) {
        int64_t from = stored_column(loader, column);
        if (from >= 0) {
            sparse->next_use[column] = sparse->first_use[from];
            sparse->first_use[from] = column;
        }
    }
    Status status = feature_group_scan_sparse(graph, loader->group, load_sparse_rows, sparse);
    free(sparse->first_use);
    free(sparse->next_use);
    return status;
}

static int64_t count_filled(const RankGraph *graph, FeatureGroup group, const Scaling *scaling) {
    int64_t width = group.width - graph->added.width, filled = 0;
    if (rank_graph_is_counted(graph))
        return scaling->kind == SCALING_STANDARD ? width : 0;
    for (int64_t column = 0; column < width; column++)
        filled += !scaling_keeps_zero(scaling, group.first_column + column);
    return filled;
}

bool features_stay_sparse(const RankGraph *graph, FeatureGroup group, const Scaling *scaling,
                          int64_t further_entries) {
    int64_t added = feature_group_nodes(&graph->set, group) * graph->added.width;
    /* Filled columns are judged apart, so that a few do not overturn what a dry run has found. */
    return feature_group_is_sparse(&graph->set, group, added + further_entries) &&
           rows_suit_sparse(1, group.width, count_filled(graph, group, scaling));
}

/* The rank's rows of the table, and their entries at most. */
static SparseTable size_table(const RankGraph *graph, FeatureGroup group, const Scaling *scaling) {
    const PartSet *set = &graph->set;
    const RankCounts *counts = &graph->counts;
    bool is_counted = rank_graph_is_counted(graph);
    int32_t first =
        is_counted ? rank_first_part(set, counts->rank, counts->ranks) : graph->shard.first_part;
    int32_t end =
        is_counted ? rank_first_part(set, counts->rank + 1, counts->ranks) : graph->shard.end_part;
    int32_t rows = is_counted ? counts_type_nodes(counts, group.type) : 0;
    for (int32_t node = 0; node < graph->shard.nodes; node++)
        rows += group.type == ALL_TYPES || graph->shard.node_types[node] == group.type;
    int64_t entries = parts_feature_entries(set, first, end, group.type);
    /* These two fill only columns that are at least half full. */
    if (is_counted && (scaling->kind == SCALING_AUTO || scaling->kind == SCALING_QUANTILE))
        entries *= 2;
    return (SparseTable){{.rows = rows, .columns = group.width},
                         entries +
                             rows * (count_filled(graph, group, scaling) + graph->added.width)};
}

static Status allocate_table(SparseTable *table) {
    TRY_ZEROED(table->matrix.offsets, (int64_t)table->matrix.rows + 1);
    TRY_ARRAY(table->matrix.indices, table->entries);
    TRY_ARRAY(table->matrix.values, table->entries);
    return STATUS_OK;
}

static void forget_ones(Sparse *matrix, int64_t entries) {
    for (int64_t at = 0; at < entries; at++)
        if (matrix->values[at] != 1)
            return;
    free(matrix->values);
    matrix->values = NULL;
}

Status features_load_sparse(const Engine *engine, SparseTable *table, const RankGraph *graph,
                            FeatureGroup group, int32_t *places, const Scaling *scaling) {
    *table = size_table(graph, group, scaling);
    if (rank_graph_is_counted(graph)) {
        counter_hold(graph->counts.memory, PLACE_HOST, sparse_table_bytes(table));
        features_count_scan(graph);
        return STATUS_OK;
    }
    TRY(comm_agree(allocate_table(table)));
    int64_t width = group.width - graph->added.width;
    SparseLoader sparse = {
        .loader = {scan_sparse, scaling, engine->rows_type, width, .group = group},
        .added = &graph->added,
        .matrix = &table->matrix,
        .capacity = table->entries,
        .filled = NEW_ARRAY(int32_t, width),
        .filled_places = memory_unset_indices(width)};
    sparse.places = places;
    for (int32_t column = 0; column < width; column++) {
        if (!scaling_keeps_zero(scaling, group.first_column + column)) {
            sparse.filled_places[column] = sparse.filled_count;
            sparse.filled[sparse.filled_count++] = column;
        }
    }
    Status status = load_stored(&sparse.loader, graph);
    forget_ones(&table->matrix, table->entries = sparse.entries);
    free(sparse.filled);
    free(sparse.filled_places);
    return status;
}
