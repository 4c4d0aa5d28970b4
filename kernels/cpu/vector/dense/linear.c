/* Dense layers, a tile of rows at a time, so that what follows a product finds it in cache. Each
 * product takes the method that is cheapest for the zeros in a sample of its operands. */
#include <omp.h>

#include "kernels/cpu/scratch.h"
#include "kernels/cpu/vector/dense/arena.h"
#include "kernels/cpu/vector/dense/product.h"
#include "kernels/cpu/vector/kernels.h"

typedef struct {
    Factor weights[MAX_TERMS]; /* in shared memory */
    Tensor bias;
    int64_t tile_rows;
} Forward;

typedef struct {
    float *sums, *inputs[MAX_TERMS], *products[MAX_TERMS];
} ForwardScratch;

static ForwardScratch forward_scratch(Arena *arena, const Forward *plan, const Term *terms,
                                      int count) {
    ForwardScratch scratch = {.sums = arena_tile(arena, plan->tile_rows, plan->weights->width)};
    for (int i = 0; i < count; i++) {
        scratch.inputs[i] = arena_widened(arena, plan->tile_rows, terms[i].input);
        scratch.products[i] = arena_take(arena, product_floats(plan->tile_rows, &plan->weights[i]));
    }
    return scratch;
}

static void place_forward(Arena *shared, Forward *plan, int count) {
    for (int i = 0; i < count; i++)
        plan->weights[i].data = arena_take(shared, factor_floats(&plan->weights[i]));
    plan->bias = tile_at(arena_tile(shared, 1, plan->weights->width), 1, plan->weights->width);
}

void cpu_linear(Tensor out, const Term *terms, int count, const Epilogue *epilogue) {
    Forward plan = {0};
    int64_t widest = out.columns;
    double cost = 0;
    for (int i = 0; i < count; i++) {
        Tensor input = terms[i].input;
        plan.weights[i] = factor_plan(input.columns, out.columns, nonzero_share(input), input.type);
        cost += plan.weights[i].cost;
        widest = max_i64(widest, input.columns);
    }
    plan.tile_rows = cpu_tile_rows(out.rows, widest, omp_get_max_threads());
    Arena own = {.measures = true}, shared = own;
    (void)forward_scratch(&own, &plan, terms, count);
    place_forward(&shared, &plan, count);
    Team team = team_gather_sharing((int64_t)(cost * (double)out.rows), own.used, shared.used);
    place_forward(&(Arena){.memory = team.shared}, &plan, count);

    Epilogue with_biases = *epilogue;
    with_biases.bias = plan.bias;
    memset(plan.bias.data, 0, (size_t)tensor_bytes(plan.bias));
    add_row(plan.bias.data, epilogue->bias.data, epilogue->bias.columns);
    for (int i = 0; i < count; i++) {
        add_row(plan.bias.data, terms[i].bias.data, terms[i].bias.columns);
        factor_pack(&plan.weights[i], terms[i].weight, true, terms[i].input.type);
    }

#pragma omp parallel for num_threads(team.threads)                                                 \
    schedule(dynamic, team_run(&team, divide_up(out.rows, plan.tile_rows)))
    for (int64_t first = 0; first < out.rows; first += plan.tile_rows) {
        Arena arena = {.memory = team_scratch(&team, omp_get_thread_num())};
        ForwardScratch scratch = forward_scratch(&arena, &plan, terms, count);
        Tensor tile = tile_at(scratch.sums, min_i64(plan.tile_rows, out.rows - first), out.columns);
        Prefetch next = {0};
        for (int i = 0; i < count; i++)
            prefetch_add(&next, terms[i].input, first + tile.rows, tile.rows, cost);
        for (int i = 0; i < count; i++) {
            Tensor input =
                tile_load(tensor_rows(terms[i].input, first, tile.rows), scratch.inputs[i]);
            product_add(tile, input, &plan.weights[i], i > 0, &next, scratch.products[i]);
        }
        tile_epilogue(out, first, tile, &with_biases);
    }
}
