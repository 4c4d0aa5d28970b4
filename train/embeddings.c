#include "train/embeddings.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/id_table.h"
#include "kernels/ops.h"
#include "train/comm.h"
#include "train/streams.h"

static const char WEIGHT[] = "embedding.weight", TYPES[] = "node_type";

/* Tables move through the host in windows of about this many numbers. */
enum { WINDOW_VALUES = 1 << 20 };

static int64_t window_rows(const Embeddings *embeddings) {
    return divide_up(WINDOW_VALUES, embeddings->values.columns);
}

static bool lacks_features(const RankGraph *graph, int32_t node) {
    const uint16_t *types = graph->shard.node_types;
    return types == NULL || graph->set.schema.type_features[types[node]] == 0;
}

static int by_dataset_index(const void *left, const void *right, void *indices) {
    return ((const Node *)indices)[*(const int32_t *)left] -
           ((const Node *)indices)[*(const int32_t *)right];
}

static void find_positions(Embeddings *embeddings, int32_t rows) {
    const Node *indices = embeddings->graph->shard.dataset_index;
    int64_t words = embeddings->graph->set.nodes / 32 + 1;
    /* No two ranks set the same bit, so a sum joins them. */
    int64_t *bits = NEW_ZEROED(int64_t, words);
    for (int32_t row = 0; row < rows; row++)
        bits[indices[embeddings->nodes[row]] / 32] |= INT64_C(1)
                                                      << indices[embeddings->nodes[row]] % 32;
    comm_sum_integers(bits, words);
    for (int64_t word = 0, row = 0; word < words; word++) {
        for (; row < rows && indices[embeddings->nodes[row]] / 32 == word; row++) {
            int64_t below = bits[word] & ((INT64_C(1) << indices[embeddings->nodes[row]] % 32) - 1);
            embeddings->positions[row] = (int32_t)embeddings->total + __builtin_popcountll(below);
        }
        embeddings->total += __builtin_popcountll(bits[word]);
    }
    free(bits);
}

Status embeddings_open(Embeddings *embeddings, const Device *device, const RankGraph *graph,
                       int64_t width, bool trains, bool on_host) {
    const Shard *shard = &graph->shard;
    *embeddings = (Embeddings){.graph = graph,
                               .nodes = NEW_ARRAY(int32_t, shard->nodes),
                               .positions = NEW_ARRAY(int32_t, shard->nodes)};
    int32_t rows = 0;
    for (int32_t node = 0; node < shard->nodes; node++)
        if (lacks_features(graph, node))
            embeddings->nodes[rows++] = node;
    qsort_r(embeddings->nodes, (size_t)rows, sizeof(int32_t), by_dataset_index,
            shard->dataset_index);
    find_positions(embeddings, rows);
    Tensor shape = tensor_padded(TYPE_F32, rows, width);
    Tensor (*allocate)(const Device *, Tensor) = on_host ? device_host_tensor : device_tensor;
    embeddings->values = allocate(device, shape);
    if (trains) {
        embeddings->means = allocate(device, shape);
        embeddings->squares = allocate(device, shape);
        embeddings->best = device_host_tensor(device, shape);
    }
    return comm_agree(shard_read_ids(&graph->set, shard, &embeddings->ids));
}

void embeddings_free(Embeddings *embeddings, const Device *device) {
    device_free(device, &embeddings->values);
    device_free(device, &embeddings->means);
    device_free(device, &embeddings->squares);
    device_free(device, &embeddings->best);
    node_ids_free(&embeddings->ids);
    free(embeddings->nodes);
    free(embeddings->positions);
    *embeddings = (Embeddings){0};
}

void embeddings_draw(const Embeddings *embeddings, const Device *device, int64_t seed) {
    int64_t width = embeddings->values.columns, rows = embeddings->values.rows;
    int64_t window = window_rows(embeddings);
    double bound = sqrt(6 / (double)(embeddings->total + width));
    float *values = NEW_ARRAY(float, min_i64(window, rows) * width);
    for (int64_t first = 0; first < rows; first += window) {
        int64_t count = min_i64(window, rows - first);
#pragma omp parallel for
        for (int64_t row = 0; row < count; row++) {
            uint64_t key =
                random_at(stream_key(seed, STREAM_EMBEDDINGS), embeddings->positions[first + row]);
            for (int64_t column = 0; column < width; column++)
                values[row * width + column] =
                    (float)((2 * random_unit(random_at(key, column)) - 1) * bound);
        }
        device_upload(device, tensor_rows(embeddings->values, first, count), values);
    }
    free(values);
}

/* Writing */

/* Brings `size` bytes from each rank to rank 0. The caller frees the result. */
static void *collect(const void *bytes, int64_t size, int64_t *all_size) {
    int ranks = comm_size();
    int64_t *sent = NEW_ZEROED(int64_t, ranks + 1), *received = NEW_ZEROED(int64_t, ranks + 1);
    for (int rank = 1; rank <= ranks; rank++)
        sent[rank] = size;
    void *all = comm_deal_rows(bytes, sent, 1, received);
    *all_size = received[ranks];
    free(sent);
    free(received);
    return all;
}

