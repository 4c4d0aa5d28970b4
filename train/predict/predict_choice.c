#include "train/predict/predict_choice.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/predict/predict_list.h"

static Status take_named_types(const PredictRequest *request, const Schema *data, bool *types) {
    for (int i = 0; i < request->choice.types.count; i++) {
        const char *name = request->choice.types.of[i];
        int32_t type = type_names_find(&data->node_type_names, name);
        if (data->node_types == 0)
            return FAIL_INPUT("--only-type %s: %s has no node types; leave the option out", name,
                              request->data_name);
        if (type < 0)
            return FAIL_INPUT("--only-type %s: %s has no such node type; name one such as '%s'",
                              name, request->data_name, strings_at(&data->node_type_names, 0));
        types[type] = true;
    }
    return STATUS_OK;
}

/* Unless they are asked for, nodes that have no classes are neither rows of a table of classes,
 * nor unlabelled. Sets types[node types, or 1]. */
static Status choose_types(const PredictRequest *request, const Schema *data,
                           const bool *classified, bool *types) {
    const NodeChoice *choice = &request->choice;
    if (choice->types.count > 0)
        return take_named_types(request, data, types);
    bool takes_all =
        choice->lists.count > 0 ||
        (choice->splits == 0 && (request->format == PREDICTIONS_HDF5 || request->embeddings));
    int32_t left_out = -1;
    for (int32_t type = (int32_t)max_i64(data->node_types, 1) - 1; type >= 0; type--) {
        types[type] = takes_all || classified[type];
        left_out = types[type] ? left_out : type;
    }
    if (left_out >= 0 && choice->splits == 0)
        log_notice("node types that had no labels in training, such as '%s', are left out; "
                   "--only-type chooses others",
                   strings_at(&data->node_type_names, left_out));
    return STATUS_OK;
}

static bool is_in_splits(const RankGraph *graph, int32_t node, unsigned splits) {
    if (splits == 0 || (splits >> graph->shard.split[node] & 1))
        return true;
    return (splits >> CHOICE_UNLABELLED & 1) &&
           (graph->shard.labels == NULL || rank_graph_known_labels(graph, node) == 0);
}

static Status refuse_empty_choice(const PredictRequest *request, const PartSet *set) {
    int64_t unsplit = 0;
    for (int32_t part = 0; part < set->parts; part++)
        unsplit += set->counts[part].split_nodes[SPLIT_NONE];
    const NodeChoice *choice = &request->choice;
    bool is_given = choice->lists.count > 0 || choice->splits != 0 || choice->types.count > 0;
    if (!is_given)
        return FAIL_INPUT("%s has no node of a type that %s was trained to classify; add them",
                          request->data_name, request->model_path);
    if (choice->splits != 0 && !(choice->splits >> CHOICE_UNLABELLED & 1) && unsplit == set->nodes)
        return FAIL_INPUT("--only-split: %s has no split, and predict draws none; give one, or "
                          "list the nodes with --only",
                          request->data_name);
    return FAIL_INPUT("no node of %s is left by --only, --only-split and --only-type; widen the "
                      "choice",
                      request->data_name);
}

Status predict_choose(const PredictRequest *request, const RankGraph *graph, const NodeIds *ids,
                      const bool *classified_types, bool *wanted) {
    const Shard *shard = &graph->shard;
    const Schema *data = &graph->set.schema;
    for (int32_t node = 0; node < shard->nodes; node++)
        wanted[node] = request->choice.lists.count == 0;
    if (request->choice.lists.count > 0)
        TRY(predict_mark_listed(request, graph, ids, classified_types, wanted));

    if ((request->choice.splits >> CHOICE_UNLABELLED & 1) && data->labels == LABELS_NONE)
        log_notice("--only-split unlabelled: %s has no labels, so every node is unlabelled",
                   request->data_name);
    bool *types = NEW_ZEROED(bool, max_i64(data->node_types, 1));
    Status status = choose_types(request, data, classified_types, types);
    int64_t count = 0;
    for (int32_t node = 0; node < shard->nodes; node++) {
        wanted[node] = wanted[node] && is_in_splits(graph, node, request->choice.splits) &&
                       types[shard->node_types != NULL ? shard->node_types[node] : 0];
        count += wanted[node];
    }
    free(types);
    TRY(status);
    comm_sum_integers(&count, 1);
    return count > 0 ? STATUS_OK : refuse_empty_choice(request, &graph->set);
}
