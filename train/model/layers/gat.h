/* What gat.c and gatv2.c share with gat_pieces.c. Calls are as those of layer.h. */
#ifndef TRAIN_MODEL_LAYERS_GAT_H
#define TRAIN_MODEL_LAYERS_GAT_H

#include "train/model/layers/heads.h"

/* A layer's state starts with these. GATv2 has neither a target vector nor an edge vector. */
typedef struct {
    Heads heads;
    Parameter source_vector, target_vector;
    /* With edge features: [the features, heads * width], and [1, heads * width]. */
    Parameter edge_weight, edge_vector;
} GatParameters;

/* saved.extra. EDGE_VECTORS is the product of those last two, as an Attention takes it. */
enum { SCORES, RECORDS, REMOTE_ROWS, REMOTE_SCORES, EDGE_VECTORS, OVERWRITTEN };

extern const char *const GAT_OPTIONS[];

/* Where the edges have features. */
void gat_declare_edge_weight(Module module, Layer *layer);

static inline const GatParameters *gat_parameters(const LayerPass *pass) {
    return pass->layer->state;
}

/* out = epilogue(the attention over saved.transformed), with the heads side by side. Sets the first
 * four of saved.extra, as far as it needs them. gat_give_attention gives back all but REMOTE_ROWS.
 * With saved.target_rows it is GATv2's. */
void gat_attend(const LayerPass *pass, Tensor out, const Epilogue *epilogue);
void gat_give_attention(const LayerPass *pass);
/* Replaces saved.transformed with its gradient. Adds to the gradients of the source vector, of the
 * target vector and of the edge vectors, which is absent where they are. GATv2's replaces
 * saved.target_rows too, and adds to the gradient of edge_weight. */
void gat_undo_attention(const LayerPass *pass, Tensor of_heads, Tensor of_edge_vectors);

#endif
