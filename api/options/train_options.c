#include "api/options/train_options.h"

#include <string.h>

#include "api/options/idle_options.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/stop.h"
#include "train/input/scaling.h"
#include "train/model/fanouts.h"
#include "train/run/settings_check.h"
#include "train/step/settings.h"
#include "train/task/metrics.h"

#define FIELD(name) offsetof(TrainOptions, name)
#define RATE .low = 0, .high = 1, .open_high = true

static const char *const HALO_BITS_NAMES[] = {"full", "16", "8", "4", NULL};

static const char *const LOSS_NAMES[] = {"mse", "mae", "huber", NULL};

static const char *const INIT_NODES_NAMES[] = {"auto", "same", "other", NULL};

static const Option TABLE[] = {
    {"config", OPTION_CONFIG, FIELD(config), "FILE|RECIPE|RUN",
     .help = "read more options from a file, one a line, from one of 'halograph --recipes', or "
             "from a run. "
             "Those typed here win: --FLAG=false turns a flag off, and --NAME=default undoes any"},
    {"model", OPTION_CHOICE, FIELD(model.kind), "NAME", "gcn",
     "without any option that describes the model, the default is auto, which tries a few and "
     "keeps the best on the validation nodes; cachedgcn is gcn with --layers 2 --hidden 16 "
     "--dropout 0 --no-bias --stale 2 "
     "--stale-warmup 50 as its defaults; gatv2 lets each node rank its neighbours in its own way; "
     "gin sums the neighbours, and applies a perceptron with "
     "--hidden inner units; mlp uses no edges",
     .choices = MODEL_CHOICES},
    {"layers", OPTION_INTEGER, FIELD(model.layers), "N", "3", "graph layers", .low = 1,
     .high = MAX_LAYERS},
    {"hidden", OPTION_INTEGER, FIELD(model.hidden), "N", "256", "width between layers", .low = 1,
     .high = MAX_WIDTH},
    {"pre-linear", OPTION_FLAG, FIELD(model.pre_linear),
     .help = "begin with a linear map to --hidden and dropout, without norm or activation"},
    {"pre-layers", OPTION_INTEGER, FIELD(model.pre_layers), "N", "0",
     "dense layers before the graph layers", .low = 0, .high = MAX_LAYERS},
    {"post-layers", OPTION_INTEGER, FIELD(model.post_layers), "N", "0",
     "dense layers after the graph layers", .low = 0, .high = MAX_LAYERS},
    {"jk", OPTION_CHOICE, FIELD(model.jk), "HOW", "none",
     "jumping knowledge: a dense layer after the graph layers reads all their outputs, joined by "
     "cat, max or sum",
     .choices = JK_NAMES},
    {"heads", OPTION_INTEGER, FIELD(model.heads), "N", "4",
     "gat and gatv2: heads of a hidden layer, which share --hidden", .low = 1, .high = MAX_HEADS},
    {"out-heads", OPTION_INTEGER, FIELD(model.out_heads), "N", "1",
     "gat and gatv2: heads of the last layer, which are averaged", .low = 1, .high = MAX_HEADS},
    {"aggregate", OPTION_CHOICE, FIELD(model.aggregate), "HOW", "mean",
     "sage: what a layer takes of the neighbours", .choices = AGGREGATE_NAMES},
    {"bases", OPTION_INTEGER, FIELD(model.bases), "N",
     .help = "rgcn: mix each relation's weights from this many shared ones", .low = 1,
     .high = MAX_TYPES},
    {"embedding-dim", OPTION_INTEGER, FIELD(model.embedding_dim), "N",
     .help = "width of the learned inputs of nodes without features (default: --hidden)", .low = 1,
     .high = MAX_WIDTH},
    {"norm", OPTION_CHOICE, FIELD(model.norm), "NAME", "none", "before each activation",
     .choices = NORM_NAMES},
    {"activation", OPTION_CHOICE, FIELD(model.activation), "relu|elu", "relu", "between layers",
     .choices = ACTIVATION_NAMES},
    {"residual", OPTION_FLAG, FIELD(model.residual),
     .help = "add a linear map of each graph layer's input to its output"},
    {"no-bias", OPTION_FLAG, FIELD(model.no_bias), .help = "graph layers have no bias"},
    {"self-loops", OPTION_FLAG, FIELD(model.self_loops),
     .help = "sage: each node is one of its own neighbours"},
    {"label-input", OPTION_NUMBER, FIELD(model.label_input), "RATE", "0",
     "each step shows this share of the train labels to the model as inputs, and takes the loss on "
     "the rest; evaluation shows them all",
     RATE},
    {"structure", OPTION_CHOICE, FIELD(model.structure.kind), "WHICH", "none",
     "features made from the graph; degree: the logarithms of the degrees; spectral: those and a "
     "spectral embedding",
     .choices = STRUCTURE_NAMES},
    {"structure-dim", OPTION_INTEGER, FIELD(model.structure.dim), "N", "64",
     "width of the spectral embedding", .low = LEAST_STRUCTURE_DIM, .high = MAX_STRUCTURE_DIM},
    {"dropout", OPTION_NUMBER, FIELD(dropout.hidden), "RATE", "0.5", "dropout between layers",
     RATE},
    {"input-dropout", OPTION_NUMBER, FIELD(dropout.input), "RATE", "0", "dropout of the features",
     RATE},
    {"attn-dropout", OPTION_NUMBER, FIELD(dropout.attention), "RATE", "0",
     "gat and gatv2: dropout of the attention weights", RATE},
    {"edge-dropout", OPTION_NUMBER, FIELD(dropout.edges), "RATE", "0",
     "each step leaves out this share of the edges, each with its reverse; self loops stay", RATE},
    {"normalize-features", OPTION_CHOICE, FIELD(scaling), "HOW", "auto",
     "auto: only the columns whose size is far from 1; none; row: each node's to unit L1 norm; "
     "standard: each column by the train nodes' mean and "
     "deviation; quantile: each column through their quantiles to a normal distribution",
     .choices = SCALING_NAMES},
    {"no-edge-features", OPTION_FLAG, FIELD(no_edge_features),
     .help = "train as if the edges had no features"},

    {"epochs", OPTION_INTEGER, FIELD(epochs), "N", "200", "0 saves the initial model", .low = 0,
     .high = INT32_MAX},
    {"lr", OPTION_NUMBER, FIELD(optimizer.lr), "RATE", "0.01", "learning rate", .low = 0,
     .high = 1e30},
    {"sparse-lr", OPTION_NUMBER, FIELD(optimizer.sparse_lr), "RATE",
     .help = "learning rate of the embeddings (default: --lr)", .low = 0, .open_low = true,
     .high = 1e30},
    {"weight-decay", OPTION_NUMBER, FIELD(optimizer.weight_decay), "W", "0",
     "on all parameters: adam adds it to the gradient, adamw applies it apart", .low = 0,
     .high = 1e30},
    {"optimizer", OPTION_CHOICE, FIELD(optimizer.kind), "NAME", "adam", "as in PyTorch",
     .choices = OPTIMIZER_NAMES},
    {"schedule", OPTION_CHOICE, FIELD(optimizer.schedule), "NAME", "constant",
     "of the learning rate after the warm-up; cosine decays to 0", .choices = SCHEDULE_NAMES},
    {"warmup", OPTION_INTEGER, FIELD(optimizer.warmup), "N", "0",
     "epochs over which the learning rate rises to --lr", .low = 0, .high = INT32_MAX},
    {"clip", OPTION_NUMBER, FIELD(optimizer.clip), "NORM",
     .help = "scale the gradients down to this L2 norm", .low = 0, .open_low = true, .high = 1e30},
    {"loss", OPTION_CHOICE, FIELD(loss), "mse|mae|huber", "mse",
     "of a regression, on targets that are standardised by the train nodes", .choices = LOSS_NAMES},
    {"class-weight", OPTION_TEXT, FIELD(class_weight), "balanced|W,W,..",
     .help = "weigh the classes in the training loss"},
    {"pos-weight", OPTION_TEXT, FIELD(pos_weight), "balanced|W|W,W,..",
     .help = "weigh a label matrix's positive entries in the training loss"},
    {"inductive", OPTION_FLAG, FIELD(inductive),
     .help = "training steps see no validation or test node"},
    {"seed", OPTION_INTEGER, FIELD(seed), "N", "0", "decides initial weights and dropout", .low = 0,
     .high = 0x1p53},
    {"runs", OPTION_INTEGER, FIELD(runs), "N", "1",
     "train N seeds from --seed on, into RUN/seed-K, and report mean and deviation", .low = 1,
     .high = 100000},
    {"init", OPTION_TEXT, FIELD(init), "RUN", .help = "start from the weights of another run"},
    {"init-nodes", OPTION_CHOICE, FIELD(init_nodes), "WHICH", "auto",
     "whether equal ids mean the same nodes as in that run, whose train nodes are not scored",
     .choices = INIT_NODES_NAMES},
    {"resume", OPTION_FLAG, FIELD(resume),
     .help = "go on from RUN's checkpoint, or start afresh where it has none"},
    {"checkpoint-every", OPTION_INTEGER, FIELD(checkpoint_every), "N",
     .help = "epochs between checkpoints (default: one every 10 minutes)", .low = 1,
     .high = INT32_MAX},
    {"time-limit", OPTION_TEXT, FIELD(time_limit), "TIME",
     .help = "write a checkpoint and end with status 75 before the job has run this long: seconds, "
             "or as 1:30:00"},

    {"fanouts", OPTION_TEXT, FIELD(fanouts), "A,B,..",
     .help =
         "train on batches, with so many neighbours sampled in each graph layer: the seeds' own "
         "first, and -1 for all"},
    {"batch-size", OPTION_INTEGER, FIELD(batch_size), "N", "1024",
     "seeds of a batch, on all ranks together", .low = 1, .high = INT32_MAX},
    {"eval-fanouts", OPTION_TEXT, FIELD(eval_fanouts), "A,B,..",
     .help = "evaluate on sampled neighbours too (default: exactly)"},
    {"features-on", OPTION_CHOICE, FIELD(features_on), "device|host", "device",
     "host: with --fanouts, for data that is larger than the GPU", .choices = FEATURE_PLACE_NAMES},
    {"feature-cache", OPTION_NUMBER, FIELD(feature_cache), "FRACTION", "0",
     "with --features-on host, keep this share of the rows on the GPU, the most used ones",
     .low = 0, .high = 1},

    {"eval-every", OPTION_INTEGER, FIELD(eval_every), "N", "10",
     "epochs between evaluations; the last epoch always has one", .low = 1, .high = INT32_MAX},
    {"select", OPTION_CHOICE, FIELD(select), "METRIC", "micro_f1",
     "the validation score that picks the model; a regression goes by rmse, or with several "
     "targets by r2",
     .choices = METRIC_NAMES},
    {"metrics", OPTION_CHOICES, FIELD(metrics), "A,B",
     .help = "also report roc_auc or average_precision", .choices = METRIC_NAMES},
    {"patience", OPTION_INTEGER, FIELD(patience), "N",
     .help = "stop once the validation score has not improved for N epochs", .low = 1,
     .high = INT32_MAX},
    {"threshold", OPTION_TEXT, FIELD(threshold), "tuned|P", "auto",
     .help = "the probability above which a label, or the second of two classes, is predicted. "
             "tuned: chosen on the validation nodes at each evaluation. auto: tuned for a label "
             "matrix, and otherwise 0.5"},
    {"tune-threshold", OPTION_FLAG, FIELD(tune_threshold),
     .help = "the same as --threshold tuned; beside --threshold P, select at P and tune only the "
             "selected model"},
    {"save-gradients", OPTION_FLAG, FIELD(save_gradients),
     .help = "write the first step's gradients to gradients.h5"},
    {"profile", OPTION_FLAG, FIELD(profile),
     .help = "time each operation of each layer, and write profile.csv and trace.json"},
    {"no-fuse", OPTION_FLAG, FIELD(no_fuse),
     .help = "run bias, activation and dropout as passes of their own, to see what fusion gives"},
    {"dense-features", OPTION_FLAG, FIELD(dense_features),
     .help = "hold features that are mostly zero as dense rows, to see what sparse ones save"},

    {"plain-halo", OPTION_FLAG, FIELD(plain_halo),
     .help = "send a row for each halo node and no partial sums, to see what those save"},
    {"piece-bytes", OPTION_INTEGER, FIELD(piece_bytes), "N",
     .help = "the most that a rank sends and receives in one piece of an exchange (default: by "
             "the size of the halo)",
     .low = 1, .high = 1e15},
    {"halo-bits", OPTION_CHOICE, FIELD(halo_bits), "16|8|4", "full",
     "round halo rows and their gradients to this many bits in training steps, without bias",
     .choices = HALO_BITS_NAMES},
    {"stale-gradients", OPTION_FLAG, FIELD(stale_gradients),
     .help = "with --stale, reuse the halo's gradients too, so that those epochs send none"},
    {"stale", OPTION_INTEGER, FIELD(stale), "K|auto", "1",
     "exchange halo rows only every K-th epoch, and reuse them in between; auto sends each row "
     "and gradient once it has drifted, as a coarse difference",
     .low = 1, .high = INT32_MAX, .takes_auto = true},
    {"stale-drift", OPTION_NUMBER, FIELD(stale_drift), "D", "0.4",
     "with --stale auto, send a row again once it has moved by more than this share of its size",
     .low = 0, .high = 2},
    {"stale-warmup", OPTION_INTEGER, FIELD(stale_warmup), "N", "0",
     "epochs that all exchange before --stale begins", .low = 0, .high = INT32_MAX},
};

