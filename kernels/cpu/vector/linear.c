/* Dense layers, a tile of rows at a time, so that what follows a product finds it in cache. Each
 * product takes the method that is cheapest for the zeros in a sample of its operands. */
#include <omp.h>

#include "kernels/cpu/scratch.h"
#include "kernels/cpu/vector/kernels.h"
#include "kernels/cpu/vector/product.h"

/* Costs are estimates, and a prefetch had better be early. */
static const double PREFETCH_LEAD = 1.3;

/* Hands out a thread's scratch, or only measures it. */
typedef struct {
    float *memory;
    int64_t used;
    bool measures;
} Arena;

static float *arena_take(Arena *arena, int64_t floats) {
    float *start = arena->measures ? NULL : arena->memory + arena->used;
    arena->used += round_up(floats, 16);
    return start;
}

static float *arena_tile(Arena *arena, int64_t rows, int64_t columns) {
    return arena_take(arena, tile_floats(rows, columns));
}

/* Room for the rows of a tensor as floats, which those of 32 bits do not need. */
static float *arena_widened(Arena *arena, int64_t rows, Tensor tensor) {
    return arena_tile(arena, tensor.type == TYPE_F32 ? 0 : rows, tensor.columns);
}

static void add_row(float *to, const float *from, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES)
        vec_store_first(to + i, vec_load(to + i) + vec_load(from + i), count - i);
}

/* Adds the rows of a later tile, which should have arrived after work of this cost for each row. */
static void prefetch_add(Prefetch *prefetch, Tensor tensor, int64_t first, int64_t rows,
                         double cost) {
    if (first >= tensor.rows)
        return;
    prefetch->rows[prefetch->count++] =
        tensor_rows(tensor, first, min_i64(rows, tensor.rows - first));
    prefetch->pace += PREFETCH_LEAD * (double)tensor_row_bytes(tensor) / cost;
}

/* Forward */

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

/* Backward */

/* A weight's gradient is gradient' * input. Where the input has more zeros it is found transposed,
 * as input' * gradient, so that the left factor is the sparse one. */
typedef struct {
    bool transposed;
    Factor right;  /* the layout that each tile's right factor gets */
    Factor weight; /* in shared memory, for the input's gradient */
} TermPlan;

typedef struct {
    Tensor out, input;
    const GradientTerm *terms;
    int count;
    const Epilogue *epilogue;
    TermPlan plans[MAX_TERMS];
    bool sampled; /* the input's gradient is found only where the gate lets it pass */
    int64_t tile_rows;
    double cost; /* of a row */
} Backward;

typedef struct {
    Tensor partials[MAX_TERMS]; /* this thread's share of each weight's gradient */
    float *gradients[MAX_TERMS], *input, *gate, *sums;
    float *flipped_input, *flipped_gradient, *right, *product;
} BackwardScratch;

/* With the copies: the right factor is packed, and the left one flipped unless it stays dense. */
static double tile_cost(const Factor *right, int64_t left_columns) {
    int64_t copied = right->width + (right->method == METHOD_DENSE ? 0 : left_columns);
    return right->cost * (double)left_columns + (double)(right->depth * copied) / 2;
}

static void plan_weight_gradients(Backward *job, const double *shares) {
    double input_share = nonzero_share(job->input);
    int64_t in = job->input.columns;
    for (int i = 0; i < job->count; i++) {
        Tensor gradient = job->terms[i].gradient;
        ElementType type = gradient.type == job->input.type ? gradient.type : TYPE_F32;
        Factor direct = factor_plan(job->tile_rows, in, shares[i], type);
        Factor transposed = factor_plan(job->tile_rows, gradient.columns, input_share, type);
        double direct_cost = tile_cost(&direct, gradient.columns);
        double transposed_cost = tile_cost(&transposed, in);
        job->plans[i].transposed = transposed_cost < direct_cost;
        job->plans[i].right = job->plans[i].transposed ? transposed : direct;
        job->cost += fmin(direct_cost, transposed_cost) / (double)job->tile_rows;
    }
}

