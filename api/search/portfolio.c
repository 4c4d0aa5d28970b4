#include "api/search/portfolio.h"

#include <string.h>

#include "api/search/trial_options.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "train/input/feature_groups.h"

/* What a model or a variation asks of the data. */
enum {
    ANY = 0,
    FEATURES = 1, /* all nodes have some */
    DENSE = 2,
    SPARSE = 4,
    RELATIONS = 8,
    UNTYPED = 16,
};

typedef struct {
    unsigned needs;
    const char *settings;
} Candidate;

#define STACKED "pre-linear=true post-layers=1 "

static const Candidate MODELS[] = {
    {RELATIONS, "model=rgcn layers=2 hidden=32 dropout=0.2"},
    {ANY, "model=sage layers=2 hidden=128 " STACKED "norm=layer dropout=0.4 lr=0.005"},
    {SPARSE, "model=gcn layers=2 hidden=64 dropout=0.5 input-dropout=0.5 weight-decay=5e-4 "
             "normalize-features=row"},
    {ANY, "model=gcn layers=6 hidden=32 " STACKED "residual=true norm=layer dropout=0.2"},
    {FEATURES, "model=mlp layers=2 hidden=128 dropout=0.5 weight-decay=5e-4"},
};

typedef struct {
    unsigned needs;
    const char *name, *values[8];
} Variation;

static const Variation VARIATIONS[] = {
    {ANY, "lr", {"0.002", "0.005", "0.01", "0.02"}},
    {ANY, "dropout", {"0.1", "0.2", "0.3", "0.4", "0.5", "0.6", "0.7"}},
    {ANY, "hidden", {"32", "64", "128", "256"}},
    {ANY, "layers", {"1", "2", "3", "4", "6"}},
};

static unsigned traits_of(const DataShape *shape) {
    const Schema *schema = shape->schema;
    bool is_sparse = feature_columns(schema) >= 100 && shape->density < 0.15;
    return (schema_lacks_features(schema) ? 0 : FEATURES) |
           (feature_columns(schema) == 0 ? 0
            : is_sparse                  ? SPARSE
                                         : DENSE) |
           (schema->edge_types > 1 ? RELATIONS : 0) | (schema->node_types == 0 ? UNTYPED : 0);
}

static bool suits(unsigned needs, const DataShape *shape) {
    return (needs & ~traits_of(shape)) == 0;
}

StringList portfolio_choose(const DataShape *shape, const OptionValues *command) {
    char *common = text_format(
        "epochs=400 eval-every=5%s%s",
        shape->val_nodes > 0 && !options_given(command, "epochs") ? " patience=100" : "",
        shape->is_imbalanced ? " select=roc_auc" : "");
    StringList list = {0};
    for (const Candidate *model = MODELS; model < MODELS + COUNT_OF(MODELS); model++) {
        if (!suits(model->needs, shape))
            continue;
        char *own = settings_add_open("", common, command);
        char *settings = settings_add_open(own, model->settings, command);
        strings_append(&list, settings, strlen(settings));
        free(settings);
        free(own);
    }
    free(common);
    return list;
}

char *portfolio_vary(const char *settings, const DataShape *shape, const OptionValues *command,
                     uint64_t key) {
    enum { CHANGES = 3 };
    char *varied = text_copy(settings);
    for (uint64_t i = 0; i < CHANGES; i++) {
        const Variation *variation =
            &VARIATIONS[random_below(random_at(key, 2 * i), COUNT_OF(VARIATIONS))];
        uint64_t values = 0;
        while (variation->values[values] != NULL)
            values++;
        char *word =
            text_format("%s=%s", variation->name,
                        variation->values[random_below(random_at(key, 2 * i + 1), values)]);
        char *longer =
            settings_add_open(varied, suits(variation->needs, shape) ? word : "", command);
        free(word);
        free(varied);
        varied = longer;
    }
    return varied;
}
