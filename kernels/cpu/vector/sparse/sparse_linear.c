/* Products with an input that is mostly zero. Each entry adds a row of the transposed weight to its
 * node's sums, or going back, its node's gradient to a row of the weight's transposed gradient.
 * Those rows are few enough to stay in cache, and so are summed in registers without prefetches.
 * Entries that dropout removes cost only their hash. */
#include <omp.h>

#include "kernels/cpu/vector/kernels.h"

enum { TILE_ROWS = 16, TRANSPOSED_COLUMNS = 64, RUN_ENTRIES = 256, PANEL_VECTORS = 8 };

/* Some entries of one row. */
typedef struct {
    const int32_t *indices;
    const float *values; /* NULL for ones */
    int64_t count;
} Run;

INLINE void add_panel(float *sums, Run run, Tensor rows, ElementType type, int vectors) {
    const int64_t row_bytes = rows.stride * type_size(type);
    Vec added[PANEL_VECTORS] = {0};
    for (int64_t i = 0; i < run.count; i++) {
        const void *source = opaque((const char *)rows.data + run.indices[i] * row_bytes);
        Vec value = vec_all(run.values != NULL ? run.values[i] : 1);
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            added[v] += value * vec_load_as(type, source, v * LANES);
    }
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        vec_store(sums + v * LANES, vec_load(sums + v * LANES) + added[v]);
}

INLINE void add_run(float *sums, Run run, Tensor rows, ElementType type) {
    const int64_t most = (int64_t)PANEL_VECTORS * LANES;
    for (int64_t column = 0; column < rows.columns; column += most) {
        Tensor panel = tensor_columns(rows, column, min_i64(most, rows.columns - column));
        WITH_CONSTANT_COUNT(divide_up(panel.columns, LANES), PANEL_VECTORS,
                            add_panel(sums + column, run, panel, type, COUNT));
    }
}

/* dropout(matrix) * rows. Entries beyond those rows count as zero. */
typedef struct {
    const Sparse *matrix;
    Tensor rows;
    Dropout dropout;
    const uint64_t *row_keys; /* [rows.rows] where the matrix is the transpose and has dropout */
} Product;

typedef struct {
    int32_t indices[RUN_ENTRIES];
    float values[RUN_ENTRIES];
} Kept;

/* Without a branch, which would be a coin's toss. */
INLINE Run keep_entries(Kept *kept, Run run, const Product *product, int64_t row, bool transposed) {
    const Dropout dropout = product->dropout;
    const float scale = dropout_scale(&dropout);
    const int64_t end = product->rows.rows;
    const uint64_t *keys = product->row_keys;
    uint64_t key = transposed ? 0 : random_at(dropout.key, *host_integers(dropout.nodes, row));
    int64_t count = 0;
    for (int64_t i = 0; i < run.count; i++) {
        int32_t index = run.indices[i];
        kept->indices[count] = index;
        kept->values[count] = run.values != NULL ? run.values[i] * scale : scale;
        if (!transposed)
            count += dropout_keeps(&dropout, key, (uint32_t)index);
        else if (index < end)
            count += keys == NULL || dropout_keeps(&dropout, keys[index], (uint32_t)row);
    }
    return (Run){kept->indices, kept->values, count};
}

/* Adds the product's rows from `first` on to the tile. */
INLINE void add_rows(Tensor tile, int64_t first, const Product *product, ElementType type,
                     bool transposed) {
    const Sparse *matrix = product->matrix;
    bool keeps_all = product->dropout.rate == 0 && product->rows.rows == matrix->columns;
    Kept kept;
    for (int64_t row = first; row < first + tile.rows; row++) {
        for (int64_t at = matrix->offsets[row], end = matrix->offsets[row + 1]; at < end;
             at += RUN_ENTRIES) {
            Run run = {matrix->indices + at, matrix->values != NULL ? matrix->values + at : NULL,
                       min_i64(RUN_ENTRIES, end - at)};
            if (!keeps_all)
                run = keep_entries(&kept, run, product, row, transposed);
            add_run(host_floats(tile, row - first), run, product->rows, type);
        }
    }
}

/* Each row is the bias, or zeros where that is absent. */
static Tensor start_tile(const Team *team, int64_t rows, int64_t columns, Tensor bias) {
    Tensor tile = tile_at(team_scratch(team, omp_get_thread_num()), rows, columns);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column += LANES)
            vec_store(host_floats(tile, row) + column,
                      tensor_present(bias) ? vec_load(host_floats(bias, 0) + column) : (Vec){0});
    return tile;
}

static Team gather_team(const Sparse *matrix, Tensor weight, int64_t shared_floats) {
    int64_t width = round_up(weight.rows, 16);
    return team_gather_sharing((sparse_entries(matrix) + matrix->rows + matrix->columns) * width /
                                   4,
                               tile_floats(TILE_ROWS, width), shared_floats);
}

void cpu_sparse_linear(Tensor out, const SparseTerm *term, const Epilogue *epilogue) {
    Tensor weight = term->weight;
    Product product = {.matrix = &term->input.entries->forward,
                       .rows = tensor_padded(TYPE_F32, weight.columns, weight.rows),
                       .dropout = term->input.dropout};
    Team team = gather_team(product.matrix, weight, product.rows.rows * product.rows.stride);
    product.rows.data = team.shared;
#pragma omp parallel num_threads(team.threads)
    {
#pragma omp for
        for (int64_t first = 0; first < weight.columns; first += TRANSPOSED_COLUMNS) {
            int64_t count = min_i64(TRANSPOSED_COLUMNS, weight.columns - first);
            tile_transpose(tensor_rows(product.rows, first, count),
                           tensor_columns(weight, first, count));
        }
#pragma omp for schedule(dynamic, team_run(&team, divide_up(out.rows, TILE_ROWS))) nowait
        for (int64_t first = 0; first < out.rows; first += TILE_ROWS) {
            Tensor tile =
                start_tile(&team, min_i64(TILE_ROWS, out.rows - first), out.columns, term->bias);
            add_rows(tile, first, &product, TYPE_F32, false);
            tile_epilogue(out, first, tile, epilogue);
        }
    }
}

void cpu_sparse_linear_backward(const SparseInput *input, const GradientTerm *term) {
    Tensor out = term->weight_gradient;
    const Dropout *dropout = &input->dropout;
    int64_t keyed_rows = dropout->rate > 0 ? term->gradient.rows : 0;
    Team team = gather_team(&input->entries->backward, out, 2 * keyed_rows);
    uint64_t *keys = keyed_rows > 0 ? (void *)team.shared : NULL;
    Product product = {&input->entries->backward, term->gradient, *dropout, keys};
#pragma omp parallel num_threads(team.threads)
    {
        if (keys != NULL) {
#pragma omp for
            for (int64_t row = 0; row < keyed_rows; row++)
                keys[row] = random_at(dropout->key, *host_integers(dropout->nodes, row));
        }
        /* In short runs, since frequent words have far more entries than the others. */
#pragma omp for schedule(dynamic, team_run(&team, divide_up(out.columns, TILE_ROWS) / 8 + 1)) nowait
        for (int64_t first = 0; first < out.columns; first += TILE_ROWS) {
            Tensor tile =
                start_tile(&team, min_i64(TILE_ROWS, out.columns - first), out.rows, NO_TENSOR);
            WITH_CONSTANT_TYPE(product.rows.type, add_rows(tile, first, &product, TYPE, true));
            tile_transpose(tensor_columns(out, first, tile.rows), tile);
        }
    }
}
