#include "train/run/training_data.h"

#include "base/memory.h"
#include "train/comm/comm.h"
#include "train/input/fills.h"
#include "train/model/model_init.h"
#include "train/run/init_nodes.h"
#include "train/run/overlap.h"

Status training_data_load(TrainingData *data, const char *parts_path, const char *name) {
    *data = (TrainingData){.name = name};
    TRY(rank_graph_load(&data->graph, parts_path, NULL));
    return features_count_entries(&data->graph);
}

static void record_trained_nodes(TrainingData *data, const TrainOptions *options,
                                 const int64_t *keys) {
    const NodeRecord *earlier = &data->init_nodes;
    data->trained_nodes.is_complete = earlier->is_complete;
    if (earlier->count > 0)
        node_record_add(&data->trained_nodes, earlier->keys, earlier->count);
    if (options->epochs > 0)
        node_record_add_shards(&data->trained_nodes, &data->graph.shard, keys);
}

static void free_targets(TrainingData *data) {
    targets_free(&data->targets);
    kept_structures_free(&data->structures, true);
    node_record_free(&data->init_nodes);
    node_record_free(&data->trained_nodes);
}

static Status follow_init(TargetScale *scale, const TrainOptions *options) {
    if (scale->targets == 0 || options->init == NULL)
        return STATUS_OK;
    const char *copy = options->target_scale_file;
    return comm_agree(
        model_init_target_scale(copy != NULL ? copy : options->init_model, copy != NULL, scale));
}

Status training_data_find_targets(TrainingData *data, const TrainOptions *options) {
    const RankGraph *graph = &data->graph;
    free_targets(data);
    TRY(fills_follow_split(&data->graph));
    int64_t *keys = NULL;
    bool positional = false, *left_out = NEW_ZEROED(bool, graph->shard.nodes);
    Status status = node_keys_of_shard(&graph->set, &graph->shard, &keys, &positional);
    if (status == STATUS_OK && comm_rank() == 0)
        status = init_nodes_find(options, &graph->set, &data->init_nodes);
    status = comm_agree(status);
    if (status == STATUS_OK)
        status =
            overlap_find(options, &data->init_nodes, &graph->shard, keys, positional, left_out);
    if (status == STATUS_OK)
        status = targets_find(&data->targets, graph, left_out, data->name);
    if (status == STATUS_OK)
        status = follow_init(&data->targets.scale, options);
    if (status == STATUS_OK)
        record_trained_nodes(data, options, keys);
    free(keys);
    free(left_out);
    return status;
}

int64_t training_data_structure_bytes(const TrainingData *data) {
    if (data->budget == NULL || data->budget->platform.gpu)
        return 0;
    double bytes = (double)kept_structures_bytes(data->structures, data->graph.shard.nodes);
    comm_max_numbers(&bytes, 1);
    return (int64_t)bytes;
}

void training_data_free(TrainingData *data) {
    free_targets(data);
    kept_structures_free(&data->structures, false);
    rank_graph_free(&data->graph);
}
