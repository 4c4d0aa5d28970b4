/* The operations that follow edges: sparse products, maxima and attention. */
#include <omp.h>
#include <string.h>

#include "kernels/cpu/scratch.h"
#include "kernels/op_tests/random_inputs.h"
#include "kernels/op_tests/slack.h"

/* A GPU shares out the edges of a row that is longer. */
enum { HUB_EDGES = 1024 };

static float *maybe_host_values(OpTest *test, int64_t count) {
    float *values = random_integer(test, 2) ? NEW_ARRAY(float, count) : NULL;
    for (int64_t i = 0; values != NULL && i < count; i++)
        values[i] = random_value(test);
    return values;
}

typedef struct {
    int64_t least, usual; /* the second is for two rows of three */
    /* Then a few rows have about HUB_EDGES entries or all columns, the others hardly any, and one
     * column is in nearly every row. */
    bool hubs;
} Degrees;

static int64_t random_degree(OpTest *test, Degrees degrees, int64_t row) {
    static const int64_t HUBS[] = {HUB_EDGES + 1, INT32_MAX, HUB_EDGES};
    enum { HUB_SPACING = 33 };
    if (degrees.hubs && row % HUB_SPACING == 0 && row / HUB_SPACING < COUNT_OF(HUBS))
        return HUBS[row / HUB_SPACING];
    if (degrees.hubs)
        return row % 64 == 5 ? degrees.least : 1 + random_integer(test, 3);
    int64_t degree = random_integer(test, 3) > 0 ? degrees.usual + random_integer(test, 13) : 0;
    return degrees.least + (random_integer(test, 100) == 0 ? 700 : degree);
}

/* Each row takes the front of a deck that it shuffles so far, and so no column twice. */
static void deal_columns(OpTest *test, Sparse *matrix, bool keeps_top) {
    int32_t *deck = NEW_ARRAY(int32_t, matrix->columns);
    for (int32_t column = 0; column < matrix->columns; column++)
        deck[column] = (column + HUB_EDGES) % matrix->columns;
    for (int64_t row = 0; row < matrix->rows; row++) {
        int64_t degree = matrix->offsets[row + 1] - matrix->offsets[row];
        for (int64_t i = 0; i < degree && i < matrix->columns; i++) {
            int64_t pick = i == 0 && keeps_top ? 0 : i + random_integer(test, matrix->columns - i);
            int32_t column = deck[pick];
            deck[pick] = deck[i];
            matrix->indices[matrix->offsets[row] + i] = deck[i] = column;
        }
    }
    free(deck);
}

static Sparse random_matrix(OpTest *test, int64_t rows, int64_t columns, Degrees degrees) {
    Sparse matrix = sparse_without_entries((int32_t)rows, columns);
    for (int64_t row = 0; row < rows; row++)
        matrix.offsets[row + 1] = min_i64(random_degree(test, degrees, row), columns);
    sparse_allocate_entries(&matrix, false);
    deal_columns(test, &matrix, degrees.hubs);
    matrix.values = maybe_host_values(test, sparse_entries(&matrix));
    matrix.row_scale = maybe_host_values(test, rows);
    matrix.column_scale = maybe_host_values(test, columns);
    return matrix;
}

static void maybe_shuffle_strips(OpTest *test, Sparse *matrix) {
    int32_t *places = NEW_ARRAY(int32_t, matrix->rows);
    for (int32_t row = 0; row < matrix->rows; row++)
        places[row] = (int32_t)random_integer(test, 1000);
    if (random_integer(test, 2))
        sparse_order_strips(matrix, places);
    free(places);
}

static SparsePair pair_of(OpTest *test, Sparse matrix) {
    SparsePair pair = sparse_pair_make(matrix, true);
    maybe_shuffle_strips(test, &pair.forward);
    maybe_shuffle_strips(test, &pair.backward);
    return pair;
}

static SparsePair random_pair(OpTest *test, int64_t rows, int64_t columns, Degrees degrees) {
    return pair_of(test, random_matrix(test, rows, columns, degrees));
}

