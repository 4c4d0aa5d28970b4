/* Embeddings in checkpoints and models. */
#include "train/input/embeddings.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/id_table.h"
#include "kernels/ops.h"
#include "train/comm/comm.h"

static const char TYPES[] = "node_type";

/* The ids of a model are read this many at a time. */
enum { ID_WINDOW = 1 << 16 };

/* Writing */

/* Brings `size` bytes from each rank to rank 0. The caller frees the result. */
static void *collect(const void *bytes, int64_t size, int64_t *all_size) {
    int64_t *starts = NEW_ARRAY(int64_t, comm_size() + 1);
    void *all = comm_collect_rows(bytes, size, 1, starts);
    *all_size = starts[comm_size()];
    free(starts);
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
    int64_t total = embeddings->total, window = min_i64(embeddings_window(embeddings), total);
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

int64_t embeddings_file_bytes(const Embeddings *embeddings, int64_t rows, int64_t width) {
    enum { TEXT_BYTES = 64 }; /* of an id, whose length no manifest has */
    const RankGraph *graph = embeddings->graph;
    int64_t total = embeddings->total, text = graph->set.id_kind == IDS_STRINGS ? TEXT_BYTES : 0;
    int64_t label = (int64_t)sizeof(Label) + text, id = OFFSET_BYTES + text;
    int64_t window = min_i64(EMBEDDINGS_WINDOW_VALUES + width, total * width) * FLOAT_BYTES;
    return counts_type_nodes(&graph->counts, -1) * id + 2 * window + rows * label +
           total * (INDEX_BYTES + (graph->counts.rank == 0 ? label + id : 0));
}

Status embeddings_write_by_id(const Embeddings *embeddings, const Device *device, H5File *file,
                              const char *name, Status status) {
    const RankGraph *graph = embeddings->graph;
    status = embeddings_write(embeddings, device, embeddings->best, file, name, status);
    TRY(comm_agree(status));
    int64_t rows = embeddings->values.rows, size = 0;
    Label *own = NEW_ZEROED(Label, rows);
    StringList texts = {0};
    for (int64_t row = 0; row < rows; row++) {
        Id id = id_of(embeddings, row);
        if (id.text != NULL)
            strings_append(&texts, id.text, strlen(id.text));
        const uint16_t *types = graph->shard.node_types;
        own[row] = (Label){.number = id.number,
                           .text_bytes = id.text != NULL ? (int64_t)strlen(id.text) + 1 : 0,
                           .position = embeddings->positions[row],
                           .type = types != NULL ? types[embeddings->nodes[row]] : 0};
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
static Status read_rows(const Embeddings *embeddings, const Device *device, Tensor rows,
                        H5File *file, const char *name, const int32_t *own_rows, int64_t total) {
    TRY(h5_expect(file, name, H5_MATRIX(total, rows.columns)));
    int64_t width = rows.columns, window = min_i64(embeddings_window(embeddings), total);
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
    Status status = read_rows(embeddings, device, rows, file, name, own_rows, embeddings->total);
    free(own_rows);
    return status;
}

static IdTable own_keys(const Embeddings *embeddings, const Schema *trained) {
    IdTable keys = {0};
    const Schema *schema = &embeddings->graph->set.schema;
    int32_t *model_types = NEW_ARRAY(int32_t, schema->node_types);
    for (int32_t type = 0; type < schema->node_types; type++) {
        /* A type that the model lacks matches nothing, and its ids still count within it. */
        int32_t known = schema_match_type(schema, type, trained);
        model_types[type] = known >= 0 ? known : MAX_TYPES + type;
    }
    const uint16_t *own_types = embeddings->graph->shard.node_types;
    for (int32_t row = 0; row < embeddings->values.rows; row++) {
        int32_t type = own_types != NULL         ? model_types[own_types[embeddings->nodes[row]]]
                       : trained->node_types > 0 ? MAX_TYPES
                                                 : 0;
        char *key = id_key(type, id_of(embeddings, row));
        REQUIRE(id_table_add(&keys, (Id){.text = key}) == row);
        free(key);
    }
    free(model_types);
    return keys;
}

/* Sets own_rows[count] for the model's rows from `first` on. */
static Status match_rows(const IdTable *keys, H5File *file, bool typed, int64_t first,
                         int64_t count, int32_t *own_rows) {
    H5Type kind = H5_I64;
    TRY(h5_describe(file, "node_id", &kind, NULL));
    H5Box box = {{first}, H5_VECTOR(count)};
    StringList texts = {0};
    int64_t *numbers = NEW_ZEROED(int64_t, count);
    int32_t *types = NEW_ZEROED(int32_t, count);
    Status status = kind == H5_STRING ? h5_read_strings_at(file, "node_id", first, count, &texts)
                                      : h5_read_box(file, "node_id", H5_I64, box, numbers);
    if (status == STATUS_OK && typed)
        status = h5_read_box(file, TYPES, H5_I32, box, types);
    for (int64_t i = 0; i < count && status == STATUS_OK; i++) {
        char *key =
            id_key(types[i], (Id){kind == H5_STRING ? strings_at(&texts, i) : NULL, numbers[i]});
        own_rows[i] = id_table_find(keys, (Id){.text = key});
        free(key);
    }
    strings_free(&texts);
    free(numbers);
    free(types);
    return status;
}

Status embeddings_read_by_id(const Embeddings *embeddings, const Device *device, H5File *file,
                             const char *name, const Schema *trained, int64_t *unknown) {
    H5Shape shape;
    TRY(h5_describe(file, name, NULL, &shape));
    int64_t total = shape.dims[0];
    TRY(h5_expect(file, "node_id", H5_VECTOR(total)));
    bool typed = trained->node_types > 0;
    if (typed)
        TRY(h5_expect(file, TYPES, H5_VECTOR(total)));
    IdTable keys = own_keys(embeddings, trained);
    int32_t *own_rows = memory_unset_indices(total);
    Status status = STATUS_OK;
    for (int64_t first = 0; first < total && status == STATUS_OK; first += ID_WINDOW)
        status = match_rows(&keys, file, typed, first, min_i64(ID_WINDOW, total - first),
                            own_rows + first);
    id_table_free(&keys);
    *unknown = embeddings->values.rows;
    for (int64_t i = 0; i < total; i++)
        *unknown -= own_rows[i] >= 0;
    if (status == STATUS_OK) {
        ops_zero(device, embeddings->values);
        status = read_rows(embeddings, device, embeddings->values, file, name, own_rows, total);
    }
    free(own_rows);
    return status;
}
