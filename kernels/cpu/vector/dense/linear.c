/* Dense layers, a tile of rows at a time, so that what follows a product finds it in cache. Each
 * product takes the method that is cheapest for the zeros in a sample of its operands. */
#include <omp.h>

#include "kernels/cpu/scratch.h"
#include "kernels/cpu/vector/dense/arena.h"
#include "kernels/cpu/vector/dense/product.h"
#include "kernels/cpu/vector/kernels.h"
#include "kernels/cpu/vector/norm.h"

typedef struct {
    Factor weights[MAX_TERMS]; /* in shared memory */
    Tensor bias;
    float *inverses; /* the norm's */
    int64_t tile_rows;
} Forward;

typedef struct {
    float *sums, *product;
} ForwardScratch;

static ForwardScratch forward_scratch(Arena *arena, const Forward *plan, int count) {
    int64_t product = 0;
    for (int i = 0; i < count; i++)
        product = max_i64(product, product_floats(plan->tile_rows, &plan->weights[i]));
    ForwardScratch scratch = {
        .sums = arena_tile(arena, max_i64(plan->tile_rows, NORM_TILE_ROWS), plan->weights->width)};
    scratch.product = arena_take(arena, product);
    return scratch;
}

static void place_forward(Arena *shared, Forward *plan, int count) {
    for (int i = 0; i < count; i++)
        plan->weights[i].data = arena_take(shared, factor_floats(&plan->weights[i]));
    plan->bias = tile_at(arena_tile(shared, 1, plan->weights->width), 1, plan->weights->width);
    plan->inverses = arena_tile(shared, 1, plan->weights->width);
}

/* The norm reads the sums as they were stored, and so as its backward pass will. */
static void finish_with_norm(Tensor out, int64_t first, Tensor tile, const Forward *plan,
                             const Epilogue *epilogue) {
    const NormEpilogue *norm = epilogue->norm;
    Epilogue before = epilogue_before_norm(epilogue), after = epilogue_after_norm(epilogue);
    /* Rows that are in the cache, or are read again at once, are not streamed past it. */
    before.norm = norm;
    after.norm = out.data == norm->sums.data || out.data == epilogue->addend.data ? norm : NULL;
    tile_epilogue(norm->sums, first, tile, &before);
    norm_rows(out, first, tensor_rows(norm->sums, first, tile.rows), &norm->norm, plan->inverses,
              &after, tile.data);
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
    (void)forward_scratch(&own, &plan, count);
    place_forward(&shared, &plan, count);
    Team team = team_gather_sharing((int64_t)(cost * (double)out.rows), own.used, shared.used);
    place_forward(&(Arena){.memory = team.shared}, &plan, count);

    Epilogue with_biases = *epilogue;
    memset(plan.bias.data, 0, (size_t)tensor_bytes(plan.bias));
    add_row(plan.bias.data, epilogue->bias.data, epilogue->bias.columns);
    for (int i = 0; i < count; i++) {
        if (tensor_present(terms[i].bias))
            with_biases.bias = plan.bias;
        add_row(plan.bias.data, terms[i].bias.data, terms[i].bias.columns);
        factor_pack(&plan.weights[i], terms[i].weight, true, terms[i].input.type);
    }
    if (epilogue->norm != NULL)
        norm_invert(plan.inverses, &epilogue->norm->norm);
    bool direct = tile_may_be_output(out, &with_biases);

#pragma omp parallel for num_threads(team.threads)                                                 \
    schedule(dynamic, team_run(&team, divide_up(out.rows, plan.tile_rows)))
    for (int64_t first = 0; first < out.rows; first += plan.tile_rows) {
        Arena arena = {.memory = team_scratch(&team, omp_get_thread_num())};
        ForwardScratch scratch = forward_scratch(&arena, &plan, count);
        Tensor tile = tile_at(scratch.sums, min_i64(plan.tile_rows, out.rows - first), out.columns);
        if (direct)
            tile = tensor_rows(out, first, tile.rows);
        Prefetch next = {0};
        for (int i = 0; i < count; i++)
            prefetch_add(&next, terms[i].input, first + tile.rows, tile.rows, cost);
        prefetch_add(&next, epilogue->addend, first + tile.rows, tile.rows, cost);
        if (epilogue->norm != NULL && epilogue->norm->sums.data != epilogue->addend.data)
            prefetch_add(&next, epilogue->norm->sums, first + tile.rows, tile.rows, cost);
        for (int i = 0; i < count; i++)
            product_add(tile, tensor_rows(terms[i].input, first, tile.rows), &plan.weights[i],
                        i > 0, &next, scratch.product);
        if (epilogue->norm != NULL)
            finish_with_norm(out, first, tile, &plan, &with_biases);
        else if (!direct)
            tile_epilogue(out, first, tile, &with_biases);
    }
}