static void release_pair(const OpTest *test, SparsePair *pair) {
    device_unplace(&test->device, pair);
    sparse_pair_free(pair);
}

/* Enough for a hub of two shares, or sometimes of three. */
static int64_t random_hub_side(OpTest *test) {
    int64_t shares = random_integer(test, 4) == 0 ? 2 : 1;
    return shares * HUB_EDGES + 60 + random_integer(test, 100);
}

typedef struct {
    int64_t count;
    bool strayed; /* from the main thread */
} Polls;

static void count_poll(void *context) {
    Polls *polls = context;
    polls->count++;
    polls->strayed |= omp_get_thread_num() != 0;
}

static void force_spmm(const OpTest *test, int variant) {
    if (test->device.backend->accelerator != NULL)
        test->device.backend->accelerator->force_spmm(variant);
}

/* Returns the matrix's entries. */
static int64_t spmm(OpTest *test, Tensor out, int64_t sources, Degrees degrees) {
    Tensor input = node_rows(test, sources, out.columns);
    bool transposed = random_integer(test, 2);
    SparsePair pair = transposed ? random_pair(test, sources, out.rows, degrees)
                                 : random_pair(test, out.rows, sources, degrees);
    device_place(&test->device, &pair);
    Epilogue epilogue = random_epilogue(test, out);
    const Sparse *matrix = transposed ? &pair.backward : &pair.forward;
    int64_t entries = sparse_entries(matrix);
    Polls polls = {0};
    slack_of_spmm(test, out, matrix, input, &epilogue);
    force_spmm(test, test->seed % SPMM_VARIANTS);
    ops_spmm(&test->device, out, matrix, input, &epilogue, (Poll){count_poll, &polls});
    force_spmm(test, SPMM_AS_SET);
    bool must_poll =
        test->reference != NULL && test->setting.polls && entries > 0 && omp_get_max_threads() == 1;
    op_test_expect(test, polls.count > 0 || !must_poll, "the product never polled");
    op_test_expect(test, !polls.strayed, "another thread than the main one polled");
    release_pair(test, &pair);
    return entries;
}

static void case_spmm(OpTest *test) {
    Tensor out = any_output(test);
    (void)spmm(test, out, random_rows(test), (Degrees){0});
}

/* From this mean degree on, the product goes by panels of columns. */
static void case_dense_spmm(OpTest *test) {
    static const int64_t WIDTHS[] = {1, 7, 12, 16, 17, 24, 27, 32, 41, 64, 100, 200};
    int64_t columns = RANDOM_FROM(test, WIDTHS), degree = PANEL_DEGREE;
    int64_t rows = 2 * degree + 30 + random_integer(test, 20),
            sources = 2 * degree + 30 + random_integer(test, 20);
    Tensor out = output(test, random_type(test), rows, columns);
    int64_t entries = spmm(test, out, sources, (Degrees){.usual = 2 * degree + 24});
    op_test_expect(test, entries > degree * max_i64(rows, sources), "the case is too sparse");
}

static void case_hub_spmm(OpTest *test) {
    static const int64_t WIDTHS[] = {1, 7, 16, 41, 64, 136};
    ElementType type = random_type(test);
    int64_t rows = random_hub_side(test);
    Tensor out = output(test, type, rows, RANDOM_FROM(test, WIDTHS));
    (void)spmm(test, out, random_hub_side(test), (Degrees){.hubs = true});
}

/* Only the host lets the output be the input, so another device gets a copy. */
static void case_spmm_in_place(OpTest *test) {
    bool hubs = random_integer(test, 4) == 0;
    int64_t rows = hubs ? random_hub_side(test) : random_rows(test);
    Tensor input = node_rows(test, rows, hubs ? 72 : random_width(test));
    Tensor out = blank(test, input.type, rows, input.columns);
    ops_map(&test->device, out, input, NULL);
    SparsePair pair = random_pair(test, rows, rows, (Degrees){.hubs = hubs});
    device_place(&test->device, &pair);
    Epilogue epilogue = {.bias = dense(test, 1, out.columns), .activation = ACTIVATION_RELU};
    bool in_place = test->reference != NULL && device_is_host(&test->device);
    slack_of_spmm(test, out, &pair.forward, input, &epilogue);
    ops_spmm(&test->device, out, &pair.forward, in_place ? out : input, &epilogue, (Poll){0});
    release_pair(test, &pair);
}

