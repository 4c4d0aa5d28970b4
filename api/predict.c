#include <string.h>
#include <strings.h>

#include "api/commands.h"
#include "api/job/ensemble.h"
#include "api/job/job.h"
#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/input/inputs.h"
#include "train/predict/predict.h"
#include "train/predict/predict_labels.h"
#include "train/predict/predict_list.h"

typedef struct {
    const char *from;
    const char *first_list, *first_type;
    NodeChoice choice;
    const char *sort;
    int64_t top_k, limit;
    bool embeddings, raw_text;
    int features_on; /* FeaturePlace */
} PredictOptions;

#define FIELD(name) offsetof(PredictOptions, name)

/* As the bits of NodeChoice.splits. */
static const char *const SPLIT_CHOICES[] = {"none", "train", "val", "test", "unlabelled", NULL};

static const Option TABLE[] = {
    {"from", OPTION_TEXT, FIELD(from), "RUN",
     .help = "the run whose model predicts, or its model.h5. A folder of several runs gives the "
             "mean of their probabilities, or of a regression's predictions"},
    {"sort", OPTION_TEXT, FIELD(sort), "CLASS",
     .help = "rank the nodes by their probability of this class or label, the likeliest first; or "
             "by their prediction of this target, the highest first"},
    {"limit", OPTION_INTEGER, FIELD(limit), "N", .help = "write only the first N rows", .low = 1,
     .high = 0x1p53},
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
    const char *memory; /* as typed */
    PredictOptions options;
    PredictionFormat format;
    TextValues list_files;
    Ensemble models;
    int32_t sort_class;
    PredictRequest request;
    Predictor *predictor;
} Prediction;

static Status find_sort_class(const char *name, const Schema *trained, int32_t *chosen) {
    enum { LISTED_CLASSES = 10 };
    *chosen = NOT_SORTED;
    if (name == NULL)
        return STATUS_OK;
    StringList classes = schema_class_labels(trained), first = {0};
    *chosen = type_names_find(&classes, name);
    for (int64_t c = 0; c < min_i64(classes.count, LISTED_CLASSES); c++)
        strings_append(&first, strings_at(&classes, c), strlen(strings_at(&classes, c)));
    char *list = strings_join(&first, "', '");
    Status status = *chosen >= 0
                        ? STATUS_OK
                        : FAIL_INPUT("--sort %s: the model has no such %s; name one of '%s'%s",
                                     name, schema_label_format(trained)->class_word, list,
                                     classes.count > first.count ? " and so on" : "");
    free(list);
    strings_free(&first);
    strings_free(&classes);
    return status;
}

static Status fit_options(Prediction *prediction) {
    PredictOptions *options = &prediction->options;
    const Ensemble *models = &prediction->models;
    const ModelCard *card = &models->cards[0];
    int32_t classes = card->schema.classes;
    if (options->choice.list_column != NULL && options->choice.lists.count == 0)
        return FAIL_INPUT("--only-column needs --only, the table that has it");
    if (models->splits > 1 && (options->choice.splits & (1U << SPLIT_VAL | 1U << SPLIT_TEST)))
        return FAIL_INPUT(
            "--only-split: %s has the models of %lld splits, each trained on validation and test "
            "nodes of the others; name one split's folder, as in --from %s/split-%d",
            options->from, (long long)models->splits, options->from, card->schema.splits.index);
    if (options->embeddings && models->paths.count > 1)
        return FAIL_INPUT("--embeddings: %s has %lld models, whose hidden representations have "
                          "nothing in common; name one, as in --from %s",
                          options->from, (long long)models->paths.count,
                          strings_at(&models->paths, 0));
    if (options->embeddings && model_layer_count(&card->spec) == 1)
        return FAIL_INPUT("--embeddings: %s has one layer, and so no hidden representation; train "
                          "with more layers",
                          strings_at(&models->paths, 0));
    if (options->top_k > 0 && schema_is_regression(&card->schema)) {
        log_notice("--top-k has no effect in a regression, which has no classes");
        options->top_k = 0;
    }
    if (options->top_k > classes) {
        log_notice("--top-k %lld: the model has only %d classes, and all are given",
                   (long long)options->top_k, classes);
        options->top_k = classes;
    }
    return find_sort_class(options->sort, &card->schema, &prediction->sort_class);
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
    ImportOptions *import = &prediction->job.import;
    import->needs_split = prediction->options.choice.splits != 0;
    import->needs_labels = prediction->options.choice.splits >> CHOICE_UNLABELLED & 1;
    return ensemble_guide_import(&prediction->models, prediction->options.from,
                                 prediction->job.input.import);
}

