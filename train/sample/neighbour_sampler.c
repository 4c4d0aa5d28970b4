#include "train/sample/neighbour_sampler.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"

enum { THREADED_ROWS = 1 << 10, SAMPLED_TOGETHER = 32 };

static int32_t *find_loops(const Shard *shard) {
    int32_t *places = NEW_ARRAY(int32_t, shard->nodes);
#pragma omp parallel for schedule(dynamic, 1024) if (shard->nodes > THREADED_ROWS)
    for (int32_t node = 0; node < shard->nodes; node++) {
        int64_t at = shard->offsets[node];
        while (at < shard->offsets[node + 1] && shard->sources[at] != shard->first_node + node)
            at++;
        places[node] = (int32_t)(at - shard->offsets[node]);
    }
    return places;
}

NeighbourSampler neighbour_sampler_make(const Shard *shard, Aggregation aggregation) {
    /* A sample counts a node's edges in 32 bits. */
    for (int32_t node = 0; shard->edges > INT32_MAX && node < shard->nodes; node++)
        (void)narrow_i32(shard->offsets[node + 1] - shard->offsets[node]);
    SampleGraph graph = {.nodes = shard->nodes,
                         .offsets = shard->offsets,
                         .sources = shard->sources,
                         .weights = aggregation.uses_weights ? shard->weights : NULL,
                         .types = shard->edge_types,
                         .dataset_index = shard->dataset_index,
                         .gives_origins = aggregation.edge_features > 0};
    if (aggregation.adds_loops)
        graph.loop_places = find_loops(shard);
    return (NeighbourSampler){.graph = graph, .weighs = aggregation.uses_weights};
}

void neighbour_sampler_use_device(NeighbourSampler *sampler, const Device *device) {
    sampler->accelerator = device->backend->accelerator;
    if (sampler->accelerator == NULL)
        return;
    sampler->on_device = sampler->accelerator->open_sampler(&sampler->graph);
    if (sampler->on_device == NULL)
        log_notice("%s; the host samples the same neighbours instead", error_message());
}

void neighbour_sampler_free(NeighbourSampler *sampler) {
    if (sampler->on_device != NULL)
        sampler->accelerator->close_sampler(sampler->on_device);
    free((void *)sampler->graph.loop_places);
    *sampler = (NeighbourSampler){0};
}

/* Nearly every read misses the cache, so each is asked for a whole strip before its use. */
static void sample_strip(const SampleGraph *graph, const NeighbourSample *sample, int32_t first,
                         int32_t count) {
    SampleRow rows[SAMPLED_TOGETHER];
    for (int32_t i = 0; i < count; i++) {
        __builtin_prefetch(graph->offsets + sample->nodes[first + i]);
        __builtin_prefetch(graph->dataset_index + sample->nodes[first + i]);
    }
    for (int32_t i = 0; i < count; i++) {
        /* The places wait where their sources go. */
        int32_t *places = sample->sources + sample->offsets[first + i];
        SampleRow row = rows[i] = sample_choose(graph, sample, first + i, places);
        __builtin_prefetch(graph->sources + row.start);
        for (int32_t j = 0; row.count < row.candidates && j < row.count; j++)
            __builtin_prefetch(graph->sources + row.start + places[j]);
    }
    for (int32_t i = 0; i < count; i++)
        for (int32_t j = 0; j < rows[i].count; j++)
            sample_take(graph, sample, rows[i], j, sample->sources, sample->offsets[first + i] + j);
}

static void sample_on_host(const SampleGraph *graph, const NeighbourSample *sample) {
#pragma omp parallel for schedule(dynamic, 16) if (sample->rows > THREADED_ROWS)
    for (int64_t first = 0; first < sample->rows; first += SAMPLED_TOGETHER)
        sample_strip(graph, sample, (int32_t)first,
                     (int32_t)min_i64(SAMPLED_TOGETHER, sample->rows - first));
}

Status neighbours_sample(const NeighbourSampler *sampler, uint64_t key, int32_t fanout,
                         const int32_t *nodes, int32_t count, RowEdges *sampled) {
    int64_t *offsets = NEW_ZEROED(int64_t, (int64_t)count + 1);
    for (int32_t row = 0; row < count; row++) {
        __builtin_prefetch(sampler->graph.offsets +
                           nodes[min_i64((int64_t)row + SAMPLED_TOGETHER, count - 1)]);
        int32_t candidates = sample_whole_row(&sampler->graph, nodes[row]).candidates;
        offsets[row + 1] =
            offsets[row] + (fanout == ALL_NEIGHBOURS ? candidates : min_i64(fanout, candidates));
    }
    *sampled = (RowEdges){.rows = count, .offsets = offsets};
    TRY_ARRAY(sampled->sources, offsets[count]);
    if (sampler->weighs)
        TRY_ARRAY(sampled->weights, offsets[count]);
    if (sampler->graph.types != NULL)
        TRY_ARRAY(sampled->types, offsets[count]);
    if (sampler->graph.gives_origins)
        TRY_ARRAY(sampled->origins, offsets[count]);
    NeighbourSample sample = {.key = key,
                              .rows = count,
                              .nodes = nodes,
                              .offsets = offsets,
                              .sources = (Node *)sampled->sources,
                              .weights = (float *)sampled->weights,
                              .types = sampler->graph.types ? (uint16_t *)sampled->types : NULL,
                              .origins = (int64_t *)sampled->origins};
    if (sampler->on_device != NULL && fanout <= MOST_DEVICE_FANOUT)
        sampler->accelerator->sample(sampler->on_device, &sample);
    else
        sample_on_host(&sampler->graph, &sample);
    return STATUS_OK;
}

void neighbours_free(RowEdges *edges) {
    free((void *)edges->offsets);
    free((void *)edges->sources);
    free((void *)edges->weights);
    free((void *)edges->types);
    free((void *)edges->origins);
    *edges = (RowEdges){0};
}
