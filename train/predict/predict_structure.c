#include "train/predict/predict_structure.h"

#include <stdlib.h>

#include "base/log.h"
#include "train/input/structure_file.h"

static Status judge(const PredictRequest *request, const Structure *structure, SpectralFit fit) {
    Kinship kinship = structure_kinship(structure, fit);
    if (kinship == KINSHIP_NONE)
        return FAIL_INPUT(
            "%s %s the graph that %s was trained on, so its spectral embedding means nothing "
            "there; give the nodes the ids that they had, with their edges, or train on this "
            "graph, or train with --structure degree, which suits any graph",
            request->data_name,
            fit.compared == 0 ? "has no edge between nodes of" : "links its nodes quite unlike",
            request->model_path);
    if (kinship == KINSHIP_DISTANT)
        log_notice("the edges of %s agree only %.0f%% with the model's spectral embedding, so the "
                   "predictions may be poor; train again on this graph",
                   request->data_name, 100 * fit.agreement / structure->agreement);
    if (fit.extended > 0)
        log_info("%s nodes take their spectral embedding from their neighbours",
                 text_count(fit.extended).text);
    if (fit.unreached > 0)
        log_notice("%s nodes are not linked to any that the model's spectral embedding has, or "
                   "only from far, so they get zeros for it like isolated nodes; train again on "
                   "this graph to place them",
                   text_count(fit.unreached).text);
    return STATUS_OK;
}

static Status make_rows(Structure *structure, Embeddings *nodes, Engine *engine,
                        const PredictRequest *request, const RankGraph *graph, float **rows) {
    SpectralFit fit;
    TRY(structure_open(structure, request->card->spec.structure, &graph->shard));
    if (structure->spectrum.width > 0)
        TRY(embeddings_list_all(nodes, graph));
    TRY(structure_read(structure, nodes, request->model_path, &MODEL_FORMAT));
    TRY(structure_make_rows(structure, engine, graph, rows, &fit));
    return judge(request, structure, fit);
}

static Status add_rows(PredictedStructure *added, Engine *engine, const PredictRequest *request,
                       const RankGraph *graph) {
    Structure structure = {0};
    Embeddings nodes = {0};
    Status status = make_rows(&structure, &nodes, engine, request, graph, &added->rows);
    structure_free(&structure);
    embeddings_free(&nodes, &engine->device);
    return status;
}

Status predict_structure_add(PredictedStructure *added, Engine *engine,
                             const PredictRequest *request, RankGraph *graph) {
    int32_t width = structure_width(request->card->spec.structure);
    const ModelCard *card = request->card;
    int32_t all = model_added_width(&card->spec, &card->schema) -
                  model_mean_columns(&card->spec, &card->schema);
    added->trained = schema_widened(&card->schema, all);
    Status status = width > 0 ? add_rows(added, engine, request, graph) : STATUS_OK;
    features_widen(graph, all - width, width);
    graph->added.means = added->edge_means.of_all;
    graph->added.rows = added->rows;
    return status;
}

void predict_structure_free(PredictedStructure *added, RankGraph *graph) {
    features_narrow(graph);
    free(added->trained.type_features);
    free(added->rows);
    edge_means_free(&added->edge_means);
    *added = (PredictedStructure){0};
}
