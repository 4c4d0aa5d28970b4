/* Whether a layer aggregates before or after its dense product. */
#include "train/plan/plan.h"

ProductOrder plan_choose_order(const Plan *plan, int k, const int64_t size[SIZE_COUNT],
                               const PlanRequest *request) {
    const LayerShape *layer = &plan->stack->layers[k];
    if (layer->cost == NULL && layer->order != ORDER_AGGREGATE_FIRST)
        return layer->order;
    if (k == 0 && (plan->lender != NULL ? plan->lender->stages[0].order == ORDER_CONSTANT
                                        : request->constant_input))
        return ORDER_CONSTANT;
    if (layer->cost == NULL)
        return ORDER_AGGREGATE_FIRST;
    /* The order decides what goes stale, and so the result: it must not hang on a cost model. */
    if (request->stale)
        return layer->out <= layer->in ? ORDER_TRANSFORM_FIRST : ORDER_AGGREGATE_FIRST;
    Workload work = {.size = size,
                     .in = layer->in,
                     .out = layer->out,
                     .training = request->training,
                     .passes_gradient = k > 0 || plan->stack->learns_input};
    /* Aggregating first keeps one more tensor, so it has to win clearly. */
    return layer->cost(ORDER_AGGREGATE_FIRST, &work) <
                   0.9 * layer->cost(ORDER_TRANSFORM_FIRST, &work)
               ? ORDER_AGGREGATE_FIRST
               : ORDER_TRANSFORM_FIRST;
}
