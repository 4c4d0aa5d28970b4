/* Rows are sorted, so a walk over all edges by rising target meets the edges out of a node in the
 * order of that node's own row. One cursor per row then finds every reverse without a search. */
#include "data/dataset/dataset_mirror.h"

#include <omp.h>

#include "base/memory.h"
#include "base/progress.h"
#include "data/csr.h"
#include "data/dataset/dataset_edges.h"

/* The walk misses the cache at every step, so it fetches this many edges ahead. */
static const int64_t AHEAD = 32;

typedef struct {
    Node first, end;
} NodeRange;

/* Each thread writes to the rows of its own nodes only, which needs no atomics. */
static NodeRange own_nodes(int64_t nodes) {
    int64_t thread = omp_get_thread_num();
    int64_t threads = omp_get_num_threads();
    return (NodeRange){(Node)(nodes * thread / threads), (Node)(nodes * (thread + 1) / threads)};
}

/* For a loop over all nodes that every thread runs. */
static void show_progress(int64_t node) {
    if (node % 4096 == 0 && omp_get_thread_num() == 0)
        progress_update(node, NULL);
}

/* Moves the cursor of `row` up to `source`, and tells whether the row holds it. */
static bool advance_to(const Dataset *dataset, int64_t row, int64_t source, int64_t *cursors) {
    int64_t end = dataset->offsets[row + 1];
    int64_t at = cursors[row];
    while (at < end && dataset->sources[at] < source)
        at++;
    cursors[row] = at;
    return at < end && dataset->sources[at] == source;
}

static bool is_own(NodeRange own, Node node) {
    return (uint32_t)(node - own.first) < (uint32_t)(own.end - own.first);
}

/* For a walk over all edges: fetches what advance_to will read for the rows of this thread. GCC
 * drops a call that only fetches, unless it is inlined early. */
__attribute__((always_inline)) static inline void
fetch_rows_ahead(const Dataset *dataset, const int64_t *cursors, NodeRange own, int64_t edge) {
    if (edge + 2 * AHEAD >= dataset->edges || own.first == own.end)
        return;
    Node far = dataset->sources[edge + 2 * AHEAD], near = dataset->sources[edge + AHEAD];
    far = is_own(own, far) ? far : own.first;
    __builtin_prefetch(cursors + far);
    __builtin_prefetch(dataset->offsets + far + 1);
    __builtin_prefetch(dataset->sources + cursors[is_own(own, near) ? near : own.first]);
}

/* Counts the missing reverse edges, and adds each to missing[its target] unless that is NULL. */
static int64_t count_missing(const Dataset *dataset, int64_t *missing) {
    int64_t *cursors = csr_copy_starts(dataset->offsets, dataset->nodes);
    int64_t total = 0;
    progress_begin("Finding one-way edges", dataset->nodes);
#pragma omp parallel reduction(+ : total) if (dataset->edges >= THREADED_EDGES)
    {
        NodeRange own = own_nodes(dataset->nodes);
        for (int64_t target = 0; target < dataset->nodes; target++) {
            show_progress(target);
            for (int64_t edge = dataset->offsets[target]; edge < dataset->offsets[target + 1];
                 edge++) {
                Node source = dataset->sources[edge];
                fetch_rows_ahead(dataset, cursors, own, edge);
                if (!is_own(own, source) || advance_to(dataset, source, target, cursors))
                    continue;
                total++;
                if (missing)
                    missing[source]++;
            }
        }
    }
    progress_end();
    free(cursors);
    return total;
}

int64_t edges_count_one_way(const Dataset *dataset) {
    return count_missing(dataset, NULL);
}

typedef struct {
    const Dataset *old;
    int64_t *cursors; /* [nodes] the first old edge of each row that is not yet copied */
    int64_t *next;    /* [nodes] where the row's next new edge goes */
    Node *sources;
    float *weights;
} Mirror;

