#include "train/run/estimate/memory_bounds.h"

#include "base/numbers.h"

enum { INDEX = sizeof(int32_t), OFFSET = sizeof(int64_t), NUMBER = sizeof(float) };

/* Measured with Debian's HDF5 and Open MPI, and rounded up. Each peer may fill its shared memory.
 */
static const int64_t PROGRAM_BYTES = 20000000, THREAD_BYTES = 200000, MPI_BYTES = 16000000,
                     PEER_BYTES = 1000000;
/* Allowances, which have not been measured. */
static const int64_t ONEDNN_BYTES = 32000000, ONEDNN_THREAD_BYTES = 2000000,
                     CUDA_HOST_BYTES = 1500000000, CUDA_GPU_BYTES = 800000000,
                     NCCL_BYTES = 700000000;
enum { MOST_PEERS_ON_HOST = 256 };

/* As the kernels have them: kernels/cpu/vector/{spmm,linear}.c and kernels/cuda/. */
enum { PANEL_DEGREE = 24, PANEL_COLUMNS = 32, TILE_ROWS = 96, TILE_FLOATS = 256 << 10 };
enum { GPU_BLOCK_ROWS = 1 << 18, GPU_CHUNK_FLOATS = 32 << 20 };

static int64_t widest_row(const Model *model) {
    int64_t widest = 0;
    for (const Layer *layer = model->layers; layer < model->layers + model->layer_count; layer++)
        widest = max_i64(widest, max_i64(layer->out, layer->neighbours.weight.value.rows));
    return round_up(widest, 16);
}

/* Indices, a value and a row for each entry, and as much again as one of them for cuSPARSE. */
static int64_t gpu_matrix_bytes(int64_t rows, int64_t entries, const Platform *platform) {
    return rows * (OFFSET + INDEX) +
           entries * (INDEX + INDEX + INDEX + type_size(platform->rows_type));
}

BlockBounds memory_bound_of_block(const PartitionStatistics *statistics,
                                  const PlanEstimate *outline, int k, const PlanRequest *request,
                                  const Platform *platform) {
    const Model *model = outline->plan.model;
    const Stage *stage = &outline->plan.stages[k];
    const int64_t *share = outline->stages[k].share.of;
    Aggregation aggregation = model->layers[k].type->aggregation;
    bool symmetric = aggregation.norm == EDGE_NORM_SYMMETRIC;
    int64_t targets = stage->targets, sources = stage->sources, cut = share[REACH_CUT_EDGES],
            received = share[REACH_HALO_NODES], sent = share[REACH_SENT_NODES];
    int64_t entries = share[REACH_EDGES];
    if (aggregation.adds_loops)
        entries += targets - (outline->plan.sees_all ? share[REACH_LOOPS] : 0);
    bool covers = !request->plain_halo && !aggregation.per_edge && statistics->ranks > 1;
    int64_t sent_entries = covers ? share[REACH_SENT_EDGES] : sent;
    int64_t entry = INDEX + (aggregation.uses_weights && statistics->set->weighted ? NUMBER : 0);
    int64_t scales = (aggregation.norm != EDGE_NORM_NONE ? 2 * targets : 0) +
                     (symmetric ? 2 * sources : 0) + (covers ? received + sent : 0);

    BlockBounds block = {
        .host = (2 * targets + sent) * OFFSET + (entries + sent_entries) * entry +
                (scales + (targets + sources) / 16) * NUMBER,
        .building = statistics->set->nodes / 5 + (sources + received + 2 * sent) * INDEX,
        .gpu = gpu_matrix_bytes(2 * targets + sent, entries + sent_entries, platform)};
    if (request->training) {
        bool shared = stage->whole && statistics->set->symmetric;
        block.host += (sources + received + (shared ? 0 : sources)) * OFFSET +
                      ((shared ? cut : entries) + sent_entries) * entry +
                      (aggregation.per_edge ? received * INDEX : 0);
        bool shared_on_gpu = shared && symmetric;
        block.gpu += gpu_matrix_bytes(2 * sources + received,
                                      (shared_on_gpu ? cut : entries) + sent_entries, platform);
    }
    /* The cut edges by member and as wishes; a matching's arrays, and the cursors of two walks. */
    if (covers)
        block.building += 2 * cut * entry +
                          min_i64(cut, targets * (statistics->ranks - 1)) * 4 * INDEX +
                          received * 7 * OFFSET + targets * (OFFSET + INDEX);

    int64_t most_rows = max_i64(sources, max_i64(received, sent)), width = widest_row(model);
    int64_t panel_rows = max_i64(entries >= PANEL_DEGREE * sources ? sources : 0,
                                 min_i64(most_rows, max_i64(cut, sent_entries) / PANEL_DEGREE));
    if (outline->plan.stages[0].order == ORDER_CONSTANT || !stage->whole)
        width = max_i64(width, min_i64(model->layers[0].in, CONSTANT_COLUMNS));
    block.scratch = platform->gpu
                        ? min_i64(most_rows, GPU_BLOCK_ROWS) * round_up(width, 16) * NUMBER
                        : panel_rows * PANEL_COLUMNS * NUMBER;
    return block;
}

int64_t memory_bound_of_products(const Model *model, int64_t rows, const Platform *platform) {
    int64_t most = 0;
    for (const Layer *layer = model->layers; layer < model->layers + model->layer_count; layer++) {
        int64_t in = round_up(layer->in, 16);
        int64_t out = round_up(layer->neighbours.weight.value.rows, 16) +
                      layer->own_count * round_up(layer->out, 16);
        int64_t tile_rows =
            min_i64(TILE_ROWS, round_up(TILE_FLOATS / max_i64(in, layer->out) + 1, 24));
        /* The packed weights; and for each thread their gradients, and some tiles of rows. */
        int64_t tiles = type_is_half(platform->rows_type) ? 7 : 5;
        int64_t on_cpu =
            2 * in * out + platform->threads * (in * out + tiles * tile_rows * (in + out));
        int64_t on_gpu = in * out + min_i64(rows * (in + out), 2 * (int64_t)GPU_CHUNK_FLOATS);
        most = max_i64(most, platform->gpu ? on_gpu : on_cpu);
    }
    return most * NUMBER;
}

int64_t memory_bound_of_program(const Platform *platform, int ranks) {
    int64_t bytes = PROGRAM_BYTES + platform->threads * THREAD_BYTES;
    if (ranks > 1)
        bytes += MPI_BYTES + min_i64(ranks - 1, MOST_PEERS_ON_HOST) * PEER_BYTES;
    if (platform->uses_onednn)
        bytes += ONEDNN_BYTES + platform->threads * ONEDNN_THREAD_BYTES;
    return bytes + (platform->gpu ? CUDA_HOST_BYTES : 0);
}

int64_t memory_bound_of_cuda(int ranks) {
    return CUDA_GPU_BYTES + (ranks > 1 ? NCCL_BYTES : 0);
}
