#include "train/predict/predict_match.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset_relations.h"
#include "data/feature_names.h"
#include "data/id_table.h"
#include "data/import/as_trained.h"
#include "data/import/steps/relation_choice.h"
#include "train/input/feature_match.h"

/* Features */

static void notice_differences(const PredictRequest *request, const char *whose, FeatureSet wanted,
                               FeatureSet present, const int32_t *map, const int32_t *used_by) {
    int32_t absent = 0, first_absent = 0, first_unused = 0;
    for (int32_t i = 0; i < wanted.count; i++)
        if (map[i] == ID_ABSENT && !text_ends_with(strings_at(wanted.names, i), MISSING_ENDING) &&
            absent++ == 0)
            first_absent = i;
    if (absent > 0)
        log_notice(
            "%s has no feature%s for %d of the model's categories, first '%s', so those are 0",
            request->data_name, whose, absent, strings_at(wanted.names, first_absent));
    while (first_unused < present.count && used_by[first_unused] != ID_ABSENT)
        first_unused++;
    int32_t used = 0;
    for (int32_t column = 0; column < present.count; column++)
        used += used_by[column] != ID_ABSENT;
    if (first_unused < present.count)
        log_notice("the model uses %d of the %d features%s of %s, and not '%s'", used,
                   present.count, whose, request->data_name,
                   strings_at(present.names, first_unused));
}

/* `whose` follows the word "features" in messages: " for 'paper'", or nothing. */
static Status match_names(const PredictRequest *request, const char *whose, FeatureSet wanted,
                          FeatureSet present, int32_t *map) {
    int32_t *used_by = NEW_ARRAY(int32_t, present.count);
    int32_t lacking = feature_match_names(wanted, present, map, used_by);
    Status status = STATUS_OK;
    if (lacking >= 0)
        status = FAIL_INPUT(
            "%s has %s feature named '%s'%s, which %s was trained on; give it "
            "the same features, each once, or predict from tables that have the same columns",
            request->data_name, map[lacking] == FEATURE_REPEATED ? "more than one" : "no",
            strings_at(wanted.names, lacking), whose, request->model_path);
    if (status == STATUS_OK)
        notice_differences(request, whose, wanted, present, map, used_by);
    free(used_by);
    return status;
}

static Status match_positions(const PredictRequest *request, const char *whose, FeatureSet wanted,
                              FeatureSet present, int32_t *map) {
    bool model_names = wanted.names->count > 0, data_names = present.names->count > 0;
    if (present.count != wanted.count)
        return FAIL_INPUT(
            "%s has %d features%s, but %s was trained on %d; give it the same features%s",
            request->data_name, present.count, whose, request->model_path, wanted.count,
            present.count == 0 ? ", as with --features" : "");
    if (model_names != data_names)
        log_notice("%s does not name its features%s, so they go by position",
                   model_names ? request->data_name : request->model_path, whose);
    for (int32_t i = 0; i < wanted.count; i++)
        map[i] = i;
    return STATUS_OK;
}

/* Leaves *map NULL where the data has the model's features in their order, and no others. */
static Status match_columns(const PredictRequest *request, const char *whose, FeatureSet wanted,
                            FeatureSet present, int32_t **map) {
    bool by_name = feature_match_needs_names(wanted, present);
    *map = memory_unset_indices(wanted.all.count);
    TRY((by_name ? match_names : match_positions)(request, whose, wanted, present, *map));
    feature_match_indicators(wanted, present, *map);
    if (!by_name && wanted.all.count == wanted.count && present.all.count == present.count) {
        free(*map);
        *map = NULL;
    }
    return STATUS_OK;
}

/* A model with one set of features for all nodes takes any type that has them. */
static Status match_type(const PredictRequest *request, const Schema *data, int32_t type) {
    const Schema *trained = &request->card->schema;
    const char *name = strings_at(&data->node_type_names, type);
    int32_t known = schema_match_type(data, type, trained);
    if (known < 0 && trained->features == 0)
        return FAIL_INPUT("%s has the node type '%s', which %s does not know; leave it out",
                          request->data_name, name, request->model_path);
    char *whose = text_format(" for '%s'", name);
    Status status =
        match_columns(request, whose, feature_set_of(trained, known), feature_set_of(data, type),
                      &request->card->scaling.columns[type]);
    free(whose);
    return status;
}

