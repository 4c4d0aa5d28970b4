/* The operations that follow edges: sparse products and attention. */
#include "tests/unit/trial_suite.h"

static float *maybe_host_values(Trial *trial, int64_t count) {
    float *values = draw(trial, 2) ? NEW_ARRAY(float, count) : NULL;
    for (int64_t i = 0; values != NULL && i < count; i++)
        values[i] = draw_value(trial);
    return values;
}

typedef struct {
    int64_t least, usual; /* the second is for two rows of three */
} Degrees;

/* Rows without entries, ordinary ones, and a few hubs. A column repeats only a few times in a row:
 * hundreds of equal terms would all round the same way. */
static Sparse draw_matrix(Trial *trial, int64_t rows, int64_t columns, Degrees degrees) {
    Sparse matrix = {.rows = (int32_t)rows,
                     .columns = (int32_t)columns,
                     .offsets = NEW_ZEROED(int64_t, rows + 1)};
    for (int64_t row = 0; row < rows; row++) {
        int64_t degree = draw(trial, 3) > 0 ? degrees.usual + draw(trial, 13) : 0;
        degree = degrees.least + (draw(trial, 100) == 0 ? 700 : degree);
        matrix.offsets[row + 1] = matrix.offsets[row] + min_i64(degree, 3 * columns);
    }
    matrix.indices = NEW_ARRAY(int32_t, sparse_entries(&matrix));
    for (int64_t at = 0; at < sparse_entries(&matrix); at++)
        matrix.indices[at] = (int32_t)draw(trial, columns);
    matrix.values = maybe_host_values(trial, sparse_entries(&matrix));
    matrix.row_scale = maybe_host_values(trial, rows);
    matrix.column_scale = maybe_host_values(trial, columns);
    return matrix;
}

static void maybe_shuffle_strips(Trial *trial, Sparse *matrix) {
    int32_t *places = NEW_ARRAY(int32_t, matrix->rows);
    for (int32_t row = 0; row < matrix->rows; row++)
        places[row] = (int32_t)draw(trial, 1000);
    if (draw(trial, 2))
        sparse_order_strips(matrix, places);
    free(places);
}

static SparsePair draw_pair(Trial *trial, int64_t rows, int64_t columns, Degrees degrees) {
    SparsePair pair = sparse_pair_make(draw_matrix(trial, rows, columns, degrees), true);
    maybe_shuffle_strips(trial, &pair.forward);
    maybe_shuffle_strips(trial, &pair.backward);
    return pair;
}

static void count_poll(void *context) {
    assert_int_equal(omp_get_thread_num(), 0);
    ++*(int64_t *)context;
}

/* Returns the matrix's entries. */
static int64_t spmm(Trial *trial, Tensor out, int64_t sources, Degrees degrees) {
    Tensor input = node_rows(trial, sources, out.columns);
    bool transposed = draw(trial, 2);
    SparsePair pair = transposed ? draw_pair(trial, sources, out.rows, degrees)
                                 : draw_pair(trial, out.rows, sources, degrees);
    Finish finish = draw_finish(trial, out);
    int64_t polls = 0, entries = sparse_entries(&pair.forward);
    ops_spmm(&trial->device, out, transposed ? &pair.backward : &pair.forward, input, &finish,
             (Poll){count_poll, &polls});
    if (trial->expected != NULL && entries > 0 && omp_get_max_threads() == 1)
        assert_true(polls > 0);
    sparse_pair_free(&pair);
    return entries;
}

static void case_spmm(Trial *trial) {
    Tensor out = any_output(trial);
    (void)spmm(trial, out, draw_rows(trial), (Degrees){0});
}

/* From these mean degrees on, the product goes by panels of columns. */
static void case_dense_spmm(Trial *trial) {
    static const int64_t WIDTHS[] = {1, 7, 12, 16, 17, 24, 27, 32, 41, 64, 100};
    int64_t rows = 100 + draw(trial, 40), sources = 100 + draw(trial, 40);
    int64_t columns = DRAW_FROM(trial, WIDTHS), degree = columns <= 16 ? 24 : 96;
    Tensor out = output(trial, draw_type(trial), rows, columns);
    int64_t entries = spmm(trial, out, sources, (Degrees){.usual = 5 * degree / 2});
    assert_true(entries > degree * max_i64(rows, sources));
}

