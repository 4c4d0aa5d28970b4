#include "train/graph/type_segments.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"

/* With more runs than this, all rows are one segment. */
enum { MOST_SEGMENTS = 64 };

/* What gathering one number costs, in the operations of a dense product that take as long. */
enum { GATHER_COST = 24 };

/* The share of a segment's targets from which empty slots cost less than loose pairs do. */
static const double SLOT_SHARE = 0.75;

/* Constant means take memory, so they must cost no more than this share of the other ways. */
static const double CONSTANT_SHARE = 0.8;

void type_segments_sort_rows(RowOrder *order, const Shard *shard, int32_t first, int32_t end) {
    const uint16_t *types = shard->node_types;
    if (types == NULL || first >= end)
        return;
    int32_t *nodes = memory_copy(order->node + first, end - first, sizeof *nodes);
    int32_t leading = first > 0 ? types[order->node[first - 1]] : 0, type_count = leading + 1;
    for (int32_t i = 0; i < end - first; i++)
        type_count = (int32_t)max_i64(type_count, types[nodes[i]] + 1);
    int32_t *starts = NEW_ZEROED(int32_t, type_count);
    for (int32_t i = 0; i < end - first; i++)
        starts[types[nodes[i]]]++;
    for (int32_t turn = 0, row = first; turn < type_count; turn++) {
        int32_t type = (leading + turn) % type_count, rows = starts[type];
        starts[type] = row;
        row += rows;
    }
    for (int32_t i = 0; i < end - first; i++) {
        int32_t row = starts[types[nodes[i]]]++;
        order->node[row] = nodes[i];
        order->row[nodes[i]] = row;
    }
    free(nodes);
    free(starts);
}

static void find_runs(TypeSegments *segments, const TypedEdges *typed,
                      const TypeSegmentRequest *request) {
    const uint16_t *types = typed->shard->node_types;
    const int32_t *nodes = typed->order->node;
    int32_t starts[MOST_SEGMENTS + 2] = {0};
    int count = 1;
    for (int32_t row = 1; types != NULL && row < request->sources && count <= MOST_SEGMENTS; row++)
        if (types[nodes[row]] != types[nodes[row - 1]])
            starts[count++] = row;
    bool by_type = types != NULL && request->sources > 0 && count <= MOST_SEGMENTS;
    segments->count = by_type ? count : 1;
    segments->list = NEW_ZEROED(TypeSegment, segments->count);
    starts[segments->count] = request->sources;
    for (int b = 0; b < segments->count; b++) {
        TypeSegment *segment = &segments->list[b];
        segment->first = starts[b];
        segment->rows = starts[b + 1] - starts[b];
        segment->targets =
            (int32_t)max_i64(0, min_i64(segment->rows, typed->edges->rows - segment->first));
        segment->is_fixed = by_type && request->fixed_types != NULL &&
                            request->fixed_types[types[nodes[segment->first]]];
        memset(typed->segment_of_row + segment->first, b, (size_t)segment->rows);
    }
}

/* Spreads */

typedef struct {
    int64_t local_edges;
    int64_t local_pairs; /* those without a remote edge, which spreading spares */
    uint64_t source_segments;
    int32_t first_target, end_target, end_remote_target;
} Extent;

static Extent *measure_relations(const TypedEdges *typed, int32_t relations) {
    Extent *extents = NEW_ZEROED(Extent, relations);
    for (int32_t row = 0; row < typed->edges->rows; row++) {
        const int64_t *range = row_range(typed->edges, row);
        for (int64_t at = range[0]; at < range[1]; at++) {
            Extent *extent = &extents[typed_relation(typed, at)];
            extent->first_target = extent->end_target == 0 ? row : extent->first_target;
            extent->local_pairs += extent->end_target <= row;
            extent->end_target = row + 1;
            int32_t node = shard_node(typed->shard, typed->edges->sources[at]);
            if (node >= 0) {
                extent->local_edges++;
                extent->source_segments |= UINT64_C(1)
                                           << typed->segment_of_row[typed->order->row[node]];
            } else {
                extent->local_pairs -= extent->end_remote_target <= row;
                extent->end_remote_target = row + 1;
            }
        }
    }
    return extents;
}

/* Of a relation's local edges, where each row is multiplied and gathered so many times. */
typedef struct {
    double spread, paired;
    double product; /* of one row */
} Costs;

static Costs find_costs(const TypeSegments *segments, const Extent *extent,
                        const TypeSegmentRequest *request, int products, int gathers) {
    double product = 2.0 * products * (double)(request->in * request->out);
    double gather = gathers * GATHER_COST;
    int64_t sources = 0, targets = 0;
    for (int b = 0; b < segments->count; b++) {
        if (extent->source_segments >> b & 1) {
            sources += segments->list[b].rows;
            targets += extent->end_target - extent->first_target;
        }
    }
    return (Costs){
        .spread = product * (double)sources +
                  gather * (double)request->out * (double)(extent->local_edges + sources + targets),
        .paired =
            product * (double)extent->local_pairs +
            gather * (double)request->in * (double)(extent->local_edges + extent->local_pairs),
        .product = product};
}

