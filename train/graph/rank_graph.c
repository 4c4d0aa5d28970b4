#include "train/graph/rank_graph.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "train/comm/comm.h"

static int32_t first_part_of(const PartSet *set, int rank) {
    return rank_first_part(set, rank, comm_size());
}

/* On a cluster without a shared folder, each host has a copy of its own. */
static Status check_same_set(const PartSet *set) {
    Fingerprint first = set->set_fingerprint;
    comm_broadcast(&first, sizeof first);
    if (strcmp(first.text, set->set_fingerprint.text) == 0)
        return STATUS_OK;
    return FAIL_INPUT("%s is another partition set than rank 0 finds on %s (fingerprint "
                      "%s, not %s); copy one set to all hosts",
                      set->path, comm_host(0), set->set_fingerprint.text, first.text);
}

static HaloSize halo_size_of(const PartSet *set) {
    PartitionStatistics statistics = partition_statistics_new(set);
    partition_statistics_set_ranks(&statistics, comm_size());
    HaloSize size = statistics.halo_size;
    partition_statistics_free(&statistics);
    return size;
}

Status rank_graph_open_set(PartSet *set, const char *path) {
    int ranks = comm_size();
    TRY(comm_agree(parts_open(path, set)));
    TRY(comm_agree(check_same_set(set)));
    if (ranks > set->parts)
        return FAIL_INPUT("%s has %d part%s, too few for %d ranks; start at most %d, or partition "
                          "again with --parts %d",
                          path, set->parts, set->parts > 1 ? "s" : "", ranks, set->parts, ranks);
    return STATUS_OK;
}

Status rank_graph_load(RankGraph *graph, const char *path, H5File *feature_file) {
    *graph = (RankGraph){0};
    PartSet *set = &graph->set;
    int rank = comm_rank(), ranks = comm_size();
    REQUIRE(ranks > 0);
    TRY(rank_graph_open_set(set, path));
    set->feature_file = feature_file;
    graph->halo_size = halo_size_of(set);
    graph->rank_starts = NEW_ARRAY(int64_t, ranks + 1);
    for (int other = 0; other <= ranks; other++)
        graph->rank_starts[other] = set->first_node[first_part_of(set, other)];
    TRY(comm_agree(
        shard_read(set, first_part_of(set, rank), first_part_of(set, rank + 1), &graph->shard)));
    if (set->parts % ranks != 0 && set->parts < 5 * ranks)
        log_notice("%d parts do not divide evenly among %d ranks, so some ranks will wait for "
                   "others; a multiple of %d parts is faster",
                   set->parts, ranks, ranks);
    log_detail("rank %d holds parts %d to %d: %s nodes, %s edges", rank, graph->shard.first_part,
               graph->shard.end_part - 1, text_count(graph->shard.nodes).text,
               text_count(graph->shard.edges).text);
    return STATUS_OK;
}

RankGraph rank_graph_counted(RankCounts counts) {
    const PartSet *set = counts.statistics->set;
    int64_t types = set->schema.node_types > 0 ? sizeof(uint16_t) : 0;
    counts_hold_per_node(&counts, INDEX_BYTES + 1 + types + schema_label_bytes(&set->schema));
    counter_hold(counts.memory, PLACE_HOST, counts_edge_bytes(&counts));
    return (RankGraph){.set = *set, .halo_size = counts.statistics->halo_size, .counts = counts};
}

static void forget_edges(Shard *shard) {
    shard->offsets = NULL;
    shard->sources = NULL;
    shard->weights = NULL;
    shard->edge_attr = NULL;
    shard->edge_types = NULL;
}

RankGraph rank_graph_view(RankGraph *owner, bool takes_edges) {
    REQUIRE(owner->shard.offsets != NULL);
    RankGraph view = *owner;
    view.borrows_edges = !takes_edges;
    if (takes_edges)
        forget_edges(&owner->shard);
    return view;
}

static void *copy_if_any(const void *values, int64_t count, size_t size) {
    return values != NULL ? memory_copy(values, count, size) : NULL;
}

