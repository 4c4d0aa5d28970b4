#include "train/run/memory_estimate.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/input/feature_groups.h"
#include "train/run/trainer_private.h"

/* Measured with Debian's HDF5 and Open MPI, and rounded up. Each peer may fill its shared memory.
 */
static const int64_t PROGRAM_BYTES = 17000000, THREAD_BYTES = 200000, MPI_BYTES = 16000000,
                     PEER_BYTES = 1000000, FILE_BYTES = 3 << 20, PROFILE_BYTES = 48 << 20;
/* Allowances, which have not been measured. */
static const int64_t CUDA_HOST_BYTES = 1500000000, CUDA_GPU_BYTES = 800000000,
                     NCCL_BYTES = 700000000;
enum { MOST_PEERS_ON_HOST = 256 };
/* For gaps between the allocator's blocks, and whole pages. */
enum { SLACK_DIVISOR = 50 };
/* Every mix of this many open choices is tried. */
enum { MOST_MIXED_CHOICES = 6 };

int64_t estimate_program_bytes(const Platform *platform, int ranks) {
    int64_t bytes = PROGRAM_BYTES + FILE_BYTES + platform->threads * THREAD_BYTES;
    if (ranks > 1)
        bytes += MPI_BYTES + min_i64(ranks - 1, MOST_PEERS_ON_HOST) * PEER_BYTES;
    return bytes + (platform->gpu ? CUDA_HOST_BYTES : 0);
}

/* What a run takes on the host after its set-up. */
static int64_t running_bytes(const Trainer *trainer) {
    const TrainOptions *options = trainer->options;
    const RankCounts *counts = &trainer->graph.counts;
    /* Weights on their way to a file, those of --init, and the other ranks' shares of a sum. */
    int64_t values = tensor_bytes(trainer->model.values);
    int64_t bytes = (1 + (options->init != NULL) + (counts->ranks > 1)) * values;
    /* The ranks' rows pass through the first one's buffers on their way to a checkpoint. */
    if (counts->rank == 0 && counts->ranks > 1 &&
        (keeps_stale_rows(options) || trainer->model.stack.learns_input))
        bytes += 2 * FILE_BYTES;
    /* Without NCCL, messages pass through pinned memory. */
    if (counts->memory->platform.gpu && counts->ranks > 1)
        bytes += values + 2 * trainer->engine->largest_exchange;
    return bytes + (options->profile ? PROFILE_BYTES : 0);
}

static void count_traffic(MemoryEstimate *estimate, Step *step, int64_t ranks) {
    /* Under --stale auto, any step may send all rows. */
    int64_t steps = step_count_per_epoch(step), period = max_i64(step->options->stale, 1);
    step_trace(step);
    Traffic full = step->engine->traced;
    step->reuses_rows = step->reuses_gradients = true;
    if (period > 1)
        step_trace(step);
    int64_t least = step->engine->traced.halo_bytes;
    estimate->halo_bytes = steps * full.halo_bytes;
    estimate->mean_halo_bytes = steps * (least + divide_up(full.halo_bytes - least, period));
    /* A rank sends all but its own slice of each sum, and then that slice to all others. */
    int64_t slices = full.summed_values / ranks + full.sums;
    estimate->reduce_bytes =
        ranks > 1 ? steps * (full.summed_values + (ranks - 2) * slices) * FLOAT_BYTES : 0;
}

typedef struct {
    MemoryEstimate estimate; /* without the program and the slack */
    int64_t workspace;
    int open_choices;
} Trial;

static Trial set_up(RankCounts counts, const TrainOptions *options, const Platform *platform,
                    Savings savings) {
    MemoryCounter memory = {.platform = *platform};
    counts.memory = &memory;
    Engine engine = {.device = device_that_counts(&memory),
                     .rows_type = platform->rows_type,
                     .layer = NO_LAYER,
                     .workspace.device = &engine.device};
    Trainer *trainer = NEW_ARRAY(Trainer, 1);
    *trainer = (Trainer){.engine = &engine,
                         .options = options,
                         .savings = savings,
                         .graph = rank_graph_counted(counts),
                         .targets.nodes[SPLIT_TRAIN] = counts.statistics->train_nodes};
    counts_hold_per_node(&counts, 2 * sizeof(bool)); /* the targets */
    trainer->graph.set.schema.edge_features =
        edge_features_used(options, &trainer->graph.set.schema);
    bool takes_edge_features = model_takes_edge_features(&options->model);
    int32_t mean_width = edge_mean_width(&trainer->graph.set.schema, takes_edge_features);
    edge_input_count(&trainer->graph, takes_edge_features, options->inductive);
    kept_structure_count(&engine, &trainer->graph, options);
    REQUIRE(trainer_build_model(trainer, mean_width) == STATUS_OK);
    REQUIRE(trainer_set_up(trainer, &(LossWeights){.divisor = 1}) == STATUS_OK);
    Place limited = platform->gpu ? PLACE_DEVICE : PLACE_HOST;
    int64_t set_up_bytes = memory.peak[limited];
    REQUIRE(trainer_take_workspace(trainer) == STATUS_OK);
    counter_hold(&memory, PLACE_HOST, running_bytes(trainer));
    Trial trial = {
        .estimate = {.host_bytes = memory.peak[PLACE_HOST],
                     .gpu_bytes = memory.peak[PLACE_DEVICE],
                     .set_up_bytes = set_up_bytes,
                     .kept_bytes = memory.held[limited] - tensor_bytes(engine.workspace.block)},
        .workspace = engine.workspace.needed_bytes,
        .open_choices =
            (int)max_i64(trainer->training.open_choices, trainer->evaluation.open_choices)};
    count_traffic(&trial.estimate, &trainer->step, counts.ranks);
    trainer_free(trainer);
    engine_close(&engine);
    return trial;
}

