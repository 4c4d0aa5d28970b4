/* Each rank sorts its own nodes. The ranks then merge their lists a window at a time. */
#include "train/predict/predict_stream.h"

#include <math.h>
#include <string.h>

#include "base/csv.h"
#include "base/floats.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "train/comm/comm.h"
#include "train/task/task.h"

/* Rank 0 takes in and writes about this much at a time. */
enum { WINDOW_BYTES = 1 << 22 };

/* Decides a node's place in the file: the highest score first, and then the lowest index. */
typedef struct {
    double score;
    int32_t index; /* in the dataset */
    int32_t node;  /* in the shard */
} Key;

static const Key LAST_KEY = {-INFINITY, INT32_MAX, 0};

/* A node on its way to rank 0. Its values are the logits and the embedding. After them come its row
 * of known labels, and its id where that is text, with a NUL and padding. */
typedef struct {
    Key key;
    int64_t number;
    int64_t bytes; /* of all this */
    uint16_t type, split;
    float values[];
} Record;

typedef struct {
    const PredictedRows *rows;
    PredictionLayout layout;
    PredictionWriter *writer;    /* on rank 0 */
    int64_t values, label_bytes; /* in a record */
    Key *queue;                  /* the wanted nodes, in order */
    int64_t queued;
    char *records; /* this rank's, of one window */
    int64_t size, capacity;
} Stream;

static const char *text_id(const NodeIds *ids, int32_t node) {
    return ids->strings.count > 0 ? strings_at(&ids->strings, node) : "";
}

static uint16_t type_of(const Shard *shard, int32_t node) {
    return shard->node_types != NULL ? shard->node_types[node] : 0;
}

