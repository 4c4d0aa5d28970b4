#include "api/search/portfolio.h"

#include <string.h>

#include "api/search/trial_options.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "train/input/feature_groups.h"

/* Traits of the data and the command, of which a rule needs some. */
enum {
    ANY = 0,
    DENSE = 1 << 0,       /* its features are measurements or embeddings */
    SPARSE = 1 << 1,      /* they are many and mostly zero, as words are */
    BARE = 1 << 2,        /* there are none */
    RELATIONS = 1 << 3,   /* it has several */
    FEW_LABELS = 1 << 4,  /* so few train nodes that only a small model will do */
    MANY_LABELS = 1 << 5, /* not so */
    SMALL = 1 << 6,       /* all trials are quick */
    MEDIUM = 1 << 7,      /* enough train nodes and classes for wider layers */
    LARGE = 1 << 8,       /* and for the widest */
    EMBEDS = 1 << 9,      /* the graph is of a size for a spectral embedding, or has nothing else */
    STOPS = 1 << 10,      /* it has validation nodes, and the epochs are not given */
    IMBALANCED = 1 << 11,
    AUTO = 1 << 12,
    EDGE_MEANS = 1 << 13, /* its edges have features, whose means the nodes get */
};

typedef struct {
    unsigned needs;
    const char *settings;
} Rule;

/* A model has the settings of all of its rules that hold, if the first does. */
typedef Rule Candidate[6];

#define ENCLOSED "pre-linear=true post-layers=1 "
#define REGULAR_WIDTHS                                                                             \
    {MEDIUM, "hidden=128"}, {                                                                      \
        LARGE, "hidden=256"                                                                        \
    }

static const Rule COMMON[] = {
    {ANY, "epochs=400 eval-every=5"},
    {STOPS, "patience=100"},
    {IMBALANCED, "select=roc_auc threshold=tuned"},
    {DENSE, "normalize-features=standard"},
};

static const Candidate CANDIDATES[] = {
    {{RELATIONS, "model=rgcn layers=2 hidden=64"},
     {BARE | FEW_LABELS, "hidden=16 dropout=0"},
     {MANY_LABELS, "label-input=0.5"}},
    /* Plain and strongly regularised, for neighbours that are alike. */
    {{FEW_LABELS, "model=gcn layers=2 hidden=64 weight-decay=5e-4"},
     {SPARSE, "input-dropout=0.5 normalize-features=row"},
     {BARE, "structure=spectral"}},
    {{SPARSE, "model=gcn layers=2 hidden=64"}, {SMALL, "weight-decay=5e-4"}, REGULAR_WIDTHS},
    /* Shallow, with all that the graph and the labels can tell. */
    {{ANY, "model=sage layers=2 hidden=64 " ENCLOSED "norm=batch structure=degree label-input=0.5"},
     {EMBEDS, "structure=spectral"},
     REGULAR_WIDTHS},
    /* Deep and narrow, for labels that follow from a wide neighbourhood. */
    {{MANY_LABELS, "model=gcn layers=6 hidden=32 " ENCLOSED "residual=true norm=batch dropout=0.1 "
                   "lr=0.02 structure=degree label-input=0.5"},
     {BARE, "structure=spectral"},
     {MEDIUM, "hidden=64 dropout=0.2 lr=0.01"},
     {LARGE, "hidden=128"}},
    /* Between the two, and without the labels. */
    {{ANY, "model=gcn layers=3 hidden=64 " ENCLOSED "residual=true norm=batch dropout=0.3 "
           "structure=degree"},
     {BARE, "structure=spectral label-input=0.5"},
     REGULAR_WIDTHS},
    {{SMALL | MANY_LABELS | DENSE | EMBEDS,
      "model=sage layers=2 hidden=128 " ENCLOSED "norm=layer "
      "dropout=0.4 lr=0.005 structure=spectral label-input=0.6"}},
    /* The graph as features alone. */
    {{BARE, "model=mlp layers=2 hidden=256 structure=spectral structure-dim=128"}},
    {{EDGE_MEANS, "model=mlp layers=3 hidden=64 norm=batch dropout=0.3"}, REGULAR_WIDTHS},
    /* Without the graph. */
    {{DENSE, "model=mlp layers=3 hidden=64 norm=batch dropout=0.3"},
     {EDGE_MEANS, "no-edge-features=true"},
     REGULAR_WIDTHS},
    {{SPARSE, "model=mlp layers=2 hidden=64"},
     {SMALL, "weight-decay=5e-4 normalize-features=row"},
     {EDGE_MEANS, "no-edge-features=true"},
     REGULAR_WIDTHS},
};

typedef struct {
    unsigned needs;
    const char *choices[8];
} Variation;

