#include "train/run/estimate/plan_estimate.h"

#include "base/memory.h"
#include "base/numbers.h"

enum { LEVEL_UNKNOWN = -1 };

typedef struct {
    const PartitionStatistics *statistics;
    int rank;
    const PlanRequest *request;
    int64_t unseen; /* of the rank's nodes */
    bool counted;   /* the partition statistics describes the plan's graph */
} Estimating;

/* The levels of a stage's rows. */
typedef struct {
    int targets, sources;
} StageLevels;

static int level_of_sources(const PartitionStatistics *statistics, int level) {
    if (level == LEVEL_UNKNOWN || (level + 1) % REACH_HOPS != 0)
        return level + (level != LEVEL_UNKNOWN);
    bool grows =
        statistics->totals[level].of[REACH_NODES] > statistics->totals[level - 1].of[REACH_NODES];
    return grows ? LEVEL_UNKNOWN : level;
}

static bool takes_all(const PartitionStatistics *statistics, int level) {
    if (level == LEVEL_UNKNOWN)
        return false;
    const int64_t *some = statistics->totals[level].of, *all = statistics->totals[LEVEL_ALL].of;
    return !plan_prunes(some[REACH_NODES], all[REACH_NODES], some[REACH_EDGES], all[REACH_EDGES]);
}

static void choose_levels(const Estimating *drawing, Plan *plan, StageLevels *levels) {
    bool training = drawing->request->training, whole = plan->lender != NULL;
    int level = (training ? ORIGIN_TRAINED : ORIGIN_EVALUATED) * REACH_HOPS;
    level = drawing->counted ? level : LEVEL_UNKNOWN;
    for (int k = plan->model->layer_count - 1; k >= 0; k--) {
        const Layer *layer = &plan->model->layers[k];
        bool aggregates = layer->type->aggregation.uses_edges;
        whole = whole || (training && layer->norm.kind == NORM_BATCH) ||
                (aggregates && takes_all(drawing->statistics, level));
        plan->stages[k].whole = whole;
        levels[k].targets = level = whole ? LEVEL_ALL : level;
        if (!whole && aggregates)
            level = level_of_sources(drawing->statistics, level);
        levels[k].sources = level;
        if (k + 1 < plan->model->layer_count)
            levels[k + 1].sources = levels[k].targets;
    }
}

static Share share_at(const Estimating *drawing, int level) {
    Share share = partition_statistics_share(drawing->statistics, drawing->rank,
                                             level == LEVEL_UNKNOWN ? LEVEL_ALL : level);
    share.of[REACH_NODES] -= drawing->unseen;
    return share;
}

static SparsePair shapes_of(int64_t rows, int64_t columns) {
    Sparse forward = {.rows = narrow_i32(rows), .columns = narrow_i32(columns)};
    return (SparsePair){forward, {.rows = forward.columns, .columns = forward.rows}};
}

/* The cost model is linear in the halo's rows, so its choices at their least and most are all. */
static void find_orders(const Estimating *drawing, const Plan *plan, int k, StageLevels levels,
                        ProductOrder orders[2]) {
    const PartitionStatistics *statistics = drawing->statistics;
    /* Without counts: one size that favours each order. */
    int64_t sizes[2][SIZE_COUNT] = {{0}, {[SOURCES] = 1}};
    bool known =
        drawing->counted && levels.targets != LEVEL_UNKNOWN && levels.sources != LEVEL_UNKNOWN;
    bool loops = plan->stack->layers[k].aggregation.adds_loops;
    bool exact_halo = drawing->request->plain_halo && statistics->ranks == statistics->set->parts;
    for (int i = 0; i < 2; i++) {
        if (known) {
            const int64_t *all = statistics->totals[levels.targets].of;
            sizes[i][SOURCES] = statistics->totals[levels.sources].of[REACH_NODES];
            sizes[i][TARGETS] = all[REACH_NODES];
            sizes[i][ENTRIES] =
                all[REACH_EDGES] + (loops ? all[REACH_NODES] - all[REACH_LOOPS] : 0);
            sizes[i][HALO_ROWS] = i == 1 || exact_halo ? all[REACH_HALO_NODES] : 0;
        }
        orders[i] = plan_choose_order(plan, k, sizes[i], drawing->request);
    }
}

static void sample_stage(const Estimating *drawing, PlanEstimate *outline, int k,
                         StageLevels levels) {
    Plan *plan = &outline->plan;
    Stage *stage = &plan->stages[k];
    StageEstimate *sampled = &outline->stages[k];
    sampled->share = share_at(drawing, levels.targets);
    stage->targets = narrow_i32(sampled->share.of[REACH_NODES]);
    stage->sources = narrow_i32(share_at(drawing, levels.sources).of[REACH_NODES]);
    stage->all_targets = drawing->statistics->set->nodes;
    find_orders(drawing, plan, k, levels, sampled->orders);
    stage->order = sampled->orders[0];
    outline->open_orders += sampled->orders[0] != sampled->orders[1];
    if (!plan->stack->layers[k].aggregation.uses_edges)
        return;
    sampled->block =
        (Block){.local = shapes_of(stage->targets, stage->sources),
                .send = shapes_of(sampled->share.of[REACH_SENT_NODES], stage->sources),
                .apply = shapes_of(stage->targets, sampled->share.of[REACH_HALO_NODES])};
    stage->block = &sampled->block;
    sampled->builds_block = !stage->whole || plan->whole_block == NULL;
    if (stage->whole)
        plan->whole_block = stage->block;
}

void plan_estimate_build(PlanEstimate *outline, const PartitionStatistics *statistics, int rank,
                         const Model *model, const PlanRequest *request, bool inductive,
                         const PlanEstimate *other) {
    int count = model->layer_count;
    *outline = (PlanEstimate){.plan = plan_empty(&model->stack),
                              .stages = NEW_ZEROED(StageEstimate, count)};
    Plan *plan = &outline->plan;
    plan->sees_all = !inductive;
    if (other != NULL && other->plan.whole_block != NULL && other->plan.sees_all) {
        plan->lender = &other->plan;
        plan->whole_block = other->plan.whole_block;
    }
    Estimating drawing = {
        .statistics = statistics,
        .rank = rank,
        .request = request,
        .unseen = inductive ? partition_statistics_split_nodes(statistics, rank, SPLIT_VAL) : 0,
        .counted = statistics->set->reach != NULL && !inductive};
    StageLevels *levels = NEW_ZEROED(StageLevels, count);
    choose_levels(&drawing, plan, levels);
    for (int k = 0; k < count; k++)
        sample_stage(&drawing, outline, k, levels[k]);
    free(levels);
}

void plan_estimate_choose_orders(PlanEstimate *outline, uint64_t choice) {
    int open = 0;
    for (int k = 0; k < outline->plan.model->layer_count; k++) {
        const ProductOrder *orders = outline->stages[k].orders;
        if (orders[0] != orders[1])
            outline->plan.stages[k].order = orders[choice >> open++ % 64 & 1];
    }
}

void plan_estimate_free(PlanEstimate *outline) {
    free(outline->plan.stages);
    free(outline->stages);
    *outline = (PlanEstimate){0};
}