/* As in R-GCN: the input is a part of wider rows, and need not start a vector, and the product is
 * added to the output. No variant is forced, so a GPU may try several on it. */
static void case_spmm_of_some_columns(OpTest *test) {
    enum { ROWS = 130 };
    int64_t width = 67 + test->seed, parts = 3 + test->seed % 2; /* a CPU packs one of four */
    Tensor input = tensor_columns(node_rows(test, ROWS, parts * width), width, width);
    Tensor out = node_rows(test, ROWS, width);
    SparsePair pair = random_pair(test, ROWS, ROWS, (Degrees){.usual = 8});
    device_place(&test->device, &pair);
    Epilogue epilogue = {.addend = out, .activation = ACTIVATION_NONE};
    slack_of_spmm(test, out, &pair.forward, input, &epilogue);
    ops_spmm(&test->device, out, &pair.forward, input, &epilogue, (Poll){0});
    release_pair(test, &pair);
}

/* With so many entries that a GPU times its variants. */
static void case_large_spmm(OpTest *test) {
    enum { ROWS = 12000, WIDTH = 40 };
    Tensor input = fill(test, blank(test, test->setting.type, ROWS, WIDTH), -1, 1, 0);
    Tensor out = blank(test, TYPE_F32, ROWS, WIDTH);
    SparsePair pair =
        sparse_pair_make(random_matrix(test, ROWS, ROWS, (Degrees){.usual = 54}), false);
    op_test_expect(test, sparse_entries(&pair.forward) > 1 << 19, "the case is too sparse");
    device_place(&test->device, &pair);
    slack_of_spmm(test, out, &pair.forward, input, &PLAIN_EPILOGUE);
    ops_spmm(&test->device, out, &pair.forward, input, NULL, (Poll){0});
    release_pair(test, &pair);
}

/* A few rows are hubs, and every variant needs more than one panel. */
static SparsePair variants_matrix(OpTest *test, Tensor *input) {
    enum { ROWS = 40 };
    int64_t sources = random_hub_side(test);
    *input = fill(test, blank(test, test->setting.type, sources, 260 + random_integer(test, 9)), -1,
                  1, 0);
    SparsePair pair =
        sparse_pair_make(random_matrix(test, ROWS, sources, (Degrees){.hubs = true}), false);
    device_place(&test->device, &pair);
    return pair;
}

static Tensor product_by(OpTest *test, int variant, const Sparse *matrix, Tensor input) {
    Tensor out = blank(test, TYPE_F32, matrix->rows, input.columns);
    slack_of_spmm(test, out, matrix, input, &PLAIN_EPILOGUE);
    force_spmm(test, variant);
    ops_spmm(&test->device, out, matrix, input, NULL, (Poll){0});
    force_spmm(test, SPMM_AS_SET);
    return out;
}

/* Timing chooses among them, so a difference would make runs differ. */
static void case_spmm_variants(OpTest *test) {
    Tensor input;
    SparsePair pair = variants_matrix(test, &input);
    Tensor out = product_by(test, 0, &pair.forward, input);
    void *first = op_test_download(test, out);
    for (int variant = 1; variant < SPMM_VARIANTS && !test->setting.rounds_coefficients;
         variant++) {
        void *other = op_test_download(test, product_by(test, variant, &pair.forward, input));
        op_test_expect(test, memcmp(first, other, (size_t)op_test_transfer_bytes(out)) == 0,
                       "two variants of the product give other bits");
        free(other);
    }
    free(first);
    release_pair(test, &pair);
}

/* One product both ways. The first result is the own kernel's, and the second cuSPARSE's. */
static void case_spmm_beside_cusparse(OpTest *test) {
    Tensor input;
    SparsePair pair = variants_matrix(test, &input);
    (void)product_by(test, SPMM_AS_SET, &pair.forward, input);
    bool rounds = test->setting.rounds_coefficients;
    test->setting.rounds_coefficients = true;
    (void)product_by(test, SPMM_BY_CUSPARSE, &pair.forward, input);
    test->setting.rounds_coefficients = rounds;
    release_pair(test, &pair);
}