/* Gives `row` an edge from `source`, with the weight of an old edge. */
static void mirror_append(const Mirror *mirror, int64_t row, Node source, int64_t old_edge) {
    int64_t edge = mirror->next[row]++;
    mirror->sources[edge] = source;
    if (mirror->weights)
        mirror->weights[edge] = mirror->old->weights[old_edge];
}

/* Copies the row's old edges from below `source`, and tells whether `source` comes next. */
static bool mirror_copy_below(const Mirror *mirror, int64_t row, int64_t source) {
    int64_t edge = mirror->cursors[row];
    bool present = advance_to(mirror->old, row, source, mirror->cursors);
    for (; edge < mirror->cursors[row]; edge++)
        mirror_append(mirror, row, mirror->old->sources[edge], edge);
    return present;
}

static void mirror_fill(const Mirror *mirror, NodeRange own) {
    const Dataset *old = mirror->old;
    for (int64_t target = 0; target < old->nodes; target++) {
        show_progress(target);
        for (int64_t edge = old->offsets[target]; edge < old->offsets[target + 1]; edge++) {
            Node source = old->sources[edge];
            fetch_rows_ahead(old, mirror->cursors, own, edge);
            if (is_own(own, source) && !mirror_copy_below(mirror, source, target))
                mirror_append(mirror, source, (Node)target, edge);
        }
    }
    for (int64_t row = own.first; row < own.end; row++)
        mirror_copy_below(mirror, row, old->nodes);
}

/* Takes over offsets[nodes + 1], which has each row's missing edges one place ahead. */
static Dataset copy_with_reverses(const Dataset *dataset, int64_t *offsets) {
    int64_t nodes = dataset->nodes;
    csr_sum_lengths(offsets, nodes);
    for (int64_t node = 0; node <= nodes; node++)
        offsets[node] += dataset->offsets[node];

    int64_t edges = offsets[nodes];
    Mirror mirror = {.old = dataset,
                     .cursors = csr_copy_starts(dataset->offsets, nodes),
                     .next = csr_copy_starts(offsets, nodes),
                     .sources = memory_aligned(edges * (int64_t)sizeof(Node)),
                     .weights = dataset->weights ? NEW_ARRAY(float, edges) : NULL};
    progress_begin("Adding reverse edges", nodes);
#pragma omp parallel if (edges >= THREADED_EDGES)
    mirror_fill(&mirror, own_nodes(nodes));
    progress_end();
    free(mirror.cursors);
    free(mirror.next);
    return (Dataset){.nodes = nodes,
                     .edges = edges,
                     .offsets = offsets,
                     .sources = mirror.sources,
                     .weights = mirror.weights};
}

Dataset edges_mirrored_copy(const Dataset *dataset) {
    int64_t *offsets = NEW_ZEROED(int64_t, dataset->nodes + 1);
    count_missing(dataset, offsets + 1);
    return copy_with_reverses(dataset, offsets);
}

Status edges_mirror(Dataset *dataset) {
    REQUIRE(!dataset->edge_types);
    int64_t *offsets = NEW_ZEROED(int64_t, dataset->nodes + 1);
    int64_t added = count_missing(dataset, offsets + 1);
    int64_t edge_bytes = (int64_t)(sizeof(Node) + (dataset->weights ? sizeof(float) : 0));
    int64_t bytes =
        (dataset->edges + added) * edge_bytes + 2 * dataset->nodes * (int64_t)sizeof *offsets;
    Status status = added > 0 ? memory_check_room(bytes) : STATUS_OK;
    if (added == 0 || status != STATUS_OK) {
        free(offsets);
        return status;
    }
    Dataset mirrored = copy_with_reverses(dataset, offsets);
    edges_free(dataset);
    dataset->edges = mirrored.edges;
    dataset->offsets = mirrored.offsets;
    dataset->sources = mirrored.sources;
    dataset->weights = mirrored.weights;
    return STATUS_OK;
}
