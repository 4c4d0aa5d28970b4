/* GCN, as PyG's GCNConv. */
#include "train/model/layers/layer.h"

static void declare(Module module, Layer *layer) {
    declare_glorot(module, layer, layer->out);
}

#define GCN                                                                                        \
    .aggregation = {.uses_edges = true,                                                            \
                    .norm = EDGE_NORM_SYMMETRIC,                                                   \
                    .adds_loops = true,                                                            \
                    .uses_weights = true},                                                         \
    .order = ORDER_AGGREGATE_FIRST, .cost = linear_layer_cost, .declare = declare,                 \
    .forward = linear_layer_forward, .backward = linear_layer_backward

const LayerType gcn_layer = {GCN};

static const OptionDefault CACHED_DEFAULTS[] = {
    {"layers", "2"}, {"hidden", "16"},       {"dropout", "0"}, {"no-bias", "true"},
    {"stale", "2"},  {"stale-warmup", "50"}, {NULL, NULL},
};

const LayerType cachedgcn_layer = {GCN, .defaults = CACHED_DEFAULTS};
