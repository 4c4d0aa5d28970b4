/* A rank's share of a partition set: consecutive parts, and so one range of set ids. */
#ifndef TRAIN_GRAPH_RANK_GRAPH_H
#define TRAIN_GRAPH_RANK_GRAPH_H

#include "train/graph/rank_counts.h"

/* The features of all of a shard's nodes, in the order in which its files give them. */
typedef struct {
    int32_t *nodes;
    float *rows;       /* or NULL, where they are mostly zero */
    SparseRows sparse; /* in that case */
    int32_t count;
} KeptFeatures;

/* Columns that follow each node's features in a view, whose schema counts them: first the means of
 * its in-edges' features, and then those of --structure. */
typedef struct {
    int32_t width, mean_width;
    const float *means;            /* [the shard's nodes][mean_width]; borrowed */
    const float *rows;             /* [the shard's nodes][width - mean_width]; borrowed */
    int32_t stored_features;       /* the schema's `features` without them */
    int32_t *stored_type_features; /* likewise; borrowed */
} AddedFeatures;

typedef struct {
    PartSet set;
    Shard shard;
    int64_t *rank_starts; /* [ranks + 1] set ids */
    HaloSize halo_size;
    RankCounts counts;
    KeptFeatures kept;   /* or zeroed */
    AddedFeatures added; /* or zeroed */
    /* The schema's fills are no longer those in the files, and replace them where the indicators
     * mark a gap. */
    bool refills;
    bool borrows_edges; /* of another graph, so that freeing them only forgets them */
} RankGraph;

/* `feature_file` is as in a PartSet. Collective. Free the graph whatever the result. */
MUST_CHECK Status rank_graph_load(RankGraph *graph, const char *path, H5File *feature_file);
/* The start of that: the manifest, which must be the same on all ranks and have parts for them. */
MUST_CHECK Status rank_graph_open_set(PartSet *set, const char *path);
/* A counted graph, for a dry run, borrows its set and has an empty shard. What is built over it has
 * the sizes of the real thing at most, and no arrays, so it can be traced and never run. Local. */
RankGraph rank_graph_counted(RankCounts counts);
/* A view borrows all but its edges, and is freed by rank_graph_free_edges alone. It takes the edges
 * from their owner, or borrows them too. Local. */
RankGraph rank_graph_view(RankGraph *owner, bool takes_edges);
/* Copies the edges of a view that borrows them. Local. */
void rank_graph_own_edges(RankGraph *graph);
void rank_graph_free_edges(RankGraph *graph);
void rank_graph_free(RankGraph *graph);
/* Merges the edges that differ only in their relation, and forgets the relations. Weights add up,
 * and features are averaged. Local. */
void rank_graph_merge_relations(RankGraph *graph);

static inline bool rank_graph_is_counted(const RankGraph *graph) {
    return graph->counts.memory != NULL;
}

static inline int32_t rank_first_part(const PartSet *set, int rank, int ranks) {
    return (int32_t)((int64_t)set->parts * rank / ranks);
}

/* The number in `other` of the node type with the same name, or -1. */
static inline int32_t schema_match_type(const Schema *schema, int32_t type, const Schema *other) {
    return type_names_find(&other->node_type_names, strings_at(&schema->node_type_names, type));
}

/* The index in the shard of a set id, or -1 where another rank owns it. */
static inline int32_t shard_node(const Shard *shard, Node id) {
    return id >= shard->first_node && id - shard->first_node < shard->nodes ? id - shard->first_node
                                                                            : -1;
}

/* How many of a node's labels are known: 0 or 1, or up to the columns of a label matrix. */
int32_t rank_graph_known_labels(const RankGraph *graph, int32_t node);
/* For each node type, whether it has labelled train nodes; NULL without types. The caller frees it.
 * Collective. */
uint8_t *rank_graph_classified_types(const RankGraph *graph);

#endif
