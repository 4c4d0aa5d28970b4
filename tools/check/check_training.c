/* Short trainings on the engine's device, against the same on the reference kernels. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "api/options/train_options.h"
#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/output.h"
#include "base/random.h"
#include "base/timer.h"
#include "data/dataset/edge_features.h"
#include "data/parts/parts_write.h"
#include "data/synth/synth.h"
#include "tools/check/check_stages.h"
#include "train/comm/comm.h"
#include "train/run/trainer.h"

/* Of a loss from the reference's, as a share of the first loss. Larger graphs and longer runs drift
 * apart by rounding alone. The reference rounds 16-bit rows as the device does, but knows no tf32.
 */
static const double MOST_DIFFERENCE[] = {[PRECISION_FP32] = 2.5e-5,
                                         [PRECISION_BF16] = 6e-3,
                                         [PRECISION_FP16] = 3e-3,
                                         [PRECISION_TF32] = 3e-3};
/* The lower precisions drift soonest, and take few epochs. A GPU captures its CUDA graphs in the
 * third, and replays them with new arguments in the fourth. */
enum { EPOCHS = 10, FEW_EPOCHS = 4, MAX_LOSSES = EPOCHS + SPLIT_COUNT };

/* Most nodes of the typed graph have no features, and so get embeddings. The sparse one has several
 * labels for each node. */
enum { GRAPH_PLAIN, GRAPH_TYPED, GRAPH_SPARSE, GRAPH_EDGE_FEATURES, GRAPH_COUNT };
/* Each host makes the same partition set for itself, so no folder has to be shared. */
typedef struct {
    Output *claim; /* on a host's first rank; never published */
    char folder[4096];
    char *parts[GRAPH_COUNT];
} CheckGraphs;

static const struct {
    const char *name;
    SynthShape shape;
    double scale;
} GRAPHS[GRAPH_COUNT] = {[GRAPH_PLAIN] = {"plain", SYNTH_ARXIV, 0.0007},
                         [GRAPH_TYPED] = {"typed", SYNTH_MAG, 0.00003},
                         [GRAPH_SPARSE] = {"sparse", SYNTH_YELP, 0.00012},
                         [GRAPH_EDGE_FEATURES] = {"edge-features", SYNTH_ARXIV, 0.0007}};

static void add_edge_features(Dataset *dataset) {
    enum { WIDTH = 3 };
    dataset->schema.edge_features = WIDTH;
    dataset->schema.edge_feature_names = edge_features_numbered(EDGE_ATTR, WIDTH);
    dataset->edge_attr = NEW_ARRAY(float, dataset->edges *WIDTH);
    for (int64_t i = 0; i < dataset->edges * WIDTH; i++)
        dataset->edge_attr[i] = (float)(4 * random_unit(random_at(0, i)) - 2);
}

typedef struct {
    FeatureReader dense;
    int64_t width;
} SparseFeatures;

/* Keeps one value in twenty of those that are about standard normal. */
static Status read_sparse_features(void *state, int64_t first, int64_t count, float *rows) {
    const SparseFeatures *features = state;
    TRY(features->dense.read(features->dense.state, first, count, rows));
    for (int64_t i = 0; i < count * features->width; i++)
        rows[i] = rows[i] > 1.65F ? rows[i] : 0;
    return STATUS_OK;
}

static void close_sparse_features(void *state) {
    const SparseFeatures *features = state;
    features->dense.close(features->dense.state);
}

/* Parts by plain ranges of the shuffled nodes: the same on any host, and with large halos. */
static Status write_parts(Dataset *dataset, const char *folder) {
    int32_t parts = comm_size();
    int64_t *first_node = NEW_ARRAY(int64_t, parts + 1);
    Node *dataset_index = NEW_ARRAY(Node, dataset->nodes);
    for (int32_t part = 0; part <= parts; part++)
        first_node[part] = dataset->nodes * part / parts;
    for (Node node = 0; node < dataset->nodes; node++)
        dataset_index[node] = node;
    Status status = folder_create(folder);
    if (status == STATUS_OK)
        status = parts_write(dataset, &(PartNumbering){parts, first_node, dataset_index},
                             (PartStorage){.format = PART_FORMAT_CSR}, folder);
    free(dataset_index);
    free(first_node);
    return status;
}

static Status write_graph(const char *parts, int graph) {
    Dataset dataset;
    TRY(synth_dataset(GRAPHS[graph].shape, GRAPHS[graph].scale, 0, &dataset));
    SparseFeatures sparse = {dataset.features, dataset.schema.features};
    if (graph == GRAPH_SPARSE)
        dataset.features =
            (FeatureReader){read_sparse_features, close_sparse_features, .state = &sparse};
    if (graph == GRAPH_EDGE_FEATURES)
        add_edge_features(&dataset);
    char *path = text_format("%s.h5", parts);
    Status status = dataset_write(&dataset, path);
    if (status == STATUS_OK)
        status = write_parts(&dataset, parts);
    free(path);
    dataset_free(&dataset);
    return status;
}