/* Gives rank 0 the rows [first, end) of the whole table, from this rank's `own`. */
static void collect_window(const Embeddings *embeddings, const Device *device, Tensor own,
                           int64_t first_own, int64_t first, float *window) {
    int64_t row_bytes = own.columns * (int64_t)sizeof(float), size = 0;
    device_download(device, window, own);
    char *rows = collect(window, own.rows * row_bytes, &size);
    int32_t *positions =
        collect(embeddings->positions + first_own, own.rows * (int64_t)sizeof(int32_t), &size);
    for (int64_t i = 0; i < size / (int64_t)sizeof(int32_t); i++)
        memcpy(window + (positions[i] - first) * own.columns, rows + i * row_bytes,
               (size_t)row_bytes);
    free(rows);
    free(positions);
}

static int64_t end_of_own(const Embeddings *embeddings, int64_t row, int64_t end_position) {
    while (row < embeddings->values.rows && embeddings->positions[row] < end_position)
        row++;
    return row;
}

Status embeddings_write(const Embeddings *embeddings, const Device *device, Tensor rows,
                        H5File *file, const char *name, Status status) {
    int64_t total = embeddings->total, window = min_i64(window_rows(embeddings), total);
    bool writes = comm_rank() == 0;
    if (writes && status == STATUS_OK)
        status = h5_declare(file, name, H5_F32, H5_MATRIX(total, rows.columns));
    float *values = NEW_ARRAY(float, window *rows.columns);
    for (int64_t first = 0, row = 0; first < total; first += window) {
        int64_t count = min_i64(window, total - first),
                end = end_of_own(embeddings, row, first + count);
        collect_window(embeddings, device, tensor_rows(rows, row, end - row), row, first, values);
        row = end;
        if (writes && status == STATUS_OK)
            status = h5_write_box(file, name, H5_F32,
                                  (H5Box){{first, 0}, H5_MATRIX(count, rows.columns)}, values);
    }
    free(values);
    return status;
}

/* A node's id as a number, or as text where the data has text. */
static Id id_of(const Embeddings *embeddings, int64_t row) {
    const NodeIds *ids = &embeddings->ids;
    int32_t node = embeddings->nodes[row];
    if (ids->strings.count > 0)
        return (Id){.text = strings_at(&ids->strings, node)};
    return (Id){.number = ids->numbers != NULL ? ids->numbers[node]
                                               : embeddings->graph->shard.dataset_index[node]};
}

typedef struct {
    int64_t number, text_bytes;
    int32_t position, type;
} Label;

static Status write_labels(const Embeddings *embeddings, const Label *labels, const char *texts,
                           H5File *file) {
    const PartSet *set = &embeddings->graph->set;
    int64_t total = embeddings->total;
    int32_t *types = NEW_ARRAY(int32_t, total);
    int64_t *numbers = NEW_ARRAY(int64_t, total), start = 0;
    for (const Label *label = labels; label < labels + total; start += label++->text_bytes) {
        types[label->position] = label->type;
        numbers[label->position] = set->id_kind == IDS_STRINGS ? start : label->number;
    }
    NodeIds ids = {.numbers = set->id_kind == IDS_STRINGS ? NULL : numbers};
    for (int64_t row = 0; set->id_kind == IDS_STRINGS && row < total; row++)
        strings_append(&ids.strings, texts + numbers[row], strlen(texts + numbers[row]));
    Status status = node_ids_write(file, &ids, total);
    if (status == STATUS_OK && set->schema.node_types > 0)
        status = h5_write(file, TYPES, H5_I32, H5_VECTOR(total), types);
    strings_free(&ids.strings);
    free(numbers);
    free(types);
    return status;
}

Status embeddings_write_model(const Embeddings *embeddings, const Device *device, H5File *file,
                              Status status) {
    const RankGraph *graph = embeddings->graph;
    status = embeddings_write(embeddings, device, embeddings->best, file, WEIGHT, status);
    TRY(comm_agree(status));
    int64_t rows = embeddings->values.rows, size = 0;
    Label *own = NEW_ZEROED(Label, rows);
    StringList texts = {0};
    for (int64_t row = 0; row < rows; row++) {
        Id id = id_of(embeddings, row);
        if (id.text != NULL)
            strings_append(&texts, id.text, strlen(id.text));
        const uint16_t *types = graph->shard.node_types;
        own[row] =
            (Label){id.number, id.text != NULL ? (int64_t)strlen(id.text) + 1 : 0,
                    embeddings->positions[row], types != NULL ? types[embeddings->nodes[row]] : 0};
    }
    Label *labels = collect(own, rows * (int64_t)sizeof *own, &size);
    char *all_texts = collect(texts.bytes, texts.used_bytes, &size);
    if (comm_rank() == 0)
        status = write_labels(embeddings, labels, all_texts, file);
    free(labels);
    free(all_texts);
    free(own);
    strings_free(&texts);
    return status;
}

