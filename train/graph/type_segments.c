#include "train/graph/type_segments.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"

/* With more runs than this, as in a batch, all rows are one band. */
enum { MOST_BANDS = 64 };

/* What gathering one number costs, in the operations of a dense product that take as long. */
enum { GATHER_COST = 24 };

/* The share of a band's targets from which empty slots cost less than loose pairs do. */
static const double SLOT_SHARE = 0.75;

void bands_sort_rows(RowOrder *order, const Shard *shard, int32_t first, int32_t end) {
    const uint16_t *types = shard->node_types;
    if (types == NULL || first >= end)
        return;
    uint16_t leading = first > 0 ? types[order->node[first - 1]] : 0;
    int32_t *starts = NEW_ZEROED(int32_t, UINT16_MAX + 2);
    int32_t *nodes = memory_copy(order->node + first, end - first, sizeof *nodes);
    for (int32_t i = 0; i < end - first; i++)
        starts[(uint16_t)(types[nodes[i]] - leading) + 1]++;
    for (int32_t turn = 0; turn < UINT16_MAX; turn++)
        starts[turn + 1] += starts[turn];
    for (int32_t i = 0; i < end - first; i++) {
        int32_t row = first + starts[(uint16_t)(types[nodes[i]] - leading)]++;
        order->node[row] = nodes[i];
        order->row[nodes[i]] = row;
    }
    free(nodes);
    free(starts);
}

static void find_runs(Bands *bands, const TypedEdges *typed, const BandRequest *request) {
    const uint16_t *types = typed->shard->node_types;
    const int32_t *nodes = typed->order->node;
    int32_t starts[MOST_BANDS + 2] = {0};
    int count = 1;
    for (int32_t row = 1; types != NULL && row < request->sources && count <= MOST_BANDS; row++)
        if (types[nodes[row]] != types[nodes[row - 1]])
            starts[count++] = row;
    bool by_type = types != NULL && request->sources > 0 && count <= MOST_BANDS;
    bands->count = by_type ? count : 1;
    bands->list = NEW_ZEROED(Band, bands->count);
    starts[bands->count] = request->sources;
    for (int b = 0; b < bands->count; b++) {
        Band *band = &bands->list[b];
        band->first = starts[b];
        band->rows = starts[b + 1] - starts[b];
        band->targets = (int32_t)max_i64(0, min_i64(band->rows, typed->edges->rows - band->first));
        band->is_fixed = by_type && request->fixed_types != NULL &&
                         request->fixed_types[types[nodes[band->first]]];
        memset(typed->band_of_row + band->first, b, (size_t)band->rows);
    }
}

/* Spreads */

typedef struct {
    int64_t local_edges;
    int64_t local_pairs; /* those without a remote edge, which spreading spares */
    uint64_t source_bands;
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
                extent->source_bands |= UINT64_C(1) << typed->band_of_row[typed->order->row[node]];
            } else {
                extent->local_pairs -= extent->end_remote_target <= row;
                extent->end_remote_target = row + 1;
            }
        }
    }
    return extents;
}

static bool worth_spreading(const Bands *bands, const Extent *extent, const BandRequest *request) {
    double product = (request->trains ? 6.0 : 2.0) * (double)(request->in * request->out);
    double gather = (request->trains ? 2 : 1) * GATHER_COST;
    int64_t sources = 0, targets = 0;
    for (int b = 0; b < bands->count; b++) {
        if (extent->source_bands >> b & 1) {
            sources += bands->list[b].rows;
            targets += extent->end_target - extent->first_target;
        }
    }
    return product * (double)sources +
               gather * (double)request->out * (double)(extent->local_edges + sources + targets) <
           product * (double)extent->local_pairs +
               gather * (double)request->in * (double)(extent->local_edges + extent->local_pairs);
}

static void choose_spreads(Bands *bands, const TypedEdges *typed, const BandRequest *request) {
    Extent *extents = measure_relations(typed, bands->relations);
    int32_t count = 0;
    for (int32_t relation = 0; relation < bands->relations; relation++)
        count += typed->is_spread[relation] = worth_spreading(bands, &extents[relation], request);
    for (int b = 0; b < bands->count; b++) {
        Band *band = &bands->list[b];
        band->spread_relations = NEW_ARRAY(int32_t, count);
        band->spreads = NEW_ARRAY(Spread, count);
        for (int32_t relation = 0; relation < bands->relations; relation++) {
            const Extent *extent = &extents[relation];
            if (!typed->is_spread[relation] || !(extent->source_bands >> b & 1))
                continue;
            Sparse shape = {.rows = extent->end_target - extent->first_target,
                            .columns = band->rows};
            band->spread_relations[band->spread_count] = relation;
            band->spreads[band->spread_count++] =
                (Spread){extent->first_target, {.forward = shape}};
        }
    }
    free(extents);
}

/* Slots */

/* Adds the number of each relation's loose pairs to loose[relations]. */
static void choose_slots(Band *band, const TypedEdges *typed, int32_t relations, int64_t *loose) {
    int32_t *pairs = NEW_ZEROED(int32_t, relations), *last_rows = memory_unset_indices(relations);
    for (int32_t row = band->first; row < band->first + band->targets; row++) {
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
        if (pairs[relation] > SLOT_SHARE * band->targets)
            pairs[band->slot_count++] = relation;
        else
            loose[relation] += pairs[relation];
    }
    band->slot_relations = memory_copy(pairs, band->slot_count, sizeof *pairs);
    free(pairs);
    free(last_rows);
}

Bands *bands_choose(TypedEdges *typed, const BandRequest *request) {
    int32_t relations = request->relations;
    Bands *bands = NEW_ZEROED(Bands, 1);
    bands->relations = relations;
    typed->band_of_row = NEW_ARRAY(uint8_t, request->sources);
    typed->is_spread = NEW_ZEROED(bool, relations);
    find_runs(bands, typed, request);
    if (request->may_spread)
        choose_spreads(bands, typed, request);
    int64_t *starts = bands->loose_starts = NEW_ZEROED(int64_t, relations + 1);
    for (Band *band = bands->list; band < bands->list + bands->count; band++) {
        choose_slots(band, typed, relations, starts + 1);
        band->first_pair = starts[0];
        starts[0] += (int64_t)band->targets * band->slot_count;
    }
    for (int32_t relation = 0; relation < relations; relation++)
        starts[relation + 1] += starts[relation];
    bands->combine.forward =
        (Sparse){.rows = typed->edges->rows, .columns = narrow_i32(starts[relations] - starts[0])};
    return bands;
}

void bands_log(const Bands *bands) {
    int64_t spread_edges = 0;
    for (const Band *band = bands->list; band < bands->list + bands->count; band++)
        for (int32_t i = 0; i < band->spread_count; i++)
            spread_edges += sparse_entries(&band->spreads[i].means.forward);
    log_detail("on this rank: %d bands, %s slots, %s loose pairs, %s spread edges", bands->count,
               text_count(bands->loose_starts[0]).text,
               text_count(bands->combine.forward.columns).text, text_count(spread_edges).text);
}

void bands_free(Bands *bands) {
    if (bands == NULL)
        return;
    for (Band *band = bands->list; band < bands->list + bands->count; band++) {
        for (int32_t i = 0; i < band->spread_count; i++)
            sparse_pair_free(&band->spreads[i].means);
        free(band->spreads);
        free(band->spread_relations);
        free(band->slot_relations);
    }
    sparse_pair_free(&bands->combine);
    free(bands->loose_starts);
    free(bands->list);
    free(bands);
}
