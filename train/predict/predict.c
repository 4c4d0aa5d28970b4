#include "train/predict/predict.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/predict/predict_choice.h"
#include "train/predict/predict_match.h"
#include "train/predict/predict_model.h"
#include "train/predict/predict_stream.h"

struct Predictor {
    LoadedModel first; /* its graph has the nodes that are written */
    NodeIds ids;
    bool *classified_types;
    bool *wanted; /* [the shard's nodes] */
    /* Of several models: the means so far. */
    int64_t averaged;
    OutputRows mean;
    float *thresholds; /* or NULL */
};

static int64_t count_wanted(const Predictor *predictor) {
    int64_t count = 0;
    for (int32_t node = 0; node < predictor->first.graph.shard.nodes; node++)
        count += predictor->wanted[node];
    return count;
}

static void tell_share(const Predictor *predictor) {
    const LoadedModel *first = &predictor->first;
    int64_t counts[2] = {count_wanted(predictor), first->plan.order.count};
    int64_t nodes = first->graph.set.nodes;
    comm_sum_integers(counts, COUNT_OF(counts));
    if (counts[0] < nodes)
        log_info("predicting %s of %s nodes, from the inputs of %s", text_count(counts[0]).text,
                 text_count(nodes).text, text_count(counts[1]).text);
}

Status predictor_new(Engine *engine, const PredictRequest *request, Predictor **made) {
    Predictor *predictor = *made = NEW_ZEROED(Predictor, 1);
    const RankGraph *graph = &predictor->first.graph;
    TRY(loaded_model_open(&predictor->first, engine, request));
    TRY(comm_agree(shard_read_ids(&graph->set, &graph->shard, &predictor->ids)));
    predictor->classified_types = predict_match_classified(request->card, &graph->set.schema);
    predictor->wanted = NEW_ARRAY(bool, graph->shard.nodes);
    TRY(predict_choose(request, graph, &predictor->ids, predictor->classified_types,
                       predictor->wanted));
    TRY(loaded_model_prepare(&predictor->first, predictor->wanted));
    tell_share(predictor);
    const ModelCard *card = request->card;
    if (card->thresholds != NULL)
        predictor->thresholds = memory_copy(card->thresholds, card->schema.classes, sizeof(float));
    predictor->averaged = 1;
    return STATUS_OK;
}

/* Thresholds are logits too, and are zeros where a model has none. */
static void average_thresholds(Predictor *predictor, const ModelCard *card) {
    if (predictor->thresholds == NULL && card->thresholds == NULL)
        return;
    float *zeros = NEW_ZEROED(float, card->schema.classes);
    if (predictor->thresholds == NULL)
        predictor->thresholds = NEW_ZEROED(float, card->schema.classes);
    logits_average(predictor->thresholds, card->thresholds != NULL ? card->thresholds : zeros, 1,
                   predictor->averaged, &card->schema);
    free(zeros);
}

static Status run_other(Predictor *predictor, const PredictRequest *request, LoadedModel *other,
                        OutputRows *rows) {
    TRY(loaded_model_open(other, predictor->first.engine, request));
    TRY(comm_agree(
        other->graph.shard.nodes == predictor->first.graph.shard.nodes
            ? STATUS_OK
            : FAIL_RUN("%s changed while it was read; predict again", request->data_name)));
    TRY(loaded_model_prepare(other, predictor->wanted));
    return loaded_model_keep(other, rows);
}

Status predictor_add(Predictor *predictor, const PredictRequest *request) {
    REQUIRE(!request->embeddings);
    if (predictor->averaged == 1) {
        TRY(loaded_model_keep(&predictor->first, &predictor->mean));
        loaded_model_unload(&predictor->first);
    }
    LoadedModel other;
    OutputRows rows = {0};
    Status status = run_other(predictor, request, &other, &rows);
    if (status == STATUS_OK) {
        logits_average(predictor->mean.kept, rows.kept, count_wanted(predictor),
                       predictor->averaged, &request->card->schema);
        average_thresholds(predictor, request->card);
        predictor->averaged++;
    }
    output_rows_free(&rows);
    loaded_model_free(&other);
    return status;
}

typedef struct {
    const Predictor *predictor;
    const char *path;
} Writing;

static Status write_rows(void *context, const OutputRows *outputs) {
    const Writing *writing = context;
    const Predictor *predictor = writing->predictor;
    return predict_stream(&(PredictedRows){.request = predictor->first.request,
                                           .graph = &predictor->first.graph,
                                           .ids = &predictor->ids,
                                           .classified_types = predictor->classified_types,
                                           .thresholds = predictor->thresholds,
                                           .wanted = predictor->wanted,
                                           .outputs = outputs},
                          writing->path);
}

Status predictor_write(Predictor *predictor, const char *path) {
    Writing writing = {predictor, path};
    return predictor->averaged > 1 ? write_rows(&writing, &predictor->mean)
                                   : loaded_model_run(&predictor->first, write_rows, &writing);
}

void predictor_free(Predictor *predictor) {
    if (predictor == NULL)
        return;
    node_ids_free(&predictor->ids);
    free(predictor->classified_types);
    free(predictor->wanted);
    output_rows_free(&predictor->mean);
    free(predictor->thresholds);
    loaded_model_free(&predictor->first);
    free(predictor);
}
