#include "train/graph/exchange_plan.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/graph/cover.h"

ExchangePlan exchange_plan_plain(Sparse cut, const Halo *halo, const RowOrder *order,
                                 int32_t sources) {
    int ranks = comm_size();
    Sparse send = sparse_without_entries(narrow_i32(halo->send_starts[ranks]), sources);
    for (int32_t row = 0; row < send.rows; row++)
        send.offsets[row + 1] = 1;
    sparse_allocate_entries(&send, false);
    for (int32_t row = 0; row < send.rows; row++)
        send.indices[row] = order->row[halo->requested[row]];
    return (ExchangePlan){.send = send,
                          .apply = cut,
                          .send_starts = memory_copy(halo->send_starts, ranks + 1, sizeof(int64_t)),
                          .receive_starts =
                              memory_copy(halo->receive_starts, ranks + 1, sizeof(int64_t))};
}

/* The edges from one other rank. Its members are the left vertices, and the targets that they reach
 * the right ones. */
typedef struct {
    Bipartite graph;
    int32_t *targets; /* [rights] */
    /* The row received for each vertex, counted from this rank's first, or -1. */
    int32_t *member_rows, *target_rows;
    int32_t rows;
} Peer;

/* Renumbers the targets in the peer's rows of `by_member`. places[targets] is -1 before and after.
 */
static Peer find_peer(Sparse *by_member, int64_t first, int64_t end, int32_t *places) {
    int64_t first_edge = by_member->offsets[first], end_edge = by_member->offsets[end];
    Peer peer = {
        .graph = {(int32_t)(end - first), 0, by_member->offsets + first, by_member->indices},
        .targets = NEW_ARRAY(int32_t, min_i64(end_edge - first_edge, by_member->columns))};
    for (int64_t at = first_edge; at < end_edge; at++) {
        int32_t target = by_member->indices[at];
        if (places[target] < 0) {
            places[target] = peer.graph.rights;
            peer.targets[peer.graph.rights++] = target;
        }
        by_member->indices[at] = places[target];
    }
    for (int32_t right = 0; right < peer.graph.rights; right++)
        places[peer.targets[right]] = -1;
    return peer;
}

static int32_t *number_chosen(const bool *chosen, int32_t count, int32_t *next) {
    int32_t *rows = NEW_ARRAY(int32_t, count);
    for (int32_t i = 0; i < count; i++)
        rows[i] = chosen[i] ? (*next)++ : -1;
    return rows;
}

static void choose_rows(Peer *peer) {
    bool *members = NEW_ARRAY(bool, peer->graph.lefts),
         *targets = NEW_ARRAY(bool, peer->graph.rights);
    cover_find(&peer->graph, members, targets);
    peer->member_rows = number_chosen(members, peer->graph.lefts, &peer->rows);
    peer->target_rows = number_chosen(targets, peer->graph.rights, &peer->rows);
    free(members);
    free(targets);
}

/* `wishes` has a row for each that is received, with the peer's members that are to go into it. */
static void walk_peer(const Peer *peer, const float *weights, int64_t first_row, Sparse *wishes,
                      Sparse *apply) {
    const Bipartite *graph = &peer->graph;
    for (int32_t member = 0; member < graph->lefts; member++) {
        int32_t row = peer->member_rows[member];
        if (row >= 0)
            sparse_put(wishes, first_row + row, member, 1);
        for (int64_t at = graph->offsets[member]; at < graph->offsets[member + 1]; at++) {
            int32_t right = graph->neighbors[at];
            float weight = weights != NULL ? weights[at] : 1;
            if (row >= 0)
                sparse_put(apply, peer->targets[right], first_row + row, weight);
            else
                sparse_put(wishes, first_row + peer->target_rows[right], member, weight);
        }
    }
    for (int32_t right = 0; right < graph->rights; right++)
        if (peer->target_rows[right] >= 0)
            sparse_put(apply, peer->targets[right], first_row + peer->target_rows[right], 1);
}

/* A sum travels divided by this, since 16-bit numbers would overflow. */
static float row_total(const Sparse *matrix, int32_t row) {
    double total = 0;
    for (int64_t at = matrix->offsets[row]; at < matrix->offsets[row + 1]; at++)
        total += matrix->values != NULL ? matrix->values[at] : 1;
    return total > 1 ? (float)total : 1;
}

