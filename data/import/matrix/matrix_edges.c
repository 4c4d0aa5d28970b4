#include "data/import/matrix/matrix_edges.h"

#include <math.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"

typedef struct {
    MatrixEdges edges;
    const MatrixInfo *info;
    Matrix *sources; /* the matrix once more, where all sources come before all targets */

    /* In an adjacency matrix */
    MatrixEntries entries;
    int64_t used;       /* of `entries` */
    int64_t next_entry; /* the one after `entries` */
} Reader;

static bool is_adjacency(const MatrixEdges *edges) {
    return edges->layout >= EDGES_ADJACENCY;
}

static bool is_node(double value, int64_t nodes) {
    return value >= 0 && value < (double)nodes && value == (double)(int64_t)value;
}

static Status check_weight(const Matrix *matrix, const MatrixEntries *entries, int64_t i) {
    if (entries->values[i] >= 0 && isfinite((float)entries->values[i]))
        return STATUS_OK;
    return matrix_fail_value(matrix, entries, i,
                             "but weights must not be negative, and finite in float32");
}

/* Shapes */

static Status choose_layout(MatrixEdges *edges) {
    const MatrixInfo *info = matrix_info(edges->matrix);
    bool is_square = info->rank == 2 && info->rows == info->columns;
    if (info->sparse || (is_square && info->rows != 2))
        edges->layout = EDGES_ADJACENCY;
    else if (is_square)
        return FAIL_INPUT("%s has the shape (2, 2), which may be an edge in each row, an edge in "
                          "each column, or an adjacency matrix; save it as a sparse matrix or as "
                          "a table",
                          info->name);
    else if (info->rank == 2 && (info->rows == 2 || info->columns == 2))
        edges->layout = info->rows == 2 ? EDGES_IN_COLUMNS : EDGES_IN_ROWS;
    else
        return matrix_fail_shape(edges->matrix, "(2, edges), (edges, 2) or (nodes, nodes)");
    return STATUS_OK;
}

static Status check_per_edge(const Matrix *vector, int64_t edges, const char *value) {
    if (!vector)
        return STATUS_OK;
    const MatrixInfo *info = matrix_info(vector);
    if (info->rank == 0 || info->columns != 1 || info->sparse)
        return matrix_fail_shape(vector, "(edges,)");
    if (info->rows != edges)
        return FAIL_INPUT("%s has %s values, but there are %s edges; give one %s per edge",
                          info->name, text_count(info->rows).text, text_count(edges).text, value);
    return STATUS_OK;
}

static Status check_pairs(const MatrixEdges *edges) {
    static const char *const WANTED[2][2] = {{"(edges, 2)", "(edges, 2); save its transpose"},
                                             {"(2, edges)", "(2, edges); save its transpose"}};
    const MatrixInfo *info = matrix_info(edges->matrix);
    bool in_columns = edges->layout == EDGES_IN_COLUMNS;
    int64_t across = in_columns ? info->rows : info->columns;
    int64_t along = in_columns ? info->columns : info->rows;
    if (info->sparse || info->symmetric || (info->entries > 0 && (info->rank != 2 || across != 2)))
        return matrix_fail_shape(edges->matrix, WANTED[in_columns][along == 2 && info->rank == 2]);
    TRY(check_per_edge(edges->weights, info->entries / 2, "weight"));
    return check_per_edge(edges->types, info->entries / 2, "type");
}

static Status check_adjacency(const MatrixEdges *edges) {
    const MatrixInfo *info = matrix_info(edges->matrix);
    if (info->rank != 2 || info->rows != info->columns)
        return matrix_fail_shape(edges->matrix, "(nodes, nodes)");
    if (edges->weights)
        return FAIL_INPUT("%s is an adjacency matrix, whose values are its weights; leave out %s",
                          info->name, matrix_info(edges->weights)->name);
    return edges->nodes > 0 ? matrix_check_rows(edges->matrix, edges->nodes, edges->nodes_from)
                            : STATUS_OK;
}

static Status cover_ids(void *context, const MatrixEntries *entries) {
    MatrixEdges *edges = context;
    for (int64_t i = 0; i < entries->count; i++) {
        if (!is_node(entries->values[i], MAX_NODES))
            return matrix_fail_value(edges->matrix, entries, i,
                                     "out of range; ids are whole numbers from 0 to 2^31 - 2");
        edges->nodes = max_i64(edges->nodes, (int64_t)entries->values[i] + 1);
    }
    return STATUS_OK;
}

