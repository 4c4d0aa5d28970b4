/* The files ind.NAME.* of Cora, Citeseer and Pubmed. allx and ally describe the first nodes, and
 * row i of tx and ty the node on line i of test.index. A node in neither, as Citeseer has some,
 * gets zero features and no label. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset_edges.h"
#include "data/import/formats/source_files.h"
#include "data/import/matrix/pickle.h"

/* X only repeats the first rows of ALLX. */
typedef enum { Y, ALLX, ALLY, TX, TY, GRAPH, TEST_INDEX, X, FILE_COUNT = X } File;

static const SourceLayout LAYOUT = {.name = "Planetoid",
                                    .prefix = "ind.",
                                    .files = {[Y] = {".y", .telling = true},
                                              [ALLX] = {".allx", .telling = true},
                                              [ALLY] = {".ally", .telling = true},
                                              [TX] = {".tx", .telling = true},
                                              [TY] = {".ty", .telling = true},
                                              [GRAPH] = {".graph", .telling = true},
                                              [TEST_INDEX] = {".test.index", .telling = true},
                                              [X] = {".x", .telling = true, .optional = true}}};

/* No file says so: by convention, this many nodes after the train nodes are for validation. */
enum { VAL_NODES = 500 };
enum { NO_ROW = -1 };

/* The test rows are read out of order, which the stream of matrix.h cannot do. */
typedef struct {
    int64_t rows, columns;
    bool sparse;
    PickleArray values;           /* the whole of a dense matrix */
    PickleArray offsets, indices; /* of a sparse one, in CSR */
} PickledMatrix;

typedef struct {
    char *paths[FILE_COUNT];
    Pickle *pickles[TEST_INDEX];
    PickledMatrix matrices[GRAPH];
    int64_t *row_of; /* [nodes] counting the rows of allx, then those of tx; or NO_ROW */
} Source;

static void close_source(void *state) {
    Source *source = state;
    for (File file = 0; file < FILE_COUNT; file++)
        free(source->paths[file]);
    for (File file = 0; file < TEST_INDEX; file++)
        pickle_free(source->pickles[file]);
    free(source->row_of);
    free(source);
}

/* Matrices */

static bool is_index(double value, int64_t end) {
    return value >= 0 && value < (double)end && value == floor(value);
}

static bool get_sparse(const PickleValue *root, PickledMatrix *matrix) {
    PickleSparse csr;
    if (!pickle_get_sparse(root, &csr) || csr.by_columns || csr.rows > MAX_NODES ||
        csr.columns < 1 || csr.offsets.rows != csr.rows + 1 || csr.indices.rows != csr.values.rows)
        return false;
    *matrix = (PickledMatrix){csr.rows, csr.columns, true, csr.values, csr.offsets, csr.indices};
    double previous = 0;
    for (int64_t row = 0; row <= matrix->rows; row++) {
        double offset = pickle_array_at(&matrix->offsets, row, 0);
        if (!is_index(offset, matrix->values.rows + 1) || offset < previous)
            return false;
        previous = offset;
    }
    for (int64_t entry = 0; entry < matrix->indices.rows; entry++)
        if (!is_index(pickle_array_at(&matrix->indices, entry, 0), matrix->columns))
            return false;
    return true;
}

static Status load_matrix(Source *source, File file) {
    const PickleValue *root = pickle_root(source->pickles[file]);
    PickledMatrix *matrix = &source->matrices[file];
    if (pickle_get_array(root, &matrix->values)) {
        matrix->rows = matrix->values.rows;
        matrix->columns = matrix->values.columns;
    } else if (!get_sparse(root, matrix)) {
        return FAIL_INPUT("%s holds no sound NumPy array or SciPy CSR matrix; download it again",
                          source->paths[file]);
    }
    if (matrix->columns > (file == ALLX || file == TX ? DATASET_MAX_FEATURES : DATASET_MAX_CLASSES))
        return FAIL_INPUT("%s claims %s columns, which is too many; download it again",
                          source->paths[file], text_count(matrix->columns).text);
    return STATUS_OK;
}

static void matrix_row(const PickledMatrix *matrix, int64_t row, float *values) {
    for (int64_t column = 0; column < matrix->columns; column++)
        values[column] = matrix->sparse ? 0 : (float)pickle_array_at(&matrix->values, row, column);
    if (!matrix->sparse)
        return;
    int64_t end = (int64_t)pickle_array_at(&matrix->offsets, row + 1, 0);
    for (int64_t at = (int64_t)pickle_array_at(&matrix->offsets, row, 0); at < end; at++)
        values[(int64_t)pickle_array_at(&matrix->indices, at, 0)] +=
            (float)pickle_array_at(&matrix->values, at, 0);
}

static Status check_same(const Source *source, File one, File other, bool rows) {
    const PickledMatrix *a = &source->matrices[one];
    const PickledMatrix *b = &source->matrices[other];
    if (rows ? a->rows == b->rows : a->columns == b->columns)
        return STATUS_OK;
    return FAIL_INPUT("%s has %s %s, but %s has %s; take all files from one download",
                      source->paths[one], text_count(rows ? a->rows : a->columns).text,
                      rows ? "rows" : "columns", source->paths[other],
                      text_count(rows ? b->rows : b->columns).text);
}