/* GATv2's features and their weight have products that sum exactly, or a sum next to 0 could take
 * the leaky ReLU's other slope. */
static float random_eighths(OpTest *test) {
    return roundf(8 * random_value(test)) / 8;
}

static SparsePair random_edges(OpTest *test, int64_t rows, int64_t columns, Degrees degrees,
                               const Attention *attention) {
    int64_t features = attention->edge_vectors.columns + attention->edge_weight.rows;
    Sparse matrix = random_matrix(test, rows, columns, degrees);
    sparse_allocate_features(&matrix, (int32_t)features);
    for (int64_t i = 0; i < sparse_entries(&matrix) * features; i++)
        matrix.features[i] = attention_is_v2(attention) ? random_eighths(test) : random_value(test);
    return pair_of(test, matrix);
}

static AttentionSide random_side(OpTest *test, const Attention *attention, SparsePair *edges,
                                 bool own) {
    int64_t targets = attention->records.rows;
    bool hubs = targets > HUB_EDGES;
    int64_t sources = random_rows(test) + (own || hubs ? targets : 0);
    *edges = random_edges(test, targets, sources, (Degrees){.least = own, .hubs = hubs}, attention);
    device_place(&test->device, edges);
    AttentionSide side = {.edges = edges, .own = own};
    side.rows = node_rows(test, sources, attention->source_vector.columns);
    side.nodes = node_indices(test, sources);
    if (attention_is_v2(attention))
        return side;
    side.scores = blank(test, TYPE_F32, sources, attention->heads);
    ops_attention_scores(&test->device, attention, &side);
    /* Or a sum of two scores next to 0 could take the leaky ReLU's other slope. */
    op_test_settle(test, side.scores);
    if (own)
        op_test_settle(test, attention->records);
    return side;
}

/* In every other pair of cases. */
static int64_t edge_features(const OpTest *test) {
    static const int64_t FEATURES[] = {3, 8, 1, 21};
    return test->seed / 2 % 2 == 0 ? 0
                                   : FEATURES[(test->seed / 4 + test->seed) % COUNT_OF(FEATURES)];
}

static Tensor maybe_edge_weight(OpTest *test, int64_t columns) {
    if (edge_features(test) == 0)
        return NO_TENSOR;
    Tensor weight = blank(test, TYPE_F32, edge_features(test), columns);
    float *values = NEW_ARRAY(float, weight.rows *columns);
    for (int64_t i = 0; i < weight.rows * columns; i++)
        values[i] = random_eighths(test) / 2;
    device_upload(&test->device, weight, values);
    free(values);
    return weight;
}

static Tensor maybe_edge_vectors(OpTest *test, int64_t heads) {
    int64_t features = edge_features(test);
    if (features == 0)
        return NO_TENSOR;
    Tensor vectors = tensor_packed(TYPE_F32, heads, features);
    vectors.data = dense(test, 1, heads * features).data;
    return vectors;
}

/* Every third case of GAT goes as a slice does, and back through the scores after that. */
static void undo_side(OpTest *test, Tensor out, const Attention *attention,
                      const AttentionSide *side, AttentionGradients gradients) {
    const Device *device = &test->device;
    Tensor sums = out;
    if (test->seed % 3 == 1 && !attention_is_v2(attention)) {
        gradients.source_scores = dense(test, out.rows, attention->heads);
        sums = blank(test, out.type, out.rows, out.columns);
    }
    ops_attend_backward_sources(device, sums, attention, side, &gradients, (Poll){0});
    if (!tensor_present(gradients.source_scores))
        return;
    op_test_settle(test, sums);
    ops_attention_scores_backward(device, out, sums, attention, side, &gradients);
}

