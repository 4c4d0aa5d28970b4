/* Dense layers, a tile of rows at a time, so that what follows a product finds it in cache. */
#include <omp.h>

#include "kernels/cpu/sgemm.h"
#include "kernels/cpu/vector/kernels.h"

enum { TILE_FLOATS = 96 << 10, FEWEST_TILE_ROWS = 96 };

static int64_t tile_rows(int64_t rows, int64_t widest) {
    int64_t fitting = round_up(divide_up(TILE_FLOATS, widest), FEWEST_TILE_ROWS);
    return min_i64(fitting, round_up(divide_up(rows, omp_get_max_threads()), FEWEST_TILE_ROWS));
}

static void add_row(float *to, const float *from, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES)
        vec_store_first(to + i, vec_load(to + i) + vec_load(from + i), count - i);
}

void cpu_linear(Tensor out, const Term *terms, int count, const Finish *finish) {
    int64_t depth = 0;
    for (int i = 0; i < count; i++)
        depth += terms[i].input.columns;
    int64_t width = round_up(out.columns, LANES), step = tile_rows(out.rows, width);
    Team team = team_gather(out.rows * width * depth / 8, (step + 1) * width);

    Finish with_biases = *finish;
    with_biases.bias = tile_at(team.scratch + step * width, 1, out.columns);
    memset(with_biases.bias.data, 0, (size_t)width * sizeof(float));
    for (int i = 0; i <= count; i++) {
        Tensor bias = i < count ? terms[i].bias : finish->bias;
        add_row(with_biases.bias.data, bias.data, bias.columns);
    }

#pragma omp parallel for num_threads(team.threads) schedule(dynamic)
    for (int64_t first = 0; first < out.rows; first += step) {
        int64_t rows = min_i64(step, out.rows - first);
        Tensor tile = tile_at(team_scratch(&team, omp_get_thread_num()), rows, out.columns);
        for (int i = 0; i < count; i++)
            sgemm(tile, "NT", tensor_rows(terms[i].input, first, rows), terms[i].weight, i > 0);
        finish_tile(out, first, tile, &with_biases);
    }
}

/* A share's scratch holds its part of each weight gradient, one below the other, then the tile. */
static void backward_tile(Tensor out, Tensor input, const GradientTerm *terms, int count,
                          const Finish *finish, Tensor partials, int64_t first, int64_t rows) {
    Tensor tile = tile_at(host_floats(partials, partials.rows), rows, input.columns);
    if (tensor_present(out))
        memset(tile.data, 0, (size_t)tensor_bytes(tile));
    int64_t partial_row = 0;
    for (const GradientTerm *term = terms; term < terms + count; term++) {
        int64_t reached = min_i64(rows, term->gradient.rows - first);
        if (reached > 0) {
            Tensor gradient = tensor_rows(term->gradient, first, reached);
            sgemm(tensor_rows(partials, partial_row, gradient.columns), "TN", gradient,
                  tensor_rows(input, first, reached), true);
            if (tensor_present(out))
                sgemm(tensor_rows(tile, 0, reached), "NN", gradient, term->weight, true);
        }
        partial_row += term->gradient.columns;
    }
    if (tensor_present(out))
        finish_tile(out, first, tile, finish);
}

void cpu_linear_backward(Tensor out, Tensor input, const GradientTerm *terms, int count,
                         const Finish *finish) {
    int64_t depth = 0;
    for (int i = 0; i < count; i++)
        depth += terms[i].gradient.columns;
    int64_t width = round_up(input.columns, LANES);
    int64_t step = tile_rows(input.rows, max_i64(width, depth));
    Team team = team_gather(input.rows * width * depth / 8, (depth + step) * width);

    /* Tiles are dealt in turn, since the later rows have fewer terms. */
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        Tensor partials = tile_at(team_scratch(&team, share), depth, input.columns);
        memset(partials.data, 0, (size_t)tensor_bytes(partials));
        for (int64_t first = share * step; first < input.rows; first += team.threads * step)
            backward_tile(out, input, terms, count, finish, partials, first,
                          min_i64(step, input.rows - first));
    }

    int64_t partial_row = 0;
    for (const GradientTerm *term = terms; term < terms + count; term++) {
#pragma omp parallel for num_threads(team.threads)
        for (int64_t row = 0; row < term->weight_gradient.rows; row++) {
            float *sum = host_floats(term->weight_gradient, row);
            memset(sum, 0, (size_t)input.columns * sizeof(float));
            for (int share = 0; share < team.threads; share++)
                add_row(sum, team_scratch(&team, share) + (partial_row + row) * width,
                        input.columns);
        }
        partial_row += term->weight_gradient.rows;
    }
}
