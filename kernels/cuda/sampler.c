/* Samples on the GPU, beside the operations and perhaps on another thread.
 *
 * While NCCL's kernels wait for other ranks, a call that waits for the whole device may deadlock.
 * Allocating, freeing and a kernel's first launch can be such calls, so a sampler does them all as
 * it opens. A sample then passes through its buffers piece by piece, on a stream of its own. */
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/cuda/mapping.h"
#include "kernels/cuda/operations.h"

#ifndef SAMPLE_PIECE_ROWS
#define SAMPLE_PIECE_ROWS (1 << 17)
#endif
#ifndef SAMPLE_PIECE_EDGES
#define SAMPLE_PIECE_EDGES (1 << 20)
#endif

_Static_assert(SAMPLE_PIECE_EDGES >= MOST_DEVICE_FANOUT, "a row with places must fit a piece");

enum { OFFSETS, SOURCES, WEIGHTS, TYPES, DATASET_INDEX, LOOP_PLACES, GRAPH_ARRAYS };

struct DeviceSampler {
    const void *mapped[GRAPH_ARRAYS]; /* the device's addresses */
    cudaStream_t stream;
    /* In pinned memory: a piece's rows, and what is sampled for them. */
    int32_t *nodes;
    int64_t *offsets;
    SampleJob job;
};

static void unmap_graph(const DeviceSampler *sampler) {
    for (int i = 0; i < GRAPH_ARRAYS; i++)
        mapping_release(sampler->mapped[i]);
}

static Status map_graph(DeviceSampler *sampler, const SampleGraph *graph) {
    int64_t nodes = graph->nodes, edges = graph->offsets[nodes];
    const struct {
        const void *data;
        int64_t count, size;
    } arrays[GRAPH_ARRAYS] = {
        [OFFSETS] = {graph->offsets, nodes + 1, sizeof *graph->offsets},
        [SOURCES] = {graph->sources, edges, sizeof *graph->sources},
        [WEIGHTS] = {graph->weights, edges, sizeof *graph->weights},
        [TYPES] = {graph->types, edges, sizeof *graph->types},
        [DATASET_INDEX] = {graph->dataset_index, nodes, sizeof *graph->dataset_index},
        [LOOP_PLACES] = {graph->loop_places, nodes, sizeof *graph->loop_places},
    };
    const void **mapped = sampler->mapped;
    for (int i = 0; i < GRAPH_ARRAYS; i++)
        TRY(mapping_take(arrays[i].data, arrays[i].count * arrays[i].size, &mapped[i]));
    sampler->job.graph = (SampleGraph){
        graph->nodes,  mapped[OFFSETS],       mapped[SOURCES],     mapped[WEIGHTS],
        mapped[TYPES], mapped[DATASET_INDEX], mapped[LOOP_PLACES], graph->gives_origins};
    return STATUS_OK;
}

/* The thread's own last error is that of its launch. */
static void run(const DeviceSampler *sampler, SampleJob job) {
    if (gpu_failure() != NULL)
        return;
    launch_sample_rows(job, sampler->stream);
    gpu_check(cudaGetLastError(), "launch_sample_rows");
    launch_sample_edges(job, sampler->stream);
    gpu_check(cudaGetLastError(), "launch_sample_edges");
    if (gpu.settings.probe_seconds > 0)
        gpu_wait_for(sampler->stream); /* with its time limit; the probe has no other thread */
    else
        CUDA(cudaStreamSynchronize(sampler->stream));
}

