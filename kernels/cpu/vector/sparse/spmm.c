/* Sparse times dense. For high degrees it goes by panels: a few columns of all sources are copied
 * side by side, so that a whole cluster of them stays in the second cache. Those columns of the
 * input are not read again, so the product can overwrite them. */
#include <omp.h>

#include "kernels/cpu/scratch.h"
#include "kernels/cpu/vector/kernels.h"
#include "kernels/cpu/vector/sparse/gather.h"

enum { TILE_ROWS = 16, PACKED_AHEAD = 32 };

/* So that no thread is left alone with a hub, the entries are cut into segments of one length.
 * Those that lie within one row are summed first, by all threads. */
enum { LEAST_SEGMENT = 512 };

typedef struct {
    Tensor out;
    const Epilogue *epilogue;
    Poll poll;
    Team team;
    int64_t segment; /* its entries, or 0 where no row holds a whole one */
    float *segment_sums, *panel;
} Product;

static bool lies_in_one_row(const Sparse *matrix, int64_t begin, int64_t end) {
    int64_t row = 0;
    for (int64_t after = matrix->rows; after - row > 1;) {
        int64_t middle = (row + after) / 2;
        *(matrix->offsets[middle] <= begin ? &row : &after) = middle;
    }
    return matrix->offsets[row + 1] >= end;
}

static int64_t choose_segment(const Sparse *matrix, int threads) {
    int64_t entries = sparse_entries(matrix);
    int64_t length = max_i64(divide_up(entries, cpu_hub_segments(threads)), LEAST_SEGMENT);
    for (int64_t end = length; threads > 1 && end <= entries; end += length)
        if (lies_in_one_row(matrix, end - length, end))
            return length;
    return 0;
}

/* Into one row, without the row's scale. */
static void gather_entries(Tensor sums, Gather gather, int64_t begin, int64_t end) {
    Sparse part = *gather.matrix;
    part.offsets = (int64_t[]){begin, end};
    part.row_scale = NULL;
    gather.matrix = &part;
    gather_tile(sums, 0, &gather);
}

static Tensor segment_sums(const Product *product, const Gather *gather, int64_t index) {
    int64_t columns = gather->input.columns;
    return tile_at(product->segment_sums + tile_floats(index, columns), 1, columns);
}

/* All threads call it. */
static void sum_segments(const Product *product, const Gather *gather) {
    int64_t length = product->segment;
#pragma omp for schedule(dynamic)
    for (int64_t index = 0; index < sparse_entries(gather->matrix) / length; index++)
        if (lies_in_one_row(gather->matrix, index * length, (index + 1) * length))
            gather_entries(segment_sums(product, gather, index), *gather, index * length,
                           (index + 1) * length);
}

/* `spare` is another row. */
static void gather_hub(Tensor sums, Tensor spare, int64_t row, const Product *product,
                       const Gather *gather) {
    const Sparse *matrix = gather->matrix;
    int64_t length = product->segment, begin = matrix->offsets[row], end = matrix->offsets[row + 1];
    gather_entries(sums, *gather, begin, round_up(begin, length));
    for (int64_t index = divide_up(begin, length); index < end / length; index++)
        add_row(sums.data, segment_sums(product, gather, index).data, sums.columns);
    gather_entries(spare, *gather, end / length * length, end);
    add_row(sums.data, spare.data, sums.columns);
    for (int64_t column = 0; matrix->row_scale != NULL && column < sums.columns; column++)
        host_floats(sums, 0)[column] *= matrix->row_scale[row];
}

/* The tile has a row to spare. */
static void gather_rows(Tensor tile, int64_t first, const Product *product, const Gather *gather) {
    const int64_t *offsets = gather->matrix->offsets + first;
    if (product->segment == 0 || offsets[tile.rows] - offsets[0] < product->segment) {
        gather_tile(tile, first, gather);
        return;
    }
    for (int64_t i = 0; i < tile.rows; i++) {
        if (offsets[i + 1] - offsets[i] < product->segment)
            gather_tile(tensor_rows(tile, i, 1), first + i, gather);
        else
            gather_hub(tensor_rows(tile, i, 1), tensor_rows(tile, tile.rows, 1), first + i, product,
                       gather);
    }
}

