/* The graph of one layer on one rank. Its aggregation is
 *     Y = local * X + apply * exchange(send * X)
 * where X has a row per source and Y a row per target. */
#ifndef TRAIN_GRAPH_BLOCK_H
#define TRAIN_GRAPH_BLOCK_H

#include "kernels/device.h"
#include "train/graph/aggregation.h"
#include "train/graph/halo.h"
#include "train/graph/type_segments.h"

typedef struct Block {
    SparsePair local;        /* [targets, sources] */
    SparsePair send;         /* [rows sent, sources] */
    SparsePair apply;        /* [targets, rows received] */
    int64_t *send_starts;    /* [ranks + 1] */
    int64_t *receive_starts; /* [ranks + 1] */
    Node *halo_nodes;        /* [rows received] indices in the dataset, to train `per_edge` */
    TypeSegments *segments;  /* `by_relation`: `local` and `apply` have a row for each pair */
    HaloSize halo_size;      /* zeroed where an exchange is one piece, as for a batch */
    bool takes_max;          /* in the place of the sums of `local` and `apply` */
    bool borrows_entries;    /* those of local.forward */
    int64_t least_entries;   /* of `local`, in a counted block */
    /* Set in edge dropout's copy of a block, which a layer takes like any other. Its entries differ
     * from step to step, so whatever sizes a pass's tensors must read them from block_full. */
    struct Block *full;
} Block;

static inline const Block *block_full(const Block *block) {
    return block->full != NULL ? block->full : block;
}

typedef struct {
    Aggregation aggregation;
    int32_t sources; /* leading rows of the order, with all that are used */
    bool whole;      /* all nodes are targets */
    bool trains;
    bool is_constant;   /* it aggregates once, and not in each pass */
    bool with_backward; /* a gradient goes back through the aggregation */
    bool is_sampled;    /* for a batch */
    bool plain_halo;    /* sends no partial sums */
    bool is_thinned;    /* edge dropout will make a copy of it */
    /* The sources stay in a table of `sources` rows, and the order's `row` has their places there.
     * Needs a plain halo, and has no backward pass. */
    bool reads_table;
    /* Or NULL: a block over the same order with at least as many targets, and not by relation. It
     * lends the leading rows of its `local`, and must outlast the use of the new block. */
    const Block *lender;
    /* For an aggregation by relation. */
    int32_t relations;
    int64_t in, out;         /* the layer's widths */
    const bool *fixed_types; /* [node types] those whose rows need no gradient, or NULL */
    bool keeps_means;        /* those rows are the same in every pass */
    bool reads_products;     /* see train/graph/product_block.h */
    HaloSize halo_size;      /* the graph's, where an exchange may go in pieces */
} BlockShape;

/* Whether a vertex cover decides what travels. */
static inline bool block_covers(BlockShape shape, int ranks) {
    return !shape.plain_halo && !shape.aggregation.per_edge && !shape.reads_products && ranks > 1;
}

static inline HaloSize block_halo_size(BlockShape shape) {
    int64_t rows = shape.reads_products ? shape.relations : 1; /* of a node */
    return (HaloSize){rows * shape.halo_size.most_rows, rows * shape.halo_size.mean_nodes};
}

TypeSegmentRequest block_segment_request(BlockShape shape);

/* The targets are the order's first rows, and `halo` is that of their edges. node_scales[the
 * shard's nodes] is from block_node_scales. With a plain halo this is local, and for any
 * thread. `halo_nodes` is left to the caller. */
Block *block_make(const Shard *shard, const RowOrder *order, const RowEdges *edges,
                  const Halo *halo, const float *node_scales, BlockShape shape);
/* NULL unless the norm is symmetric. The caller frees the result. */
float *block_node_scales(const Shard *shard, Aggregation aggregation);
/* Operations take a block only after this. */
void block_place(Block *block, const Device *device);

/* All that, for all in-edges of the first `targets` rows. Collective. */
MUST_CHECK Status block_build(const Device *device, const RankGraph *graph, const RowOrder *order,
                              int32_t targets, BlockShape shape, Block **made);
/* For a counted graph: the shapes alone, with the plain halo, which a cover never exceeds. `share`
 * is that of the targets. Local. */
Block *block_count(const PartSet *set, const RankCounts *counts, Share share, BlockShape shape);
/* Counts the memory of so many blocks that read a table, and among them have those targets. */
void block_count_chunks(const RankCounts *counts, Share share, Aggregation aggregation,
                        int64_t chunks);
/* A block's many arrays are made between collective calls, where a failure cannot be handed up. So
 * this first asks for the memory that block_count finds. Local, on any thread. */
MUST_CHECK Status block_check_room(const RankGraph *graph, const RowEdges *edges, const Halo *halo,
                                   BlockShape shape);
/* Accepts NULL. */
void block_free(Block *block, const Device *device);

#endif