DeviceSampler *device_sampler_open(const SampleGraph *graph) {
    gpu_wait(); /* also since the buffers may be memory that an operation has just given back */
    DeviceSampler *sampler = NEW_ZEROED(DeviceSampler, 1);
    if (map_graph(sampler, graph) != STATUS_OK) {
        unmap_graph(sampler);
        free(sampler);
        return NULL;
    }
    int64_t rows = SAMPLE_PIECE_ROWS, edges = SAMPLE_PIECE_EDGES;
    NeighbourSample *sample = &sampler->job.sample;
    sample->nodes = sampler->nodes = storage_allocate_pinned(rows * (int64_t)sizeof(int32_t));
    sample->offsets = sampler->offsets =
        storage_allocate_pinned((rows + 1) * (int64_t)sizeof(int64_t));
    sample->sources = storage_allocate_pinned(edges * (int64_t)sizeof(int32_t));
    sample->weights = storage_allocate_pinned(edges * (int64_t)sizeof(float));
    sample->types = storage_allocate_pinned(edges * (int64_t)sizeof(uint16_t));
    sample->origins =
        storage_allocate_pinned((graph->gives_origins ? edges : 1) * (int64_t)sizeof(int64_t));
    sampler->job.rows = storage_allocate(rows * (int64_t)sizeof(PieceRow));
    sampler->job.places = storage_allocate(edges * (int64_t)sizeof(int32_t));
    CUDA(cudaStreamCreateWithFlags(&sampler->stream, cudaStreamNonBlocking));
    run(sampler, sampler->job); /* without rows, to load the kernels */
    return sampler;
}

void device_sampler_close(DeviceSampler *sampler) {
    gpu_wait();
    CUDA(cudaStreamDestroy(sampler->stream));
    const NeighbourSample *sample = &sampler->job.sample;
    void *pinned[] = {sampler->nodes,  sampler->offsets, sample->sources,
                      sample->weights, sample->types,    sample->origins};
    for (int i = 0; i < COUNT_OF(pinned); i++)
        storage_release_pinned(pinned[i]);
    storage_release(sampler->job.rows);
    storage_release(sampler->job.places);
    if (!gpu.hangs)
        unmap_graph(sampler);
    free(sampler);
}

/* The edges [first, end), which belong to `rows` rows from `row` on. */
static void sample_piece(DeviceSampler *sampler, const NeighbourSample *sample, int32_t row,
                         int32_t rows, int64_t first, int64_t end) {
    memcpy(sampler->nodes, sample->nodes + row, (size_t)rows * sizeof *sample->nodes);
    memcpy(sampler->offsets, sample->offsets + row, ((size_t)rows + 1) * sizeof *sample->offsets);
    SampleJob job = sampler->job;
    job.sample.key = sample->key;
    job.sample.rows = rows;
    job.sample.weights = sample->weights != NULL ? job.sample.weights : NULL;
    job.sample.types = sample->types != NULL ? job.sample.types : NULL;
    job.sample.origins = sample->origins != NULL ? job.sample.origins : NULL;
    job.first_edge = first;
    job.edges = end - first;
    run(sampler, job);
    size_t edges = (size_t)job.edges;
    memcpy(sample->sources + first, job.sample.sources, edges * sizeof *sample->sources);
    if (sample->weights != NULL)
        memcpy(sample->weights + first, job.sample.weights, edges * sizeof *sample->weights);
    if (sample->types != NULL)
        memcpy(sample->types + first, job.sample.types, edges * sizeof *sample->types);
    if (sample->origins != NULL)
        memcpy(sample->origins + first, job.sample.origins, edges * sizeof *sample->origins);
}

/* A piece ends with a row, unless it lies within one that is too long for it. */
void device_sampler_sample(DeviceSampler *sampler, const NeighbourSample *sample) {
    CUDA(cudaSetDevice(gpu.ordinal)); /* a new thread starts on GPU 0 */
    const int64_t *offsets = sample->offsets;
    int32_t row = 0;
    for (int64_t first = 0, end = 0; first < offsets[sample->rows]; first = end) {
        while (offsets[row + 1] <= first)
            row++;
        int32_t rows = 1;
        while (rows < min_i64(SAMPLE_PIECE_ROWS, sample->rows - row) &&
               offsets[row + rows + 1] - first <= SAMPLE_PIECE_EDGES)
            rows++;
        end = min_i64(offsets[row + rows], first + SAMPLE_PIECE_EDGES);
        sample_piece(sampler, sample, row, rows, first, end);
    }
}