/* Hands each rank the rows that it is to make. */
static Sparse deal_wishes(const Sparse *wishes, const Halo *halo, const RowOrder *order,
                          int32_t sources, const ExchangePlan *exchange_plan) {
    int ranks = comm_size();
    int32_t *lengths = NEW_ARRAY(int32_t, wishes->rows);
    for (int32_t row = 0; row < wishes->rows; row++)
        lengths[row] = (int32_t)(wishes->offsets[row + 1] - wishes->offsets[row]);
    int32_t *dealt = comm_deal_rows(lengths, exchange_plan->receive_starts, sizeof(int32_t),
                                    exchange_plan->send_starts);
    Sparse send = sparse_without_entries(narrow_i32(exchange_plan->send_starts[ranks]), sources);
    for (int32_t row = 0; row < send.rows; row++)
        send.offsets[row + 1] = send.offsets[row] + dealt[row];
    free(lengths);
    free(dealt);

    int64_t *mine = NEW_ARRAY(int64_t, ranks + 1), *theirs = NEW_ARRAY(int64_t, ranks + 1);
    for (int rank = 0; rank <= ranks; rank++)
        mine[rank] = wishes->offsets[exchange_plan->receive_starts[rank]];
    send.indices = comm_deal_rows(wishes->indices, mine, sizeof(int32_t), theirs);
    if (wishes->values != NULL)
        send.values = comm_deal_rows(wishes->values, mine, sizeof(float), theirs);
    for (int rank = 0; rank < ranks; rank++)
        for (int64_t at = theirs[rank]; at < theirs[rank + 1]; at++)
            send.indices[at] =
                order->row[halo->requested[halo->send_starts[rank] + send.indices[at]]];
    free(mine);
    free(theirs);
    return send;
}

/* Takes over `cut`. Returns the wishes, and sets `apply` and `receive_starts`. */
static Sparse choose_exchange_plan(Sparse cut, const Halo *halo, ExchangePlan *exchange_plan) {
    int ranks = comm_size();
    int32_t targets = cut.rows;
    Sparse by_member = sparse_transposed(&cut);
    sparse_free_entries(&cut);
    Peer *peers = NEW_ARRAY(Peer, ranks);
    int32_t *places = memory_unset_indices(targets);
    for (int rank = 0; rank < ranks; rank++)
        peers[rank] = find_peer(&by_member, halo->receive_starts[rank],
                                halo->receive_starts[rank + 1], places);
    free(places);
#pragma omp parallel for schedule(dynamic)
    for (int rank = 0; rank < ranks; rank++)
        choose_rows(&peers[rank]);
    int64_t *starts = exchange_plan->receive_starts;
    for (int rank = 0; rank < ranks; rank++)
        starts[rank + 1] = starts[rank] + peers[rank].rows;

    Sparse wishes = sparse_without_entries(narrow_i32(starts[ranks]), by_member.rows);
    Sparse apply = sparse_without_entries(targets, starts[ranks]);
    for (int rank = 0; rank < ranks; rank++)
        walk_peer(&peers[rank], by_member.values, starts[rank], &wishes, &apply);
    sparse_start_filling(&wishes, by_member.values != NULL);
    sparse_start_filling(&apply, by_member.values != NULL);
    for (int rank = 0; rank < ranks; rank++) {
        walk_peer(&peers[rank], by_member.values, starts[rank], &wishes, &apply);
        free(peers[rank].targets);
        free(peers[rank].member_rows);
        free(peers[rank].target_rows);
    }
    free(peers);
    sparse_free_entries(&by_member);
    exchange_plan->apply = apply;
    return wishes;
}

ExchangePlan exchange_plan_by_cover(Sparse cut, const Halo *halo, const RowOrder *order,
                                    int32_t sources) {
    ExchangePlan exchange_plan = {.send_starts = NEW_ARRAY(int64_t, comm_size() + 1),
                                  .receive_starts = NEW_ZEROED(int64_t, comm_size() + 1)};
    Sparse wishes = choose_exchange_plan(cut, halo, &exchange_plan);
    exchange_plan.apply.column_scale = NEW_ARRAY(float, wishes.rows);
    for (int32_t row = 0; row < wishes.rows; row++)
        exchange_plan.apply.column_scale[row] = row_total(&wishes, row);
    exchange_plan.send = deal_wishes(&wishes, halo, order, sources, &exchange_plan);
    sparse_free_entries(&wishes);
    exchange_plan.send.row_scale = NEW_ARRAY(float, exchange_plan.send.rows);
    for (int32_t row = 0; row < exchange_plan.send.rows; row++)
        exchange_plan.send.row_scale[row] = 1 / row_total(&exchange_plan.send, row);
    return exchange_plan;
}