_Static_assert((int)STALE_AUTO == (int)OPTION_AUTO, "--stale is parsed into its field");

const OptionGroup TRAIN_OPTIONS = {"Model and training", TABLE, COUNT_OF(TABLE)};

/* Each list ends with NULL. */
static const char *const OF_JOB[] = {"config",        "resume",      "checkpoint-every",
                                     "time-limit",    "profile",     "features-on",
                                     "feature-cache", "piece-bytes", NULL};
static const char *const NOT_REPEATED[] = {"runs", "save-gradients", NULL};
static const char *const NOT_SEARCHED[] = {"seed",    "init",    "init-nodes",   "select",
                                           "metrics", "fanouts", "eval-fanouts", NULL};
/* Besides those that fill the ModelSpec or a rate of dropout. */
static const char *const NEED_A_MODEL[] = {"init", "fanouts", NULL};

bool train_option_is_of_job(const char *name) {
    return text_is_among(name, OF_JOB);
}

bool train_option_is_repeated(const char *name) {
    return !train_option_is_of_job(name) && !text_is_among(name, NOT_REPEATED);
}

bool train_option_is_searchable(const char *name) {
    return train_option_is_repeated(name) && !text_is_among(name, NOT_SEARCHED);
}

static bool fills_spec(const Option *option) {
    return option->offset - FIELD(model) < sizeof(ModelSpec);
}

