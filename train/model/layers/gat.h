/* What gat.c and gat_pieces.c share. Calls are as those of layer.h. */
#ifndef TRAIN_MODEL_LAYERS_GAT_H
#define TRAIN_MODEL_LAYERS_GAT_H

#include "train/model/layers/heads.h"

typedef struct {
    Heads heads;
    Parameter source_vector, target_vector;
    /* With edge features: [the features, heads * width], and [1, heads * width]. */
    Parameter edge_weight, edge_vector;
} GatParameters;

/* saved.extra. EDGE_VECTORS is the product of those last two, as an Attention takes it. */
enum { SCORES, RECORDS, REMOTE_ROWS, REMOTE_SCORES, EDGE_VECTORS, OVERWRITTEN };

static inline const GatParameters *gat_parameters(const LayerPass *pass) {
    return pass->layer->state;
}

/* out = epilogue(the attention over saved.transformed), with the heads side by side. Sets the first
 * four of saved.extra, as far as it needs them. The caller gives back all but REMOTE_ROWS. */
void gat_attend(const LayerPass *pass, Tensor out, const Epilogue *epilogue);
/* Replaces saved.transformed with its gradient. Adds to the gradients of the source vector, of the
 * target vector and of the edge vectors, which is absent where they are. */
void gat_undo_attention(const LayerPass *pass, Tensor of_heads, Tensor of_edge_vectors);

#endif