static Status count_nodes(MatrixEdges *edges) {
    const MatrixInfo *info = matrix_info(edges->matrix);
    edges->nodes_from = info->name;
    if (is_adjacency(edges))
        edges->nodes = info->rows;
    else
        TRY(matrix_visit(edges->matrix, cover_ids, edges));
    if (is_adjacency(edges) ? !matrix_vouches_for_rows(edges->matrix)
                            : edges->nodes > info->entries + MATRIX_MAX_UNSEEN_ROWS)
        return FAIL_INPUT("%s has ids up to %s, so nearly all nodes would have no edge; number the "
                          "nodes from 0, or confirm with features or labels, or save num_nodes",
                          info->name, text_count(edges->nodes - 1).text);
    return STATUS_OK;
}

Status matrix_edges_settle(MatrixEdges *edges) {
    if (edges->layout == EDGES_BY_SHAPE)
        TRY(choose_layout(edges));
    TRY(is_adjacency(edges) ? check_adjacency(edges) : check_pairs(edges));
    if (edges->nodes == 0)
        TRY(count_nodes(edges));
    if (edges->nodes < 1 || edges->nodes > MAX_NODES)
        return FAIL_INPUT("%s gives %s nodes, but a graph needs 1 to %s", edges->nodes_from,
                          text_count(edges->nodes).text, text_count(MAX_NODES).text);
    return STATUS_OK;
}

/* Pairs */

static Status fail_id(const Reader *reader, const MatrixEntries *entries, int64_t i) {
    char *complaint =
        is_node(entries->values[i], reader->edges.nodes)
            ? text_format("an id too large for float%d; save ids as integers",
                          reader->info->float_bits)
            : text_format(
                  "out of range for the %s nodes of %s; ids are whole numbers that count from 0",
                  text_count(reader->edges.nodes).text, reader->edges.nodes_from);
    Status status = matrix_fail_value(reader->edges.matrix, entries, i, complaint);
    free(complaint);
    return status;
}

/* Reads `count` ids. With a `step` of 2 they go to ends[0] and ends[1] in turns. */
static Status read_ids(const Reader *reader, Matrix *matrix, int64_t first, int64_t count, int step,
                       Node *const *ends) {
    int64_t limit = min_i64(reader->edges.nodes, npy_exact_below(reader->info->float_bits));
    for (int64_t done = 0; done < count; done += MATRIX_BLOCK) {
        MatrixEntries entries;
        TRY(matrix_read(matrix, first + done, min_i64(MATRIX_BLOCK, count - done), &entries));
        for (int end = 0; end < step; end++) {
            Node *ids = ends[end] ? ends[end] + done / step : NULL;
            for (int64_t i = end; ids && i < entries.count; i += step) {
                if (!is_node(entries.values[i], limit))
                    return fail_id(reader, &entries, i);
                *ids++ = (Node)entries.values[i];
            }
        }
    }
    return STATUS_OK;
}

/* Reads the block's types, or else its weights. */
static Status read_per_edge(Matrix *matrix, bool are_types, const EdgeBlock *block) {
    for (int64_t done = 0; done < block->count; done += MATRIX_BLOCK) {
        MatrixEntries entries;
        TRY(matrix_read(matrix, block->first + done, min_i64(MATRIX_BLOCK, block->count - done),
                        &entries));
        for (int64_t i = 0; !are_types && i < entries.count; i++) {
            TRY(check_weight(matrix, &entries, i));
            block->weights[done + i] = (float)entries.values[i];
        }
        for (int64_t i = 0; are_types && i < entries.count; i++) {
            if (!is_node(entries.values[i], MAX_TYPES))
                return matrix_fail_value(matrix, &entries, i,
                                         "but types are whole numbers from 0 to 65,534");
            block->types[done + i] = (uint16_t)entries.values[i];
        }
    }
    return STATUS_OK;
}