/* All threads call it. The gather gives the output's columns from `column` on. */
static void sweep(const Product *product, int64_t column, Gather gather) {
    const Sparse *matrix = gather.matrix;
    if (product->segment > 0)
        sum_segments(product, &gather);
    Tensor out = tensor_columns(product->out, column, gather.input.columns);
    bool direct = product->segment == 0 && tile_may_be_output(product->out, product->epilogue);
    float *scratch = team_scratch(&product->team, omp_get_thread_num());
#pragma omp for schedule(dynamic, team_run(&product->team, sparse_strips(matrix)))
    for (int64_t turn = 0; turn < sparse_strips(matrix); turn++) {
        Strip strip = sparse_strip(matrix, turn);
        if (direct)
            gather_tile(tensor_rows(out, strip.first, strip.end - strip.first), strip.first,
                        &gather);
        for (int64_t first = strip.first; !direct && first < strip.end; first += TILE_ROWS) {
            Tensor tile =
                tile_at(scratch, min_i64(TILE_ROWS, strip.end - first), gather.input.columns);
            gather_rows(tile, first, product, &gather);
            tile_epilogue_columns(product->out, first, column, tile, product->epilogue);
        }
        team_poll(product->poll);
    }
}

INLINE void prefetch_for_packing(Tensor input, int64_t row) {
    const char *soon = host_row(input, min_i64(row + PACKED_AHEAD, input.rows - 1));
    __builtin_prefetch(soon);
    __builtin_prefetch(soon + input.columns * type_size(input.type) - 1);
}

/* All threads call it. */
static Gather pack_scaled(float *memory, const Sparse *matrix, Tensor input) {
    Tensor panel = {.data = memory,
                    .rows = input.rows,
                    .columns = input.columns,
                    .stride = scaled_stride(input.columns)};
#pragma omp for
    for (int64_t row = 0; row < input.rows; row++) {
        prefetch_for_packing(input, row);
        float scale = matrix->column_scale != NULL ? matrix->column_scale[row] : 1;
        for (int64_t column = 0; column < input.columns; column += LANES)
            vec_store(host_floats(panel, row) + column,
                      vec_keep(vec_first_lanes(input.columns - column),
                               vec_load_as(input.type, host_row(input, row), column)) *
                          scale);
    }
    return gather_start(matrix, panel, true);
}

/* All threads call it. Scaling 16-bit rows would round them again. */
static Gather pack_halves(float *memory, const Sparse *matrix, Tensor input) {
    Tensor panel = tensor_padded(input.type, input.rows, input.columns);
    panel.data = memory;
#pragma omp for
    for (int64_t row = 0; row < input.rows; row++) {
        prefetch_for_packing(input, row);
        memcpy(host_row(panel, row), host_row(input, row),
               (size_t)(input.columns * type_size(input.type)));
    }
    return gather_start(matrix, panel, false);
}

void cpu_spmm(Tensor out, const Sparse *matrix, Tensor input, const Epilogue *epilogue, Poll poll) {
    int64_t entries = sparse_entries(matrix);
    bool by_panels = out.data == input.data || cpu_gathers_panels(matrix, input);
    int64_t width = round_up(out.columns, 16);
    Product product = {.out = out, .epilogue = epilogue, .poll = poll};
    product.segment = choose_segment(matrix, omp_get_max_threads());
    int64_t segments_floats =
        product.segment > 0 ? tile_floats(entries / product.segment, width) : 0;
    product.team = team_gather_sharing(
        (entries + out.rows) * width / 4, tile_floats(TILE_ROWS + 1, width),
        segments_floats + (by_panels ? input.rows * min_i64(width, PANEL_COLUMNS) : 0));
    product.segment_sums = product.team.shared;
    product.panel = product.team.shared + segments_floats;
    bool halves = type_is_half(input.type) && out.columns > PANEL_COLUMNS;
    int64_t step = halves ? 2 * PANEL_COLUMNS : PANEL_COLUMNS;
#pragma omp parallel num_threads(product.team.threads)
    {
        if (!by_panels)
            sweep(&product, 0, gather_start(matrix, input, false));
        for (int64_t column = 0; by_panels && column < out.columns; column += step) {
            Tensor part = tensor_columns(input, column, min_i64(step, out.columns - column));
            sweep(&product, column,
                  (halves ? pack_halves : pack_scaled)(product.panel, matrix, part));
        }
    }
}