/* The worst of the choices that the counts leave open. With too many to mix, each tensor is in the
 * pass with all first or with all second choices, so those two are added. */
static MemoryEstimate worst_case(RankCounts counts, const TrainOptions *options,
                                 const Platform *platform, Savings savings) {
    Trial first = set_up(counts, options, platform, savings);
    MemoryEstimate worst = first.estimate;
    bool mixes = first.open_choices <= MOST_MIXED_CHOICES;
    for (uint64_t i = 1; i < (mixes ? UINT64_C(1) << first.open_choices : 2); i++) {
        counts.choices = mixes ? i : UINT64_MAX;
        MemoryEstimate next = set_up(counts, options, platform, savings).estimate;
        if (!mixes) {
            *(platform->gpu ? &next.gpu_bytes : &next.host_bytes) += first.workspace;
            next.halo_bytes += worst.halo_bytes;
            next.mean_halo_bytes += worst.mean_halo_bytes;
        }
        worst.host_bytes = max_i64(worst.host_bytes, next.host_bytes);
        worst.gpu_bytes = max_i64(worst.gpu_bytes, next.gpu_bytes);
        worst.set_up_bytes = max_i64(worst.set_up_bytes, next.set_up_bytes);
        worst.kept_bytes = max_i64(worst.kept_bytes, next.kept_bytes);
        worst.halo_bytes = max_i64(worst.halo_bytes, next.halo_bytes);
        worst.mean_halo_bytes = max_i64(worst.mean_halo_bytes, next.mean_halo_bytes);
    }
    return worst;
}

static int64_t with_slack(int64_t bytes) {
    return bytes + bytes / SLACK_DIVISOR;
}

static int64_t with_allowances(int64_t bytes, bool on_gpu, const Platform *platform, int ranks) {
    return on_gpu ? with_slack(bytes) + CUDA_GPU_BYTES + (ranks > 1 ? NCCL_BYTES : 0)
                  : with_slack(bytes + estimate_program_bytes(platform, ranks));
}

MemoryEstimate estimate_rank(const PartitionStatistics *statistics, int rank,
                             const TrainOptions *options, const Platform *platform,
                             Savings savings) {
    int ranks = statistics->ranks;
    RankCounts counts = {.statistics = statistics, .rank = rank, .ranks = ranks};
    comm_set_alone(true);
    MemoryEstimate estimate = worst_case(counts, options, platform, savings);
    comm_set_alone(false);
    Share all = counts_share(&counts, LEVEL_ALL);
    estimate.nodes = all.of[REACH_NODES];
    estimate.edges = all.of[REACH_EDGES];
    estimate.halo_nodes = all.of[REACH_HALO_NODES];
    estimate.host_bytes = with_allowances(estimate.host_bytes, false, platform, ranks);
    if (platform->gpu)
        estimate.gpu_bytes = with_allowances(estimate.gpu_bytes, true, platform, ranks);
    estimate.set_up_bytes = with_allowances(estimate.set_up_bytes, platform->gpu, platform, ranks);
    estimate.kept_bytes = with_allowances(estimate.kept_bytes, platform->gpu, platform, ranks);
    return estimate;
}

int64_t estimate_with_workspace(MemoryEstimate estimate, int64_t workspace_bytes) {
    return max_i64(estimate.set_up_bytes, estimate.kept_bytes + with_slack(workspace_bytes));
}

int64_t estimate_shared_bytes(const PartitionStatistics *statistics, int rank, bool searches,
                              bool has_splits) {
    RankCounts counts = {.statistics = statistics, .rank = rank, .ranks = statistics->ranks};
    int64_t features =
        min_i64(counts_type_nodes(&counts, -1) * (int64_t)statistics->set->schema.features,
                MOST_KEPT_VALUES);
    return (searches || has_splits ? counts_edge_bytes(&counts) : 0) +
           (searches ? features * FLOAT_BYTES : 0);
}

void estimate_allow_any_split(PartSet *set) {
    for (int32_t part = 0; part < set->parts; part++) {
        PartCounts *counts = &set->counts[part];
        memset(counts->split_nodes, 0, sizeof counts->split_nodes);
        counts->split_nodes[SPLIT_TRAIN] = counts->nodes;
        for (int level = 0; set->reach != NULL && level < LEVEL_ALL; level++)
            memcpy(set->reach[part].at[level], set->reach[part].at[LEVEL_ALL],
                   sizeof set->reach->at[0]);
    }
}
