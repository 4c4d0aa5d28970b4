/* Two walks over the edges: the first counts each matrix's entries, and the second sets them. */
#include "train/graph/pairs.h"

#include "base/memory.h"
#include "base/numbers.h"

/* A relation at the row that the walk has reached. */
typedef struct {
    int32_t row, degree;
    int32_t slot; /* in the row's segment, or -1 */
    int32_t last_loose_row;
    int64_t last_loose_pair;
} Cursor;

typedef struct {
    const TypedEdges *typed;
    Pairs *pairs;
    Cursor *cursors;
    bool fills;
} Walk;

static void put(Sparse *matrix, int64_t row, int32_t column, float scale) {
    sparse_put(matrix, row, column, 1);
    if (matrix->row_scale != NULL)
        matrix->row_scale[row] = scale;
}

static Spread *spread_of(const TypeSegment *segment, int32_t relation) {
    int32_t low = 0;
    for (int32_t count = segment->spread_count; count > 1; count -= count / 2)
        low += segment->spread_relations[low + count / 2] <= relation ? count / 2 : 0;
    return &segment->spreads[low];
}

static int64_t pair_of(const Walk *walk, const TypeSegment *segment, int32_t row, Cursor *cursor) {
    if (cursor->slot >= 0)
        return segment->first_pair + (int64_t)(row - segment->first) * segment->slot_count +
               cursor->slot;
    if (cursor->last_loose_row != row) {
        TypeSegments *segments = walk->pairs->segments;
        cursor->last_loose_row = row;
        put(&segments->combine.forward, row,
            (int32_t)(++cursor->last_loose_pair - segments->loose_starts[0]), 1);
    }
    return cursor->last_loose_pair;
}

static void walk_row(const Walk *walk, const TypeSegment *segment, int32_t row) {
    const TypedEdges *typed = walk->typed;
    const int64_t *range = row_range(typed->edges, row);
    for (int64_t at = range[0]; at < range[1]; at++) {
        Cursor *cursor = &walk->cursors[typed_relation(typed, at)];
        cursor->degree = cursor->row == row ? cursor->degree + 1 : 1;
        cursor->row = row;
    }
    for (int64_t at = range[0]; at < range[1]; at++) {
        int32_t relation = typed_relation(typed, at), source = typed_spread_source(typed, at);
        Cursor *cursor = &walk->cursors[relation];
        float scale = 1 / (float)cursor->degree;
        if (source < 0) {
            put(&walk->pairs->sources, pair_of(walk, segment, row, cursor),
                typed->edges->sources[at], scale);
            continue;
        }
        ConstantMeans *constant = &walk->pairs->segments->constants[relation];
        if (constant->targets > 0) {
            put(&constant->matrix.forward, row - constant->first_target, source, scale);
            continue;
        }
        const TypeSegment *from = &walk->pairs->segments->list[typed->segment_of_row[source]];
        Spread *spread = spread_of(from, relation);
        put(&spread->means.forward, row - spread->first_target, source - from->first, scale);
    }
}

static void walk_edges(const Walk *walk) {
    const TypeSegments *segments = walk->pairs->segments;
    for (int32_t relation = 0; relation < segments->relations; relation++)
        walk->cursors[relation] = (Cursor){.row = -1,
                                           .degree = 0,
                                           .slot = -1,
                                           .last_loose_row = -1,
                                           .last_loose_pair = segments->loose_starts[relation] - 1};
    for (const TypeSegment *segment = segments->list; segment < segments->list + segments->count;
         segment++) {
        for (int32_t slot = 0; slot < segment->slot_count; slot++)
            walk->cursors[segment->slot_relations[slot]].slot = slot;
        for (int32_t row = segment->first; row < segment->first + segment->targets; row++)
            walk_row(walk, segment, row);
        for (int32_t slot = 0; slot < segment->slot_count; slot++)
            walk->cursors[segment->slot_relations[slot]].slot = -1;
    }
}

static void prepare(const Walk *walk, Sparse *matrix, bool scaled) {
    if (walk->fills) {
        sparse_start_filling(matrix, false);
        matrix->row_scale = scaled ? NEW_ZEROED(float, matrix->rows) : NULL;
    } else {
        *matrix = sparse_without_entries(matrix->rows, matrix->columns);
    }
}

static void take_walk(const Walk *walk) {
    TypeSegments *segments = walk->pairs->segments;
    prepare(walk, &walk->pairs->sources, true);
    prepare(walk, &segments->combine.forward, false);
    for (TypeSegment *segment = segments->list; segment < segments->list + segments->count;
         segment++)
        for (int32_t i = 0; i < segment->spread_count; i++)
            prepare(walk, &segment->spreads[i].means.forward, true);
    for (int32_t relation = 0; relation < segments->relations; relation++)
        if (segments->constants[relation].targets > 0)
            prepare(walk, &segments->constants[relation].matrix.forward, true);
    walk_edges(walk);
}

Pairs pairs_find(const Shard *shard, const RowOrder *order, const RowEdges *edges,
                 const TypeSegmentRequest *request) {
    TypedEdges typed = {.shard = shard, .order = order, .edges = edges};
    TypeSegments *segments = type_segments_choose(&typed, request);
    Pairs pairs = {segments, {.rows = narrow_i32(segments->loose_starts[segments->relations])}};
    Cursor *cursors = NEW_ARRAY(Cursor, segments->relations);
    take_walk(&(Walk){.typed = &typed, .pairs = &pairs, .cursors = cursors, .fills = false});
    take_walk(&(Walk){.typed = &typed, .pairs = &pairs, .cursors = cursors, .fills = true});
    free(cursors);
    free(typed.segment_of_row);
    free(typed.is_spread);

    segments->combine = sparse_pair_make(segments->combine.forward, request->trains);
    for (TypeSegment *segment = segments->list; segment < segments->list + segments->count;
         segment++)
        for (Spread *spread = segment->spreads; spread < segment->spreads + segment->spread_count;
             spread++)
            spread->means = sparse_pair_make(spread->means.forward, request->trains);
    return pairs;
}
