#include "train/predict/predict_stream.h"

#include <math.h>
#include <string.h>

#include "base/csv.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "train/comm/comm.h"
#include "train/task/task.h"

/* Rank 0 takes in and writes about this much at a time. */
enum { WINDOW_BYTES = 1 << 22 };

/* A node on its way to rank 0. Its values are the logits and the embedding. After them comes its id
 * where that is text, with a NUL and padding. */
typedef struct {
    int64_t number;
    int32_t index; /* in the dataset */
    int32_t type;
    int64_t bytes; /* of all this */
    float values[];
} Record;

typedef struct {
    const PredictedRows *rows;
    PredictionLayout layout;
    PredictionWriter *writer; /* on rank 0 */
    int64_t values;           /* in a record */
    int64_t *queue;           /* the wanted nodes, rising: dataset index above, node below */
    int64_t queued;
    char *records; /* this rank's, of one window */
    int64_t size, capacity;
} Stream;

static int32_t node_of(int64_t queued) {
    return (int32_t)(queued & INT32_MAX);
}

static const char *text_id(const NodeIds *ids, int32_t node) {
    return ids->strings.count > 0 ? strings_at(&ids->strings, node) : "";
}

static int rising(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void line_up(Stream *stream) {
    const PredictedRows *rows = stream->rows;
    const Shard *shard = &rows->graph->shard;
    const PredictRequest *request = rows->request;
    enum { ID_BYTES, NEEDS_MARK };
    double most[] = {[ID_BYTES] = 0, [NEEDS_MARK] = csv_needs_mark(&rows->ids->strings)};
    stream->queue = NEW_ARRAY(int64_t, shard->nodes);
    for (int32_t node = 0; node < shard->nodes; node++) {
        if (!rows->wanted[node])
            continue;
        stream->queue[stream->queued++] = (int64_t)shard->dataset_index[node] << 32 | node;
        most[ID_BYTES] = fmax(most[ID_BYTES], (double)strlen(text_id(rows->ids, node)));
    }
    qsort(stream->queue, (size_t)stream->queued, sizeof *stream->queue, rising);
    comm_max_numbers(most, COUNT_OF(most));
    stream->values = rows->logits.columns + rows->hidden.columns;
    stream->layout = (PredictionLayout){.format = request->format,
                                        .raw_text = request->raw_text,
                                        .trained = &request->card->schema,
                                        .decoder = &task_of(&request->card->schema)->decoder,
                                        .thresholds = request->card->thresholds,
                                        .top_k = narrow_i32(request->top_k),
                                        .embedding_width = narrow_i32(rows->hidden.columns),
                                        .set = &rows->graph->set,
                                        .classified_types = rows->classified_types,
                                        .rows = stream->queued,
                                        .id_bytes = (int64_t)most[ID_BYTES],
                                        .ids_need_mark = most[NEEDS_MARK] > 0};
    comm_sum_integers(&stream->layout.rows, 1);
}

/* Some rows of a tensor as floats on the host, which the caller frees. */
static float *fetch(const Device *device, Tensor tensor, const int32_t *rows, int64_t count) {
    float *values = NEW_ARRAY(float, count *tensor.columns);
    if (count == 0 || !tensor_present(tensor))
        return values;
    RowPairs pairs = {.count = count,
                      .from = device_tensor_from(device, tensor_packed(TYPE_I32, count, 1), rows)};
    Tensor picked = device_tensor(device, tensor_padded(tensor.type, count, tensor.columns));
    ops_copy_rows(device, picked, tensor, &pairs);
    device_download(device, values, picked);
    device_free(device, &picked);
    device_free(device, &pairs.from);
    return values;
}

static int64_t record_bytes(const Stream *stream, int64_t id_bytes) {
    return round_up((int64_t)sizeof(Record) + stream->values * (int64_t)sizeof(float) + id_bytes +
                        1,
                    _Alignof(Record));
}

/* Leaves the values to the caller. */
static Record *add_record(Stream *stream, int32_t node) {
    const Shard *shard = &stream->rows->graph->shard;
    const NodeIds *ids = stream->rows->ids;
    const char *text = text_id(ids, node);
    int64_t bytes = record_bytes(stream, (int64_t)strlen(text));
    stream->records = memory_reserve(stream->records, &stream->capacity, stream->size + bytes, 1);
    Record *record = memset(stream->records + stream->size, 0, (size_t)bytes);
    stream->size += bytes;
    record->index = shard->dataset_index[node];
    record->number = ids->numbers != NULL ? ids->numbers[node] : record->index;
    record->type = shard->node_types != NULL ? shard->node_types[node] : 0;
    record->bytes = bytes;
    memcpy(record->values + stream->values, text, strlen(text) + 1);
    return record;
}

static void pack(Stream *stream, const int64_t *queue, int64_t count) {
    const PredictedRows *rows = stream->rows;
    int32_t *places = NEW_ARRAY(int32_t, count);
    for (int64_t i = 0; i < count; i++)
        places[i] = rows->row[node_of(queue[i])];
    float *logits = fetch(rows->device, rows->logits, places, count);
    float *hidden = fetch(rows->device, rows->hidden, places, count);
    size_t classes = rows->logits.columns, width = rows->hidden.columns;
    stream->size = 0;
    for (int64_t i = 0; i < count; i++) {
        Record *record = add_record(stream, node_of(queue[i]));
        memcpy(record->values, logits + i * classes, classes * sizeof(float));
        memcpy(record->values + classes, hidden + i * width, width * sizeof(float));
    }
    free(hidden);
    free(logits);
    free(places);
}

static Status check_finite(const Stream *stream, const PredictedNode *node) {
    bool finite = true;
    for (int64_t i = 0; i < stream->values; i++)
        finite &= isfinite(node->logits[i]) != 0;
    if (finite)
        return STATUS_OK;
    char *id = *node->text != '\0' ? text_format("'%.80s'", node->text)
                                   : text_format("%lld", (long long)node->number);
    Status status = FAIL_RUN("%s: the logits of node %s overflow; its features or its neighbours' "
                             "are far larger than those that the model was trained on",
                             stream->rows->request->data_name, id);
    free(id);
    return status;
}

/* The records are of nodes with the dataset indices [first, first + span). */
static Status write_window(const Stream *stream, int64_t first, int64_t span, const char *records,
                           int64_t size) {
    PredictedNode *nodes = NEW_ZEROED(PredictedNode, span);
    Status status = STATUS_OK;
    for (int64_t at = 0; at < size && status == STATUS_OK;) {
        const Record *record = (const void *)(records + at);
        PredictedNode *node = &nodes[record->index - first];
        bool is_repeated = node->logits != NULL;
        *node = (PredictedNode){
            record->index,          record->number, (const char *)(record->values + stream->values),
            (uint16_t)record->type, record->values, record->values + stream->rows->logits.columns};
        status = is_repeated
                     ? FAIL_INPUT("%s: its parts do not hold each node once; partition again",
                                  stream->rows->request->data_name)
                     : check_finite(stream, node);
        at += record->bytes;
    }
    int64_t count = 0;
    for (int64_t i = 0; i < span; i++)
        if (nodes[i].logits != NULL)
            nodes[count++] = nodes[i];
    if (status == STATUS_OK)
        status = predictions_add(stream->writer, nodes, count);
    free(nodes);
    return status;
}

static Status send_windows(Stream *stream) {
    int ranks = comm_size();
    int64_t *received = NEW_ZEROED(int64_t, ranks + 1);
    int64_t nodes = stream->layout.set->nodes, next = 0;
    int64_t span = divide_up(WINDOW_BYTES, record_bytes(stream, stream->layout.id_bytes));
    Status status = STATUS_OK;
    progress_begin("writing predictions", nodes);
    for (int64_t first = 0; first < nodes && status == STATUS_OK; first += span) {
        int64_t start = next, end = min_i64(first + span, nodes);
        while (next < stream->queued && stream->queue[next] >> 32 < end)
            next++;
        pack(stream, stream->queue + start, next - start);
        char *records = comm_collect_rows(stream->records, stream->size, 1, received);
        if (comm_rank() == 0)
            status = write_window(stream, first, end - first, records, received[ranks]);
        free(records);
        status = comm_agree(status);
        progress_update(end, NULL);
    }
    progress_end();
    free(received);
    return status;
}

Status predict_stream(const PredictedRows *rows, const char *path) {
    Stream stream = {.rows = rows, .records = NEW_ARRAY(char, 0)};
    line_up(&stream);
    Status status = comm_agree(
        comm_rank() == 0 ? predictions_begin(path, &stream.layout, &stream.writer) : STATUS_OK);
    if (status == STATUS_OK)
        status = send_windows(&stream);
    status = comm_agree(predictions_finish(stream.writer, status));
    free(stream.records);
    free(stream.queue);
    return status;
}
