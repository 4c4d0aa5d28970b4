/* The first layer's input, where it is put together anew in each pass: from features of several
 * widths, from embeddings, or for a batch. A rank keeps tables with the rows of its own nodes. */
#ifndef TRAIN_INPUT_INPUTS_H
#define TRAIN_INPUT_INPUTS_H

#include "train/engine/engine.h"
#include "train/input/embeddings.h"
#include "train/input/features.h"

typedef enum { FEATURES_ON_DEVICE, FEATURES_ON_HOST } FeaturePlace;
extern const char *const FEATURE_PLACE_NAMES[]; /* ends with NULL */

typedef struct {
    Tensor rows;                  /* features, or the embeddings' values */
    Tensor cache;                 /* a copy of some on the device, or absent */
    const Projection *projection; /* or NULL */
} InputTable;

typedef struct {
    const Shard *shard;
    int64_t width;
    InputTable *tables; /* a featured group each, and then the embeddings, if there are any */
    int table_count;
    int32_t *table_of_type; /* [node types]; NULL where there is one table */
    int32_t *places;        /* [the shard's nodes] rows in their tables */
    int32_t *cache_places;  /* the same in the caches, or -1; NULL without caches */
    Embeddings embeddings;  /* zeroed where there are none */
} Inputs;

typedef struct {
    bool trains;
    bool on_host;       /* the tables stay in the host's memory */
    double cache_share; /* of the rows of features */
    /* Of the data that the model is for. The graph may lack some of its node types, and number the
     * others differently. */
    const Schema *trained;
} InputRequest;

/* Reads the features, and leaves the embeddings unset. Needs the shard's edges. Collective. Free
 * the inputs whatever the result. */
MUST_CHECK Status inputs_open(Inputs *inputs, const Engine *engine, const Model *model,
                              const RankGraph *graph, const Scaling *scaling,
                              const InputRequest *request);
/* Accepts zeroed inputs. */
void inputs_free(Inputs *inputs, const Device *device);

static inline int inputs_table_of(const Inputs *inputs, int32_t node) {
    return inputs->table_of_type != NULL ? inputs->table_of_type[inputs->shard->node_types[node]]
                                         : 0;
}

/* Which rows of one table an input needs. They go to their places in the input, or side by side
 * into the projection, from which `projected` takes them there. */
typedef struct {
    RowPairs stored, cached, projected;
} TablePicks;

typedef struct {
    const InputTable *tables; /* borrowed */
    int table_count;
    int64_t rows, width;
    TablePicks *picks; /* [table_count] */
    int32_t *lists;    /* all their row numbers, until they are uploaded */
    int64_t list_length;
    Tensor uploaded;
} InputRows;

/* For the rows of these nodes of the shard. On any thread. */
InputRows input_rows_choose(const Inputs *inputs, const int32_t *nodes, int32_t count);
/* The same from one table, such as a layer's output, with places[the shard's nodes]. */
InputRows input_rows_choose_from(const InputTable *table, const int32_t *places,
                                 const int32_t *nodes, int32_t count);
void input_rows_upload(InputRows *rows, const Device *device);
/* Accepts zeroed rows. */
void input_rows_free(InputRows *rows, const Device *device);

/* These belong inside a pass. The first returns the input allocated here. The second sets the
 * gradients of the projections from the input's. */
Tensor input_rows_forward(const InputRows *rows, Engine *engine);
void input_rows_backward(const InputRows *rows, Engine *engine, Tensor gradient);

#endif
