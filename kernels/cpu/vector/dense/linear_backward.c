/* The backward pass of dense layers. One visit to a tile of rows adds to the weights' gradients and
 * finds the input's. */
#include <omp.h>

#include "kernels/cpu/scratch.h"
#include "kernels/cpu/vector/dense/arena.h"
#include "kernels/cpu/vector/dense/fused.h"
#include "kernels/cpu/vector/kernels.h"
#include "kernels/cpu/vector/norm.h"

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
    bool fused;        /* both gradients are found together, over the input's nonzeros alone */
    NormEpilogue norm; /* zeroed without one */
    /* Where each lies among a thread's column sums, and their count. */
    int64_t bias_starts[MAX_TERMS], norm_start, moments_start, sums;
    int64_t tile_rows;
    double cost; /* of a row */
} Backward;

typedef struct {
    Tensor partials[MAX_TERMS];  /* this thread's share of each weight's gradient */
    float *gradients[MAX_TERMS]; /* packed for the fused loop */
    float *sums, *right, *product;
} BackwardScratch;

/* With the copies: the right factor is packed, and the left one flipped unless it stays dense. */
static double tile_cost(const Factor *right, int64_t left_columns) {
    int64_t copied = right->width + (right->method == METHOD_DENSE ? 0 : left_columns);
    return right->cost * (double)left_columns + (double)(right->depth * copied) / 2;
}