/* A model that the user has named keeps its kind and its inputs. */
static const Variation VARIATIONS[] = {
    {ANY, {"lr=0.003", "lr=0.005", "lr=0.01", "lr=0.02"}},
    {ANY,
     {"dropout=0.1", "dropout=0.2", "dropout=0.3", "dropout=0.4", "dropout=0.5", "dropout=0.6",
      "dropout=0.7"}},
    {ANY, {"hidden=32", "hidden=64", "hidden=128", "hidden=256"}},
    {ANY, {"layers=1", "layers=2", "layers=3", "layers=4", "layers=6"}},
    {ANY, {"norm=none", "norm=layer", "norm=batch"}},
    {ANY,
     {"optimizer=adam weight-decay=0", "optimizer=adam weight-decay=5e-4",
      "optimizer=adamw weight-decay=0.1"}},
    {ANY, {"input-dropout=0", "input-dropout=0.1", "input-dropout=0.3"}},
    {SPARSE, {"normalize-features=none", "normalize-features=row"}},
    {DENSE, {"normalize-features=standard", "normalize-features=quantile"}},
    {AUTO,
     {"model=sage residual=false", "model=gcn residual=true", "model=gat residual=true",
      "model=gatv2 residual=true", "model=gin residual=true norm=batch"}},
    {AUTO, {"jk=none", "jk=cat"}},
    {AUTO, {"label-input=0", "label-input=0.3", "label-input=0.5", "label-input=0.7"}},
    {AUTO | EMBEDS,
     {"structure=degree", "structure=spectral structure-dim=32",
      "structure=spectral structure-dim=64", "structure=spectral structure-dim=128"}},
};

static unsigned traits_of_size(const DataShape *shape) {
    int64_t train = shape->train_nodes;
    /* A label tells more than one bit. */
    bool is_rich = shape->schema->classes > 2 || schema_is_regression(shape->schema);
    return (train < 500 ? FEW_LABELS : MANY_LABELS) |
           (shape->nodes <= 10000 && shape->edges <= 200000 ? SMALL : 0) |
           (train >= (is_rich ? 8000 : 40000) ? MEDIUM : 0) |
           (train >= (is_rich ? 40000 : 200000) ? LARGE : 0) |
           (shape->nodes >= 1000 && shape->nodes <= 100000 ? EMBEDS : 0);
}

static unsigned traits_of(const DataShape *shape, const OptionValues *command) {
    const TrainOptions *options = command->values;
    int64_t columns = feature_columns(shape->schema);
    unsigned traits = traits_of_size(shape);
    traits |= columns == 0                              ? BARE | EMBEDS
              : columns >= 100 && shape->density < 0.15 ? SPARSE
                                                        : DENSE;
    traits |= shape->schema->edge_types > 1 ? RELATIONS : 0;
    traits |=
        edge_mean_width(shape->schema, false) > 0 && !options->no_edge_features ? EDGE_MEANS : 0;
    traits |= shape->val_nodes > 0 && !options_given(command, "epochs") ? STOPS : 0;
    traits |= shape->is_imbalanced ? IMBALANCED : 0;
    return traits | (model_is_auto(&options->model) ? AUTO : 0);
}

/* Frees `settings`. */
static char *follow_rules(char *settings, const Rule *rules, int count, unsigned traits,
                          const OptionValues *command) {
    for (const Rule *rule = rules; rule < rules + count && rule->settings != NULL; rule++) {
        if ((rule->needs & ~traits) != 0)
            continue;
        char *longer = settings_add_open(settings, rule->settings, command);
        free(settings);
        settings = longer;
    }
    return settings;
}

StringList portfolio_choose(const DataShape *shape, const OptionValues *command) {
    unsigned traits = traits_of(shape, command);
    StringList list = {0};
    for (int i = 0; i < COUNT_OF(CANDIDATES); i++) {
        if ((CANDIDATES[i][0].needs & ~traits) != 0)
            continue;
        char *settings = follow_rules(text_copy(""), COMMON, COUNT_OF(COMMON), traits, command);
        settings = follow_rules(settings, CANDIDATES[i], COUNT_OF(CANDIDATES[i]), traits, command);
        strings_adopt(&list, settings);
    }
    return list;
}

char *portfolio_vary(const char *settings, const DataShape *shape, const OptionValues *command,
                     uint64_t key) {
    Rule changes[3];
    for (int i = 0; i < COUNT_OF(changes); i++) {
        uint64_t bits = random_at(key, i), count = 0;
        const Variation *variation = &VARIATIONS[random_below(bits, COUNT_OF(VARIATIONS))];
        while (variation->choices[count] != NULL)
            count++;
        changes[i] =
            (Rule){variation->needs, variation->choices[random_below(random_mix(bits), count)]};
    }
    return follow_rules(text_copy(settings), changes, COUNT_OF(changes), traits_of(shape, command),
                        command);
}
