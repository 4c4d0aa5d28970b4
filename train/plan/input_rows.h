/* The rows of a first layer's input, gathered from tables that have those of a rank's nodes. */
#ifndef TRAIN_PLAN_INPUT_ROWS_H
#define TRAIN_PLAN_INPUT_ROWS_H

#include "data/parts/parts.h"
#include "train/engine/engine.h"

/* Both absent where a layer has no such parameter. */
typedef struct {
    Tensor value, gradient;
} Parameter;

typedef struct {
    Parameter weight; /* [out, in] */
    Parameter bias;   /* [1, out] */
} Projection;

/* Features that are mostly zero, in the host's memory. In a counted graph it has no arrays. */
typedef struct {
    Sparse matrix;
    int64_t entries; /* at most */
} SparseTable;

static inline int64_t sparse_table_bytes(const SparseTable *table) {
    return (int64_t)table->matrix.rows * OFFSET_BYTES +
           table->entries * (INDEX_BYTES + FLOAT_BYTES);
}

typedef struct {
    Tensor rows;                  /* features, or the embeddings' values */
    Tensor cache;                 /* a copy of some on the device, or absent */
    const Projection *projection; /* or NULL */
    SparseTable sparse;           /* in the place of the rows, or zeroed */
} InputTable;

static inline bool input_table_is_sparse(const InputTable *table) {
    return table->sparse.matrix.columns > 0;
}

typedef struct {
    const Shard *shard;
    InputTable *tables; /* a featured group each, and then the embeddings, if there are any */
    int table_count;
    int32_t *table_of_type; /* [node types]; NULL where there is one table */
    int32_t *places;        /* [the shard's nodes] rows in their tables */
    int32_t *cache_places;  /* the same in the caches, or -1; NULL without caches */
    /* [the shard's nodes, any], or absent: columns that follow those of any table. The second takes
     * the first's place in rows that train. */
    Tensor means, step_means;
} InputTables;

static inline int input_table_of(const InputTables *inputs, int32_t node) {
    return inputs->table_of_type != NULL ? inputs->table_of_type[inputs->shard->node_types[node]]
                                         : 0;
}

/* Which rows of one table an input needs. They go to their places in the input, or side by side
 * into the projection, from which `projected` takes them there. */
typedef struct {
    RowPairs stored, cached, projected;
    SparsePair sparse; /* a copy of the rows, where the table is sparse */
} TablePicks;

typedef struct {
    const InputTable *tables; /* borrowed */
    int table_count;
    int64_t rows, width; /* with the means */
    Tensor means;        /* borrowed, or absent */
    RowPairs of_means;
    TablePicks *picks; /* [table_count] */
    int32_t *lists;    /* all their row numbers, until they are uploaded */
    int64_t list_length;
    Tensor uploaded;
} InputRows;

/* For the rows of these nodes of the shard. Without `nodes`, as in a counted graph, each table
 * gives as many as it can. Only rows that `train` serve a backward pass. On any thread. */
InputRows input_rows_choose(const InputTables *inputs, int64_t width, const int32_t *nodes,
                            int32_t count, bool train);
/* Before the upload, for rows that serve many passes: has them go through each table from start to
 * end, which is how memory delivers fastest. */
void input_rows_sort(InputRows *rows);
void input_rows_upload(InputRows *rows, const Device *device);
/* Accepts zeroed rows. */
void input_rows_free(InputRows *rows, const Device *device);

/* The leading columns, which the tables fill. */
static inline int64_t input_rows_table_width(const InputRows *rows) {
    return rows->width - rows->means.columns;
}

/* The input itself where it is sparse, and else NULL. */
static inline const SparsePair *input_rows_sparse(const InputRows *rows) {
    bool is_sparse = rows->table_count > 0 && input_table_is_sparse(rows->tables) &&
                     rows->tables->projection == NULL;
    return is_sparse ? &rows->picks->sparse : NULL;
}

/* These belong inside a pass. The first fills any other input, [rows, width]. The second sets the
 * gradients of the projections from that of the tables' columns. */
void input_rows_forward(const InputRows *rows, Engine *engine, Tensor input);
void input_rows_backward(const InputRows *rows, Engine *engine, Tensor gradient);

#endif
