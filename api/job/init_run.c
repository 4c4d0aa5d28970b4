#include "api/job/init_run.h"

#include <stdlib.h>

#include "api/options/train_options.h"
#include "base/files.h"
#include "train/comm/comm.h"
#include "train/model/model_file.h"
#include "train/run/folder/run_files.h"
#include "train/run/init_nodes.h"

static const char SCALING_FILE_NAME[] = "scaling.h5", NODES_FILE_NAME[] = "init_nodes.h5",
                  STRUCTURE_FILE_NAME[] = "structure.h5",
                  TARGET_SCALE_FILE_NAME[] = "target_scale.h5";

static bool takes_statistics(const TrainOptions *options) {
    return options->init != NULL && options->scaling == SCALING_AUTO;
}

void init_run_take_shape(OptionValues *training) {
    TrainOptions *options = training->values;
    options->has_init_shape = options->init != NULL && !train_options_give_shape(training);
    char *path = NULL;
    ModelCard card = {0};
    if (options->has_init_shape && run_folder_model_path(options->init, &path) == STATUS_OK &&
        model_file_read_card(path, &card) == STATUS_OK)
        train_options_take_shape(training, &card.spec);
    model_card_free(&card);
    free(path);
}

Status init_run_take_options(OptionValues *training) {
    TrainOptions *options = training->values;
    if (options->init == NULL)
        return STATUS_OK;
    ModelCard card = {0};
    Status status = run_folder_model_path(options->init, &options->init_model);
    if (status == STATUS_OK)
        status = model_file_read_card(options->init_model, &card);
    int stored[] = {card.spec.activation, card.scaling.kind};
    model_card_free(&card);
    TRY(comm_agree(status));
    comm_broadcast(stored, sizeof stored);
    options_default(training, "activation", ACTIVATION_NAMES[stored[0]]);
    /* Naming such a kind would take statistics of this data. */
    if (options->scaling == SCALING_AUTO && !scaling_has_statistics(stored[1]))
        options->scaling = stored[1];
    return STATUS_OK;
}

Status init_run_keep(const TrainOptions *options, const TrainingData *data, const Trainer *trainer,
                     const char *folder) {
    if (options->init == NULL)
        return STATUS_OK;
    char *nodes = path_join(folder, NODES_FILE_NAME),
         *scaling = path_join(folder, SCALING_FILE_NAME);
    Status status = comm_rank() == 0 ? init_nodes_write(nodes, &data->init_nodes) : STATUS_OK;
    if (status == STATUS_OK && comm_rank() == 0 &&
        (takes_statistics(options) || data->graph.set.schema.edge_features > 0))
        status = scaling_file_write(scaling, trainer_scaling(trainer), &data->graph.set.schema,
                                    trainer_edge_scaling(trainer));
    char *targets = path_join(folder, TARGET_SCALE_FILE_NAME);
    if (status == STATUS_OK && comm_rank() == 0 && schema_is_regression(&data->graph.set.schema))
        status = target_scale_file_copy(options->init_model, targets);
    free(targets);
    free(nodes);
    free(scaling);
    TRY(comm_agree(status));
    if (trainer_structure(trainer) == NULL)
        return STATUS_OK;
    char *structure = path_join(folder, STRUCTURE_FILE_NAME);
    status =
        kept_structure_copy_given(trainer_structure(trainer), &data->graph, options, structure);
    free(structure);
    return status;
}

Status init_run_find_again(TrainOptions *options, const char *folder) {
    if (options->init != NULL) {
        options->scaling_file = path_join(folder, SCALING_FILE_NAME);
        options->structure_file = path_join(folder, STRUCTURE_FILE_NAME);
        options->target_scale_file = path_join(folder, TARGET_SCALE_FILE_NAME);
    }
    if (options->init != NULL && comm_rank() == 0) {
        options->init_nodes_file = path_join(folder, NODES_FILE_NAME);
        options->predates_node_records = !run_files_ever_held(folder, NODES_FILE_NAME);
    }
    if (options->init == NULL || options->has_checkpoint)
        return STATUS_OK;
    return comm_agree(run_folder_model_path(options->init, &options->init_model));
}

void init_run_free(TrainOptions *options) {
    free(options->init_model);
    free(options->scaling_file);
    free(options->structure_file);
    free(options->init_nodes_file);
    free(options->target_scale_file);
}
