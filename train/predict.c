#include "train/predict.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "train/comm.h"
#include "train/network.h"
#include "train/predict_match.h"
#include "train/sweep.h"

/* Rank 0 takes in and writes about this many logits at a time. */
enum { WINDOW_FLOATS = 1 << 20 };

struct Predictor {
    Engine *engine;
    const PredictRequest *request;
    RankGraph graph;
    Model model;
    Plan plan;
    Inputs inputs;
    Ledger ledger;
    float *logits; /* [the shard's nodes, classes] */
    NodeIds ids;
};

static Status open_inputs(Predictor *predictor) {
    const PredictRequest *request = predictor->request;
    const Embeddings *embeddings = &predictor->inputs.embeddings;
    TRY(inputs_open(
        &predictor->inputs, predictor->engine, &predictor->model, &predictor->graph,
        &request->card->scaling,
        &(InputRequest){.on_host = request->on_host, .trained = &request->card->schema}));
    return embeddings_exist(embeddings)
               ? model_file_load_embeddings(request->model_path, embeddings,
                                            &predictor->engine->device)
               : STATUS_OK;
}

static void forward_pass(void *context) {
    Predictor *predictor = context;
    Tensor logits =
        network_forward(&(Network){.engine = predictor->engine, .plan = &predictor->plan});
    device_download(&predictor->engine->device, predictor->logits, logits);
    engine_give(predictor->engine, logits);
}

static const PlanRequest ALL_NODES = {.name = "prediction"};

static Status predict_at_once(Predictor *predictor) {
    Engine *engine = predictor->engine;
    plan_build(&predictor->plan, engine, &predictor->model, &predictor->graph, &ALL_NODES, NULL);
    shard_free_edges(&predictor->graph.shard);
    if (predictor->model.has_plain_input) {
        TRY(plan_load_features(&predictor->plan, engine, &predictor->graph,
                               &predictor->request->card->scaling));
    } else {
        TRY(open_inputs(predictor));
        plan_take_inputs(&predictor->plan, &engine->device, &predictor->inputs);
    }
    engine_rehearse(engine, &predictor->ledger, forward_pass, predictor);
    engine_run(engine, &predictor->ledger, forward_pass, predictor);
    return STATUS_OK;
}

static Status predict_in_chunks(Predictor *predictor) {
    TRY(open_inputs(predictor));
    plan_choose_rows(&predictor->plan, &predictor->model, &predictor->graph, &ALL_NODES);
    BatchSource source =
        batch_source_make(&predictor->model, &predictor->graph, &predictor->inputs, NULL, false);
    urn_hand_to(&source.urn, &predictor->engine->device);
    Sweep *sweep = sweep_new(predictor->engine, &source, &predictor->plan, INT32_MAX);
    sweep_run(sweep, 0);
    device_download(&predictor->engine->device, predictor->logits, sweep_logits(sweep));
    sweep_free(sweep);
    batch_source_free(&source);
    return STATUS_OK;
}

Status predictor_new(Engine *engine, const PredictRequest *request, Predictor **made) {
    Predictor *predictor = *made = NEW_ARRAY(Predictor, 1);
    *predictor = (Predictor){.engine = engine, .request = request};
    const ModelCard *card = request->card;
    RankGraph *graph = &predictor->graph;
    TRY(rank_graph_load(graph, request->parts_path));
    TRY(predict_match(request, graph));
    rank_graph_notice_unused_weights(graph, &card->spec);
    model_build(&predictor->model, &engine->device, &card->spec, &card->schema);
    TRY(model_file_load(request->model_path, &predictor->model, &engine->device));
    TRY(comm_agree(shard_read_ids(&graph->set, &graph->shard, &predictor->ids)));

    int64_t count = (int64_t)graph->shard.nodes * card->schema.classes;
    predictor->logits = NEW_ARRAY(float, count);
    TRY(request->on_host ? predict_in_chunks(predictor) : predict_at_once(predictor));

    Status status = STATUS_OK;
    for (int64_t i = 0; i < count && status == STATUS_OK; i++)
        if (!isfinite(predictor->logits[i]))
            status = FAIL_RUN(
                "%s: the logits of node %d overflow; its features or its neighbours' "
                "are far larger than those that the model was trained on",
                request->data_name,
                graph->shard.dataset_index[predictor->plan.order.node[i / card->schema.classes]]);
    return comm_agree(status);
}

/* A node on its way to rank 0: this, its logits, and its id where that is text. */
typedef struct {
    int64_t index; /* in the dataset */
    int64_t number;
    int64_t text_bytes;
    int64_t type;
} Parcel;

typedef struct {
    char *bytes;
    int64_t size, capacity;
} Buffer;

static void append(Buffer *buffer, const void *bytes, int64_t size) {
    buffer->bytes = memory_reserve(buffer->bytes, &buffer->capacity, buffer->size + size, 1);
    memcpy(buffer->bytes + buffer->size, bytes, (size_t)size);
    buffer->size += size;
}