/* All of its operations, as a layer on one of several ranks calls them. */
static void attention_layer(OpTest *test, int64_t targets, int64_t heads, int64_t width,
                            bool is_v2) {
    const Device *device = &test->device;
    test->tolerance = 1e-4F; /* a score's gradient is the difference of two larger sums */
    Attention attention = {.heads = heads, .all_heads = heads + 1};
    int64_t columns = heads * width;
    /* Or a wide head would give all weight to one edge, and leave gradients that are only noise. */
    float reach = width > 256 ? 4 / sqrtf((float)width) : 1;
    attention.source_vector = floats(test, 1, columns, -reach, reach, 0);
    if (is_v2) {
        attention.target_rows = node_rows(test, targets, columns);
        attention.edge_weight = maybe_edge_weight(test, columns);
    } else {
        attention.target_vector = floats(test, 1, columns, -reach, reach, 0);
        attention.edge_vectors = maybe_edge_vectors(test, heads);
    }
    attention.records = blank(test, TYPE_F32, targets, RECORD_FIELDS * attention.heads);
    if (random_integer(test, 2))
        attention.dropout = dropout_make(0.4, 3, node_indices(test, targets));
    SparsePair edges[2];
    AttentionSide sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] = random_side(test, &attention, &edges[i], i == 0);

    Tensor out = output(test, random_type(test), targets, columns);
    Epilogue epilogue = {.bias = dense(test, 1, columns), .activation = ACTIVATION_ELU};
    ops_attend(device, out, &attention, &sides[0], NULL, (Poll){0});
    op_test_settle(test, out);
    ops_attend(device, out, &attention, &sides[1], &epilogue, (Poll){0});

    AttentionGradients gradients = {.out = node_rows(test, targets, columns)};
    gradients.source_vector = dense(test, 1, columns);
    if (is_v2) {
        gradients.target_rows = blank(test, attention.target_rows.type, targets, columns);
        gradients.edge_weight = maybe_edge_weight(test, columns);
    } else {
        gradients.target_scores = blank(test, TYPE_F32, targets, attention.heads);
        gradients.target_vector = dense(test, 1, columns);
        gradients.edge_vectors = maybe_edge_vectors(test, heads);
    }
    ops_attend_backward_targets(device, &attention, sides, 2, &gradients);
    Tensor of_remote = output(test, sides[1].rows.type, sides[1].rows.rows, columns);
    undo_side(test, of_remote, &attention, &sides[1], gradients);
    /* Only the host overwrites the rows. Either way, both tensors end with the gradient. */
    Tensor rows = sides[0].rows, other = blank(test, rows.type, rows.rows, columns);
    Tensor of_own = device_is_host(device) ? rows : other;
    undo_side(test, of_own, &attention, &sides[0], gradients);
    ops_map(device, device_is_host(device) ? other : rows, of_own, NULL);
    for (int i = 0; i < 2; i++)
        release_pair(test, &edges[i]);
}

static void any_attention(OpTest *test, bool is_v2) {
    static const int64_t HEADS[] = {1, 2, 3, 4, 5, 7, 8},
                         WIDTHS[] = {1, 5, 8, 16, 19, 32, 45, 70, 133};
    int64_t heads = RANDOM_FROM(test, HEADS), width = RANDOM_FROM(test, WIDTHS);
    attention_layer(test, min_i64(random_rows(test), 150), heads, width, is_v2);
}

/* A head of several panels, as in a last layer with many classes. */
static void wide_attention(OpTest *test, bool is_v2) {
    int64_t heads = 1 + random_integer(test, 2);
    attention_layer(test, 12, heads, test->padded ? 520 : 259, is_v2);
}

static void hub_attention(OpTest *test, bool is_v2) {
    static const int64_t SHAPES[][2] = {{1, 7}, {1, 40}, {2, 8}, {3, 5}, {4, 16}, {8, 2}};
    const int64_t *shape = RANDOM_FROM(test, SHAPES);
    attention_layer(test, random_hub_side(test), shape[0], shape[1], is_v2);
}

static void case_attention(OpTest *test) {
    any_attention(test, false);
}

static void case_wide_attention(OpTest *test) {
    wide_attention(test, false);
}

static void case_hub_attention(OpTest *test) {
    hub_attention(test, false);
}