static bool never_ours(const char *path) {
    (void)path;
    return false;
}

/* As an unfinished output, the folder goes even after a signal or a fatal error. */
static Status claim_folder(CheckGraphs *graphs) {
    const char *base = getenv("TMPDIR");
    base = base != NULL && *base ? base : "/tmp";
    char *path = text_format("%s/halograph-check-%ld-%llx", base, (long)getpid(),
                             (unsigned long long)(timer_now() * 1e9));
    Status status = output_claim(
        &(OutputRequest){.path = path, .is_folder = true, .is_ours = never_ours}, &graphs->claim);
    free(path);
    if (status != STATUS_OK)
        return FAIL_RUN("%s; set TMPDIR to a folder that can be written", error_message());
    (void)snprintf(graphs->folder, sizeof graphs->folder, "%s", output_draft_path(graphs->claim));
    return STATUS_OK;
}

/* Collective. The caller releases the claim whatever the result, which removes the folder. */
static Status make_graphs(CheckGraphs *graphs) {
    int ranks = 0, place = comm_host_rank();
    TRY(comm_agree(place == 0 ? claim_folder(graphs) : STATUS_OK));
    char *folders = comm_host_gather(graphs->folder, sizeof graphs->folder, &ranks);
    memcpy(graphs->folder, folders, sizeof graphs->folder);
    free(folders);
    for (int graph = 0; graph < GRAPH_COUNT; graph++) {
        graphs->parts[graph] = path_join(graphs->folder, GRAPHS[graph].name);
        TRY(comm_agree(place == 0 ? write_graph(graphs->parts[graph], graph) : STATUS_OK));
    }
    return STATUS_OK;
}

enum { MOST_WORDS = 8 };

typedef struct {
    const char *name;
    int graph;
    const char *words[MOST_WORDS]; /* the model, and its options */
    bool always;                   /* else a quick check has it in fp32 alone */
    /* Rounding to fewer bits would change which row wins a maximum, or which ReLU is open. */
    bool needs_fp32;
} Recipe;

/* The layers before a batch norm have no bias: its gradient would be rounding alone, which Adam
 * follows as far as any other. */
static const Recipe RECIPES[] = {
    {"gcn", GRAPH_PLAIN, .words = {"gcn", "--norm=batch", "--no-bias", "--dropout=0.3"},
     .always = true},
    {"cachedgcn", GRAPH_PLAIN,
     .words = {"cachedgcn", "--norm=layer", "--dropout=0.2", "--stale-warmup=1"}},
    {"sage", GRAPH_PLAIN,
     .words = {"sage", "--norm=layer", "--residual", "--dropout=0.3", "--input-dropout=0.1",
               "--clip=0.5"}},
    {"gat", GRAPH_PLAIN,
     .words = {"gat", "--norm=layer", "--activation=elu", "--dropout=0.3", "--attn-dropout=0.2",
               "--heads=2", "--out-heads=2"},
     .always = true},
    {"gatv2", GRAPH_PLAIN,
     .words = {"gatv2", "--layers=2", "--residual", "--activation=elu", "--attn-dropout=0.2",
               "--heads=2"}},
    {"gin", GRAPH_PLAIN,
     .words = {"gin", "--layers=2", "--norm=layer", "--dropout=0.2", "--jk=sum"},
     .needs_fp32 = true},
    {"maxima", GRAPH_PLAIN,
     .words = {"sage", "--layers=2", "--aggregate=max", "--dropout=0.2", "--jk=max"},
     .needs_fp32 = true},
    {"thinned", GRAPH_PLAIN,
     .words = {"gcn", "--layers=2", "--activation=elu", "--dropout=0.2", "--edge-dropout=0.3",
               "--jk=cat"}},
    {"edges", GRAPH_EDGE_FEATURES,
     .words = {"gat", "--layers=2", "--activation=elu", "--dropout=0.2", "--edge-dropout=0.3",
               "--heads=2"}},
    {"sparse", GRAPH_SPARSE,
     .words = {"sage", "--layers=2", "--dropout=0.3", "--input-dropout=0.2"}, .always = true},
    {"rgcn", GRAPH_TYPED,
     .words = {"rgcn", "--layers=2", "--bases=2", "--norm=layer", "--dropout=0.2"}},
    {"sampled", GRAPH_TYPED,
     .words = {"gcn", "--layers=2", "--norm=layer", "--fanouts=3,2", "--batch-size=12",
               "--features-on=host"}},
};

/* Each epoch's, and then those of the last evaluation. Rank 0 alone has them. */
typedef struct {
    double values[MAX_LOSSES];
    int count;
    int64_t replayed_steps; /* from CUDA graphs */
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
    TrainingData data;
    Status status = training_data_load(&data, graphs->parts[graph], "the check's graph");
    if (status == STATUS_OK)
        status = training_data_find_targets(&data, options);
    if (status == STATUS_OK)
        status = trainer_new(engine, options, &data, true, &trainer);
    if (status == STATUS_OK)
        status = trainer_run(trainer, &folder, 0, &summary);
    log_set_silent(silent);
    losses->replayed_steps = summary.replayed_steps;
    summary_free(&summary);
    trainer_free(trainer);
    training_data_free(&data);
    TRY(status);
    return comm_agree(comm_rank() == 0 ? read_losses(graphs->folder, losses) : STATUS_OK);
}

