#include "train/graph/inductive.h"

#include <string.h>

#include "base/memory.h"
#include "train/comm/comm.h"
#include "train/graph/halo.h"

static Status allocate_edges(Shard *to, const Shard *from, int64_t width) {
    TRY_ZEROED(to->offsets, (int64_t)from->nodes + 1);
    TRY_ARRAY(to->sources, from->edges);
    if (from->weights != NULL)
        TRY_ARRAY(to->weights, from->edges);
    if (from->edge_attr != NULL)
        TRY_ARRAY(to->edge_attr, from->edges * width);
    if (from->edge_types != NULL)
        TRY_ARRAY(to->edge_types, from->edges);
    return STATUS_OK;
}

Status inductive_graph_make(InductiveGraph *inductive, const RankGraph *whole) {
    const Shard *from = &whole->shard;
    bool *seen = NEW_ARRAY(bool, from->nodes);
    *inductive = (InductiveGraph){*whole, seen};
    inductive->graph.borrows_edges = false;
    if (rank_graph_is_counted(whole)) {
        inductive->graph.counts.inductive = true;
        counts_hold_per_node(&whole->counts, sizeof *seen);
        counter_hold(whole->counts.memory, PLACE_HOST, counts_edge_bytes(&whole->counts));
        return STATUS_OK;
    }
    Shard *to = &inductive->graph.shard;
    to->offsets = NULL;
    to->sources = NULL;
    to->weights = NULL;
    to->edge_types = NULL;
    to->edge_attr = NULL;
    int64_t width = whole->set.schema.edge_features;
    TRY(comm_agree(allocate_edges(to, from, width)));
    for (int32_t node = 0; node < from->nodes; node++)
        seen[node] = from->split[node] != SPLIT_VAL && from->split[node] != SPLIT_TEST;
    RowOrder order = rows_empty(from);
    rows_add(&order, from, seen);
    RowEdges edges = rows_edges(&order, from, order.count);
    Halo halo = halo_find(whole, &edges);
    bool *remote_seen = halo_fetch(&halo, seen, sizeof(bool));

    to->edges = 0;
    for (int32_t node = 0; node < from->nodes; node++) {
        for (int64_t at = from->offsets[node]; seen[node] && at < from->offsets[node + 1]; at++) {
            Node id = from->sources[at];
            int32_t source = shard_node(from, id);
            if (!(source >= 0 ? seen[source] : remote_seen[halo_index(&halo, id)]))
                continue;
            if (from->weights != NULL)
                to->weights[to->edges] = from->weights[at];
            if (from->edge_types != NULL)
                to->edge_types[to->edges] = from->edge_types[at];
            if (from->edge_attr != NULL)
                memcpy(to->edge_attr + to->edges * width, from->edge_attr + at * width,
                       (size_t)width * sizeof(float));
            to->sources[to->edges++] = id;
        }
        to->offsets[node + 1] = to->edges;
    }
    free(remote_seen);
    halo_free(&halo);
    rows_free(&order);
    return STATUS_OK;
}

void inductive_graph_free(InductiveGraph *inductive) {
    rank_graph_free_edges(&inductive->graph);
    free(inductive->seen);
    *inductive = (InductiveGraph){0};
}