static AttentionSide draw_side(Trial *trial, const Attention *attention, SparsePair *edges,
                               bool own) {
    int64_t targets = attention->records.rows, sources = draw_rows(trial) + (own ? targets : 0);
    *edges = draw_pair(trial, targets, sources, (Degrees){.least = own});
    AttentionSide side = {.edges = edges, .own = own};
    side.rows = node_rows(trial, sources, attention->source_vector.columns);
    side.scores = blank(trial, TYPE_F32, sources, attention->heads);
    side.nodes = node_indices(trial, sources);
    ops_attention_scores(&trial->device, attention, &side);
    return side;
}

/* All four operations, as a layer on one of several ranks calls them. */
static void case_attention(Trial *trial) {
    static const int64_t HEADS[] = {1, 2, 3, 4, 7, 8}, WIDTHS[] = {1, 5, 8, 16, 19, 32, 45, 70};
    const Device *device = &trial->device;
    trial->tolerance = 1e-4F; /* a score's gradient is the difference of two larger sums */
    Attention attention = {.heads = DRAW_FROM(trial, HEADS)};
    int64_t columns = attention.heads * DRAW_FROM(trial, WIDTHS);
    int64_t targets = min_i64(draw_rows(trial), 150);
    attention.source_vector = dense(trial, 1, columns);
    attention.target_vector = dense(trial, 1, columns);
    attention.records = blank(trial, TYPE_F32, targets, RECORD_FIELDS * attention.heads);
    if (draw(trial, 2))
        attention.dropout = dropout_make(0.4, 3, node_indices(trial, targets));
    SparsePair edges[2];
    AttentionSide sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] = draw_side(trial, &attention, &edges[i], i == 0);

    Tensor out = output(trial, draw_type(trial), targets, columns);
    Finish finish = {.bias = dense(trial, 1, columns), .activation = ACTIVATION_ELU};
    ops_attend(device, out, &attention, &sides[0], NULL, (Poll){0});
    settle(trial, out);
    ops_attend(device, out, &attention, &sides[1], &finish, (Poll){0});

    AttentionGradients gradients = {.out = node_rows(trial, targets, columns)};
    gradients.target_scores = blank(trial, TYPE_F32, targets, attention.heads);
    gradients.source_vector = dense(trial, 1, columns);
    gradients.target_vector = dense(trial, 1, columns);
    ops_attend_backward_targets(device, &attention, sides, 2, &gradients);
    Tensor of_remote = output(trial, sides[1].rows.type, sides[1].rows.rows, columns);
    ops_attend_backward_sources(device, of_remote, &attention, &sides[1], &gradients, (Poll){0});
    ops_attend_backward_sources(device, sides[0].rows, &attention, &sides[0], &gradients,
                                (Poll){0});
    for (int i = 0; i < 2; i++)
        sparse_pair_free(&edges[i]);
}

static void strips_are_ordered_by_their_places(void **state) {
    (void)state;
    enum { ROWS = 3 * STRIP_ROWS + 5 };
    static const int32_t STRIP_PLACES[] = {2000, 0, 3000, 1000};
    static const Strip TURNS[] = {{STRIP_ROWS, (int64_t)2 * STRIP_ROWS},
                                  {(int64_t)3 * STRIP_ROWS, ROWS},
                                  {0, STRIP_ROWS},
                                  {(int64_t)2 * STRIP_ROWS, (int64_t)3 * STRIP_ROWS}};
    int32_t places[ROWS];
    for (int row = 0; row < ROWS; row++)
        places[row] = STRIP_PLACES[row / STRIP_ROWS] + row % STRIP_ROWS;
    Sparse matrix = {.rows = ROWS};
    sparse_order_strips(&matrix, places);
    assert_int_equal(sparse_strips(&matrix), COUNT_OF(TURNS));
    for (int turn = 0; turn < COUNT_OF(TURNS); turn++) {
        assert_int_equal(sparse_strip(&matrix, turn).first, TURNS[turn].first);
        assert_int_equal(sparse_strip(&matrix, turn).end, TURNS[turn].end);
    }
    free(matrix.strip_order);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_EACH_TYPE(spmm, 60),
        STREAMED(spmm, 20),
        UNFUSED(spmm, 40),
        IN_EACH_TYPE(dense_spmm, 40),
        STREAMED(dense_spmm, 10),
        IN_EACH_TYPE(attention, 40),
        STREAMED(attention, 6),
        UNFUSED(attention, 6),
        cmocka_unit_test(strips_are_ordered_by_their_places),
    };
    return cmocka_run_group_tests(tests, open_devices, NULL);
}