static Status match_features(const PredictRequest *request, const Schema *data) {
    const Schema *trained = &request->card->schema;
    if (trained->features == 0 && (trained->node_types > 0) != (data->node_types > 0))
        return FAIL_INPUT("%s has %snode types, unlike the data that %s was trained on; import it "
                          "in the same way",
                          request->data_name, data->node_types > 0 ? "" : "no ",
                          request->model_path);
    bool by_type = data->node_types > 0 && (trained->features == 0 || data->features == 0);
    Scaling *scaling = &request->card->scaling;
    scaling->column_maps = by_type ? data->node_types : 1;
    scaling->columns = NEW_ZEROED(int32_t *, scaling->column_maps);
    if (!by_type)
        return match_columns(request, "", feature_set_of(trained, 0), feature_set_of(data, 0),
                             &scaling->columns[0]);
    for (int32_t type = 0; type < data->node_types; type++)
        TRY(match_type(request, data, type));
    return STATUS_OK;
}

/* Missing values */

/* Gives the marked gaps of one type's features the model's fills. */
static Status take_fills(const PredictRequest *request, RankGraph *graph, int32_t type) {
    Schema *data = &graph->set.schema;
    const Schema *trained = &request->card->schema;
    const Scaling *scaling = &request->card->scaling;
    const int32_t *map = scaling->columns[scaling->column_maps > 1 ? type : 0];
    TypeFeatures present = schema_type_features(data, type);
    TypeFeatures wanted = trained_type_features(
        trained, data->node_types > 0 ? strings_at(&data->node_type_names, type) : NULL);
    for (int32_t i = 0; map != NULL && i < wanted.count; i++) {
        if (map[i] < 0 || present.indicators[map[i]] < 0)
            continue;
        if (wanted.fills == NULL && request->import->missing == MISSING_ERROR)
            return FAIL_INPUT("%s has missing values in the feature '%s', and %s has none to put "
                              "there; fill them in, or give --missing mean to take them as they "
                              "were filled",
                              request->data_name,
                              present.names->count > 0 ? strings_at(present.names, map[i])
                                                       : text_count(map[i] + 1).text,
                              request->model_path);
        if (wanted.fills != NULL && present.fills[map[i]] != wanted.fills[i]) {
            data->fills[schema_fill_start(data, type) + map[i]] = wanted.fills[i];
            graph->refills = true;
        }
    }
    return STATUS_OK;
}

/* Edges */

static bool has_relation(const Schema *schema, const char *name) {
    return type_names_find(&schema->edge_type_names, name) >= 0;
}

/* NAME for rev_NAME, else NULL. */
static const char *base_of(const char *relation) {
    return text_starts_with(relation, REVERSE_PREFIX) ? relation + strlen(REVERSE_PREFIX) : NULL;
}

/* A partition set still has those that a dataset has lost on the way. */
static bool is_left_out(const PredictRequest *request, const char *relation) {
    const Schema *trained = &request->card->schema;
    return relation_is_dropped(request->import, relation) ||
           (base_of(relation) != NULL && has_relation(trained, base_of(relation)) &&
            !has_relation(trained, relation));
}

static void drop_edges(Shard *shard, int64_t edge_features, const bool *is_dropped) {
    int64_t kept = 0, at = 0;
    for (int32_t node = 0; node < shard->nodes; node++) {
        for (; at < shard->offsets[node + 1]; at++) {
            shard->sources[kept] = shard->sources[at];
            shard->edge_types[kept] = shard->edge_types[at];
            if (shard->weights != NULL)
                shard->weights[kept] = shard->weights[at];
            if (shard->edge_attr != NULL)
                memmove(shard->edge_attr + kept * edge_features,
                        shard->edge_attr + at * edge_features,
                        (size_t)edge_features * sizeof(float));
            kept += !is_dropped[shard->edge_types[at]];
        }
        shard->offsets[node + 1] = kept;
    }
    shard->edges = kept;
}

static void leave_out_relations(const PredictRequest *request, RankGraph *graph) {
    const StringList *names = &graph->set.schema.edge_type_names;
    bool *is_dropped = NEW_ARRAY(bool, names->count);
    for (int64_t type = 0; type < names->count; type++) {
        is_dropped[type] = is_left_out(request, strings_at(names, type));
        if (is_dropped[type])
            log_notice("left out the relation '%s' of %s", strings_at(names, type),
                       request->data_name);
    }
    drop_edges(&graph->shard, graph->set.schema.edge_features, is_dropped);
    free(is_dropped);
}

/* Where nodes have types, each relation is given by name, so one that is absent may be forgotten.
 * Elsewhere a relation exists only by its edges. */
static Status check_absent_relations(const PredictRequest *request, const Schema *data) {
    const Schema *trained = &request->card->schema;
    const char *first = NULL;
    int64_t absent = 0;
    for (int32_t type = 0; type < trained->edge_types; type++) {
        const char *name = strings_at(&trained->edge_type_names, type);
        if (has_relation(data, name) || relation_is_dropped(request->import, name))
            continue;
        first = absent++ == 0 ? name : first;
        if (base_of(name) != NULL && has_relation(trained, base_of(name)))
            continue;
        bool was_dropped = type_names_find(&data->dropped_relations, name) >= 0;
        if (was_dropped || data->node_types > 0)
            return FAIL_INPUT("%s lacks the relation '%s', which %s was trained on; %s, or give "
                              "--drop-relations '%s' to predict without",
                              request->data_name, name, request->model_path,
                              was_dropped ? "its import left it out, so predict from the source"
                                          : "add its edges",
                              name);
    }
    if (absent > 0)
        log_notice("%s lacks %lld of the relations that %s was trained on, first '%s'",
                   request->data_name, (long long)absent, request->model_path, first);
    return STATUS_OK;
}

