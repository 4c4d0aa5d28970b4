#include "train/graph/edge_dropout/other_edges.h"

#include "base/memory.h"

Degree *degrees_of_rows(const RowOrder *order, int32_t rows, int32_t with_local) {
    Degree *degrees = NEW_ARRAY(Degree, rows);
    for (int32_t row = 0; row < rows; row++)
        degrees[row] = (Degree){order->node[row], EVERY_RELATION, row < with_local};
    return degrees;
}

Degree *degrees_of_relations(const RowOrder *order, int32_t targets, int32_t relations) {
    int64_t count = (int64_t)targets * relations;
    Degree *degrees = NEW_ARRAY(Degree, count);
    for (int64_t i = 0; i < count; i++)
        degrees[i] = (Degree){order->node[i / relations], (int32_t)(i % relations), false};
    return degrees;
}

Degree *degrees_of_spread(const RowOrder *order, const Spread *spread, int32_t relation) {
    Degree *degrees = NEW_ARRAY(Degree, spread->means.forward.rows);
    for (int32_t i = 0; i < spread->means.forward.rows; i++)
        degrees[i] = (Degree){order->node[spread->first_target + i], relation, true};
    return degrees;
}

Degree *degrees_of_pairs(const RowOrder *order, const Block *block) {
    const TypeSegments *segments = block->segments;
    const Sparse *local = &block->local.forward, *combine = &segments->combine.forward;
    Degree *degrees = NEW_ZEROED(Degree, local->rows), *loose = degrees + segments->loose_starts[0];
    for (const TypeSegment *segment = segments->list; segment < segments->list + segments->count;
         segment++)
        for (int64_t i = 0; i < (int64_t)segment->targets * segment->slot_count; i++)
            degrees[segment->first_pair + i] =
                (Degree){.node = order->node[segment->first + i / segment->slot_count],
                         .relation = segment->slot_relations[i % segment->slot_count]};
    for (int32_t row = 0; row < combine->rows; row++)
        for (int64_t at = combine->offsets[row]; at < combine->offsets[row + 1]; at++)
            loose[combine->indices[at]].node = order->node[row];
    for (int32_t relation = 0; relation < segments->relations; relation++)
        for (int64_t pair = segments->loose_starts[relation];
             pair < segments->loose_starts[relation + 1]; pair++)
            degrees[pair].relation = relation;
    /* A pair has all of its local edges, or none where those are spread. */
    for (int32_t pair = 0; pair < local->rows; pair++)
        degrees[pair].has_local = local->offsets[pair + 1] > local->offsets[pair];
    return degrees;
}

static void walk_row(Sparse *others, int32_t row, const DatasetSources *sources, Degree degree,
                     bool adds_loops) {
    const Shard *shard = sources->shard;
    if (degree.has_local && sources->halo.cut_edges == 0)
        return;
    bool lacks_loop = adds_loops && !degree.has_local;
    for (int64_t at = shard->offsets[degree.node]; at < shard->offsets[degree.node + 1]; at++) {
        int32_t node = shard_node(shard, shard->sources[at]),
                relation = shard->edge_types != NULL ? shard->edge_types[at] : 0;
        lacks_loop &= node != degree.node;
        if ((node < 0 || !degree.has_local) &&
            (degree.relation == EVERY_RELATION || degree.relation == relation))
            sparse_put(others, row, dataset_source(sources, shard->sources[at]),
                       shard->weights != NULL ? shard->weights[at] : 1);
    }
    if (lacks_loop)
        sparse_put(others, row, shard->dataset_index[degree.node], 1);
}

static void walk(Sparse *others, const DatasetSources *sources, const Degree *degrees,
                 bool adds_loops) {
#pragma omp parallel for schedule(dynamic, 1024) if (others->rows > 1024)
    for (int32_t row = 0; row < others->rows; row++)
        walk_row(others, row, sources, degrees[row], adds_loops);
}

Sparse other_edges_find(const DatasetSources *sources, const Degree *degrees, int32_t count,
                        Aggregation aggregation) {
    Sparse others = sparse_without_entries(count, INT32_MAX);
    walk(&others, sources, degrees, aggregation.adds_loops);
    sparse_start_filling(&others, aggregation.uses_weights && sources->shard->weights != NULL);
    walk(&others, sources, degrees, aggregation.adds_loops);
    return others;
}