static int by_key(const void *left, const void *right) {
    const Key *a = left, *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* A rank often has its nodes in the file's order already. */
static void sort_items(void *items, int64_t count, size_t size,
                       int (*compare)(const void *, const void *)) {
    const char *bytes = items;
    int64_t sorted = 1;
    while (sorted < count && compare(bytes + (sorted - 1) * size, bytes + sorted * size) <= 0)
        sorted++;
    if (sorted < count)
        qsort(items, (size_t)count, size, compare);
}

/* The caller frees the result. */
static float *fetch(const Stream *stream, const Key *keys, int64_t count) {
    int32_t *nodes = NEW_ARRAY(int32_t, count);
    for (int64_t i = 0; i < count; i++)
        nodes[i] = keys[i].node;
    float *values = output_rows_fetch(stream->rows->outputs, nodes, count);
    free(nodes);
    return values;
}

static bool are_finite(const Stream *stream, const float *values) {
    return floats_find_not_finite(values, stream->values) == stream->values;
}

/* A node that has overflowed comes first, so that no limit hides it. */
static double score_of(const Stream *stream, int32_t node, const float *values) {
    const PredictedRows *rows = stream->rows;
    if (!are_finite(stream, values))
        return INFINITY;
    if (!rows->classified_types[type_of(&rows->graph->shard, node)])
        return -INFINITY;
    return logits_log_odds(values, rows->request->sort_class, stream->layout.trained);
}

static void score_queue(Stream *stream) {
    int64_t window = output_rows_window(stream->rows->outputs);
    for (int64_t first = 0; first < stream->queued; first += window) {
        int64_t count = min_i64(window, stream->queued - first);
        Key *keys = stream->queue + first;
        float *values = fetch(stream, keys, count);
        for (int64_t i = 0; i < count; i++)
            keys[i].score = score_of(stream, keys[i].node, values + i * stream->values);
        free(values);
    }
}

static void lay_out(Stream *stream) {
    const PredictedRows *rows = stream->rows;
    const PredictRequest *request = rows->request;
    const PartSet *set = &rows->graph->set;
    enum { ID_BYTES, NEEDS_MARK };
    double most[] = {[ID_BYTES] = 0, [NEEDS_MARK] = csv_needs_mark(&rows->ids->strings)};
    int64_t count = 0;
    for (int32_t node = 0; node < rows->graph->shard.nodes; node++) {
        if (!rows->wanted[node])
            continue;
        count++;
        most[ID_BYTES] = fmax(most[ID_BYTES], (double)strlen(text_id(rows->ids, node)));
    }
    comm_max_numbers(most, COUNT_OF(most));
    comm_sum_integers(&count, 1);
    stream->values = rows->outputs->classes + rows->outputs->width;
    stream->label_bytes = schema_label_bytes(&set->schema);
    stream->layout =
        (PredictionLayout){.format = request->format,
                           .raw_text = request->raw_text,
                           .trained = &request->card->schema,
                           .decoder = &task_of(&request->card->schema)->decoder,
                           .thresholds = rows->thresholds,
                           .top_k = narrow_i32(request->top_k),
                           .embedding_width = narrow_i32(rows->outputs->width),
                           .set = set,
                           .classified_types = rows->classified_types,
                           .has_split = parts_have_split(set),
                           .is_sorted = request->sort_class != NOT_SORTED,
                           .rows = request->limit > 0 ? min_i64(request->limit, count) : count,
                           .id_bytes = (int64_t)most[ID_BYTES],
                           .ids_need_mark = most[NEEDS_MARK] > 0};
}

static void line_up(Stream *stream) {
    const Shard *shard = &stream->rows->graph->shard;
    stream->queue = NEW_ARRAY(Key, shard->nodes);
    for (int32_t node = 0; node < shard->nodes; node++)
        if (stream->rows->wanted[node])
            stream->queue[stream->queued++] = (Key){0, shard->dataset_index[node], node};
    if (stream->layout.is_sorted)
        score_queue(stream);
    sort_items(stream->queue, stream->queued, sizeof *stream->queue, by_key);
    stream->queued = min_i64(stream->queued, stream->layout.rows);
}

static int64_t record_bytes(const Stream *stream, int64_t id_bytes) {
    return round_up((int64_t)sizeof(Record) + stream->values * (int64_t)sizeof(float) +
                        stream->label_bytes + id_bytes + 1,
                    _Alignof(Record));
}

static void add_record(Stream *stream, Key key, const float *values) {
    const RankGraph *graph = stream->rows->graph;
    const NodeIds *ids = stream->rows->ids;
    const char *text = text_id(ids, key.node);
    int64_t bytes = record_bytes(stream, (int64_t)strlen(text));
    stream->records = memory_reserve(stream->records, &stream->capacity, stream->size + bytes, 1);
    Record *record = memset(stream->records + stream->size, 0, (size_t)bytes);
    stream->size += bytes;
    record->key = key;
    record->number = ids->numbers != NULL ? ids->numbers[key.node] : key.index;
    record->bytes = bytes;
    record->type = type_of(&graph->shard, key.node);
    record->split = graph->shard.split[key.node];
    char *end = mempcpy(record->values, values, (size_t)stream->values * sizeof(float));
    if (stream->label_bytes > 0)
        end = mempcpy(end, schema_label_row(&graph->set.schema, graph->shard.labels, key.node),
                      (size_t)stream->label_bytes);
    memcpy(end, text, strlen(text) + 1);
}

static void pack(Stream *stream, const Key *keys, int64_t count) {
    float *values = fetch(stream, keys, count);
    stream->size = 0;
    for (int64_t i = 0; i < count; i++)
        add_record(stream, keys[i], values + i * stream->values);
    free(values);
}

static PredictedNode unpack(const Stream *stream, const Record *record) {
    const char *label = (const char *)(record->values + stream->values);
    return (PredictedNode){.index = record->key.index,
                           .number = record->number,
                           .text = label + stream->label_bytes,
                           .type = record->type,
                           .split = (Split)record->split,
                           .label = label,
                           .logits = record->values,
                           .embedding = record->values + stream->rows->outputs->classes};
}

static Status check_finite(const Stream *stream, const PredictedNode *node) {
    if (are_finite(stream, node->logits))
        return STATUS_OK;
    char *id = *node->text != '\0' ? text_format("'%.80s'", node->text)
                                   : text_format("%lld", (long long)node->number);
    Status status =
        FAIL_RUN("%s: the %s of node %s overflow; its features or its neighbours' "
                 "are far larger than those that the model was trained on",
                 stream->rows->request->data_name,
                 schema_is_regression(stream->layout.trained) ? "predictions" : "logits", id);
    free(id);
    return status;
}

static int by_record(const void *left, const void *right) {
    return by_key(&(*(const Record *const *)left)->key, &(*(const Record *const *)right)->key);
}

/* Writes the first `most` of the records, by their keys. */
static Status write_window(const Stream *stream, const char *bytes, int64_t count, int64_t most) {
    const Record **records = NEW_ARRAY(const Record *, count);
    for (int64_t i = 0; i < count; bytes += records[i++]->bytes)
        records[i] = (const void *)bytes;
    sort_items((void *)records, count, sizeof(const Record *), by_record);
    count = min_i64(count, most);
    PredictedNode *nodes = NEW_ARRAY(PredictedNode, count);
    Status status = STATUS_OK;
    for (int64_t i = 0; i < count && status == STATUS_OK; i++) {
        nodes[i] = unpack(stream, records[i]);
        status = i > 0 && nodes[i].index == nodes[i - 1].index
                     ? FAIL_INPUT("%s: its parts do not hold each node once; partition again",
                                  stream->rows->request->data_name)
                     : check_finite(stream, &nodes[i]);
    }
    if (status == STATUS_OK)
        status = predictions_add(stream->writer, nodes, count);
    free(nodes);
    free((void *)records);
    return status;
}

/* Each rank offers its next `share` nodes. The window ends with the first offer to run out, since
 * that rank's next node may come before the others'. Returns where it ends in this rank's queue. */
static int64_t end_of_window(const Stream *stream, int64_t start, int64_t share) {
    Key own = start + share < stream->queued ? stream->queue[start + share - 1] : LAST_KEY;
    Key *offers = NEW_ARRAY(Key, comm_size()), last = LAST_KEY;
    comm_all_gather(&own, sizeof own, offers);
    for (int rank = 0; rank < comm_size(); rank++)
        last = by_key(&offers[rank], &last) < 0 ? offers[rank] : last;
    free(offers);
    int64_t end = start;
    while (end < stream->queued && by_key(&stream->queue[end], &last) <= 0)
        end++;
    return end;
}

static Status send_windows(Stream *stream) {
    int ranks = comm_size();
    int64_t *received = NEW_ZEROED(int64_t, ranks + 1), rows = stream->layout.rows;
    int64_t share = divide_up(WINDOW_BYTES, ranks * record_bytes(stream, stream->layout.id_bytes));
    Status status = STATUS_OK;
    progress_begin("writing predictions", rows);
    for (int64_t start = 0, written = 0; written < rows && status == STATUS_OK;) {
        int64_t end = end_of_window(stream, start, share), count = end - start;
        pack(stream, stream->queue + start, count);
        comm_sum_integers(&count, 1);
        char *records = comm_collect_rows(stream->records, stream->size, 1, received);
        if (comm_rank() == 0)
            status = write_window(stream, records, count, rows - written);
        free(records);
        status = comm_agree(status);
        start = end;
        written = min_i64(written + count, rows);
        progress_update(written, NULL);
    }
    progress_end();
    free(received);
    return status;
}

Status predict_stream(const PredictedRows *rows, const char *path) {
    Stream stream = {.rows = rows, .records = NEW_ARRAY(char, 0)};
    lay_out(&stream);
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