static void case_gatv2(OpTest *test) {
    any_attention(test, true);
}

static void case_wide_gatv2(OpTest *test) {
    wide_attention(test, true);
}

static void case_hub_gatv2(OpTest *test) {
    hub_attention(test, true);
}

/* With many ties or few. In some draws the largest value is 0, or all are negative. */
static Tensor coarse_rows(OpTest *test, ElementType type, int64_t rows, int64_t columns) {
    static const int64_t LEVELS[] = {4, 100, 10000, 10000};
    int64_t levels = RANDOM_FROM(test, LEVELS), most = test->seed % 4 - 1;
    /* A CPU packs some columns of wide rows. */
    int64_t parts = columns >= PANEL_COLUMNS && test->seed % 5 == 4 ? 4 : 1;
    Tensor tensor = tensor_columns(blank(test, type, rows, parts * columns), 0, columns);
    float *values = NEW_ARRAY(float, rows *columns);
    for (int64_t i = 0; i < rows * columns; i++)
        values[i] = (float)(most - random_integer(test, levels)) / 4;
    if (!test->device.tracing)
        device_upload(&test->device, tensor, values);
    free(values);
    return tensor;
}

/* All three operations, as a layer calls them on its own sources and perhaps on remote ones. */
static void maxima_layer(OpTest *test, int64_t targets, int64_t columns, Degrees degrees) {
    const Device *device = &test->device;
    ElementType type = test->setting.type;
    Maxima maxima = {.values = output(test, type, targets, columns)};
    if (test->seed % 3 != 2)
        maxima.ties = blank(test, type_is_half(type) ? TYPE_BF16 : type, targets, columns);
    SparsePair edges[2];
    Tensor inputs[2];
    int sides = 1 + (int)random_integer(test, 2);
    for (int i = 0; i < sides; i++) {
        int64_t sources = degrees.hubs || degrees.usual > 0 ? targets + i : random_rows(test);
        edges[i] = random_pair(test, targets, sources, degrees);
        device_place(device, &edges[i]);
        inputs[i] = coarse_rows(test, type, sources, columns);
        maxima.is_first = i == 0;
        maxima.is_last = i == sides - 1;
        ops_maxima(device, &maxima, &edges[i].forward, inputs[i], (Poll){0});
    }
    MaximaGradient gradient = {maxima, blank(test, type, targets, columns)};
    (void)fill(test, gradient.shares, -1, 1, 0.2F);
    if (tensor_present(maxima.ties))
        ops_share_maxima(device, gradient.shares, maxima.ties);
    op_test_settle(test, gradient.shares);
    for (int i = 0; i < sides; i++) {
        Tensor out = output(test, type, inputs[i].rows, columns);
        Epilogue epilogue = i == 0 ? random_epilogue(test, out) : PLAIN_EPILOGUE;
        gradient.maxima.is_first = i == 0;
        ops_maxima_backward(device, out, &edges[i], inputs[i], &gradient, &epilogue, (Poll){0});
        release_pair(test, &edges[i]);
    }
    ops_zero(device, maxima.ties); /* they may hold a back end's notes, and show in the shares */
}

static void case_maxima(OpTest *test) {
    int64_t targets = min_i64(random_rows(test), 130);
    maxima_layer(test, targets, random_width(test), (Degrees){0});
}

static void case_dense_maxima(OpTest *test) {
    static const int64_t WIDTHS[] = {1, 7, 16, 17, 41, 64, 100};
    int64_t degree = PANEL_DEGREE;
    maxima_layer(test, 3 * degree, RANDOM_FROM(test, WIDTHS), (Degrees){.usual = 2 * degree + 24});
}

static void case_hub_maxima(OpTest *test) {
    int64_t targets = random_hub_side(test);
    maxima_layer(test, targets, 1 + random_integer(test, 20), (Degrees){.hubs = true});
}

