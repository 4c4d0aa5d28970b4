/* Short trainings on the engine's device, against the same on the reference kernels. */
#include <math.h>
#include <string.h>

#include "api/options/train_options.h"
#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "tools/check/check_graphs.h"
#include "tools/check/check_stages.h"
#include "train/comm/comm.h"
#include "train/run/trainer.h"

/* Larger graphs and longer runs drift apart by rounding alone. */
static const double MOST_DIFFERENCE = 1e-4;
enum { EPOCHS = 10, QUICK_EPOCHS = 4, MAX_LOSSES = EPOCHS + SPLIT_COUNT };

enum { MOST_WORDS = 8 };

typedef struct {
    const char *name;
    int graph;
    const char *words[MOST_WORDS]; /* the model, and its options */
} Recipe;

/* The layers before a batch norm have no bias: its gradient would be rounding alone, which Adam
 * follows as far as any other. */
static const Recipe RECIPES[] = {
    {"gcn", GRAPH_PLAIN, {"gcn", "--norm=batch", "--no-bias", "--dropout=0.3"}},
    {"cachedgcn", GRAPH_PLAIN, {"cachedgcn", "--norm=layer", "--dropout=0.2", "--stale-warmup=1"}},
    {"sage",
     GRAPH_PLAIN,
     {"sage", "--norm=layer", "--residual", "--dropout=0.3", "--input-dropout=0.1", "--clip=0.5"}},
    {"gat",
     GRAPH_PLAIN,
     {"gat", "--norm=layer", "--activation=elu", "--dropout=0.3", "--attn-dropout=0.2", "--heads=2",
      "--out-heads=2"}},
    {"rgcn", GRAPH_TYPED, {"rgcn", "--layers=2", "--bases=2", "--norm=layer", "--dropout=0.2"}},
    {"sampled",
     GRAPH_TYPED,
     {"gcn", "--layers=2", "--norm=layer", "--fanouts=3,2", "--batch-size=12",
      "--features-on=host"}},
};

/* Each epoch's, and then those of the last evaluation. Rank 0 alone has them. */
typedef struct {
    double values[MAX_LOSSES];
    int count;
} Losses;

static Status read_losses(const char *folder, Losses *losses) {
    static const char KEY[] = "\"loss\":";
    char *path = path_join(folder, METRICS_FILE_NAME), *text = NULL;
    int64_t size = 0;
    Status status = file_read_all(path, &text, &size);
    free(path);
    TRY(status);
    for (char *at = strstr(text, KEY); at != NULL; at = strstr(at, KEY)) {
        REQUIRE(losses->count < MAX_LOSSES);
        losses->values[losses->count++] = strtod(at + strlen(KEY), &at);
    }
    free(text);
    return STATUS_OK;
}

static void write_no_options(const void *context, Json *json) {
    (void)context;
    (void)json;
}

static Status train(Engine *engine, const TrainOptions *options, const CheckGraphs *graphs,
                    int graph, Losses *losses) {
    RunFolder folder = {.path = graphs->folder, .options = {write_no_options, NULL}};
    Trainer *trainer = NULL;
    Summary summary = {0};
    bool silent = log_is_silent();
    log_set_silent(true);
    Status status =
        trainer_new(engine, options, graphs->parts[graph], "the check's graph", &trainer);
    if (status == STATUS_OK)
        status = trainer_run(trainer, &folder, 0, &summary);
    log_set_silent(silent);
    summary_free(&summary);
    trainer_free(trainer);
    TRY(status);
    return comm_agree(comm_rank() == 0 ? read_losses(graphs->folder, losses) : STATUS_OK);
}

static TrainOptions recipe_options(const Recipe *recipe, int epochs) {
    const char *words[3 + MOST_WORDS] = {"check", "--hidden=16", "--model"};
    int count = 3;
    for (int i = 0; i < MOST_WORDS && recipe->words[i] != NULL; i++)
        words[count++] = recipe->words[i];
    TrainOptions options = {0};
    OptionValues set = {.group = &TRAIN_OPTIONS, .values = &options};
    REQUIRE(options_parse(count, (char **)words, &set, 1, NULL) == STATUS_OK);
    REQUIRE(train_options_resolve(&set, &MACHINE_OPTIONS_UNSET) == STATUS_OK);
    options_free(&set, 1);
    options.epochs = options.eval_every = epochs;
    return options;
}

static Status compare_losses(const Losses *got, const Losses *want, int epochs, double *largest) {
    REQUIRE(got->count == want->count && got->count > epochs);
    for (int i = 0; i < got->count; i++) {
        double difference = fabs(got->values[i] - want->values[i]);
        if (!(difference <= MOST_DIFFERENCE))
            return FAIL_RUN("%s %d is %.6f, not %.6f as on the reference kernels",
                            i < epochs ? "the loss of epoch" : "an evaluation's loss after epoch",
                            i < epochs ? i + 1 : epochs, got->values[i], want->values[i]);
        *largest = fmax(*largest, difference);
    }
    return STATUS_OK;
}

static void check_recipe(Check *check, Engine *reference, const CheckGraphs *graphs,
                         const Recipe *recipe) {
    int epochs = check->quick ? QUICK_EPOCHS : EPOCHS;
    TrainOptions options = recipe_options(recipe, epochs);
    Losses got = {0}, want = {0};
    double largest = 0;
    Status status = train(reference, &options, graphs, recipe->graph, &want);
    if (options.features_on == FEATURES_ON_HOST && check->engine.plugin != NULL)
        options.feature_cache = 0.3;
    if (status == STATUS_OK)
        status = train(&check->engine, &options, graphs, recipe->graph, &got);
    if (status == STATUS_OK && comm_rank() == 0)
        status = compare_losses(&got, &want, epochs, &largest);
    char *group = text_format("training %s", recipe->name);
    check_report(check, group, status, "%d epochs, loss %.4f to %.4f, off by at most %.1e", epochs,
                 got.values[0], got.values[epochs - 1], largest);
    free(group);
}

static Status open_reference(Engine *reference, const Engine *checked, double timeout) {
    MachineOptions options = MACHINE_OPTIONS_UNSET;
    options.device = DEVICE_CPU;
    options.threads = checked->threads;
    options.timeout = timeout;
    TRY(check_open_quietly(reference, &options));
    return device_open("ref", &reference->device);
}

void check_training(Check *check) {
    CheckGraphs graphs = {0};
    Engine reference = {0};
    Status status = check_graphs_make(&graphs);
    if (status == STATUS_OK)
        status = open_reference(&reference, &check->engine, check->timeout);
    if (status != STATUS_OK)
        check_report(check, "training", status, "prepared");
    for (int i = 0; i < COUNT_OF(RECIPES) && status == STATUS_OK; i++)
        check_recipe(check, &reference, &graphs, &RECIPES[i]);
    engine_close(&reference);
    check_graphs_free(&graphs);
}
