/* Learned inputs for the nodes without features. A rank holds only those of its own nodes. In a
 * file they are one table, in the dataset's order, whatever the number of ranks. */
#ifndef TRAIN_INPUT_EMBEDDINGS_H
#define TRAIN_INPUT_EMBEDDINGS_H

#include "base/numbers.h"
#include "kernels/device.h"
#include "train/graph/rank_graph.h"

typedef struct {
    const RankGraph *graph;
    int64_t total;      /* rows of the whole table */
    int32_t *nodes;     /* [rows] indices in the shard, in the dataset's order */
    int32_t *positions; /* [rows] in the whole table, rising */
    NodeIds ids;        /* of the whole shard */
    Tensor values;      /* F32 [rows, width] */
    /* In training, and like the values: the optimiser's, and those of the best model. */
    Tensor means, squares, best;
} Embeddings;

/* Leaves the tensors unset. Collective. */
MUST_CHECK Status embeddings_open(Embeddings *embeddings, const Device *device,
                                  const RankGraph *graph, int64_t width, bool trains, bool on_host);
/* Only lists all nodes, whatever their features, for a table that the caller has. Collective. */
MUST_CHECK Status embeddings_list_all(Embeddings *embeddings, const RankGraph *graph);
/* Accepts zeroed embeddings. */
void embeddings_free(Embeddings *embeddings, const Device *device);

static inline bool embeddings_exist(const Embeddings *embeddings) {
    return embeddings->graph != NULL;
}

enum { EMBEDDINGS_WINDOW_VALUES = 1 << 20 };

/* Tables move through the host this many rows at a time. */
static inline int64_t embeddings_window(const Embeddings *embeddings) {
    return divide_up(EMBEDDINGS_WINDOW_VALUES, embeddings->values.columns);
}

/* Glorot's uniform distribution over the whole table. */
void embeddings_initialise(const Embeddings *embeddings, const Device *device, int64_t seed);

/* Writing is collective, and `file` is rank 0's. It goes through the motions even where `status`,
 * which it then returns, is a failure on some rank. `rows` is one of the embeddings' tensors. */
MUST_CHECK Status embeddings_write(const Embeddings *embeddings, const Device *device, Tensor rows,
                                   H5File *file, const char *name, Status status);
/* From a file of the same data. Local. */
MUST_CHECK Status embeddings_read(const Embeddings *embeddings, const Device *device, Tensor rows,
                                  H5File *file, const char *name);

/* For a model file: the best values, with the id and type of each node. As embeddings_write. */
MUST_CHECK Status embeddings_write_by_id(const Embeddings *embeddings, const Device *device,
                                         H5File *file, const char *name, Status status);
/* For a counted graph: the memory for the ids of this rank's nodes and for those calls, at most. */
int64_t embeddings_file_bytes(const Embeddings *embeddings, int64_t rows, int64_t width);
/* Sets the values from a model of any graph, by id and type. A node that the model lacks gets
 * zeros, and counts in *unknown. `trained` is the model's schema. Local. */
MUST_CHECK Status embeddings_read_by_id(const Embeddings *embeddings, const Device *device,
                                        H5File *file, const char *name, const Schema *trained,
                                        int64_t *unknown);

#endif