/* The products take the matrix's leading rows, as a layer's own term does. */
static void sparse_linear(OpTest *test, int64_t rows, int64_t in, int64_t width, Degrees degrees) {
    Sparse matrix = random_matrix(test, rows, in, degrees);
    free(matrix.row_scale);
    free(matrix.column_scale);
    matrix.row_scale = matrix.column_scale = NULL;
    SparsePair pair = sparse_pair_make(matrix, true);
    device_place(&test->device, &pair);
    rows -= random_integer(test, 2) ? random_integer(test, rows / 8 + 1) : 0;
    SparseTerm term = {.input.entries = &pair, .weight = dense(test, width, in)};
    term.bias = maybe_dense(test, 1, width);
    if (random_integer(test, 2))
        term.input.dropout = dropout_make(0.4, 77, node_indices(test, rows));
    Tensor out = output(test, random_type(test), rows, width);
    Epilogue epilogue = random_epilogue(test, out);
    ops_sparse_linear(&test->device, out, &term, &epilogue);
    GradientTerm back = {.gradient = node_rows(test, rows, width), .weight = term.weight};
    back.weight_gradient = blank(test, TYPE_F32, width, in);
    ops_sparse_linear_backward(&test->device, &term.input, &back);
    release_pair(test, &pair);
}

static void case_sparse_linear(OpTest *test) {
    int64_t rows = random_rows(test), in = random_width(test);
    sparse_linear(test, rows, in, random_width(test), (Degrees){0});
}

static void case_hub_sparse_linear(OpTest *test) {
    int64_t rows = random_hub_side(test) + HUB_EDGES / 4, in = random_hub_side(test);
    sparse_linear(test, rows, in, 1 + random_integer(test, 20), (Degrees){.hubs = true});
}

/* Twice, since the second must owe nothing to the first. The products show the entries. */
static void thin(OpTest *test, int64_t rows, int64_t columns, Degrees degrees) {
    const Device *device = &test->device;
    SparsePair full = random_pair(test, rows, columns, degrees);
    SparsePair kept = thinned_pair_make(&full, false, device_is_host(device));
    bool transposed = random_integer(test, 2);
    Sparse *matrix = transposed ? &kept.backward : &kept.forward;
    Tensor scales = floats(test, 1, matrix->rows + 1, 0, 1, 0.5F);
    matrix->row_scale = scales.data;
    device_place(device, &full);
    device_place(device, &kept);
    /* So few nodes that some edges are loops. */
    Thinning thinning = {.full = transposed ? &full.backward : &full.forward,
                         .row_nodes = integers(test, TYPE_I32, matrix->rows, 1, 0, 200),
                         .relations = 3,
                         .transposed = transposed};
    if (random_integer(test, 4) > 0)
        thinning.column_nodes = integers(test, TYPE_I32, matrix->columns, 1, 0, 200);
    if (matrix->values != NULL && random_integer(test, 2))
        thinning.values = dense(test, 1, rows * thinning.relations);
    /* Inverses would magnify the rounding of sums that cancel. */
    DegreePower power =
        matrix->values != NULL ? DEGREE_ITSELF : (DegreePower)random_integer(test, 3);
    for (int step = 0; step < 2; step++) {
        thinning.dropout = edge_dropout_make(step == 0 ? 0.9 : 0.4, random_at(test->key, step));
        ops_thin(device, matrix, &thinning);
        ops_add_degrees(device, scales, matrix, power);
        op_test_settle(test, scales);
        Tensor out = blank(test, TYPE_F32, matrix->rows, 5);
        ops_spmm(device, out, matrix, dense(test, matrix->columns, 5), NULL, (Poll){0});
    }
    device_unplace(device, &kept);
    thinned_pair_free(&kept, device_is_host(device));
    release_pair(test, &full);
}