static Status load_pickles(Source *source) {
    for (File file = 0; file < TEST_INDEX; file++) {
        char *bytes = NULL;
        int64_t size = 0;
        TRY(file_read_all(source->paths[file], &bytes, &size));
        TRY(pickle_parse(source->paths[file], bytes, size, &source->pickles[file]));
    }
    for (File file = 0; file < GRAPH; file++)
        TRY(load_matrix(source, file));
    TRY(check_same(source, ALLX, ALLY, true));
    TRY(check_same(source, TX, TY, true));
    TRY(check_same(source, ALLX, TX, false));
    TRY(check_same(source, ALLY, TY, false));
    TRY(check_same(source, ALLY, Y, false));
    if (source->matrices[Y].rows > source->matrices[ALLY].rows)
        return check_same(source, Y, ALLY, true);
    return STATUS_OK;
}

/* Nodes */

/* A node's row in `all` or in `test`, or NO_ROW. Tells in *file which has it. */
static int64_t find_node_row(const Source *source, int64_t node, File all, File test, File *file) {
    int64_t row = source->row_of[node];
    *file = row < source->matrices[all].rows ? all : test;
    return *file == test ? row - source->matrices[all].rows : row;
}

static int64_t read_node_row(const Source *source, int64_t node, File all, File test, File *file,
                             float *values) {
    int64_t row = find_node_row(source, node, all, test, file);
    if (row == NO_ROW)
        memset(values, 0, source->matrices[all].columns * sizeof *values);
    else
        matrix_row(&source->matrices[*file], row, values);
    return row;
}

static Status check_feature(const char *path, int64_t row, int64_t column, float value) {
    if (isfinite(value))
        return STATUS_OK;
    return FAIL_INPUT("%s: the value at [%" PRId64 ", %" PRId64 "] is NaN or infinite, "
                      "but features must be finite",
                      path, row, column);
}

static Status read_features(void *state, int64_t first, int64_t count, float *rows) {
    const Source *source = state;
    int64_t width = source->matrices[ALLX].columns;
    for (int64_t i = 0; i < count; i++) {
        File file = ALLX;
        int64_t row = read_node_row(source, first + i, ALLX, TX, &file, rows + i * width);
        for (int64_t column = 0; column < width; column++)
            TRY(check_feature(source->paths[file], row, column, rows[i * width + column]));
    }
    return STATUS_OK;
}

static void add_entries(const PickledMatrix *matrix, int64_t row, SparseRows *rows) {
    int64_t end = (int64_t)pickle_array_at(&matrix->offsets, row + 1, 0);
    for (int64_t at = (int64_t)pickle_array_at(&matrix->offsets, row, 0); at < end; at++)
        sparse_rows_add(rows, (int32_t)pickle_array_at(&matrix->indices, at, 0),
                        (float)pickle_array_at(&matrix->values, at, 0));
}

static Status read_sparse_features(void *state, int64_t first, int64_t most, SparseRows *rows) {
    const Source *source = state;
    sparse_rows_clear(rows);
    for (int64_t i = 0; i < most && !sparse_rows_fill_block(rows); i++) {
        File file = ALLX;
        int64_t row = find_node_row(source, first + i, ALLX, TX, &file);
        if (row != NO_ROW)
            add_entries(&source->matrices[file], row, rows);
        sparse_rows_end_row(rows);
        for (int64_t at = rows->offsets[i]; at < rows->offsets[i + 1]; at++)
            TRY(check_feature(source->paths[file], row, rows->columns[at], rows->values[at]));
    }
    sparse_rows_drop_zeros(rows);
    return STATUS_OK;
}

static Status read_labels(const Source *source, float *one_hot, Dataset *dataset) {
    int32_t *labels = dataset->labels = NEW_ARRAY(int32_t, dataset->nodes);
    for (int64_t node = 0; node < dataset->nodes; node++) {
        File file = ALLY;
        int64_t row = read_node_row(source, node, ALLY, TY, &file, one_hot);
        labels[node] = LABEL_UNKNOWN;
        for (int32_t column = 0; column < dataset->schema.classes; column++) {
            if (one_hot[column] == 0)
                continue;
            if (one_hot[column] != 1 || labels[node] != LABEL_UNKNOWN)
                return FAIL_INPUT("%s: row %" PRId64 " is not one-hot; download the file again",
                                  source->paths[file], row);
            labels[node] = column;
        }
    }
    return STATUS_OK;
}