bool train_option_is_of_shape(const char *name) {
    int index = options_find(&TRAIN_OPTIONS, name);
    return index >= 0 && fills_spec(&TABLE[index]) && strcmp(name, "activation") != 0;
}

bool train_options_give_shape(const OptionValues *set) {
    bool gives = false;
    for (int i = 0; i < COUNT_OF(TABLE); i++)
        gives |= set->given[i] && train_option_is_of_shape(TABLE[i].name);
    return gives;
}

void train_options_take_shape(OptionValues *set, const ModelSpec *spec) {
    ModelSpec *model = &((TrainOptions *)set->values)->model, own = *model;
    *model = *spec;
    model->activation = own.activation;
    if (spec->structure.kind != STRUCTURE_SPECTRAL)
        model->structure.dim = own.structure.dim;
    train_options_hold_shape(set);
}

void train_options_hold_shape(OptionValues *set) {
    const ModelSpec *model = &((const TrainOptions *)set->values)->model;
    for (const OptionDefault *usual = model_is_auto(model) ? NULL : model_type(model)->defaults;
         usual != NULL && usual->name != NULL; usual++)
        if (train_option_is_of_shape(usual->name))
            set->given[options_find(&TRAIN_OPTIONS, usual->name)] = true;
}

static bool describes_model(const Option *option) {
    return fills_spec(option) || option->offset - FIELD(dropout) < sizeof(DropoutRates) ||
           text_is_among(option->name, NEED_A_MODEL);
}