static TrainOptions recipe_options(const Recipe *recipe, const MachineOptions *machine,
                                   int epochs) {
    const char *words[3 + MOST_WORDS] = {"check", "--hidden=16", "--model"};
    int count = 3;
    for (int i = 0; i < MOST_WORDS && recipe->words[i] != NULL; i++)
        words[count++] = recipe->words[i];
    TrainOptions options = {0};
    OptionValues set = {.group = &TRAIN_OPTIONS, .values = &options};
    REQUIRE(options_parse(count, (char **)words, &set, 1, NULL) == STATUS_OK);
    REQUIRE(train_options_resolve(&set, machine) == STATUS_OK);
    options_free(&set, 1);
    /* A sum that rounds to the other side of 0 changes ReLU's gradient at a stroke. A norm puts
     * many sums there. */
    if (machine->precision != PRECISION_FP32 && options.model.norm != NORM_NONE)
        options.model.activation = ACTIVATION_ELU;
    options.epochs = options.eval_every = epochs;
    return options;
}

static Status compare_losses(const Losses *got, const Losses *want, int epochs, double most,
                             double *largest) {
    REQUIRE(got->count == want->count && got->count > epochs);
    for (int i = 0; i < got->count; i++) {
        double difference = fabs(got->values[i] - want->values[i]) / want->values[0];
        if (!(difference <= most))
            return FAIL_RUN("%s %d is %.6f, not %.6f as on the reference kernels",
                            i < epochs ? "the loss of epoch" : "an evaluation's loss after epoch",
                            i < epochs ? i + 1 : epochs, got->values[i], want->values[i]);
        *largest = fmax(*largest, difference);
    }
    return STATUS_OK;
}

static void check_recipe(Check *check, Engine *reference, const CheckGraphs *graphs,
                         const Recipe *recipe) {
    int epochs = check->quick || check->engine.precision != PRECISION_FP32 ? FEW_EPOCHS : EPOCHS;
    TrainOptions options = recipe_options(recipe, &check->machine, epochs);
    Losses got = {0}, want = {0};
    double largest = 0, most = MOST_DIFFERENCE[check->engine.precision];
    Status status = train(reference, &options, graphs, recipe->graph, &want);
    if (options.features_on == FEATURES_ON_HOST && check->engine.plugin != NULL)
        options.feature_cache = 0.3;
    if (status == STATUS_OK)
        status = train(&check->engine, &options, graphs, recipe->graph, &got);
    if (status == STATUS_OK && comm_rank() == 0)
        status = compare_losses(&got, &want, epochs, most, &largest);
    char *group =
        text_format("training %s %s", recipe->name, PRECISION_NAMES[check->engine.precision]);
    char replays[40] = "";
    if (got.replayed_steps > 0)
        (void)snprintf(replays, sizeof replays, ", %lld from CUDA graphs",
                       (long long)got.replayed_steps);
    check_report(check, group, status, "%d epochs%s, loss %.4f to %.4f, off by %.1e (bound %.1e)",
                 epochs, replays, got.values[0], got.values[epochs - 1], largest, most);
    free(group);
}

static Status open_reference(Engine *reference, const Check *check) {
    MachineOptions options = MACHINE_OPTIONS_UNSET;
    options.device = DEVICE_CPU;
    options.precision =
        check->engine.precision == PRECISION_TF32 ? PRECISION_FP32 : check->engine.precision;
    options.threads = check->engine.threads;
    options.timeout = check->machine.timeout;
    TRY(engine_open(reference, &options));
    return device_open("ref", &reference->device);
}

void check_training(Check *check) {
    CheckGraphs graphs = {0};
    Engine reference = {0};
    bool silent = log_is_silent();
    log_set_silent(true); /* that so few nodes cannot hold all edges, and the engine's notices */
    Status status = make_graphs(&graphs);
    if (status == STATUS_OK)
        status = open_reference(&reference, check);
    log_set_silent(silent);
    Precision precision = check->engine.precision;
    char *group = text_format("training %s", PRECISION_NAMES[precision]);
    if (status != STATUS_OK)
        check_report(check, group, status, "prepared");
    free(group);
    for (int i = 0; i < COUNT_OF(RECIPES) && status == STATUS_OK; i++)
        if (precision == PRECISION_FP32 || RECIPES[i].always ||
            (!check->quick && !RECIPES[i].needs_fp32))
            check_recipe(check, &reference, &graphs, &RECIPES[i]);
    engine_close(&reference);
    output_release(graphs.claim);
    for (int graph = 0; graph < GRAPH_COUNT; graph++)
        free(graphs.parts[graph]);
}