static Status read_pairs(void *state, const EdgeBlock *block) {
    const Reader *reader = state;
    Matrix *matrix = reader->edges.matrix;
    Node *const ends[2] = {block->sources, block->targets};
    if (!reader->sources) {
        TRY(read_ids(reader, matrix, 2 * block->first, 2 * block->count, 2, ends));
    } else {
        int64_t half = reader->info->entries / 2;
        if (block->sources)
            TRY(read_ids(reader, reader->sources, block->first, block->count, 1, ends));
        TRY(read_ids(reader, matrix, half + block->first, block->count, 1, ends + 1));
    }
    if (block->types)
        TRY(read_per_edge(reader->edges.types, true, block));
    return block->weights ? read_per_edge(reader->edges.weights, false, block) : STATUS_OK;
}

/* An adjacency matrix */

static bool takes_zeros(const Reader *reader) {
    return reader->edges.layout == EDGES_ADJACENCY_PATTERN && reader->info->sparse;
}

static Status read_next_entries(Reader *reader) {
    int64_t count = min_i64(MATRIX_BLOCK, reader->info->entries - reader->next_entry);
    if (count == 0)
        return FAIL_INPUT("%s changed while it was being read; try again", reader->info->name);
    TRY(matrix_read(reader->edges.matrix, reader->next_entry, count, &reader->entries));
    reader->next_entry += count;
    reader->used = 0;
    return STATUS_OK;
}

static Status count_edges(Reader *reader, EdgeStream *stream) {
    const MatrixEntries *entries = &reader->entries;
    while (reader->next_entry < reader->info->entries) {
        TRY(read_next_entries(reader));
        for (int64_t i = 0; i < entries->count; i++) {
            TRY(check_weight(reader->edges.matrix, entries, i));
            stream->count += entries->values[i] != 0;
            stream->weighted |= entries->values[i] != 0 && entries->values[i] != 1;
        }
        progress_update(reader->next_entry, NULL);
    }
    stream->weighted &= reader->edges.layout == EDGES_ADJACENCY;
    return STATUS_OK;
}

static Status read_adjacency(void *state, const EdgeBlock *block) {
    Reader *reader = state;
    const MatrixEntries *entries = &reader->entries;
    if (block->first == 0) {
        reader->next_entry = 0;
        reader->used = entries->count;
    }
    for (int64_t edge = 0; edge < block->count;) {
        if (reader->used == entries->count)
            TRY(read_next_entries(reader));
        int64_t i = reader->used++;
        if (entries->values[i] == 0 && !takes_zeros(reader))
            continue;
        if (block->sources)
            block->sources[edge] = (Node)entries->rows[i];
        if (block->weights)
            block->weights[edge] = (float)entries->values[i];
        block->targets[edge++] = (Node)entries->columns[i];
    }
    return STATUS_OK;
}

/* The stream */

Status matrix_edges_open(MatrixEdges *edges, EdgeStream *stream) {
    *stream = (EdgeStream){0};
    TRY(matrix_edges_settle(edges));
    Reader *reader = NEW_ZEROED(Reader, 1);
    const MatrixInfo *info = reader->info = matrix_info(edges->matrix);
    reader->edges = *edges;
    if (!is_adjacency(edges)) {
        *stream = (EdgeStream){info->name,
                               info->entries / 2,
                               edges->weights != NULL,
                               read_pairs,
                               reader,
                               .typed = edges->types != NULL,
                               .features = edges->features};
        bool in_turns = info->by_rows == (edges->layout == EDGES_IN_ROWS);
        return in_turns ? STATUS_OK : matrix_reopen(edges->matrix, &reader->sources);
    }
    *stream = (EdgeStream){.name = info->name, .read = read_adjacency, .state = reader};
    if (takes_zeros(reader) || (info->is_text && info->is_bool)) {
        stream->count = info->entries;
        return STATUS_OK;
    }
    progress_begin("Counting edges", info->entries);
    Status status = count_edges(reader, stream);
    progress_end();
    return status;
}

void matrix_edges_close(EdgeStream *stream) {
    Reader *reader = stream->state;
    if (reader)
        matrix_close(reader->sources);
    free(reader);
    *stream = (EdgeStream){0};
}

Status matrix_edges_import(MatrixEdges *edges, Import *import) {
    EdgeStream stream;
    Status status = matrix_edges_open(edges, &stream);
    if (status == STATUS_OK) {
        import->dataset->nodes = edges->nodes;
        import->stores_edges_once |= matrix_info(edges->matrix)->symmetric;
        status = edges_build(&stream, import->dataset, &import->merged_edges);
    }
    matrix_edges_close(&stream);
    return status;
}
