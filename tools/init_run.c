#include "tools/init_run.h"

#include <stdlib.h>

#include "base/files.h"
#include "train/comm.h"
#include "train/model_file.h"

static const char SCALING_FILE_NAME[] = "scaling.h5";

static bool takes_statistics(const TrainOptions *options) {
    return options->init != NULL && options->scaling == SCALING_AUTO;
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
    /* `standard` would take statistics of its own. */
    if (options->scaling == SCALING_AUTO && stored[1] != SCALING_STANDARD)
        options->scaling = stored[1];
    return STATUS_OK;
}

Status init_run_keep_scaling(const TrainOptions *options, const Trainer *trainer,
                             const char *folder) {
    if (!takes_statistics(options))
        return STATUS_OK;
    char *path = path_join(folder, SCALING_FILE_NAME);
    Status status = comm_rank() == 0 ? scaling_file_write(path, trainer_scaling(trainer),
                                                          trainer_schema(trainer))
                                     : STATUS_OK;
    free(path);
    return comm_agree(status);
}

Status init_run_find_again(TrainOptions *options, const char *folder) {
    if (takes_statistics(options))
        options->scaling_file = path_join(folder, SCALING_FILE_NAME);
    if (options->init == NULL || options->has_checkpoint)
        return STATUS_OK;
    return comm_agree(run_folder_model_path(options->init, &options->init_model));
}

void init_run_free(TrainOptions *options) {
    free(options->init_model);
    free(options->scaling_file);
}