static void plan_input_gradient(Backward *job, const double *shares, int64_t widest) {
    bool gated =
        tensor_present(job->epilogue->gate) && job->epilogue->activation == ACTIVATION_RELU;
    double passing = gated ? nonzero_share(job->epilogue->gate) : 1, whole_cost = 0,
           sampled_cost = 0;
    Factor sampled[MAX_TERMS];
    for (int i = 0; i < job->count; i++) {
        Tensor gradient = job->terms[i].gradient;
        job->plans[i].weight =
            factor_plan(gradient.columns, job->out.columns, shares[i], gradient.type);
        sampled[i] = factor_plan_sampled(job->out.columns, gradient.columns, widest, passing);
        whole_cost += job->plans[i].weight.cost;
        sampled_cost += sampled[i].cost;
    }
    job->sampled = gated && sampled_cost < whole_cost;
    for (int i = 0; job->sampled && i < job->count; i++)
        job->plans[i].weight = sampled[i];
    job->cost += fmin(sampled_cost, whole_cost);
}

static BackwardScratch backward_scratch(Arena *arena, const Backward *job) {
    BackwardScratch scratch = {0};
    int64_t rows = job->tile_rows, in = job->input.columns, widest = 0, right = 0, product = 0;
    for (int i = 0; i < job->count; i++) {
        const TermPlan *plan = &job->plans[i];
        int64_t out = job->terms[i].gradient.columns, left = plan->transposed ? in : out;
        scratch.partials[i] =
            tile_at(arena_tile(arena, left, plan->right.width), left, plan->right.width);
        scratch.gradients[i] = arena_widened(arena, rows, job->terms[i].gradient);
        widest = max_i64(widest, out);
        right = max_i64(right, factor_floats(&plan->right));
        product = max_i64(product, max_i64(product_floats(left, &plan->right),
                                           product_floats(rows, &plan->weight)));
    }
    scratch.input = arena_widened(arena, rows, job->input);
    scratch.gate = arena_widened(arena, rows, job->epilogue->gate);
    scratch.sums = arena_tile(arena, rows, job->out.columns);
    scratch.flipped_input = arena_tile(arena, in, rows);
    scratch.flipped_gradient = arena_tile(arena, widest, rows);
    scratch.right = arena_take(arena, right);
    scratch.product = arena_take(arena, product);
    return scratch;
}

static void place_weights(Arena *shared, Backward *job) {
    for (int i = 0; i < job->count; i++)
        job->plans[i].weight.data = arena_take(shared, factor_floats(&job->plans[i].weight));
}

static Tensor flip(Tensor tile, float *scratch) {
    Tensor flipped = tile_at(scratch, tile.columns, tile.rows);
    tile_transpose(flipped, tile);
    return flipped;
}

static void add_weight_gradients(const Backward *job, const BackwardScratch *scratch, Tensor input,
                                 const Tensor *gradients, Prefetch *prefetch) {
    Tensor flipped_input = NO_TENSOR;
    for (int i = 0; i < job->count; i++) {
        const TermPlan *plan = &job->plans[i];
        int64_t rows = gradients[i].rows;
        if (rows == 0)
            continue;
        Factor right = plan->right;
        right.data = scratch->right;
        Tensor reached = tensor_rows(input, 0, rows);
        factor_pack(&right, plan->transposed ? gradients[i] : reached, false, TYPE_F32);
        if (right.method == METHOD_DENSE) {
            product_add_flipped(scratch->partials[i], plan->transposed ? reached : gradients[i],
                                &right, prefetch);
            continue;
        }
        if (plan->transposed && !tensor_present(flipped_input))
            flipped_input = flip(input, scratch->flipped_input);
        Tensor left = plan->transposed ? tensor_columns(flipped_input, 0, rows)
                                       : flip(gradients[i], scratch->flipped_gradient);
        product_add(scratch->partials[i], left, &right, true, prefetch, scratch->product);
    }
}

static void find_input_gradient(const Backward *job, const BackwardScratch *scratch, int64_t first,
                                Tensor input, const Tensor *gradients, Prefetch *prefetch) {
    Tensor tile = tile_at(scratch->sums, input.rows, input.columns);
    if (job->sampled) {
        Tensor gate = job->epilogue->gate;
        gate = gate.data == job->input.data
                   ? input
                   : tile_load(tensor_rows(gate, first, tile.rows), scratch->gate);
        Factor weights[MAX_TERMS];
        for (int i = 0; i < job->count; i++)
            weights[i] = job->plans[i].weight;
        product_sampled(tile, gate, gradients, weights, job->count, prefetch, scratch->product);
    }
    for (int i = 0; !job->sampled && i < job->count; i++) {
        int64_t rows = gradients[i].rows;
        if (rows > 0)
            product_add(tensor_rows(tile, 0, rows), gradients[i], &job->plans[i].weight, i > 0,
                        prefetch, scratch->product);
        if (i == 0)
            memset(host_floats(tile, rows), 0,
                   (size_t)((tile.rows - rows) * tensor_row_bytes(tile)));
    }
    tile_epilogue(job->out, first, tile, job->epilogue);
}