static bool worth_spreading(const TypeSegments *segments, const Extent *extent,
                            const TypeSegmentRequest *request) {
    Costs costs =
        find_costs(segments, extent, request, request->trains ? 3 : 1, request->trains ? 2 : 1);
    return costs.spread < costs.paired;
}

static bool worth_keeping(const TypeSegments *segments, const Extent *extent, int32_t targets,
                          const TypeSegmentRequest *request) {
    for (int b = 0; b < segments->count; b++)
        if ((extent->source_segments >> b & 1) && !segments->list[b].is_fixed)
            return false;
    /* Fixed rows take no gradient, which spares the third product. */
    Costs costs = find_costs(segments, extent, request, 2, 2);
    return costs.product * targets < CONSTANT_SHARE * fmin(costs.spread, costs.paired);
}

static void choose_constants(TypeSegments *segments, const TypedEdges *typed, const Extent *extents,
                             const TypeSegmentRequest *request) {
    int32_t room = request->sources;
    for (int32_t relation = 0; relation < segments->relations; relation++) {
        const Extent *extent = &extents[relation];
        if (extent->local_edges == 0)
            continue;
        const TypeSegment *last = &segments->list[typed->segment_of_row[extent->end_target - 1]];
        int32_t first = segments->list[typed->segment_of_row[extent->first_target]].first;
        int32_t targets = last->first + last->targets - first;
        if (targets > room || !worth_keeping(segments, extent, targets, request))
            continue;
        room -= targets;
        segments->constants[relation] =
            (ConstantMeans){.first_target = first,
                            .targets = targets,
                            .matrix.forward = {.rows = targets, .columns = request->sources}};
    }
}

static void choose_spreads(TypeSegments *segments, const TypedEdges *typed,
                           const TypeSegmentRequest *request) {
    Extent *extents = measure_relations(typed, segments->relations);
    if (request->keeps_means)
        choose_constants(segments, typed, extents, request);
    int32_t count = 0;
    for (int32_t relation = 0; relation < segments->relations; relation++)
        count += typed->is_spread[relation] =
            segments->constants[relation].targets > 0 ||
            worth_spreading(segments, &extents[relation], request);
    for (int b = 0; b < segments->count; b++) {
        TypeSegment *segment = &segments->list[b];
        segment->spread_relations = NEW_ARRAY(int32_t, count);
        segment->spreads = NEW_ARRAY(Spread, count);
        for (int32_t relation = 0; relation < segments->relations; relation++) {
            const Extent *extent = &extents[relation];
            if (!typed->is_spread[relation] || segments->constants[relation].targets > 0 ||
                !(extent->source_segments >> b & 1))
                continue;
            Sparse shape = {.rows = extent->end_target - extent->first_target,
                            .columns = segment->rows};
            segment->spread_relations[segment->spread_count] = relation;
            segment->spreads[segment->spread_count++] =
                (Spread){extent->first_target, {.forward = shape}};
        }
    }
    free(extents);
}

/* Slots */

/* Adds the number of each relation's loose pairs to loose[relations]. */
static void choose_slots(TypeSegment *segment, const TypedEdges *typed, int32_t relations,
                         int64_t *loose) {
    int32_t *pairs = NEW_ZEROED(int32_t, relations), *last_rows = memory_unset_indices(relations);
    for (int32_t row = segment->first; row < segment->first + segment->targets; row++) {
        const int64_t *range = row_range(typed->edges, row);
        for (int64_t at = range[0]; at < range[1]; at++) {
            int32_t relation = typed_relation(typed, at);
            if (last_rows[relation] != row && typed_spread_source(typed, at) < 0) {
                last_rows[relation] = row;
                pairs[relation]++;
            }
        }
    }
    for (int32_t relation = 0; relation < relations; relation++) {
        if (pairs[relation] > SLOT_SHARE * segment->targets)
            pairs[segment->slot_count++] = relation;
        else
            loose[relation] += pairs[relation];
    }
    segment->slot_relations = memory_copy(pairs, segment->slot_count, sizeof *pairs);
    free(pairs);
    free(last_rows);
}