static Status match_relation_names(const PredictRequest *request, RankGraph *graph) {
    const Schema *trained = &request->card->schema, *data = &graph->set.schema;
    int32_t *known = NEW_ARRAY(int32_t, data->edge_types);
    Status status = STATUS_OK;
    for (int32_t type = 0; type < data->edge_types && status == STATUS_OK; type++) {
        const char *name = strings_at(&data->edge_type_names, type);
        known[type] = type_names_find(&trained->edge_type_names, name);
        if (known[type] < 0 && !is_left_out(request, name))
            status = FAIL_INPUT("%s has the relation '%s', which %s does not know; train a model "
                                "with it, or leave it out with --drop-relations '%s'",
                                request->data_name, name, request->model_path, name);
    }
    for (int64_t at = 0; at < graph->shard.edges && status == STATUS_OK; at++)
        graph->shard.edge_types[at] = (uint16_t)known[graph->shard.edge_types[at]];
    free(known);
    return status;
}

static Status match_relation_numbers(const PredictRequest *request, const Schema *data) {
    const Schema *trained = &request->card->schema;
    if (max_i64(data->edge_types, 1) != max_i64(trained->edge_types, 1))
        return FAIL_INPUT(
            "%s has %d relations, but %s was trained on %d; import it in the same way%s",
            request->data_name, data->edge_types, request->model_path, trained->edge_types,
            data->edge_types == 0 ? ", as with --type-column" : "");
    if (trained->edge_type_names.count > 1 || data->edge_type_names.count > 1)
        log_notice("%s does not name its relations, so they go by number",
                   data->edge_type_names.count > 0 ? request->model_path : request->data_name);
    return STATUS_OK;
}

static Status match_weights(const PredictRequest *request, RankGraph *graph) {
    PartSet *set = &graph->set;
    const ModelCard *card = request->card;
    if (!model_uses_weights(&card->spec))
        return STATUS_OK;
    if (card->weighted && !set->weighted && set->edges > 0)
        return FAIL_INPUT("%s has no edge weights, but %s was trained with them; import it in the "
                          "same way, as with --weight-column",
                          request->data_name, request->model_path);
    if (card->weighted || !set->weighted)
        return STATUS_OK;
    log_notice("the edge weights of %s are left out, since the model was trained without",
               request->data_name);
    free(graph->shard.weights);
    graph->shard.weights = NULL;
    set->weighted = false;
    return STATUS_OK;
}

bool *predict_match_classified(const ModelCard *card, const Schema *data) {
    bool *classified = NEW_ARRAY(bool, max_i64(data->node_types, 1));
    classified[0] = true;
    for (int32_t type = 0; type < data->node_types; type++) {
        int32_t known = schema_match_type(data, type, &card->schema);
        classified[type] =
            card->classified_types == NULL || (known >= 0 && card->classified_types[known]);
    }
    return classified;
}

Status predict_match(const PredictRequest *request, ElementType type_of_rows, RankGraph *graph,
                     EdgeMeans *means) {
    const ModelCard *card = request->card;
    const Schema *data = &graph->set.schema;
    TRY(match_features(request, data));
    for (int32_t type = 0; data->indicators != NULL && type < max_i64(1, data->node_types); type++)
        TRY(take_fills(request, graph, type));
    Aggregation aggregation = model_type(&card->spec)->aggregation;
    const EdgeScaling *edges = &card->edge_scaling;
    TRY(edge_input_read(graph, &edges->names, request->data_name, request->model_path));
    if (edges->names.count == 0 && !model_uses_graph(&card->spec))
        return STATUS_OK;
    TRY(match_weights(request, graph));
    bool by_name = card->schema.edge_type_names.count > 0 && data->edge_type_names.count > 0;
    if (by_name) {
        leave_out_relations(request, graph);
        TRY(check_absent_relations(request, data));
    }
    model_merge_relations(graph, &card->spec);
    if (edges->names.count > 0)
        edge_scaling_apply(edges, graph->shard.edge_attr, graph->shard.edges);
    if (edge_mean_width(&card->schema, aggregation.uses_edge_features) > 0)
        TRY(edge_input_average(graph, NULL, type_of_rows, means));
    if (!aggregation.by_relation)
        return STATUS_OK;
    return by_name ? match_relation_names(request, graph) : match_relation_numbers(request, data);
}