static void backward_tile(const Backward *job, const BackwardScratch *scratch, int64_t first,
                          int64_t next) {
    int64_t rows = min_i64(job->tile_rows, job->input.rows - first);
    Tensor input = tile_load(tensor_rows(job->input, first, rows), scratch->input);
    Tensor gradients[MAX_TERMS] = {0};
    Prefetch prefetch = {0};
    prefetch_add(&prefetch, job->input, next, rows, job->cost);
    for (int i = 0; i < job->count; i++) {
        Tensor all = job->terms[i].gradient;
        int64_t start = min_i64(first, all.rows);
        gradients[i] = tile_load(tensor_rows(all, start, min_i64(rows, all.rows - start)),
                                 scratch->gradients[i]);
        prefetch_add(&prefetch, all, next, rows, job->cost);
    }
    add_weight_gradients(job, scratch, input, gradients, &prefetch);
    if (tensor_present(job->out))
        find_input_gradient(job, scratch, first, input, gradients, &prefetch);
}

static void collect_partials(const Backward *job, const Team *team) {
    BackwardScratch total = backward_scratch(&(Arena){.memory = team_scratch(team, 0)}, job);
    for (int i = 0; i < job->count; i++) {
        Tensor sum = total.partials[i], to = job->terms[i].weight_gradient;
        int64_t offset = host_floats(sum, 0) - team_scratch(team, 0);
#pragma omp parallel for num_threads(team->threads)
        for (int64_t first = 0; first < sum.rows; first += 16) {
            Tensor part = tensor_rows(sum, first, min_i64(16, sum.rows - first));
            for (int share = 1; share < team->threads; share++)
                add_row(host_floats(sum, first),
                        team_scratch(team, share) + offset + first * sum.stride,
                        part.rows * sum.stride);
            if (job->plans[i].transposed)
                tile_transpose(tensor_columns(to, first, part.rows), part);
            else
                tile_epilogue(to, first, part, &PLAIN_EPILOGUE);
        }
    }
}

void cpu_linear_backward(Tensor out, Tensor input, const GradientTerm *terms, int count,
                         const Epilogue *epilogue) {
    Backward job = {
        .out = out, .input = input, .terms = terms, .count = count, .epilogue = epilogue};
    double shares[MAX_TERMS] = {0};
    int64_t widest = 1;
    for (int i = 0; i < count; i++) {
        shares[i] = nonzero_share(terms[i].gradient);
        widest = max_i64(widest, terms[i].gradient.columns);
    }
    job.tile_rows =
        cpu_tile_rows(input.rows, max_i64(widest, input.columns), omp_get_max_threads());
    plan_weight_gradients(&job, shares);
    if (tensor_present(out))
        plan_input_gradient(&job, shares, widest);
    Arena own = {.measures = true}, shared = own;
    (void)backward_scratch(&own, &job);
    place_weights(&shared, &job);
    Team team =
        team_gather_sharing((int64_t)(job.cost * (double)input.rows), own.used, shared.used);
    place_weights(&(Arena){.memory = team.shared}, &job);
    for (int i = 0; tensor_present(out) && i < count; i++)
        factor_pack(&job.plans[i].weight, terms[i].weight, job.sampled, terms[i].gradient.type);

    /* Tiles are dealt in turn: that fixes the order of sums, and the later rows have fewer terms.
     */
    int64_t step = team.threads * job.tile_rows;
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        BackwardScratch scratch =
            backward_scratch(&(Arena){.memory = team_scratch(&team, share)}, &job);
        for (int i = 0; i < count; i++)
            memset(scratch.partials[i].data, 0, (size_t)tensor_bytes(scratch.partials[i]));
        for (int64_t first = share * job.tile_rows; first < input.rows; first += step)
            backward_tile(&job, &scratch, first, first + step);
    }
    collect_partials(&job, &team);
}