/* Reading */

/* Stored row i goes to own_rows[i], unless that is negative. */
static Status read_rows(const Device *device, Tensor rows, H5File *file, const char *name,
                        const int32_t *own_rows, int64_t total) {
    TRY(h5_expect(file, name, H5_MATRIX(total, rows.columns)));
    int64_t width = rows.columns, window = min_i64(divide_up(WINDOW_VALUES, width), total);
    float *values = NEW_ARRAY(float, window *width);
    int32_t *places = NEW_ARRAY(int32_t, window);
    Status status = STATUS_OK;
    for (int64_t first = 0; first < total && status == STATUS_OK; first += window) {
        int64_t count = min_i64(window, total - first), kept = 0;
        status =
            h5_read_box(file, name, H5_F32, (H5Box){{first, 0}, H5_MATRIX(count, width)}, values);
        for (int64_t i = 0; i < count * width && status == STATUS_OK; i++)
            if (!isfinite(values[i]))
                status = FAIL_INPUT("%s: row %" PRId64 " of %s has %g; weights must be finite",
                                    h5_path(file), first + i / width, name, values[i]);
        for (int64_t i = 0; i < count && status == STATUS_OK; i++) {
            if (own_rows[first + i] < 0)
                continue;
            memmove(values + kept * width, values + i * width, (size_t)width * sizeof(float));
            places[kept++] = own_rows[first + i];
        }
        device_upload_rows(device, rows, places, kept, values);
    }
    free(values);
    free(places);
    return status;
}

Status embeddings_read(const Embeddings *embeddings, const Device *device, Tensor rows,
                       H5File *file, const char *name) {
    int32_t *own_rows = memory_unset_indices(embeddings->total);
    for (int32_t row = 0; row < rows.rows; row++)
        own_rows[embeddings->positions[row]] = row;
    Status status = read_rows(device, rows, file, name, own_rows, embeddings->total);
    free(own_rows);
    return status;
}

/* One graph may have as text an id that another has as a number. The caller frees the result. */
static char *key_of(int32_t type, Id id) {
    return id.text != NULL ? text_format("%d %s", type, id.text)
                           : text_format("%d %" PRId64, type, id.number);
}

/* Sets own_rows[total] for the model's rows, and returns how many it found. */
static int64_t match_rows(const Embeddings *embeddings, const Schema *trained, const NodeIds *ids,
                          const int32_t *types, int64_t total, int32_t *own_rows) {
    IdTable keys = {0};
    const Schema *schema = &embeddings->graph->set.schema;
    int32_t *model_types = NEW_ARRAY(int32_t, schema->node_types);
    for (int32_t type = 0; type < schema->node_types; type++)
        model_types[type] = schema_match_type(schema, type, trained);
    const uint16_t *own_types = embeddings->graph->shard.node_types;
    for (int32_t row = 0; row < embeddings->values.rows; row++) {
        int32_t type = own_types != NULL ? model_types[own_types[embeddings->nodes[row]]] : 0;
        char *key = key_of(type, id_of(embeddings, row));
        REQUIRE(id_table_add(&keys, (Id){.text = key}) == row);
        free(key);
    }
    int64_t found = 0;
    for (int64_t i = 0; i < total; i++) {
        char *key =
            key_of(types[i], ids->numbers != NULL ? (Id){.number = ids->numbers[i]}
                                                  : (Id){.text = strings_at(&ids->strings, i)});
        own_rows[i] = id_table_find(&keys, (Id){.text = key});
        found += own_rows[i] >= 0;
        free(key);
    }
    id_table_free(&keys);
    free(model_types);
    return found;
}

Status embeddings_read_model(const Embeddings *embeddings, const Device *device, H5File *file,
                             const Schema *trained, int64_t *unknown) {
    const RankGraph *graph = embeddings->graph;
    H5Shape shape;
    TRY(h5_describe(file, WEIGHT, NULL, &shape));
    int64_t total = shape.dims[0];
    TRY(h5_expect(file, "node_id", H5_VECTOR(total)));
    NodeIds ids = {0};
    int32_t *types = NEW_ZEROED(int32_t, total), *own_rows = memory_unset_indices(total);
    Status status = node_ids_read(file, total, &ids);
    if (status == STATUS_OK && graph->set.schema.node_types > 0)
        status = h5_read(file, TYPES, H5_I32, H5_VECTOR(total), types);
    if (status == STATUS_OK) {
        *unknown =
            embeddings->values.rows - match_rows(embeddings, trained, &ids, types, total, own_rows);
        ops_zero(device, embeddings->values);
        status = read_rows(device, embeddings->values, file, WEIGHT, own_rows, total);
    }
    node_ids_free(&ids);
    free(types);
    free(own_rows);
    return status;
}
