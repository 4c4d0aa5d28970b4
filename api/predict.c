#include <string.h>
#include <strings.h>

#include "api/commands.h"
#include "api/job/job.h"
#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/as_trained.h"
#include "data/import/table_form.h"
#include "train/comm/comm.h"
#include "train/input/inputs.h"
#include "train/predict/predict.h"
#include "train/predict/predict_list.h"
#include "train/run/folder/run_folder.h"

typedef struct {
    const char *from;
    const char *first_list, *first_type;
    NodeChoice choice;
    int64_t top_k;
    bool embeddings, raw_text;
    int features_on; /* FeaturePlace */
} PredictOptions;

#define FIELD(name) offsetof(PredictOptions, name)

/* As the bits of NodeChoice.splits. */
static const char *const SPLIT_CHOICES[] = {"none", "train", "val", "test", "unlabelled", NULL};

static const Option TABLE[] = {
    {"from", OPTION_TEXT, FIELD(from), "RUN",
     .help = "the run whose model predicts, or its model.h5"},
    {"top-k", OPTION_INTEGER, FIELD(top_k), "K",
     .help =
         "give each node's K likeliest classes or labels; a CSV file has them in the place of a "
         "column for each class",
     .low = 1, .high = INT32_MAX},
    {"embeddings", OPTION_FLAG, FIELD(embeddings),
     .help = "add each node's last hidden representation"},
    {"only", OPTION_TEXT, FIELD(first_list), "FILE", .repeats = FIELD(choice.lists),
     .help = "only the nodes in this list of ids, or mask; TYPE=FILE names their type. May be "
             "repeated"},
    {"only-column", OPTION_TEXT, FIELD(choice.list_column), "C",
     .help = "its column of ids (default: the only one, or one headed id, node or node_id)"},
    {"only-split", OPTION_CHOICES, FIELD(choice.splits), "NAME,..",
     .help = "only the nodes of these splits, or those without a label", .choices = SPLIT_CHOICES},
    {"only-type", OPTION_TEXT, FIELD(first_type), "TYPE", .repeats = FIELD(choice.types),
     .help = "only the nodes of this type. May be repeated"},
    {"raw-text", OPTION_FLAG, FIELD(raw_text),
     .help =
         "write ids and names to a CSV file as they are, though a spreadsheet may change or run "
         "them"},
    {"features-on", OPTION_CHOICE, FIELD(features_on), "device|host", "device",
     "host is for data that is larger than the GPU", .choices = FEATURE_PLACE_NAMES},
};

const OptionGroup PREDICT_OPTIONS = {"Prediction", TABLE, COUNT_OF(TABLE)};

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
    TextValues list_files;
    ModelCard card;
    PredictRequest request;
    Predictor *predictor;
} Prediction;

static Status fit_options(Prediction *prediction) {
    PredictOptions *options = &prediction->options;
    const ModelSpec *spec = &prediction->card.spec;
    int32_t classes = prediction->card.schema.classes;
    if (options->choice.list_column != NULL && options->choice.lists.count == 0)
        return FAIL_INPUT("--only-column needs --only, the table that has it");
    if (options->embeddings && model_layer_count(spec) == 1)
        return FAIL_INPUT("--embeddings: %s has one layer, and so no hidden representation; train "
                          "with more layers",
                          prediction->model_path);
    if (options->top_k > classes) {
        log_notice("--top-k %lld: the model has only %d classes, and all are given",
                   (long long)options->top_k, classes);
        options->top_k = classes;
    }
    return STATUS_OK;
}

/* Before the data is read, which may take long. */
static Status find_lists(Prediction *prediction) {
    const TextValues *lists = &prediction->options.choice.lists;
    for (int i = 0; i < lists->count; i++) {
        const char *path = predict_list_file(lists->of[i]);
        if (comm_rank() == 0 && !path_exists(path))
            return FAIL_INPUT("--only: %s does not exist; name a file that lists the ids", path);
        prediction->list_files.of[prediction->list_files.count++] = path;
    }
    return STATUS_OK;
}

static Status read_as_trained(Prediction *prediction) {
    const ModelCard *card = &prediction->card;
    ImportOptions *import = &prediction->job.import;
    import->trained = &card->schema;
    import->ignores_weights = !card->weighted || !model_type(&card->spec)->aggregation.uses_weights;
    import->needs_targets = prediction->options.choice.splits != 0;
    import->needs_labels = prediction->options.choice.splits >> CHOICE_UNLABELLED & 1;
    if (!model_type(&card->spec)->aggregation.by_relation)
        return STATUS_OK;
    return table_form_check_relations(prediction->options.from, import);
}

static Status read_command_line(Prediction *prediction, int argc, char **argv, OptionValues *sets,
                                int set_count) {
    Job *job = &prediction->job;
    TRY(options_parse(argc, argv, sets, set_count, &job->input.path));
    if (prediction->options.from == NULL)
        return FAIL_INPUT("no model is named; add --from RUN, a folder that halograph train wrote");
    TRY(output_options_check(&job->destination));
    TRY(choose_format(job->destination.path, &prediction->format));
    TRY(find_lists(prediction));
    TRY(run_folder_model_path(prediction->options.from, &prediction->model_path));
    TRY(model_file_read_card(prediction->model_path, &prediction->card));
    TRY(read_as_trained(prediction));
    return fit_options(prediction);
}

static Status predict(Prediction *prediction) {
    Job *job = &prediction->job;
    if (!options_given(job->input.import, "missing"))
        job->import.missing = (int)trained_missing_rule(job->import.trained);
    const PredictOptions *options = &prediction->options;
    job->input.other_files = &prediction->list_files;
    TRY(job_start(job, prediction->model_path, false, predictions_is_file));
    engine_announce(&job->engine);
    TRY(job_make_parts(job));
    prediction->request = (PredictRequest){.parts_path = job->parts_path,
                                           .data_name = job_data_name(job),
                                           .model_path = prediction->model_path,
                                           .card = &prediction->card,
                                           .import = &job->import,
                                           .on_host = options->features_on == FEATURES_ON_HOST,
                                           .choice = options->choice,
                                           .format = prediction->format,
                                           .top_k = options->top_k,
                                           .embeddings = options->embeddings,
                                           .raw_text = options->raw_text};
    TRY(predictor_new(&job->engine, &prediction->request, &prediction->predictor));
    /* Until now the draft's place held the earlier stages, if there were any. */
    TRY(comm_agree(comm_rank() == 0 ? path_remove(job->draft) : STATUS_OK));
    TRY(predictor_write(prediction->predictor, job->draft));
    TRY(job_publish(job));
    log_result("wrote %s", job->destination.path);
    return STATUS_OK;
}

Status run_predict(int argc, char **argv) {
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
