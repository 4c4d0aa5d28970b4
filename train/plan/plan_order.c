/* Whether a layer aggregates before or after its dense product. */
#include "train/plan/plan.h"

ProductOrder plan_choose_order(const Plan *plan, int k, const int64_t size[SIZE_COUNT],
                               const PlanRequest *request) {
    const LayerShape *layer = &plan->stack->layers[k];
    if (layer->cost == NULL && layer->order != ORDER_AGGREGATE_FIRST)
        return layer->order;
    if (k == 0 && plan->stack->has_sparse_input)
        return stack_usual_order(plan->stack, k);
    if (k == 0 && (plan->lender != NULL ? plan->lender->stages[0].order == ORDER_CONSTANT
                                        : request->constant_input))
        return ORDER_CONSTANT;
    if (layer->cost == NULL)
        return ORDER_AGGREGATE_FIRST;
    /* The order decides what goes stale, and so the result: it must not hang on a cost model. */
    if (request->stale)
        return layer->transformed <= layer->in ? ORDER_TRANSFORM_FIRST : ORDER_AGGREGATE_FIRST;
    Workload work = {.size = size,
                     .in = layer->in,
                     .out = layer->transformed,
                     .training = request->training,
                     .passes_gradient = k > 0 || plan->stack->learns_input,
                     .sparse_input = k > 0 && layer[-1].is_rectified,
                     .sparse_gradient =
                         layer->has_inner_rows || (layer->is_rectified && !layer->has_norm)};
    /* Aggregating first keeps one more tensor, so it has to win clearly. */
    return layer->cost(ORDER_AGGREGATE_FIRST, &work) <
                   0.9 * layer->cost(ORDER_TRANSFORM_FIRST, &work)
               ? ORDER_AGGREGATE_FIRST
               : ORDER_TRANSFORM_FIRST;
}

/* The cost model is linear in the halo's rows, so its choices at their least and most are all. */
ProductOrder plan_choose_counted_order(Plan *plan, int k, const RankCounts *counts,
                                       const PlanRequest *request) {
    int targets = plan->stages[k].level,
        sources = k > 0 ? plan->stages[k - 1].level : plan->order.level;
    Share all = counts_total(counts, targets);
    bool exact_halo = request->plain_halo && counts->ranks == counts->statistics->set->parts;
    /* Without counts: one size that favours each order. */
    int64_t sizes[2][SIZE_COUNT] = {{0}, {[SOURCES] = 1}};
    for (int i = 0; i < 2 && counts_know(counts, targets) && counts_know(counts, sources); i++) {
        sizes[i][SOURCES] = counts_total(counts, sources).of[REACH_NODES];
        sizes[i][TARGETS] = all.of[REACH_NODES];
        sizes[i][ENTRIES] = all.of[REACH_EDGES];
        if (aggregation_has_diagonal(plan->stack->layers[k].aggregation))
            sizes[i][ENTRIES] += all.of[REACH_NODES] - all.of[REACH_LOOPS];
        sizes[i][HALO_ROWS] = i == 1 || exact_halo ? all.of[REACH_HALO_NODES] : 0;
    }
    ProductOrder first = plan_choose_order(plan, k, sizes[0], request),
                 second = plan_choose_order(plan, k, sizes[1], request);
    return first != second && plan_take_open_choice(plan, counts) ? second : first;
}
