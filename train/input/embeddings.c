#include "train/input/embeddings.h"

#include <math.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/engine/streams.h"
#include "train/graph/positions.h"

static bool lacks_features(const Schema *schema, int32_t type) {
    return schema->node_types == 0 || schema->type_features[type] == 0;
}

static int by_dataset_index(const void *left, const void *right, void *indices) {
    return ((const Node *)indices)[*(const int32_t *)left] -
           ((const Node *)indices)[*(const int32_t *)right];
}

static Status allocate(Embeddings *embeddings, const Device *device, Tensor shape, bool trains,
                       bool on_host) {
    TRY(device_try_tensor(device, shape, on_host, &embeddings->values));
    if (!trains)
        return STATUS_OK;
    TRY(device_try_tensor(device, shape, on_host, &embeddings->means));
    TRY(device_try_tensor(device, shape, on_host, &embeddings->squares));
    return device_try_tensor(device, shape, true, &embeddings->best);
}

/* Both return the rows on this rank. */
static int32_t list_rows(Embeddings *embeddings, bool all) {
    const RankGraph *graph = embeddings->graph;
    const Shard *shard = &graph->shard;
    embeddings->nodes = NEW_ARRAY(int32_t, shard->nodes);
    embeddings->positions = NEW_ARRAY(int32_t, shard->nodes);
    int32_t rows = 0;
    for (int32_t node = 0; node < shard->nodes; node++)
        if (all || lacks_features(&graph->set.schema,
                                  shard->node_types != NULL ? shard->node_types[node] : 0))
            embeddings->nodes[rows++] = node;
    qsort_r(embeddings->nodes, (size_t)rows, sizeof(int32_t), by_dataset_index,
            shard->dataset_index);
    embeddings->total = positions_in_subset(graph, embeddings->nodes, rows, embeddings->positions);
    return rows;
}

static int32_t count_rows(Embeddings *embeddings, int64_t width) {
    const PartSet *set = &embeddings->graph->set;
    const RankCounts *counts = &embeddings->graph->counts;
    bool typed = set->schema.node_types > 0;
    int32_t rows = typed ? 0 : counts_type_nodes(counts, -1);
    embeddings->total = typed ? 0 : set->nodes;
    for (int32_t type = 0; type < set->schema.node_types; type++) {
        if (lacks_features(&set->schema, type)) {
            rows += counts_type_nodes(counts, type);
            embeddings->total += set->schema.type_nodes[type];
        }
    }
    counts_hold_per_node(counts, sizeof *embeddings->nodes + sizeof *embeddings->positions);
    counter_hold(counts->memory, PLACE_HOST, embeddings_file_bytes(embeddings, rows, width));
    return rows;
}

Status embeddings_open(Embeddings *embeddings, const Device *device, const RankGraph *graph,
                       int64_t width, bool trains, bool on_host) {
    *embeddings = (Embeddings){.graph = graph};
    bool is_counted = rank_graph_is_counted(graph);
    int32_t rows = is_counted ? count_rows(embeddings, width) : list_rows(embeddings, false);
    Tensor shape = tensor_padded(TYPE_F32, rows, width);
    TRY(comm_agree(allocate(embeddings, device, shape, trains, on_host)));
    return is_counted ? STATUS_OK
                      : comm_agree(shard_read_ids(&graph->set, &graph->shard, &embeddings->ids));
}

Status embeddings_list_all(Embeddings *embeddings, const RankGraph *graph) {
    *embeddings = (Embeddings){.graph = graph};
    (void)list_rows(embeddings, true);
    return comm_agree(shard_read_ids(&graph->set, &graph->shard, &embeddings->ids));
}

void embeddings_free(Embeddings *embeddings, const Device *device) {
    device_free(device, &embeddings->values);
    device_free(device, &embeddings->means);
    device_free(device, &embeddings->squares);
    device_free(device, &embeddings->best);
    node_ids_free(&embeddings->ids);
    free(embeddings->nodes);
    free(embeddings->positions);
    *embeddings = (Embeddings){0};
}

void embeddings_initialise(const Embeddings *embeddings, const Device *device, int64_t seed) {
    int64_t width = embeddings->values.columns, rows = embeddings->values.rows;
    int64_t window = embeddings_window(embeddings);
    double bound = sqrt(6 / (double)(embeddings->total + width));
    float *values = NEW_ARRAY(float, min_i64(window, rows) * width);
    for (int64_t first = 0; first < rows; first += window) {
        int64_t count = min_i64(window, rows - first);
#pragma omp parallel for
        for (int64_t row = 0; row < count; row++) {
            uint64_t key =
                random_at(stream_key(seed, STREAM_EMBEDDINGS), embeddings->positions[first + row]);
            for (int64_t column = 0; column < width; column++)
                values[row * width + column] =
                    (float)((2 * random_unit(random_at(key, column)) - 1) * bound);
        }
        device_upload(device, tensor_rows(embeddings->values, first, count), values);
    }
    free(values);
}