void train_options_default_to_auto(OptionValues *set) {
    for (int i = 0; i < COUNT_OF(TABLE); i++)
        if (set->given[i] && describes_model(&TABLE[i]))
            return;
    options_default(set, "model", "auto");
}

Status train_options_check_open(OptionValues *set) {
    TrainOptions *options = set->values;
    if (model_is_auto(&options->model) && options->init != NULL)
        return FAIL_INPUT("--init needs the model of that run, and --model auto chooses its own; "
                          "leave out --model, or give --config %s in its place",
                          options->init);
    TRY(settings_check_threshold(options));
    return options->time_limit != NULL
               ? stop_parse_time_limit(options->time_limit, &options->time_limit_seconds)
               : STATUS_OK;
}

static Status check_fanouts(const char *option, const char *text, const ModelSpec *model) {
    int32_t *fanouts = NULL;
    Status status = text != NULL ? fanouts_parse(option, text, model, &fanouts) : STATUS_OK;
    free(fanouts);
    return status;
}

Status train_options_resolve(OptionValues *set, const MachineOptions *machine) {
    TrainOptions *options = set->values;
    TRY(train_options_check_open(set));
    for (const OptionDefault *own = model_type(&options->model)->defaults;
         own != NULL && own->name != NULL; own++)
        options_default(set, own->name, own->value);

    idle_options_drop(set, (Precision)machine->precision);
    if (options->dropout.edges > 0 && options->fanouts == NULL &&
        spmm_is_cusparse((SpmmMethod)machine->spmm))
        log_notice("with --edge-dropout, --spmm serves only evaluation; the steps take halograph's "
                   "own kernel");
    const ModelSpec *model = &options->model;
    if (options->fanouts != NULL && keeps_stale_rows(options))
        return FAIL_INPUT(
            "--fanouts gives each step other halos, so none can be reused; leave out --%s%s",
            options_given(set, "stale") ? "stale" : "model ",
            options_given(set, "stale") ? "" : MODEL_NAMES[model->kind]);
    TRY(check_fanouts("fanouts", options->fanouts, model));
    TRY(check_fanouts("eval-fanouts", options->eval_fanouts, model));
    if (!model_heads_fit(model))
        return FAIL_INPUT("--hidden %lld is the width of all heads together, so it must be a "
                          "multiple of --heads %lld",
                          (long long)model->hidden, (long long)model->heads);
    return STATUS_OK;
}
