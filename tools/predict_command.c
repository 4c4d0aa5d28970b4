#include <string.h>
#include <strings.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "tools/job.h"
#include "train/comm.h"
#include "train/inputs.h"
#include "train/predict.h"
#include "train/run_folder.h"

typedef struct {
    const char *from;
    int features_on; /* FeaturePlace */
} PredictOptions;

static const Option TABLE[] = {
    {"from", OPTION_TEXT, offsetof(PredictOptions, from), "RUN",
     .help = "the run whose model predicts, or its model.h5"},
    {"features-on", OPTION_CHOICE, offsetof(PredictOptions, features_on), "device|host", "device",
     "host is for data that is larger than the GPU", .choices = FEATURE_PLACE_NAMES},
};

static const OptionGroup PREDICT_OPTIONS = {"Prediction", TABLE, COUNT_OF(TABLE)};

static Status choose_format(const char *path, PredictionFormat *format) {
    const char *ending = strrchr(path, '.');
    ending = ending != NULL ? ending : "";
    *format = strcasecmp(ending, ".csv") == 0 ? PREDICTIONS_CSV : PREDICTIONS_HDF5;
    if (*format == PREDICTIONS_CSV || strcasecmp(ending, ".h5") == 0 ||
        strcasecmp(ending, ".hdf5") == 0)
        return STATUS_OK;
    return FAIL_INPUT("%s: the name says no format; end it in .csv for classes and probabilities, "
                      "or in .h5 for logits",
                      path);
}

typedef struct {
    Job job;
    PredictOptions options;
    PredictionFormat format;
    char *model_path;
    ModelCard card;
    PredictRequest request;
    Predictor *predictor;
} Prediction;

static Status read_command_line(Prediction *prediction, int argc, char **argv, OptionValues *sets,
                                int set_count) {
    Job *job = &prediction->job;
    TRY(options_parse(argc, argv, sets, set_count, &job->input.path));
    if (prediction->options.from == NULL)
        return FAIL_INPUT("no model is named; add --from RUN, a folder that halograph train wrote");
    TRY(output_options_check(&job->destination));
    TRY(choose_format(job->destination.path, &prediction->format));
    TRY(run_folder_model_path(prediction->options.from, &prediction->model_path));
    return model_file_read_card(prediction->model_path, &prediction->card);
}

static Status predict(Prediction *prediction) {
    Job *job = &prediction->job;
    job->import.trained = &prediction->card.schema;
    TRY(job_start(job, prediction->model_path, false, predictions_is_file));
    engine_announce(&job->engine);
    TRY(job_make_parts(job));
    prediction->request =
        (PredictRequest){job->parts_path, job_data_name(job), prediction->model_path,
                         &prediction->card, prediction->options.features_on == FEATURES_ON_HOST};
    TRY(predictor_new(&job->engine, &prediction->request, &prediction->predictor));
    /* Until now the draft's place held the earlier stages, if there were any. */
    TRY(comm_agree(comm_rank() == 0 ? path_remove(job->draft) : STATUS_OK));
    TRY(predictor_write(prediction->predictor, job->draft, prediction->format));
    TRY(job_publish(job));
    log_result("wrote %s", job->destination.path);
    return STATUS_OK;
}

static Status run_predict(int argc, char **argv) {
    Prediction prediction = {.job.machine = MACHINE_OPTIONS_UNSET};
    Job *job = &prediction.job;
    OptionValues sets[] = {{.group = &IMPORT_OPTIONS, .values = &job->import},
                           {.group = &PREDICT_OPTIONS, .values = &prediction.options},
                           {.group = &MACHINE_OPTIONS, .values = &job->machine},
                           {.group = &OUTPUT_OPTIONS, .values = &job->destination}};
    job->input.import = &sets[0];
    Status status = comm_agree(read_command_line(&prediction, argc, argv, sets, COUNT_OF(sets)));
    if (status == STATUS_OK)
        status = job_check_same_options(job, sets, COUNT_OF(sets));
    if (status == STATUS_OK)
        status = predict(&prediction);
    predictor_free(prediction.predictor);
    model_card_free(&prediction.card);
    free(prediction.model_path);
    job_free(job);
    return status;
}

const Command PREDICT_COMMAND = {
    .name = "predict",
    .summary = "Predict every node of a graph with a trained model",
    .usage = "[mpirun -n R] halograph predict INPUT --from RUN -o FILE.csv|FILE.h5",
    .example = "halograph predict graph.parts --from run -o predictions.csv\n"
               "mpirun -n 4 halograph predict graph.parts --from run -o logits.h5",
    .groups = (const OptionGroup *const[]){&PREDICT_OPTIONS, &MACHINE_OPTIONS, &OUTPUT_OPTIONS,
                                           &IMPORT_OPTIONS, NULL},
    .collective = true,
    .run = run_predict,
};