/* Row i begins with column i, which has its node. The last sums include those of the loops. */
static void case_loop_features(OpTest *test) {
    const Device *device = &test->device;
    int64_t rows = test->seed % 2 ? random_hub_side(test) : 1 + random_rows(test);
    Sparse matrix = random_matrix(test, rows, rows, (Degrees){.least = 1, .hubs = test->seed % 2});
    sparse_allocate_features(&matrix, test->seed % 3 ? 3 : 17);
    for (int64_t i = 0; i < sparse_entries(&matrix) * matrix.feature_count; i++)
        matrix.features[i] = random_value(test);
    for (int32_t row = 0; row < rows; row++)
        matrix.indices[matrix.offsets[row]] = row;
    SparsePair full = sparse_pair_make(matrix, false);
    SparsePair kept = thinned_pair_make(&full, false, device_is_host(device));
    device_place(device, &full);
    device_place(device, &kept);
    Tensor nodes = node_indices(test, rows);
    ops_thin(device, &kept.forward,
             &(Thinning){.full = &full.forward,
                         .row_nodes = nodes,
                         .column_nodes = nodes,
                         .dropout = edge_dropout_make(0.5, test->key)});
    Tensor sums = floats(test, rows, matrix.feature_count + 1, 0, 2, 0.3F);
    ops_average_features(device, sums, &kept.forward, true);
    ops_average_features(device, blank(test, TYPE_F32, rows, sums.columns), &kept.forward, false);
    device_unplace(device, &kept);
    thinned_pair_free(&kept, device_is_host(device));
    release_pair(test, &full);
}

static void case_thin(OpTest *test) {
    int64_t rows = random_rows(test), columns = random_rows(test);
    thin(test, rows, columns, (Degrees){.usual = 40 * random_integer(test, 2)});
}

static void case_hub_thin(OpTest *test) {
    int64_t rows = random_hub_side(test);
    thin(test, rows, random_hub_side(test), (Degrees){.hubs = true});
}

static const OpTestCase SPMM_CASES[] = {
    {"spmm", case_spmm, .seeds = 60, .streamed_seeds = 20, .unfused_seeds = 40},
    {"dense spmm", case_dense_spmm, .seeds = 24, .streamed_seeds = 6},
    {"spmm with hubs", case_hub_spmm, .seeds = 10},
    {"spmm in place", case_spmm_in_place, .seeds = 12},
    {"spmm of some columns", case_spmm_of_some_columns, .seeds = 4},
    {"spmm's variants", case_spmm_variants, .seeds = 2, .needs_accelerator = true},
    {"spmm beside cuSPARSE", case_spmm_beside_cusparse, .seeds = 2, .needs_accelerator = true,
     .by_library = true},
    {"large spmm", case_large_spmm, .seeds = 1, .needs_accelerator = true, .large = true},
    {"thinning", case_thin, .seeds = 24, .untyped = true},
    {"thinning with hubs", case_hub_thin, .seeds = 6, .untyped = true},
    {"features of loops", case_loop_features, .seeds = 4, .untyped = true},
    {"sparse linear", case_sparse_linear, .seeds = 30, .streamed_seeds = 4, .unfused_seeds = 8},
    {"sparse linear with hubs", case_hub_sparse_linear, .seeds = 6},
    {"maxima", case_maxima, .seeds = 24, .streamed_seeds = 2, .unfused_seeds = 4},
    {"dense maxima", case_dense_maxima, .seeds = 16},
    {"maxima with hubs", case_hub_maxima, .seeds = 4},
};

static const OpTestCase ATTENTION_CASES[] = {
    {"attention", case_attention, .seeds = 40, .streamed_seeds = 6, .unfused_seeds = 6},
    {"wide attention", case_wide_attention, .seeds = 4},
    {"attention with hubs", case_hub_attention, .seeds = 4},
};

static const OpTestCase GATV2_CASES[] = {
    {"GATv2", case_gatv2, .seeds = 28, .streamed_seeds = 2, .unfused_seeds = 2},
    {"wide GATv2", case_wide_gatv2, .seeds = 4},
    {"GATv2 with hubs", case_hub_gatv2, .seeds = 4},
};

const OpTestGroup SPMM_TESTS = {"spmm", SPMM_CASES, .count = COUNT_OF(SPMM_CASES)};
const OpTestGroup ATTENTION_TESTS = {"attention", ATTENTION_CASES,
                                     .count = COUNT_OF(ATTENTION_CASES)};
const OpTestGroup GATV2_TESTS = {"gatv2", GATV2_CASES, .count = COUNT_OF(GATV2_CASES)};