static void pack_node(const Predictor *predictor, int32_t node, Buffer *buffer) {
    int64_t classes = predictor->request->card->schema.classes;
    const NodeIds *ids = &predictor->ids;
    const char *text = ids->strings.count > 0 ? strings_at(&ids->strings, node) : "";
    Parcel parcel = {.index = predictor->graph.shard.dataset_index[node],
                     .text_bytes = (int64_t)strlen(text) + 1};
    parcel.number = ids->numbers != NULL ? ids->numbers[node] : parcel.index;
    if (predictor->graph.shard.node_types != NULL)
        parcel.type = predictor->graph.shard.node_types[node];
    append(buffer, &parcel, sizeof parcel);
    append(buffer, predictor->logits + predictor->plan.order.row[node] * classes,
           classes * (int64_t)sizeof(float));
    append(buffer, text, parcel.text_bytes);
}

static Status write_window(const Predictor *predictor, PredictionWriter *writer, int64_t first,
                           int64_t count, const char *parcels, int64_t size) {
    int64_t classes = predictor->request->card->schema.classes;
    float *logits = NEW_ARRAY(float, count *classes);
    PredictedId *ids = NEW_ZEROED(PredictedId, count);
    int64_t arrived = 0;
    for (const char *at = parcels; at < parcels + size;) {
        Parcel parcel;
        memcpy(&parcel, at, sizeof parcel);
        at += sizeof parcel;
        int64_t row = parcel.index - first;
        memcpy(logits + row * classes, at, (size_t)classes * sizeof(float));
        at += classes * (int64_t)sizeof(float);
        arrived += ids[row].text == NULL;
        ids[row] = (PredictedId){parcel.number, at, (uint16_t)parcel.type};
        at += parcel.text_bytes;
    }
    Status status = arrived == count
                        ? predictions_add(writer, count, ids, logits)
                        : FAIL_INPUT("%s: its parts do not hold each node once; partition again",
                                     predictor->request->data_name);
    free(logits);
    free(ids);
    return status;
}

static int rising(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Sends the nodes to rank 0 in the dataset's order, a window at a time. */
static Status stream_logits(const Predictor *predictor, PredictionWriter *writer) {
    const Shard *shard = &predictor->graph.shard;
    int64_t *queue = NEW_ARRAY(int64_t, shard->nodes); /* dataset index above, node below */
    for (int32_t node = 0; node < shard->nodes; node++)
        queue[node] = (int64_t)shard->dataset_index[node] << 32 | node;
    qsort(queue, (size_t)shard->nodes, sizeof *queue, rising);

    int ranks = comm_size();
    int64_t *sent = NEW_ZEROED(int64_t, ranks + 1), *received = NEW_ZEROED(int64_t, ranks + 1);
    int64_t nodes = predictor->graph.set.nodes, next = 0;
    int64_t window = divide_up(WINDOW_FLOATS, predictor->request->card->schema.classes + 8);
    Buffer buffer = {0};
    Status status = STATUS_OK;
    progress_begin("writing predictions", nodes);
    for (int64_t first = 0; first < nodes && status == STATUS_OK; first += window) {
        int64_t count = min_i64(window, nodes - first);
        for (buffer.size = 0; next < shard->nodes && queue[next] >> 32 < first + count; next++)
            pack_node(predictor, (int32_t)(queue[next] & INT32_MAX), &buffer);
        for (int rank = 1; rank <= ranks; rank++)
            sent[rank] = buffer.size;
        char *parcels = comm_deal_rows(buffer.bytes, sent, 1, received);
        if (comm_rank() == 0)
            status = write_window(predictor, writer, first, count, parcels, received[ranks]);
        free(parcels);
        status = comm_agree(status);
        progress_update(first + count, NULL);
    }
    progress_end();
    free(buffer.bytes);
    free(sent);
    free(received);
    free(queue);
    return status;
}

Status predictor_write(const Predictor *predictor, const char *path, PredictionFormat format) {
    const PartSet *set = &predictor->graph.set;
    const ModelCard *card = predictor->request->card;
    PredictionWriter *writer = NULL;
    Status status = STATUS_OK;
    if (comm_rank() == 0)
        status = predictions_begin(path, format, &card->schema, card->thresholds, set, &writer);
    status = comm_agree(status);
    if (status == STATUS_OK)
        status = stream_logits(predictor, writer);
    return comm_agree(predictions_finish(writer, status));
}

void predictor_free(Predictor *predictor) {
    if (predictor == NULL)
        return;
    node_ids_free(&predictor->ids);
    free(predictor->logits);
    ledger_free(&predictor->ledger);
    plan_free(&predictor->plan, &predictor->engine->device);
    inputs_free(&predictor->inputs, &predictor->engine->device);
    model_free(&predictor->model, &predictor->engine->device);
    rank_graph_free(&predictor->graph);
    free(predictor);
}