static Status place_test_nodes(Source *source, const char *text, Dataset *dataset) {
    const char *path = source->paths[TEST_INDEX];
    int64_t known = source->matrices[ALLX].rows;
    int64_t count = 0;
    for (const char *at = text; at[strspn(at, " \t\r\n")] != '\0'; count++) {
        char *end = NULL;
        int64_t node = strtoll(at, &end, 10);
        if (end == at || node < known || node >= dataset->nodes)
            return FAIL_INPUT("%s, line %" PRId64
                              ": the id is out of range; test nodes are %" PRId64 " to %" PRId64,
                              path, count + 1, known, dataset->nodes - 1);
        if (source->row_of[node] != NO_ROW)
            return FAIL_INPUT("%s, line %" PRId64 ": node %" PRId64 " is listed twice; download "
                              "the file again",
                              path, count + 1, node);
        source->row_of[node] = known + count;
        dataset->split[node] = SPLIT_TEST;
        at = end;
    }
    if (count != source->matrices[TX].rows)
        return FAIL_INPUT("%s has %s ids, but %s has %s rows; take all files from one download",
                          path, text_count(count).text, source->paths[TX],
                          text_count(source->matrices[TX].rows).text);
    int64_t gaps = dataset->nodes - known - count;
    if (gaps > 0)
        log_notice("%s nodes are in no file of features or labels; they get zero features, no "
                   "label and no split",
                   text_count(gaps).text);
    return STATUS_OK;
}

static Status place_nodes(Source *source, Dataset *dataset) {
    int64_t train = source->matrices[Y].rows;
    source->row_of = NEW_ARRAY(int64_t, dataset->nodes);
    dataset->split = NEW_ZEROED(uint8_t, dataset->nodes);
    for (int64_t node = 0; node < dataset->nodes; node++) {
        source->row_of[node] = node < source->matrices[ALLX].rows ? node : NO_ROW;
        if (source->row_of[node] != NO_ROW && node < train + VAL_NODES)
            dataset->split[node] = node < train ? SPLIT_TRAIN : SPLIT_VAL;
    }
    char *text = NULL;
    int64_t size = 0;
    TRY(file_read_all(source->paths[TEST_INDEX], &text, &size));
    Status status = place_test_nodes(source, text, dataset);
    free(text);
    return status;
}

/* The graph */

static Status list_edges(const Source *source, int64_t nodes, EdgeList *edges) {
    const PickleValue *graph = pickle_root(source->pickles[GRAPH]);
    for (int64_t entry = 0; entry < graph->count / 2; entry++) {
        const PickleValue *neighbours = graph->items[2 * entry + 1];
        int64_t from = 0;
        int64_t to = 0;
        bool sound = pickle_get_integer(graph->items[2 * entry], 0, nodes - 1, &from) &&
                     neighbours->kind == PICKLE_SEQUENCE;
        for (int64_t i = 0; sound && i < neighbours->count; i++) {
            sound = pickle_get_integer(neighbours->items[i], 0, nodes - 1, &to);
            TRY(edge_list_add(edges, (Node)from, (Node)to, 1));
        }
        if (!sound)
            return FAIL_INPUT("%s: entry %" PRId64 " has an id out of range; each must map a node "
                              "to a list of nodes, all from 0 to %" PRId64,
                              source->paths[GRAPH], entry + 1, nodes - 1);
    }
    return STATUS_OK;
}

static Status count_nodes(const Source *source, int64_t *nodes) {
    const PickleValue *graph = pickle_root(source->pickles[GRAPH]);
    if (graph->kind != PICKLE_DICT && !pickle_is_call_of(graph, "defaultdict"))
        return FAIL_INPUT("%s holds no dict of neighbours; download it again",
                          source->paths[GRAPH]);
    *nodes = max_i64(graph->count / 2, source->matrices[ALLX].rows + source->matrices[TX].rows);
    if (*nodes < 1 || *nodes > MAX_NODES)
        return FAIL_INPUT("%s has %s nodes, but a graph needs 1 to %s", source->paths[GRAPH],
                          text_count(*nodes).text, text_count(MAX_NODES).text);
    return STATUS_OK;
}

static Status read_files(const SourcePaths *paths, Import *import) {
    Dataset *dataset = import->dataset;
    Source *source = NEW_ZEROED(Source, 1);
    for (File file = 0; file < FILE_COUNT; file++)
        source->paths[file] = text_copy(paths->of[file]);
    dataset->features = (FeatureReader){read_features, close_source, .state = source};
    TRY(load_pickles(source));
    if (source->matrices[ALLX].sparse && source->matrices[TX].sparse)
        dataset->features.read_sparse = read_sparse_features;
    TRY(count_nodes(source, &dataset->nodes));
    dataset->schema = (Schema){.features = (int32_t)source->matrices[ALLX].columns,
                               .classes = (int32_t)source->matrices[ALLY].columns,
                               .labels = LABELS_SINGLE};
    TRY(place_nodes(source, dataset));
    float *one_hot = NEW_ARRAY(float, dataset->schema.classes);
    Status status = read_labels(source, one_hot, dataset);
    free(one_hot);

    EdgeList edges = {0};
    if (status == STATUS_OK)
        status = list_edges(source, dataset->nodes, &edges);
    EdgeStream stream = edge_list_stream(&edges, source->paths[GRAPH]);
    if (status == STATUS_OK)
        status = edges_build(&stream, dataset, &import->merged_edges);
    edge_list_free(&edges);
    TRY(status);
    source_drop_self_loops(import);
    return STATUS_OK;
}

const ImportFormat PLANETOID_FORMAT = {.layout = &LAYOUT, .read_files = read_files};
