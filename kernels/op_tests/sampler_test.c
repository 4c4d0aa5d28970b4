#include "kernels/op_tests/sampler_test.h"

#include "base/memory.h"
#include "base/numbers.h"

enum { NODES = 100, DEGREES = 24, FANOUT = 5, MOST_EDGES = NODES * DEGREES };

typedef struct {
    int32_t sources[MOST_EDGES];
    float weights[MOST_EDGES];
    uint16_t types[MOST_EDGES];
    int64_t origins[MOST_EDGES];
} Edges;

typedef struct {
    int64_t offsets[NODES + 1], sample_offsets[NODES + 1];
    int32_t dataset_index[NODES], loop_places[NODES], seeds[NODES];
    Edges all, wanted, got;
} Arrays;

static SampleGraph make_graph(Arrays *arrays) {
    Edges *all = &arrays->all;
    for (int32_t node = 0; node < NODES; node++) {
        int32_t degree = node % DEGREES;
        arrays->offsets[node + 1] = arrays->offsets[node] + degree;
        arrays->dataset_index[node] = (int32_t)random_below(random_at(1, node), 1 << 30);
        arrays->loop_places[node] = (int32_t)random_below(random_at(2, node), degree + 1);
    }
    for (int32_t edge = 0; edge < MOST_EDGES; edge++) {
        all->sources[edge] = (int32_t)random_below(random_at(3, edge), NODES);
        all->weights[edge] = (float)random_unit(random_at(4, edge));
        all->types[edge] = (uint16_t)edge;
    }
    return (SampleGraph){NODES,      arrays->offsets,       all->sources,        all->weights,
                         all->types, arrays->dataset_index, arrays->loop_places, true};
}

/* Every third row takes all its edges. */
static void choose_rows(Arrays *arrays, const SampleGraph *graph) {
    for (int32_t row = 0; row < NODES; row++) {
        arrays->seeds[row] = NODES - 1 - row;
        int64_t candidates = sample_whole_row(graph, arrays->seeds[row]).candidates;
        arrays->sample_offsets[row + 1] =
            arrays->sample_offsets[row] + (row % 3 == 0 ? candidates : min_i64(candidates, FANOUT));
    }
}

static NeighbourSample sample_into(const Arrays *arrays, Edges *edges) {
    return (NeighbourSample){5,
                             NODES,
                             arrays->seeds,
                             arrays->sample_offsets,
                             edges->sources,
                             edges->weights,
                             edges->types,
                             edges->origins};
}

static void sample_on_host(const SampleGraph *graph, NeighbourSample sample) {
    for (int32_t index = 0; index < sample.rows; index++) {
        int64_t first = sample.offsets[index];
        SampleRow row = sample_choose(graph, &sample, index, sample.sources + first);
        for (int32_t i = 0; i < row.count; i++)
            sample_take(graph, &sample, row, i, sample.sources, first + i);
    }
}

static Status compare(const Edges *got, const Edges *wanted, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (got->sources[i] != wanted->sources[i] || got->weights[i] != wanted->weights[i] ||
            got->types[i] != wanted->types[i] || got->origins[i] != wanted->origins[i])
            return FAIL_RUN("sampling: edge %lld has source %d, weight %.8g, type %d and place "
                            "%lld, not %d, %.8g, %d and %lld",
                            (long long)i, got->sources[i], got->weights[i], got->types[i],
                            (long long)got->origins[i], wanted->sources[i], wanted->weights[i],
                            wanted->types[i], (long long)wanted->origins[i]);
    return STATUS_OK;
}

Status sampler_test(const Accelerator *accelerator) {
    Arrays *arrays = NEW_ZEROED(Arrays, 1);
    SampleGraph graph = make_graph(arrays);
    choose_rows(arrays, &graph);
    DeviceSampler *sampler = accelerator->open_sampler(&graph);
    Status status = STATUS_OK;
    if (sampler != NULL) {
        NeighbourSample sample = sample_into(arrays, &arrays->got);
        accelerator->sample(sampler, &sample);
        accelerator->close_sampler(sampler);
        sample_on_host(&graph, sample_into(arrays, &arrays->wanted));
        status = compare(&arrays->got, &arrays->wanted, arrays->sample_offsets[NODES]);
    }
    free(arrays);
    return status;
}
