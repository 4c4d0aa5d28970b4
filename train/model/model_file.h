/* model.h5: the weights under PyTorch's names, and all else that a prediction needs. Local,
 * unless a call says otherwise. */
#ifndef TRAIN_MODEL_MODEL_FILE_H
#define TRAIN_MODEL_MODEL_FILE_H

#include "data/schema.h"
#include "data/target_scale.h"
#include "train/input/embeddings.h"
#include "train/input/features.h"
#include "train/model/model.h"
#include "train/model/node_record.h"

extern const H5Format MODEL_FORMAT;

/* What a model file says besides the weights. */
typedef struct {
    ModelSpec spec;
    Schema schema; /* of the data that it was trained on */
    Scaling scaling;
    EdgeScaling edge_scaling; /* whose names are the schema's too */
    TargetScale target_scale;
    float *thresholds; /* [classes] logits above which a label is predicted, or NULL for zeros */
    uint8_t *classified_types; /* [node types] 1 for those with labelled train nodes; may be NULL */
    double labelled_share;     /* of all nodes, the train nodes; kept with --label-input */
    bool weighted;             /* its edges had weights */
    const NodeRecord *trained_nodes;   /* borrowed, for writing; may be NULL */
    const Structure *structure;        /* likewise */
    const Embeddings *structure_nodes; /* with it, as train/input/structure_file.h takes them */
} ModelCard;

/* `values` is flat, as model->values. The embeddings may be NULL. The file appears whole or not at
 * all. Collective; rank 0 writes. */
MUST_CHECK Status model_file_write(const char *path, const Model *model, const float *values,
                                   const ModelCard *card, const Embeddings *embeddings,
                                   const Device *device);
/* The named arrays alone, from flat gradients. */
MUST_CHECK Status gradient_file_write(const char *path, const Model *model, const float *gradients);

/* A model's scaling alone. Free the scaling whatever the result. */
MUST_CHECK Status scaling_file_write(const char *path, const Scaling *scaling, const Schema *data,
                                     const EdgeScaling *edges);
MUST_CHECK Status scaling_file_read(const char *path, const Schema *data, Scaling *scaling);
MUST_CHECK Status scaling_file_read_edges(const char *path, EdgeScaling *edges);

/* The same for the scale of a regression's targets, which is copied from a model. */
MUST_CHECK Status target_scale_file_copy(const char *model_path, const char *path);
MUST_CHECK Status target_scale_file_read(const char *path, int32_t targets, TargetScale *scale);

/* Free the card whatever the result. */
MUST_CHECK Status model_file_read_card(const char *path, ModelCard *card);
void model_card_free(ModelCard *card);
/* Sets the values of a model that fits, and refuses ranks whose copies of the file differ.
 * Collective, with the same status on every rank. */
MUST_CHECK Status model_file_load(const char *path, const Model *model, const Device *device);
/* The same for the embeddings, by the ids of their nodes. */
MUST_CHECK Status model_file_load_embeddings(const char *path, const Embeddings *embeddings,
                                             const Device *device);

#endif
