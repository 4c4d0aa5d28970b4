#include "train/model/layers/layer_type.h"

#include <stdio.h>
#include <string.h>

/* X(name) offers the LayerType name_layer as --model name. */
// clang-format off
#define MODELS(X) \
    X(gcn)        \
    X(cachedgcn)  \
    X(sage)       \
    X(gin)        \
    X(gat)        \
    X(gatv2)      \
    X(rgcn)       \
    X(mlp)
// clang-format on

#define DECLARATION(name) extern const LayerType name##_layer;
#define NAME(name) #name,
#define ADDRESS(name) &name##_layer,

MODELS(DECLARATION)
const char *const MODEL_NAMES[] = {MODELS(NAME) NULL};
const char *const MODEL_CHOICES[] = {MODELS(NAME) "auto", NULL};
const LayerType *const MODEL_TYPES[] = {MODELS(ADDRESS)};

bool layer_type_takes(const LayerType *type, const char *option) {
    for (const char *const *own = type->options; own != NULL && *own != NULL; own++)
        if (strcmp(*own, option) == 0)
            return true;
    return false;
}

static void add_name(ModelNames *names, int model, bool wanted) {
    size_t used = strlen(names->text);
    if (wanted)
        (void)snprintf(names->text + used, sizeof names->text - used, "%s%s",
                       used > 0 ? " or " : "", MODEL_NAMES[model]);
}

ModelNames models_taking(const char *option) {
    ModelNames names = {0};
    for (int i = 0; MODEL_NAMES[i] != NULL; i++)
        add_name(&names, i, layer_type_takes(MODEL_TYPES[i], option));
    return names;
}

ModelNames models_using_weights(void) {
    ModelNames names = {0};
    for (int i = 0; MODEL_NAMES[i] != NULL; i++)
        add_name(&names, i, MODEL_TYPES[i]->aggregation.uses_weights);
    return names;
}

ModelNames models_using_relations(void) {
    ModelNames names = {0};
    for (int i = 0; MODEL_NAMES[i] != NULL; i++)
        add_name(&names, i, MODEL_TYPES[i]->aggregation.by_relation);
    return names;
}
