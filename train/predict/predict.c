#include "train/predict/predict.h"
#include "train/input/inputs.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/model/network.h"
#include "train/predict/predict_choice.h"
#include "train/predict/predict_match.h"
#include "train/predict/predict_stream.h"
#include "train/step/layerwise.h"

struct Predictor {
    Engine *engine;
    const PredictRequest *request;
    RankGraph graph;
    NodeIds ids;
    bool *classified_types;
    bool *wanted; /* [the shard's nodes] */
    Model model;
    Plan plan;
    Inputs inputs;
};

static Status open_inputs(Predictor *predictor) {
    const PredictRequest *request = predictor->request;
    const Embeddings *embeddings = &predictor->inputs.embeddings;
    TRY(inputs_open(
        &predictor->inputs, predictor->engine, &predictor->model.stack, &predictor->graph,
        &request->card->scaling,
        &(InputRequest){.on_host = request->on_host, .trained = &request->card->schema}));
    return embeddings_exist(embeddings)
               ? model_file_load_embeddings(request->model_path, embeddings,
                                            &predictor->engine->device)
               : STATUS_OK;
}

static Status make_plan(Predictor *predictor) {
    Engine *engine = predictor->engine;
    Plan *plan = &predictor->plan;
    PlanRequest rows = {.name = "prediction", .wanted = predictor->wanted};
    if (predictor->request->on_host) {
        plan_choose_rows(plan, &predictor->model.stack, &predictor->graph, &rows);
        return open_inputs(predictor);
    }
    TRY(plan_build(plan, engine, &predictor->model.stack, &predictor->graph, &rows, NULL));
    shard_free_edges(&predictor->graph.shard);
    if (predictor->model.has_plain_input)
        return plan_load_features(plan, engine, &predictor->graph,
                                  &predictor->request->card->scaling);
    TRY(open_inputs(predictor));
    plan_take_inputs(plan, &engine->device, &predictor->inputs);
    return STATUS_OK;
}

static void tell_share(const Predictor *predictor) {
    int64_t counts[2] = {0, predictor->plan.order.count}, nodes = predictor->graph.set.nodes;
    for (int32_t node = 0; node < predictor->graph.shard.nodes; node++)
        counts[0] += predictor->wanted[node];
    comm_sum_integers(counts, COUNT_OF(counts));
    if (counts[0] < nodes)
        log_info("predicting %s of %s nodes, from the inputs of %s", text_count(counts[0]).text,
                 text_count(nodes).text, text_count(counts[1]).text);
}

Status predictor_new(Engine *engine, const PredictRequest *request, Predictor **made) {
    Predictor *predictor = *made = NEW_ARRAY(Predictor, 1);
    *predictor = (Predictor){.engine = engine, .request = request};
    const ModelCard *card = request->card;
    RankGraph *graph = &predictor->graph;
    TRY(rank_graph_load(graph, request->parts_path));
    TRY(predict_match(request, graph));
    model_notice_unused_weights(graph, &card->spec);
    TRY(comm_agree(model_build(&predictor->model, &engine->device, &card->spec, &card->schema)));
    TRY(model_file_load(request->model_path, &predictor->model, &engine->device));
    TRY(comm_agree(shard_read_ids(&graph->set, &graph->shard, &predictor->ids)));
    predictor->classified_types = predict_match_classified(card, &graph->set.schema);
    predictor->wanted = NEW_ARRAY(bool, graph->shard.nodes);
    TRY(predict_choose(request, graph, &predictor->ids, predictor->classified_types,
                       predictor->wanted));
    TRY(make_plan(predictor));
    tell_share(predictor);
    return STATUS_OK;
}

static Status write_rows(const Predictor *predictor, const char *path, Tensor logits,
                         Tensor hidden) {
    return predict_stream(&(PredictedRows){.request = predictor->request,
                                           .device = &predictor->engine->device,
                                           .graph = &predictor->graph,
                                           .ids = &predictor->ids,
                                           .classified_types = predictor->classified_types,
                                           .wanted = predictor->wanted,
                                           .row = predictor->plan.order.row,
                                           .logits = logits,
                                           .hidden = hidden},
                          path);
}

typedef struct {
    Predictor *predictor;
    const char *path;
    Status status;
} Writing;

/* The rows are written while they are allocated here, which spares a copy of them. */
static void writing_pass(void *context) {
    Writing *writing = context;
    Predictor *predictor = writing->predictor;
    Engine *engine = predictor->engine;
    Tensor hidden = NO_TENSOR;
    Tensor logits =
        network_forward(&(Network){.engine = engine,
                                   .plan = &predictor->plan,
                                   .last_input = predictor->request->embeddings ? &hidden : NULL});
    device_wait(&engine->device);
    if (!engine->device.tracing)
        writing->status = write_rows(predictor, writing->path, logits, hidden);
    engine_give(engine, hidden);
    engine_give(engine, logits);
}

static Status write_at_once(Predictor *predictor, const char *path) {
    Writing writing = {predictor, path, STATUS_OK};
    MemoryPlan memory_plan = {0};
    engine_trace(predictor->engine, &memory_plan, writing_pass, &writing);
    writing.status = comm_agree(workspace_reserve(&predictor->engine->workspace));
    if (writing.status == STATUS_OK)
        engine_run(predictor->engine, &memory_plan, writing_pass, &writing);
    memory_plan_free(&memory_plan);
    return writing.status;
}

static Status write_from_chunks(Predictor *predictor, const char *path) {
    BatchSource source = batch_source_make(&predictor->model.stack, &predictor->graph,
                                           &predictor->inputs.stored, NULL, false);
    neighbour_sampler_use_device(&source.neighbour_sampler, &predictor->engine->device);
    Layerwise *layerwise = NULL;
    Status status = comm_agree(
        layerwise_new(predictor->engine, &source, &predictor->plan, INT32_MAX, &layerwise));
    if (status == STATUS_OK)
        status = layerwise_run(layerwise, 0);
    if (status == STATUS_OK) {
        status = write_rows(predictor, path, layerwise_logits(layerwise),
                            predictor->request->embeddings ? layerwise_last_input(layerwise)
                                                           : NO_TENSOR);
    }
    layerwise_free(layerwise);
    batch_source_free(&source);
    return status;
}

Status predictor_write(Predictor *predictor, const char *path) {
    return predictor->request->on_host ? write_from_chunks(predictor, path)
                                       : write_at_once(predictor, path);
}

void predictor_free(Predictor *predictor) {
    if (predictor == NULL)
        return;
    node_ids_free(&predictor->ids);
    free(predictor->classified_types);
    free(predictor->wanted);
    plan_free(&predictor->plan, &predictor->engine->device);
    inputs_free(&predictor->inputs, &predictor->engine->device);
    model_free(&predictor->model, &predictor->engine->device);
    rank_graph_free(&predictor->graph);
    free(predictor);
}