static Status read_command_line(Prediction *prediction, int argc, char **argv, OptionValues *sets,
                                int set_count) {
    Job *job = &prediction->job;
    TRY(options_parse(argc, argv, sets, set_count, &job->input.path));
    if (prediction->options.from == NULL)
        return FAIL_INPUT("no model is named; add --from RUN, a folder that halograph train wrote");
    TRY(input_limit_memory(&job->input, prediction->memory, "the prediction"));
    TRY(output_options_check(&job->destination));
    TRY(choose_format(job->destination.path, &prediction->format));
    TRY(find_lists(prediction));
    TRY(ensemble_read(prediction->options.from, &prediction->models));
    TRY(read_as_trained(prediction));
    return fit_options(prediction);
}

/* Hosts may each have their own copy of the folder. */
static Status check_same_count(const Prediction *prediction) {
    int64_t own = prediction->models.paths.count, first = own;
    comm_broadcast(&first, sizeof first);
    return comm_agree(own == first ? STATUS_OK
                                   : FAIL_INPUT("%s holds other runs than rank 0 finds there; copy "
                                                "one folder to all hosts",
                                                prediction->options.from));
}

static void announce_ensemble(const Prediction *prediction) {
    const Ensemble *models = &prediction->models;
    if (models->paths.count > 1)
        log_info("averaging the %s of the %lld models in %s",
                 schema_is_regression(&models->cards[0].schema) ? "predictions" : "probabilities",
                 (long long)models->paths.count, prediction->options.from);
    if (models->splits > 1)
        log_notice("these models were trained on %lld different splits, and so each on test nodes "
                   "of the others: their mean is for nodes that had no label, and no split scores "
                   "it fairly",
                   (long long)models->splits);
}

/* The models after the first would repeat its notices. Only the first that takes labels has more to
 * tell. */
static Status add_other_models(Prediction *prediction) {
    const Ensemble *models = &prediction->models;
    bool told_of_labels = models->cards[0].spec.label_input > 0;
    for (int64_t i = 1; i < models->paths.count; i++) {
        PredictRequest request = prediction->request;
        request.model_path = strings_at(&models->paths, i);
        request.card = &models->cards[i];
        bool tells = !told_of_labels && request.card->spec.label_input > 0;
        told_of_labels |= tells;
        if (!tells)
            log_mute(true);
        Status status = predictor_add(prediction->predictor, &request);
        if (!tells)
            log_mute(false);
        TRY(status);
    }
    return STATUS_OK;
}

/* Ordering the nodes by cluster takes as long as it saves in several passes. With the features on
 * the host, it also keeps the sources of each chunk few. */
static bool takes_few_passes(const Prediction *prediction) {
    enum { FEW_PASSES = 5 };
    const Ensemble *models = &prediction->models;
    int64_t passes = 0;
    for (int64_t i = 0; i < models->paths.count; i++)
        passes += models->cards[i].spec.label_input > 0 ? LABEL_PASSES : 1;
    return passes <= FEW_PASSES && prediction->options.features_on != FEATURES_ON_HOST;
}

static Status predict(Prediction *prediction) {
    Job *job = &prediction->job;
    const PredictOptions *options = &prediction->options;
    job->input.other_files = &prediction->list_files;
    job->input.is_for_few_passes = takes_few_passes(prediction);
    const char *model_path = strings_at(&prediction->models.paths, 0);
    TRY(check_same_count(prediction));
    TRY(job_start(job, model_path, false, predictions_is_file));
    engine_announce(&job->engine);
    announce_ensemble(prediction);
    TRY(job_make_parts(job));
    prediction->request = (PredictRequest){.parts_path = job->parts_path,
                                           .data_name = job_data_name(job),
                                           .feature_file = job->feature_file,
                                           .model_path = model_path,
                                           .card = &prediction->models.cards[0],
                                           .import = &job->import,
                                           .on_host = options->features_on == FEATURES_ON_HOST,
                                           .choice = options->choice,
                                           .format = prediction->format,
                                           .top_k = options->top_k,
                                           .limit = options->limit,
                                           .sort_class = prediction->sort_class,
                                           .embeddings = options->embeddings,
                                           .raw_text = options->raw_text};
    TRY(predictor_new(&job->engine, &prediction->request, &prediction->predictor));
    TRY(add_other_models(prediction));
    TRY(job_remove_parts(job));
    if (job->output != NULL)
        output_sync_early(job->output);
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
                           {.group = &MEMORY_OPTIONS, .values = (void *)&prediction.memory},
                           {.group = &MACHINE_OPTIONS, .values = &job->machine},
                           {.group = &OUTPUT_OPTIONS, .values = &job->destination}};
    job->input.import = &sets[0];
    Status status = comm_agree(read_command_line(&prediction, argc, argv, sets, COUNT_OF(sets)));
    if (status == STATUS_OK)
        status = job_check_same_options(job, sets, COUNT_OF(sets));
    if (status == STATUS_OK)
        status = predict(&prediction);
    predictor_free(prediction.predictor);
    ensemble_free(&prediction.models);
    job_free(job);
    return status;
}
