/* Only the main thread may talk to other ranks, and a batch needs that once per graph layer. So
 * several batches are under way, each one layer behind the last. In a round, the helper thread
 * gives each of them a turn, and the main thread then exchanges their ids between two steps. */
#include "train/sample/batch_sampler.h"

#include <errno.h>
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/activity.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/timer.h"
#include "train/comm/comm.h"
#include "train/engine/streams.h"

/* A train node of any rank. */
typedef struct {
    uint64_t key;  /* decides its place in an epoch */
    int32_t index; /* in the dataset */
    int32_t node;  /* in this rank's shard, or -1 */
    double share;  /* of the loss's divisor */
} Seed;

typedef struct {
    Batch batch;
    int64_t step;
    double loss_divisor;
} Slot;

struct BatchSampler {
    const BatchSource *source;
    int64_t batch_size, seed_count;
    double label_input;
    Seed *seeds;
    int64_t shuffled_epoch; /* from 0; -1 before the first */

    int64_t seed;
    Slot *slots; /* step s has slots[s % slot_count] */
    int slot_count;
    int64_t first_step, end_step; /* of those under way */

    pthread_t helper;
    sem_t begun, ended; /* a round */
    bool is_at_work;    /* as far as the main thread knows */
    bool must_end;
    int threads;
    double helper_seconds;
    Status status;                     /* of the helper's last round */
    char message[ERROR_MESSAGE_BYTES]; /* of its failure, since each thread has its own */
};

double loss_share(const RankGraph *graph, const float *class_weights, int32_t node) {
    if (class_weights != NULL && !schema_label_format(&graph->set.schema)->is_matrix)
        return class_weights[((const int32_t *)graph->shard.labels)[node]];
    return rank_graph_known_labels(graph, node);
}

static void gather_seeds(BatchSampler *sampler, const Targets *targets,
                         const float *class_weights) {
    const RankGraph *graph = sampler->source->graph;
    int64_t count = 0;
    Seed *own = NEW_ARRAY(Seed, min_i64(graph->shard.nodes, sampler->seed_count));
    for (int32_t node = 0; node < graph->shard.nodes; node++)
        if (targets->trained[node])
            own[count++] = (Seed){.key = 0,
                                  .index = graph->shard.dataset_index[node],
                                  .node = node,
                                  .share = loss_share(graph, class_weights, node)};
    int64_t *starts = comm_row_starts(count);
    sampler->seeds = NEW_ARRAY(Seed, sampler->seed_count);
    comm_all_gather_rows(own, starts, sizeof *own, sampler->seeds);
    for (int64_t i = 0; i < sampler->seed_count; i++)
        if (i < starts[comm_rank()] || i >= starts[comm_rank() + 1])
            sampler->seeds[i].node = -1;
    free(starts);
    free(own);
}

int64_t batch_sampler_steps_per_epoch(const BatchSampler *sampler) {
    return divide_up(sampler->seed_count, sampler->batch_size);
}

/* The helper's work */

/* No two nodes have one key, since the hash is one to one. */
static int by_key(const void *left, const void *right) {
    uint64_t a = ((const Seed *)left)->key, b = ((const Seed *)right)->key;
    return (a > b) - (a < b);
}

static void add_seeds(BatchSampler *sampler, Slot *slot) {
    int64_t steps = batch_sampler_steps_per_epoch(sampler), epoch = (slot->step - 1) / steps;
    if (epoch != sampler->shuffled_epoch) {
        uint64_t key = random_at(stream_key(sampler->seed, STREAM_BATCHES), epoch);
        for (int64_t i = 0; i < sampler->seed_count; i++)
            sampler->seeds[i].key = random_at(key, sampler->seeds[i].index);
        qsort(sampler->seeds, (size_t)sampler->seed_count, sizeof(Seed), by_key);
        sampler->shuffled_epoch = epoch;
    }
    int64_t first = (slot->step - 1) % steps * sampler->batch_size;
    slot->loss_divisor = 0;
    LabelMask mask = label_mask_of_step(sampler->seed, slot->step, sampler->label_input);
    for (int64_t i = first; i < min_i64(first + sampler->batch_size, sampler->seed_count); i++) {
        bool has_loss = label_mask_hides(mask, sampler->seeds[i].index);
        slot->loss_divisor += has_loss ? sampler->seeds[i].share : 0;
        /* The first stays anyway, since batch norm needs a row. */
        if (sampler->seeds[i].node >= 0 && (has_loss || i == first))
            rows_add_node(&slot->batch.plan.order, sampler->seeds[i].node);
    }
}

static Slot *slot_of(const BatchSampler *sampler, int64_t step) {
    return &sampler->slots[step % sampler->slot_count];
}

static Status take_turns(BatchSampler *sampler) {
    double start = timer_now();
    add_seeds(sampler, slot_of(sampler, sampler->end_step - 1));
    for (int64_t step = sampler->first_step; step < sampler->end_step; step++)
        TRY(batch_take_turn(&slot_of(sampler, step)->batch));
    sampler->helper_seconds = timer_now() - start;
    return STATUS_OK;
}

/* The two threads */

static void wake_helper(BatchSampler *sampler) {
    sampler->is_at_work = true;
    REQUIRE(sem_post(&sampler->begun) == 0);
}

