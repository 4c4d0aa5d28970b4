/* Draws on the GPU, beside the operations and perhaps on another thread.
 *
 * While NCCL's kernels wait for other ranks, a call that waits for the whole device may deadlock.
 * Allocating, freeing and a kernel's first launch can be such calls, so a drawer does them all as
 * it opens. A draw then passes through its buffers piece by piece, on a stream of its own. */
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/cuda/mapping.h"
#include "kernels/cuda/operations.h"

#ifndef DRAW_PIECE_ROWS
#define DRAW_PIECE_ROWS (1 << 17)
#endif
#ifndef DRAW_PIECE_EDGES
#define DRAW_PIECE_EDGES (1 << 20)
#endif

_Static_assert(DRAW_PIECE_EDGES >= MOST_DEVICE_FANOUT, "a row with places must fit a piece");

enum { OFFSETS, SOURCES, WEIGHTS, TYPES, DATASET_INDEX, LOOP_PLACES, GRAPH_ARRAYS };

struct Drawer {
    const void *mapped[GRAPH_ARRAYS]; /* the device's addresses */
    cudaStream_t stream;
    /* In pinned memory: a piece's rows, and what is drawn for them. */
    int32_t *nodes;
    int64_t *offsets;
    DrawJob job;
};

static void unmap_graph(const Drawer *drawer) {
    for (int i = 0; i < GRAPH_ARRAYS; i++)
        mapping_release(drawer->mapped[i]);
}

static Status map_graph(Drawer *drawer, const DrawGraph *graph) {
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
    const void **mapped = drawer->mapped;
    for (int i = 0; i < GRAPH_ARRAYS; i++)
        TRY(mapping_take(arrays[i].data, arrays[i].count * arrays[i].size, &mapped[i]));
    drawer->job.graph =
        (DrawGraph){graph->nodes,  mapped[OFFSETS],       mapped[SOURCES],    mapped[WEIGHTS],
                    mapped[TYPES], mapped[DATASET_INDEX], mapped[LOOP_PLACES]};
    return STATUS_OK;
}

/* The thread's own last error is that of its launch. */
static void run(const Drawer *drawer, DrawJob job) {
    launch_draw_rows(job, drawer->stream);
    gpu_check(cudaGetLastError(), "launch_draw_rows");
    launch_draw_edges(job, drawer->stream);
    gpu_check(cudaGetLastError(), "launch_draw_edges");
    CUDA(cudaStreamSynchronize(drawer->stream));
}

Drawer *drawer_open(const DrawGraph *graph) {
    gpu_wait(); /* also since the buffers may be memory that an operation has just given back */
    Drawer *drawer = NEW_ZEROED(Drawer, 1);
    if (map_graph(drawer, graph) != STATUS_OK) {
        unmap_graph(drawer);
        free(drawer);
        return NULL;
    }
    int64_t rows = DRAW_PIECE_ROWS, edges = DRAW_PIECE_EDGES;
    Draw *draw = &drawer->job.draw;
    draw->nodes = drawer->nodes = storage_allocate_pinned(rows * (int64_t)sizeof(int32_t));
    draw->offsets = drawer->offsets =
        storage_allocate_pinned((rows + 1) * (int64_t)sizeof(int64_t));
    draw->sources = storage_allocate_pinned(edges * (int64_t)sizeof(int32_t));
    draw->weights = storage_allocate_pinned(edges * (int64_t)sizeof(float));
    draw->types = storage_allocate_pinned(edges * (int64_t)sizeof(uint16_t));
    drawer->job.rows = storage_allocate(rows * (int64_t)sizeof(PieceRow));
    drawer->job.places = storage_allocate(edges * (int64_t)sizeof(int32_t));
    CUDA(cudaStreamCreateWithFlags(&drawer->stream, cudaStreamNonBlocking));
    run(drawer, drawer->job); /* without rows, to load the kernels */
    return drawer;
}

void drawer_close(Drawer *drawer) {
    gpu_wait();
    CUDA(cudaStreamDestroy(drawer->stream));
    const Draw *draw = &drawer->job.draw;
    void *pinned[] = {drawer->nodes, drawer->offsets, draw->sources, draw->weights, draw->types};
    for (int i = 0; i < COUNT_OF(pinned); i++)
        storage_release_pinned(pinned[i]);
    storage_release(drawer->job.rows);
    storage_release(drawer->job.places);
    unmap_graph(drawer);
    free(drawer);
}

/* The edges [first, end), which belong to `rows` rows from `row` on. */
static void draw_piece(Drawer *drawer, const Draw *draw, int32_t row, int32_t rows, int64_t first,
                       int64_t end) {
    memcpy(drawer->nodes, draw->nodes + row, (size_t)rows * sizeof *draw->nodes);
    memcpy(drawer->offsets, draw->offsets + row, ((size_t)rows + 1) * sizeof *draw->offsets);
    DrawJob job = drawer->job;
    job.draw.key = draw->key;
    job.draw.rows = rows;
    job.draw.weights = draw->weights != NULL ? job.draw.weights : NULL;
    job.draw.types = draw->types != NULL ? job.draw.types : NULL;
    job.first_edge = first;
    job.edges = end - first;
    run(drawer, job);
    size_t edges = (size_t)job.edges;
    memcpy(draw->sources + first, job.draw.sources, edges * sizeof *draw->sources);
    if (draw->weights != NULL)
        memcpy(draw->weights + first, job.draw.weights, edges * sizeof *draw->weights);
    if (draw->types != NULL)
        memcpy(draw->types + first, job.draw.types, edges * sizeof *draw->types);
}

/* A piece ends with a row, unless it lies within one that is too long for it. */
void drawer_draw(Drawer *drawer, const Draw *draw) {
    CUDA(cudaSetDevice(gpu.ordinal)); /* a new thread starts on GPU 0 */
    const int64_t *offsets = draw->offsets;
    int32_t row = 0;
    for (int64_t first = 0, end = 0; first < offsets[draw->rows]; first = end) {
        while (offsets[row + 1] <= first)
            row++;
        int32_t rows = 1;
        while (rows < min_i64(DRAW_PIECE_ROWS, draw->rows - row) &&
               offsets[row + rows + 1] - first <= DRAW_PIECE_EDGES)
            rows++;
        end = min_i64(offsets[row + rows], first + DRAW_PIECE_EDGES);
        draw_piece(drawer, draw, row, rows, first, end);
    }
}
