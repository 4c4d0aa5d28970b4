#include "train/predict/predict_labels.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/id_table.h"
#include "train/comm/comm.h"

/* For each of the data's classes, the model's of that name, or ID_ABSENT. The caller frees it. */
static int32_t *match_classes(const Schema *trained, const Schema *data) {
    StringList known = schema_class_labels(trained), names = schema_class_labels(data);
    /* As features do, the columns of an array go by position. */
    bool by_position = schema_label_format(data)->is_matrix && data->classes == trained->classes &&
                       (data->class_names.count == 0 || trained->class_names.count == 0);
    IdTable table = {0};
    int32_t *class_of = NEW_ARRAY(int32_t, known.count), *map = NEW_ARRAY(int32_t, names.count);
    for (int32_t c = 0; c < known.count; c++)
        class_of[id_table_add(&table, (Id){.text = strings_at(&known, c)})] = c;
    for (int32_t c = 0; c < names.count; c++) {
        int32_t name = id_table_find(&table, (Id){.text = strings_at(&names, c)});
        map[c] = name == ID_ABSENT ? ID_ABSENT : class_of[name];
    }
    for (int32_t c = 0; c < names.count; c++)
        by_position &= map[c] == ID_ABSENT;
    for (int32_t c = 0; by_position && c < names.count; c++)
        map[c] = c;
    free(class_of);
    id_table_free(&table);
    strings_free(&names);
    strings_free(&known);
    return map;
}

/* Counts of nodes, by what became of their labels. */
enum { SHOWN_TRAIN, SHOWN_OTHER, FOREIGN, SEVERAL, FATE_COUNT };

/* As the next, where the model or the data is that of a regression. */
static bool translate_values(float *row, const Schema *trained, const float *given,
                             const Schema *data, const int32_t *map, int64_t *fates) {
    /* Targets without names go by position, which means nothing unless there are as many. */
    bool are_named = trained->class_names.count > 0 && data->class_names.count > 0;
    if (trained->labels != data->labels || (!are_named && trained->classes != data->classes)) {
        fates[FOREIGN]++;
        return false;
    }
    int32_t kept = 0, lost = 0;
    memset(row, LABEL_UNKNOWN, (size_t)schema_label_bytes(trained));
    for (int32_t c = 0; c < data->classes; c++) {
        if (isnan(given[c]))
            continue;
        ++*(map[c] == ID_ABSENT ? &lost : &kept);
        if (map[c] != ID_ABSENT)
            row[map[c]] = given[c];
    }
    fates[FOREIGN] += lost > 0;
    return kept > 0;
}

/* Writes a known row of the data as a zeroed one of the model. The two may be of different kinds,
 * since the import for a prediction does not settle the task. Returns whether to show it. */
static bool translate(void *row, const Schema *trained, const void *given, const Schema *data,
                      const int32_t *map, int64_t *fates) {
    if (schema_is_regression(trained) || schema_is_regression(data))
        return translate_values(row, trained, given, data, map, fates);
    bool exclusive = schema_label_format(trained)->exclusive;
    int32_t kept = 0, lost = 0;
    for (int32_t c = 0; c < data->classes; c++) {
        if (schema_label_format(data)->has_class(given, c) != 1)
            continue;
        ++*(map[c] == ID_ABSENT ? &lost : &kept);
        if (map[c] != ID_ABSENT && exclusive)
            *(int32_t *)row = map[c];
        else if (map[c] != ID_ABSENT)
            ((int8_t *)row)[map[c]] = 1;
    }
    fates[FOREIGN] += lost > 0;
    fates[SEVERAL] += exclusive && kept > 1;
    return exclusive ? kept == 1 : kept > 0 || lost == 0;
}

static void choose_labels(const Schema *trained, const RankGraph *graph, char *rows, bool *given,
                          int64_t *fates) {
    const Schema *data = &graph->set.schema;
    const Shard *shard = &graph->shard;
    int32_t *map = match_classes(trained, data);
    for (int32_t node = 0; node < shard->nodes; node++) {
        Split split = shard->split[node];
        if (split == SPLIT_VAL || split == SPLIT_TEST ||
            schema_known_labels(data, shard->labels, node) == 0)
            continue;
        given[node] = translate(rows + node * schema_label_bytes(trained), trained,
                                schema_label_row(data, shard->labels, node), data, map, fates);
        fates[split == SPLIT_TRAIN ? SHOWN_TRAIN : SHOWN_OTHER] += given[node];
    }
    free(map);
}

static void tell_fates(const PredictRequest *request, const PartSet *set, const int64_t *fates) {
    const ModelCard *card = request->card;
    int64_t shown = fates[SHOWN_TRAIN] + fates[SHOWN_OTHER];
    double share = (double)shown / (double)set->nodes;
    if (fates[FOREIGN] > 0)
        log_notice("%s nodes have a %s that the model does not know, which is not shown to it",
                   text_count(fates[FOREIGN]).text,
                   schema_is_regression(&set->schema) ? "target" : "class");
    if (fates[SEVERAL] > 0)
        log_notice("%s nodes have several classes, so the model is shown none of theirs",
                   text_count(fates[SEVERAL]).text);
    if (shown > 0 && share >= card->labelled_share * card->spec.label_input / 2) {
        log_info("showing the model the labels of %s nodes, and no node its own",
                 text_count(shown).text);
        return;
    }
    char *found = shown > 0 ? text_format("those of only %.2g%%", 100 * share) : text_copy("none");
    log_notice(
        "the model takes known labels as inputs (--label-input), and had those of %.3g%% of "
        "the nodes in training; %s has %s to show, so the predictions may be much worse than "
        "its scores. Give the known labels too, as with --labels, or train with "
        "--label-input 0",
        100 * card->labelled_share, request->data_name, found);
    free(found);
}

Status predict_labels_open(PredictLabels *labels, const Engine *engine,
                           const PredictRequest *request, const RankGraph *graph) {
    const Schema *trained = &request->card->schema;
    int32_t nodes = graph->shard.nodes;
    *labels = (PredictLabels){0};
    void *rows = NULL;
    int64_t fates[FATE_COUNT] = {0};
    bool *given = NEW_ZEROED(bool, nodes);
    Status status = memory_try_zeroed(&rows, nodes * schema_label_bytes(trained), 1);
    if (status == STATUS_OK) {
        choose_labels(trained, graph, rows, given, fates);
        status = label_table_make(&labels->table, engine, graph,
                                  (GivenLabels){trained, rows, given, &request->card->target_scale},
                                  request->on_host);
    }
    free(rows);
    free(given);
    TRY(comm_agree(status));
    comm_sum_integers(fates, FATE_COUNT);
    labels->has_split_passes = fates[SHOWN_TRAIN] > 0 && fates[SHOWN_OTHER] > 0;
    tell_fates(request, &graph->set, fates);
    return STATUS_OK;
}

int predict_labels_pass(const PredictLabels *labels, int32_t node) {
    const Shard *shard = labels->table.shard;
    if (shard == NULL)
        return NO_FOLD;
    int fold =
        labels->table.places[node] != 0 ? label_fold_of(shard->dataset_index[node]) : NO_FOLD;
    return labels->has_split_passes && shard->split[node] != SPLIT_NONE ? FIRST_SPLIT_PASS + fold
                                                                        : fold;
}

LabelMask predict_labels_mask(int pass) {
    int fold = pass % FIRST_SPLIT_PASS;
    LabelMask mask = fold == NO_FOLD ? (LabelMask){0} : label_mask_of_fold(fold);
    mask.train_alone = pass >= FIRST_SPLIT_PASS;
    return mask;
}