TypeSegments *type_segments_choose(TypedEdges *typed, const TypeSegmentRequest *request) {
    int32_t relations = request->relations;
    TypeSegments *segments = NEW_ZEROED(TypeSegments, 1);
    segments->relations = relations;
    segments->constants = NEW_ZEROED(ConstantMeans, relations);
    typed->segment_of_row = NEW_ARRAY(uint8_t, request->sources);
    typed->is_spread = NEW_ZEROED(bool, relations);
    find_runs(segments, typed, request);
    if (request->may_spread)
        choose_spreads(segments, typed, request);
    int64_t *starts = segments->loose_starts = NEW_ZEROED(int64_t, relations + 1);
    for (TypeSegment *segment = segments->list; segment < segments->list + segments->count;
         segment++) {
        choose_slots(segment, typed, relations, starts + 1);
        segment->first_pair = starts[0];
        starts[0] += (int64_t)segment->targets * segment->slot_count;
    }
    for (int32_t relation = 0; relation < relations; relation++)
        starts[relation + 1] += starts[relation];
    segments->combine.forward =
        (Sparse){.rows = typed->edges->rows, .columns = narrow_i32(starts[relations] - starts[0])};
    return segments;
}

/* The most pairs, all of them loose, and beside them the largest product that worth_spreading lets
 * pass. Its joined weights are as large as those of any slots. */
TypeSegments *type_segments_count(const TypeSegmentRequest *request, const PartSet *set,
                                  int32_t targets, int64_t edges) {
    int32_t relations = request->relations, sources = request->sources;
    int64_t pairs = 0;
    /* A prediction's data may have other relations than the model. */
    bool is_typed = set->schema.edge_types > 0;
    for (int32_t relation = 0; relation < (is_typed ? set->schema.edge_types : relations);
         relation++) {
        int64_t most = is_typed ? set->type_edges[relation] : edges;
        pairs += min_i64(targets, (int64_t)((double)most / SLOT_SHARE));
    }
    pairs = min_i64(min_i64(pairs, INT32_MAX), (int64_t)((double)edges / SLOT_SHARE));
    TypeSegments *segments = NEW_ARRAY(TypeSegments, 1);
    *segments = (TypeSegments){.list = NEW_ARRAY(TypeSegment, 2),
                               .count = 2,
                               .relations = relations,
                               .loose_starts = NEW_ZEROED(int64_t, relations + 1),
                               .constants = NEW_ZEROED(ConstantMeans, relations)};
    for (int32_t type = 0; type < set->schema.node_types; type++)
        if (request->keeps_means && request->fixed_types != NULL && request->fixed_types[type])
            segments->constants[0] = (ConstantMeans){
                .targets = sources, .matrix.forward = {.rows = sources, .columns = sources}};
    for (int32_t relation = 1; relation <= relations; relation++)
        segments->loose_starts[relation] = pairs;

    int32_t count = (int32_t)max_i64(relations, MOST_ROUNDED_SPREADS + 1);
    int64_t products = min_i64((int64_t)relations * sources,
                               pairs + GATHER_COST / 2 * (edges + pairs) / request->out);
    int32_t rows = request->may_spread ? (int32_t)divide_up(products, count) : 0;
    segments->list[0] = (TypeSegment){.rows = sources, .targets = targets};
    segments->list[1] = (TypeSegment){.first = sources - rows,
                                      .rows = rows,
                                      .spread_count = count,
                                      .spread_relations = NEW_ZEROED(int32_t, count),
                                      .spreads = NEW_ARRAY(Spread, count)};
    for (int32_t i = 0; i < count; i++)
        segments->list[1].spreads[i] =
            (Spread){0, {{.rows = targets, .columns = rows}, {.rows = rows, .columns = targets}}};
    return segments;
}

void type_segments_log(const TypeSegments *segments) {
    int64_t spread_edges = 0;
    for (const TypeSegment *segment = segments->list; segment < segments->list + segments->count;
         segment++)
        for (int32_t i = 0; i < segment->spread_count; i++)
            spread_edges += sparse_entries(&segment->spreads[i].means.forward);
    int64_t constant = 0;
    for (int32_t relation = 0; relation < segments->relations; relation++)
        constant += segments->constants[relation].targets;
    log_detail("on this rank: %d type segments, %s slots, %s loose pairs, %s spread edges, %s "
               "constant means",
               segments->count, text_count(segments->loose_starts[0]).text,
               text_count(segments->combine.forward.columns).text, text_count(spread_edges).text,
               text_count(constant).text);
}

void constant_means_free_matrix(ConstantMeans *means, const Device *device) {
    device_unplace(device, &means->matrix);
    sparse_pair_free(&means->matrix);
}

void type_segments_free(TypeSegments *segments, const Device *device) {
    if (segments == NULL)
        return;
    for (int32_t relation = 0; relation < segments->relations; relation++) {
        constant_means_free_matrix(&segments->constants[relation], device);
        device_free(device, &segments->constants[relation].rows);
    }
    free(segments->constants);
    for (TypeSegment *segment = segments->list; segment < segments->list + segments->count;
         segment++) {
        for (int32_t i = 0; i < segment->spread_count; i++)
            sparse_pair_free(&segment->spreads[i].means);
        free(segment->spreads);
        free(segment->spread_relations);
        free(segment->slot_relations);
    }
    sparse_pair_free(&segments->combine);
    free(segments->loose_starts);
    free(segments->list);
    free(segments);
}