static void plan_weight_gradients(Backward *job, const double *shares, double input_share) {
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

static void plan_input_gradient(Backward *job, const double *shares) {
    for (int i = 0; i < job->count; i++) {
        Tensor gradient = job->terms[i].gradient;
        job->plans[i].weight =
            factor_plan(gradient.columns, job->out.columns, shares[i], gradient.type);
        job->cost += job->plans[i].weight.cost;
    }
}

/* An input that came from ReLU needs no gradient where it is zero. */
static void plan_fusion(Backward *job, double input_share) {
    if (job->epilogue->gate.data != job->input.data || job->epilogue->activation != ACTIVATION_RELU)
        return;
    Factor weights[MAX_TERMS];
    double cost = fused_cost(job->input.columns, input_share);
    for (int i = 0; i < job->count; i++) {
        weights[i] =
            factor_plan_fused(job->input.columns, job->terms[i].gradient.columns, input_share);
        cost += weights[i].cost;
    }
    job->fused = cost < job->cost;
    for (int i = 0; job->fused && i < job->count; i++)
        job->plans[i] =
            (TermPlan){.transposed = true, .right = job->plans[i].right, .weight = weights[i]};
    job->cost = fmin(job->cost, cost);
}

static BackwardScratch backward_scratch(Arena *arena, const Backward *job) {
    BackwardScratch scratch = {0};
    (void)arena_take(arena, sums_floats(job->sums));
    int64_t rows = job->tile_rows, in = job->input.columns, right = 0, product = 0;
    for (int i = 0; i < job->count; i++) {
        const TermPlan *plan = &job->plans[i];
        int64_t out = job->terms[i].gradient.columns, left = plan->transposed ? in : out;
        int64_t width = plan->transposed ? out : in;
        scratch.partials[i] = tile_at(arena_tile(arena, left, width), left, width);
        scratch.gradients[i] = arena_tile(arena, job->fused ? rows : 0, out);
        right = max_i64(right, factor_floats(&plan->right));
        product = max_i64(product, max_i64(product_floats(left, &plan->right),
                                           product_floats(rows, &plan->weight)));
    }
    int64_t for_norm = tensor_present(job->norm.norm.weight) ? 2 * NORM_TILE_ROWS : 0;
    scratch.sums = arena_tile(arena, max_i64(rows, for_norm), job->out.columns);
    if (job->fused) {
        scratch.product = arena_take(arena, fused_floats(rows));
        return scratch;
    }
    scratch.right = arena_take(arena, right);
    scratch.product = arena_take(arena, product);
    return scratch;
}

static void place_weights(Arena *shared, Backward *job) {
    for (int i = 0; i < job->count; i++)
        job->plans[i].weight.data = arena_take(shared, factor_floats(&job->plans[i].weight));
}

static void add_weight_gradients(const Backward *job, const BackwardScratch *scratch, Tensor input,
                                 const Tensor *gradients, Prefetch *prefetch) {
    for (int i = 0; i < job->count; i++) {
        const TermPlan *plan = &job->plans[i];
        if (gradients[i].rows == 0)
            continue;
        Factor right = plan->right;
        right.data = scratch->right;
        Tensor reached = tensor_rows(input, 0, gradients[i].rows);
        factor_pack(&right, plan->transposed ? gradients[i] : reached, false, TYPE_F32);
        product_add_flipped(scratch->partials[i], plan->transposed ? reached : gradients[i], &right,
                            prefetch, scratch->product);
    }
}

static void find_input_gradient(const Backward *job, const BackwardScratch *scratch, int64_t first,
                                Tensor input, const Tensor *gradients, Prefetch *prefetch) {
    Tensor tile = tile_at(scratch->sums, input.rows, input.columns);
    for (int i = 0; i < job->count; i++) {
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

static void find_both_gradients(const Backward *job, const BackwardScratch *scratch, int64_t first,
                                Tensor input, const Tensor *gradients, Prefetch *prefetch) {
    FusedTerm terms[MAX_TERMS];
    int count = 0;
    for (int i = 0; i < job->count; i++)
        if (gradients[i].rows > 0)
            terms[count++] = (FusedTerm){gradients[i], &job->plans[i].weight, scratch->partials[i],
                                         scratch->gradients[i]};
    Tensor tile = tile_at(scratch->sums, input.rows, input.columns);
    if (count > 0) {
        tile_copy(tile, input);
        product_fused(tile, terms, count, prefetch, scratch->product);
    } else {
        memset(tile.data, 0, (size_t)tensor_bytes(tile));
    }
    tile_epilogue(job->out, first, tile, job->epilogue);
}

static void backward_tile(const Backward *job, const BackwardScratch *scratch, int64_t first,
                          int64_t next) {
    int64_t rows = min_i64(job->tile_rows, job->input.rows - first);
    Tensor input = tensor_rows(job->input, first, rows);
    Tensor gradients[MAX_TERMS] = {0};
    Prefetch prefetch = {0};
    prefetch_add(&prefetch, job->input, next, rows, job->cost);
    for (int i = 0; i < job->count; i++) {
        Tensor all = job->terms[i].gradient;
        int64_t start = min_i64(first, all.rows);
        gradients[i] = tensor_rows(all, start, min_i64(rows, all.rows - start));
        prefetch_add(&prefetch, all, next, rows, job->cost);
    }
    prefetch_add(&prefetch, job->norm.sums, next, rows, job->cost);
    if (job->fused) {
        find_both_gradients(job, scratch, first, input, gradients, &prefetch);
        return;
    }
    add_weight_gradients(job, scratch, input, gradients, &prefetch);
    if (tensor_present(job->out))
        find_input_gradient(job, scratch, first, input, gradients, &prefetch);
}

/* After backward_tile, which has brought all these rows into cache. */
static void add_column_sums(const Backward *job, const BackwardScratch *scratch, ColumnSums sums,
                            int64_t first) {
    for (int i = 0; i < job->count; i++) {
        Tensor all = job->terms[i].gradient;
        if (tensor_present(job->terms[i].bias_gradient) && first < all.rows)
            sums_add_moments(sums, job->bias_starts[i],
                             &(Moments){.input = tensor_rows(
                                            all, first, min_i64(job->tile_rows, all.rows - first))},
                             1);
    }
    const NormEpilogue *norm = &job->norm;
    Tensor out = tensor_rows(job->out, first, min_i64(job->tile_rows, job->input.rows - first));
    Tensor input = tensor_rows(norm->sums, first, out.rows);
    if (tensor_present(norm->norm.weight))
        norm_rows_backward(input, &norm->norm, NULL, &(NormGradients){.rows = out},
                           sums.run + job->norm_start, scratch->sums);
    if (tensor_present(norm->moments)) {
        Moments moments = norm_epilogue_moments(norm, input, out);
        sums_add_moments(sums, job->moments_start, &moments, norm->moments.rows);
    }
    sums_flush(sums);
}

static void place_column_sums(Backward *job) {
    int64_t width = round_up(job->input.columns, LANES);
    for (int i = 0; i < job->count; i++) {
        job->bias_starts[i] = job->sums;
        job->sums += round_up(job->terms[i].bias_gradient.columns, LANES);
    }
    job->norm_start = job->sums;
    job->moments_start = job->norm_start + 2 * width * tensor_present(job->norm.norm.weight);
    job->sums = job->moments_start + width * job->norm.moments.rows;
}

static void collect_column_sums(const Backward *job, const Team *team) {
    const NormEpilogue *norm = &job->norm;
    int64_t width = round_up(job->input.columns, LANES);
    for (int i = 0; i < job->count; i++)
        sums_collect(job->terms[i].bias_gradient, team, job->bias_starts[i], 1);
    sums_collect(norm->weight_gradient, team, job->norm_start, 1);
    sums_collect(norm->bias_gradient, team, job->norm_start + width, 1);
    for (int64_t row = 0; row < norm->moments.rows; row++)
        sums_collect(tensor_rows(norm->moments, row, 1), team, job->moments_start + row * width,
                     norm->scale);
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
    if (epilogue->norm != NULL)
        job.norm = *epilogue->norm;
    place_column_sums(&job);
    job.tile_rows =
        cpu_tile_rows(input.rows, max_i64(widest, input.columns), omp_get_max_threads());
    double input_share = nonzero_share(input);
    plan_weight_gradients(&job, shares, input_share);
    if (tensor_present(out)) {
        plan_input_gradient(&job, shares);
        plan_fusion(&job, input_share);
    }
    Arena own = {.measures = true}, shared = own;
    (void)backward_scratch(&own, &job);
    place_weights(&shared, &job);
    Team team =
        team_gather_sharing((int64_t)(job.cost * (double)input.rows), own.used, shared.used);
    place_weights(&(Arena){.memory = team.shared}, &job);
    for (int i = 0; tensor_present(out) && i < count; i++)
        factor_pack(&job.plans[i].weight, terms[i].weight, job.fused, terms[i].gradient.type);

    /* Tiles are dealt in turn: that fixes the order of sums, and the later rows have fewer terms.
     */
    int64_t step = team.threads * job.tile_rows;
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        BackwardScratch scratch =
            backward_scratch(&(Arena){.memory = team_scratch(&team, share)}, &job);
        for (int i = 0; i < count; i++)
            memset(scratch.partials[i].data, 0, (size_t)tensor_bytes(scratch.partials[i]));
        ColumnSums sums = sums_start(team_scratch(&team, share), job.sums);
        for (int64_t first = share * job.tile_rows; first < input.rows; first += step) {
            backward_tile(&job, &scratch, first, first + step);
            add_column_sums(&job, &scratch, sums, first);
        }
    }
    collect_column_sums(&job, &team);
    collect_partials(&job, &team);
}
