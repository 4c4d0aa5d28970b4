/* A trainer's edges, as its model takes them. */
#include "train/run/trainer_private.h"

#include <stdlib.h>

#include "base/log.h"
#include "train/comm/comm.h"
#include "train/model/model_file.h"

/* The weights of --init go with that model's edge features, and with their scaling. */
static Status read_given(Trainer *trainer) {
    const TrainOptions *options = trainer->options;
    bool has_some = trainer->graph.set.schema.edge_features > 0;
    if (options->init_model == NULL)
        return has_some ? scaling_file_read_edges(options->scaling_file, &trainer->edge_scaling)
                        : STATUS_OK;
    ModelCard card;
    Status status = model_file_read_card(options->init_model, &card);
    trainer->edge_scaling = card.edge_scaling;
    card.edge_scaling = (EdgeScaling){0};
    if (status == STATUS_OK && has_some && card.schema.edge_features == 0 &&
        !options->no_edge_features && !trainer->graph.set.schema.holds_edge_means)
        log_notice("the edge features are left out, since %s was trained without", options->init);
    if (status == STATUS_OK && card.schema.edge_features > 0 && options->no_edge_features)
        status =
            FAIL_INPUT("the weights of %s need the edge features that it was trained on; leave "
                       "out --no-edge-features or --init",
                       options->init);
    model_card_free(&card);
    return status;
}

/* The caller frees *seen whatever the result. */
static Status fit_and_average(Trainer *trainer, bool averages, bool **seen) {
    const TrainOptions *options = trainer->options;
    RankGraph *graph = &trainer->graph;
    TRY(edge_input_mark_seen(graph, seen));
    if (options->init == NULL)
        TRY(edge_scaling_fit(&trainer->edge_scaling, options->scaling, graph, *seen));
    edge_scaling_apply(&trainer->edge_scaling, graph->shard.edge_attr, graph->shard.edges);
    if (!averages)
        return STATUS_OK;
    log_info("each node gets the mean of its in-edges' %s as further features",
             graph->set.schema.edge_features > 1 ? "features" : "feature");
    return edge_input_average(graph, options->inductive ? *seen : NULL, trainer->engine->rows_type,
                              &trainer->edge_means);
}

Status trainer_fit_edges(Trainer *trainer, int32_t *mean_width) {
    const TrainOptions *options = trainer->options;
    const Schema *data = &trainer->graph.set.schema;
    StringList *names = &trainer->edge_scaling.names;
    bool averages = !model_takes_edge_features(&options->model);
    if (options->init != NULL)
        TRY(comm_agree(read_given(trainer)));
    else if (!options->no_edge_features && (!averages || !data->holds_edge_means))
        *names = strings_copy(&data->edge_feature_names);
    *mean_width = averages ? (int32_t)names->count : 0;
    TRY(edge_input_read(&trainer->graph, names, trainer->data->name, options->init));
    model_merge_relations(&trainer->graph, &options->model);
    bool *seen = NULL;
    Status status = names->count > 0 ? fit_and_average(trainer, averages, &seen) : STATUS_OK;
    free(seen);
    return status;
}

Schema trainer_model_schema(const Trainer *trainer) {
    Schema schema = trainer->data->graph.set.schema;
    schema.edge_feature_names = trainer->edge_scaling.names;
    schema.edge_features = (int32_t)schema.edge_feature_names.count;
    schema.holds_edge_means = false;
    return schema;
}
