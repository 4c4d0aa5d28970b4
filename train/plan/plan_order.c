/* Whether a layer aggregates before or after its dense product. */
#include "train/plan/plan.h"

/* What moving one number costs, in the operations of a dense product that take as long. */
enum { GATHER_COST = 12, SEND_COST = 100 };

static ProductOrder cheaper_order(const Layer *layer, const int64_t size[SIZE_COUNT], bool training,
                                  bool first) {
    double product = 2.0 * (double)layer->in * (double)layer->out;
    double column = GATHER_COST * (double)size[ENTRIES] + SEND_COST * (double)size[HALO_ROWS];
    /* The first layer passes no gradient on, which spares its aggregation's transpose too. */
    double products = !training ? 1 : first ? 2 : 3, passes = training ? 2 : 1;
    double transform_first =
        products * product * (double)size[SOURCES] + passes * column * (double)layer->out;
    double aggregate_first = products * product * (double)size[TARGETS] +
                             (first ? 1 : passes) * column * (double)layer->in;
    /* Aggregating first keeps one more tensor, so it has to win clearly. */
    return aggregate_first < 0.9 * transform_first ? ORDER_AGGREGATE_FIRST : ORDER_TRANSFORM_FIRST;
}

ProductOrder plan_choose_order(const Plan *plan, int k, const int64_t size[SIZE_COUNT],
                               const PlanRequest *request) {
    const Layer *layer = &plan->model->layers[k];
    if (layer->kind == LAYER_DENSE || layer->kind == LAYER_GAT)
        return layer->kind == LAYER_DENSE ? ORDER_DENSE : ORDER_TRANSFORM_FIRST;
    if (k == 0 && (plan->lender != NULL ? plan->lender->stages[0].order == ORDER_CONSTANT
                                        : request->constant_input))
        return ORDER_CONSTANT;
    if (layer->kind == LAYER_RGCN)
        return ORDER_AGGREGATE_FIRST;
    /* The order decides what goes stale, and so the result: it must not hang on a cost model. */
    if (request->stale)
        return layer->out <= layer->in ? ORDER_TRANSFORM_FIRST : ORDER_AGGREGATE_FIRST;
    return cheaper_order(layer, size, request->training, k == 0 && !plan->model->learns_input);
}