void rank_graph_own_edges(RankGraph *graph) {
    Shard *shard = &graph->shard;
    if (!graph->borrows_edges)
        return;
    shard->offsets = memory_copy(shard->offsets, (int64_t)shard->nodes + 1, sizeof(int64_t));
    shard->sources = memory_copy(shard->sources, shard->edges, sizeof(Node));
    shard->weights = copy_if_any(shard->weights, shard->edges, sizeof(float));
    shard->edge_attr = copy_if_any(shard->edge_attr, shard->edges * graph->set.schema.edge_features,
                                   sizeof(float));
    shard->edge_types = copy_if_any(shard->edge_types, shard->edges, sizeof(uint16_t));
    graph->borrows_edges = false;
}

void rank_graph_free_edges(RankGraph *graph) {
    if (graph->borrows_edges)
        forget_edges(&graph->shard);
    counter_hold(graph->counts.memory, PLACE_HOST, -counts_edge_bytes(&graph->counts));
    shard_free_edges(&graph->shard);
}

void rank_graph_free(RankGraph *graph) {
    shard_free(&graph->shard);
    if (!rank_graph_is_counted(graph))
        parts_close(&graph->set);
    free(graph->rank_starts);
    free(graph->kept.nodes);
    free(graph->kept.rows);
    sparse_rows_free(&graph->kept.sparse);
    *graph = (RankGraph){0};
}

/* Gives the edge `to` the mean of the known values of the edges [first, end), which do not lie
 * before it. */
static void merge_edge_attr(float *rows, int64_t width, int64_t to, int64_t first, int64_t end) {
    for (int64_t column = 0; column < width; column++) {
        double sum = 0;
        int64_t known = 0;
        for (int64_t at = first; at < end; at++) {
            sum += isnan(rows[at * width + column]) ? 0 : rows[at * width + column];
            known += !isnan(rows[at * width + column]);
        }
        rows[to * width + column] = known > 0 ? (float)(sum / (double)known) : NAN;
    }
}

void rank_graph_merge_relations(RankGraph *graph) {
    Shard *shard = &graph->shard;
    int64_t width = shard->edge_attr != NULL ? graph->set.schema.edge_features : 0;
    if (graph->borrows_edges)
        shard->edge_types = NULL;
    rank_graph_own_edges(graph);
    int64_t kept = 0, at = 0;
    for (int32_t node = 0; node < shard->nodes; node++) {
        for (int64_t first = at, end = shard->offsets[node + 1]; at < end; first = at, kept++) {
            float weight = 0;
            for (; at < end && shard->sources[at] == shard->sources[first]; at++)
                weight += shard->weights != NULL ? shard->weights[at] : 0;
            shard->sources[kept] = shard->sources[first];
            if (shard->weights != NULL)
                shard->weights[kept] = weight;
            merge_edge_attr(shard->edge_attr, width, kept, first, at);
        }
        shard->offsets[node + 1] = kept;
    }
    shard->edges = kept;
    free(shard->edge_types);
    shard->edge_types = NULL;
}

int32_t rank_graph_known_labels(const RankGraph *graph, int32_t node) {
    return schema_known_labels(&graph->set.schema, graph->shard.labels, node);
}

uint8_t *rank_graph_classified_types(const RankGraph *graph) {
    const Shard *shard = &graph->shard;
    int32_t types = graph->set.schema.node_types;
    if (types == 0)
        return NULL;
    int64_t *counts = NEW_ZEROED(int64_t, types);
    for (int32_t node = 0; node < shard->nodes; node++)
        counts[shard->node_types[node]] +=
            shard->split[node] == SPLIT_TRAIN && rank_graph_known_labels(graph, node) > 0;
    comm_sum_integers(counts, types);
    uint8_t *classified = NEW_ARRAY(uint8_t, types);
    for (int32_t type = 0; type < types; type++)
        classified[type] = counts[type] > 0;
    free(counts);
    return classified;
}
