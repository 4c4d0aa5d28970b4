#include "tools/train_options.h"

#include "base/numbers.h"
#include "train/features.h"
#include "train/trainer.h"

#define FIELD(name) offsetof(TrainOptions, name)
#define RATE .low = 0, .high = 1, .open_high = true

static const Option TABLE[] = {
    {"model", OPTION_CHOICE, FIELD(model.kind), "NAME", "gcn",
     "gcn, or cachedgcn: gcn with --layers 2 --hidden 16 --dropout 0 --no-bias --stale 2 "
     "--stale-warmup 50 as its defaults",
     .choices = MODEL_NAMES},
    {"layers", OPTION_INTEGER, FIELD(model.layers), "N", "3", "graph layers", .low = 1,
     .high = MAX_LAYERS},
    {"hidden", OPTION_INTEGER, FIELD(model.hidden), "N", "256", "width between layers", .low = 1,
     .high = MAX_WIDTH},
    {"activation", OPTION_CHOICE, FIELD(model.activation), "relu|elu", "relu", "between layers",
     .choices = ACTIVATION_NAMES},
    {"residual", OPTION_FLAG, FIELD(model.residual),
     .help = "add a linear map of each graph layer's input to its output"},
    {"no-bias", OPTION_FLAG, FIELD(model.no_bias), .help = "graph layers have no bias"},
    {"dropout", OPTION_NUMBER, FIELD(dropout), "RATE", "0.5", "dropout between layers", RATE},
    {"input-dropout", OPTION_NUMBER, FIELD(input_dropout), "RATE", "0", "dropout of the features",
     RATE},
    {"normalize-features", OPTION_CHOICE, FIELD(scaling), "HOW", "none",
     "none; row: each node's to unit L1 norm; standard: each column by the train nodes' mean and "
     "deviation",
     .choices = SCALING_NAMES},

    {"epochs", OPTION_INTEGER, FIELD(epochs), "N", "200", "0 saves the initial model", .low = 0,
     .high = INT32_MAX},
    {"lr", OPTION_NUMBER, FIELD(optimizer.lr), "RATE", "0.01", "Adam's learning rate", .low = 0,
     .high = 1e30},
    {"weight-decay", OPTION_NUMBER, FIELD(optimizer.weight_decay), "W", "0",
     "L2 penalty on all parameters", .low = 0, .high = 1e30},
    {"seed", OPTION_INTEGER, FIELD(seed), "N", "0", "decides initial weights and dropout", .low = 0,
     .high = 0x1p53},
    {"init", OPTION_TEXT, FIELD(init), "RUN", .help = "start from the weights of another run"},

    {"eval-every", OPTION_INTEGER, FIELD(eval_every), "N", "10",
     "epochs between evaluations; the last epoch always has one", .low = 1, .high = INT32_MAX},
    {"select", OPTION_CHOICE, FIELD(select), "METRIC", "micro_f1",
     "the validation score that picks the model: loss, accuracy, micro_f1 or macro_f1",
     .choices = METRIC_NAMES},
    {"save-gradients", OPTION_FLAG, FIELD(save_gradients),
     .help = "write the first step's gradients to gradients.h5"},

    {"stale", OPTION_INTEGER, FIELD(stale), "K", "1",
     "exchange halo rows only every K-th epoch, and reuse them in between", .low = 1,
     .high = INT32_MAX},
    {"stale-warmup", OPTION_INTEGER, FIELD(stale_warmup), "N", "0",
     "epochs that all exchange before --stale begins", .low = 0, .high = INT32_MAX},
};

const OptionGroup TRAIN_OPTIONS = {"Model and training", TABLE, COUNT_OF(TABLE)};

static const char *const CACHED_GCN_DEFAULTS[][2] = {
    {"layers", "2"},     {"hidden", "16"}, {"dropout", "0"},
    {"no-bias", "true"}, {"stale", "2"},   {"stale-warmup", "50"},
};

Status train_options_resolve(OptionValues *set) {
    const TrainOptions *options = set->values;
    for (int i = 0; options->model.kind == MODEL_CACHED_GCN && i < COUNT_OF(CACHED_GCN_DEFAULTS);
         i++)
        options_default(set, CACHED_GCN_DEFAULTS[i][0], CACHED_GCN_DEFAULTS[i][1]);

    bool one_layer = options->model.layers == 1;
    const char *no_hidden_layer = "with --layers 1, which leaves no hidden layer";
    const struct {
        const char *name;
        bool idle;
        const char *why;
    } rules[] = {
        {"hidden", one_layer, no_hidden_layer},
        {"activation", one_layer, no_hidden_layer},
        {"dropout", one_layer && options->dropout > 0, no_hidden_layer},
        {"stale-warmup", options->stale == 1 && options->stale_warmup > 0,
         "unless --stale is 2 or more"},
        {"save-gradients", options->epochs == 0, "with --epochs 0"},
    };
    for (int i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].idle && options_given(set, rules[i].name))
            return FAIL_INPUT("--%s has no effect %s; leave it out", rules[i].name, rules[i].why);
    return STATUS_OK;
}