static void await_helper(BatchSampler *sampler) {
    if (sampler->is_at_work)
        REQUIRE(TEMP_FAILURE_RETRY(sem_wait(&sampler->ended)) == 0);
    sampler->is_at_work = false;
}

static void *help(void *context) {
    BatchSampler *sampler = context;
    omp_set_num_threads(sampler->threads);
    while (TEMP_FAILURE_RETRY(sem_wait(&sampler->begun)) == 0 && !sampler->must_end) {
        sampler->status = take_turns(sampler);
        if (sampler->status != STATUS_OK)
            (void)snprintf(sampler->message, sizeof sampler->message, "%s", error_message());
        REQUIRE(sem_post(&sampler->ended) == 0);
    }
    return NULL;
}

static void start_helper(BatchSampler *sampler) {
    REQUIRE(sem_init(&sampler->begun, 0, 0) == 0 && sem_init(&sampler->ended, 0, 0) == 0);
    int error = activity_start_thread(&sampler->helper, help, sampler);
    if (error != 0)
        error_fatal("cannot start a thread for sampling: %s", strerror(error));
}

BatchSampler *batch_sampler_new(const BatchSource *source, const Targets *targets,
                                const float *class_weights, int64_t batch_size,
                                double label_input) {
    BatchSampler *sampler = NEW_ARRAY(BatchSampler, 1);
    /* One for each turn, and one for the step. */
    int slots = 2;
    for (int k = 0; k < source->stack->layer_count; k++)
        slots += source->stack->layers[k].aggregation.uses_edges;
    *sampler = (BatchSampler){.source = source,
                              .batch_size = batch_size,
                              .label_input = label_input,
                              .seed_count = targets->nodes[SPLIT_TRAIN],
                              .slots = NEW_ARRAY(Slot, slots),
                              .slot_count = slots,
                              .threads = omp_get_max_threads()};
    for (int i = 0; i < slots; i++)
        batch_open(&sampler->slots[i].batch, source);
    if (!rank_graph_is_counted(source->graph))
        gather_seeds(sampler, targets, class_weights);
    start_helper(sampler);
    return sampler;
}

/* Exchanges the ids of the last round, adds a batch, and sets the helper going. */
static void start_round(BatchSampler *sampler, const Device *device) {
    for (int64_t step = sampler->first_step; step < sampler->end_step; step++)
        batch_exchange(&slot_of(sampler, step)->batch);
    Slot *slot = slot_of(sampler, sampler->end_step);
    slot->step = sampler->end_step++;
    uint64_t key = random_at(stream_key(sampler->seed, STREAM_NEIGHBOURS), slot->step);
    batch_begin(&slot->batch, device, key, sampler->source->inputs, 0,
                sampler->source->stack->layer_count);
    slot->batch.edge_dropout =
        edge_dropout_of_step(sampler->seed, slot->step, sampler->source->edge_dropout);
    wake_helper(sampler);
}

static Status finish_round(BatchSampler *sampler) {
    await_helper(sampler);
    if (sampler->status != STATUS_OK)
        error_record("%s", sampler->message);
    return comm_agree(sampler->status);
}

Status batch_sampler_take(BatchSampler *sampler, const Engine *engine, int64_t seed, int64_t step,
                          SampledBatch *batch) {
    const Device *device = &engine->device;
    TRY(finish_round(sampler));
    if (seed != sampler->seed || step != sampler->first_step) {
        sampler->seed = seed;
        sampler->first_step = sampler->end_step = step;
        sampler->shuffled_epoch = -1;
        do {
            start_round(sampler, device);
            TRY(finish_round(sampler));
        } while (!batch_is_whole(&slot_of(sampler, step)->batch));
    }
    double start = timer_now() - sampler->helper_seconds;
    Slot *slot = slot_of(sampler, sampler->first_step++);
    start_round(sampler, device);
    batch_upload(&slot->batch, engine);
    *batch = (SampledBatch){&slot->batch.plan, slot->loss_divisor, timer_now() - start};
    return STATUS_OK;
}

Plan *batch_sampler_count(BatchSampler *sampler, const Engine *engine) {
    const RankCounts *counts = &sampler->source->graph->counts;
    /* The seeds, and a copy for their sort. */
    counter_hold(counts->memory, PLACE_HOST, 2 * sampler->seed_count * (int64_t)sizeof(Seed));
    int64_t seeds = min_i64(sampler->batch_size, sampler->seed_count);
    for (int i = 0; i < sampler->slot_count; i++) {
        Batch *batch = &sampler->slots[i].batch;
        batch_begin(batch, &engine->device, 0, sampler->source->inputs, 0,
                    sampler->source->stack->layer_count);
        batch_count(batch, counts_origin(counts, ORIGIN_TRAINED), seeds, seeds, INT64_MAX);
        batch_upload(batch, engine);
    }
    return &sampler->slots->batch.plan;
}

void batch_sampler_free(BatchSampler *sampler, const Device *device) {
    if (sampler == NULL)
        return;
    await_helper(sampler);
    sampler->must_end = true;
    wake_helper(sampler);
    REQUIRE(pthread_join(sampler->helper, NULL) == 0);
    REQUIRE(sem_destroy(&sampler->begun) == 0 && sem_destroy(&sampler->ended) == 0);
    for (int i = 0; i < sampler->slot_count; i++)
        batch_close(&sampler->slots[i].batch, device);
    free(sampler->slots);
    free(sampler->seeds);
    free(sampler);
}
