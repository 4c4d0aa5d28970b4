/* How an R-GCN layer takes each relation's mean and product. Local, on any thread.
 *
 * A segment is a run of rows of one node type. An edge goes one of four ways:
 *   slot    Most of a segment's targets have the relation, so all of them get a row for its mean. A
 *           target's slots lie side by side, and one product takes them all.
 *   loose   Few have it, and only those get a row. Their products are added to the targets after.
 *   spread  The relation's sources are multiplied first, and the mean is of their products. This is
 *           for edges within the rank, so no other rank need know of it.
 *   constant  The relation's sources never change, so their means are made once, and kept. This too
 *           is for edges within the rank. */
#ifndef TRAIN_GRAPH_TYPE_SEGMENTS_H
#define TRAIN_GRAPH_TYPE_SEGMENTS_H

#include "kernels/device.h"
#include "train/graph/rows.h"

/* Each spread rounds the sums that it adds to. Beyond this many, those are kept in F32. */
enum { MOST_ROUNDED_SPREADS = 8 };

/* The edges of one relation that leave one segment. */
typedef struct {
    int32_t first_target;
    SparsePair means; /* [targets from that one on, the segment's rows] */
} Spread;

/* Zeroed for a relation that goes another way. */
typedef struct {
    int32_t first_target, targets; /* all those of some segments */
    SparsePair matrix;             /* [those targets, sources], until it has made the next */
    Tensor rows;                   /* [those targets, in] */
} ConstantMeans;

typedef struct {
    int32_t first, rows; /* among the sources */
    int32_t targets;     /* its leading rows that are */
    bool is_fixed;       /* nothing learns from the gradient of these rows */
    int32_t slot_count, spread_count;
    int32_t *slot_relations, *spread_relations; /* each rising */
    int64_t first_pair; /* target i has slot j at first_pair + i * slot_count + j */
    Spread *spreads;
} TypeSegment;

typedef struct {
    TypeSegment *list;
    int count;
    int32_t relations;
    int64_t *loose_starts;    /* [relations + 1] ranges of pairs, which follow the slots */
    SparsePair combine;       /* [targets, loose pairs] sums each target's */
    ConstantMeans *constants; /* [relations], with no more rows in all than there are sources */
} TypeSegments;

typedef struct {
    int32_t relations, sources;
    int64_t in, out;
    bool trains, may_spread;
    const bool *fixed_types; /* [node types], or NULL */
    bool keeps_means;        /* may make constant means of those */
} TypeSegmentRequest;

/* What type segments and pairs are found from. Edges without types are all of relation 0. */
typedef struct {
    const Shard *shard;
    const RowOrder *order;
    const RowEdges *edges;
    uint8_t *segment_of_row; /* [sources] */
    bool *is_spread;         /* [relations] spread or constant */
} TypedEdges;

static inline int32_t typed_relation(const TypedEdges *typed, int64_t edge) {
    return typed->edges->types != NULL ? typed->edges->types[edge] : 0;
}

/* The row of an edge's source where the edge is spread or constant, else -1. */
static inline int32_t typed_spread_source(const TypedEdges *typed, int64_t edge) {
    if (!typed->is_spread[typed_relation(typed, edge)])
        return -1;
    int32_t node = shard_node(typed->shard, typed->edges->sources[edge]);
    return node >= 0 ? typed->order->row[node] : -1;
}

/* Sorts the order's rows [first, end) by type, beginning with that of the row before. */
void type_segments_sort_rows(RowOrder *order, const Shard *shard, int32_t first, int32_t end);

/* Sets the last two fields of `typed`, which the caller frees. The matrices get only their shapes,
 * and train/graph/pairs.h fills them. */
TypeSegments *type_segments_choose(TypedEdges *typed, const TypeSegmentRequest *request);
/* For a counted graph: the segments that take the most memory in a pass, without their matrices'
 * entries, and without `combine`. */
TypeSegments *type_segments_count(const TypeSegmentRequest *request, const PartSet *set,
                                  int32_t targets, int64_t edges);
/* Tells the rank's log which ways its edges take. */
void type_segments_log(const TypeSegments *segments);
void constant_means_free_matrix(ConstantMeans *means, const Device *device);
/* Accepts NULL. */
void type_segments_free(TypeSegments *segments, const Device *device);

#endif
