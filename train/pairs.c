#include "train/pairs.h"

#include "base/memory.h"
#include "base/numbers.h"

/* Where a relation's next pair and edge go; in the first walk, how many it has. */
typedef struct {
    int64_t pair, edge;
    int32_t last_row;
} Cursor;

/* Fills the pairs if they have their memory. */
static void walk(const RowEdges *edges, Cursor *cursors, int32_t relations, Pairs *pairs) {
    for (int32_t relation = 0; relation < relations; relation++)
        cursors[relation].last_row = -1;
    bool fills = pairs->sources != NULL;
    int64_t entry = 0;
    for (int32_t row = 0; row < edges->rows; row++) {
        const int64_t *range = row_range(edges, row);
        for (int64_t at = range[0]; at < range[1]; at++) {
            Cursor *cursor = &cursors[edges->types != NULL ? edges->types[at] : 0];
            bool is_new = cursor->last_row != row;
            if (fills && is_new) {
                pairs->offsets[cursor->pair] = cursor->edge;
                pairs->combine.indices[entry] = (int32_t)cursor->pair;
            }
            if (fills)
                pairs->sources[cursor->edge] = edges->sources[at];
            *cursor = (Cursor){cursor->pair + is_new, cursor->edge + 1, row};
            entry += is_new;
        }
        pairs->combine.offsets[row + 1] = entry;
    }
}

Pairs pairs_find(const RowEdges *edges, int32_t relations) {
    Pairs pairs = {.relation_starts = NEW_ARRAY(int64_t, relations + 1),
                   .combine = sparse_without_entries(edges->rows, 0)};
    Cursor *cursors = NEW_ZEROED(Cursor, relations), total = {0};
    walk(edges, cursors, relations, &pairs);
    for (int32_t relation = 0; relation < relations; relation++) {
        Cursor counts = cursors[relation];
        cursors[relation] = total;
        pairs.relation_starts[relation] = total.pair;
        total.pair += counts.pair;
        total.edge += counts.edge;
    }
    pairs.relation_starts[relations] = total.pair;
    pairs.combine.columns = narrow_i32(total.pair);
    pairs.combine.indices = NEW_ARRAY(int32_t, total.pair);
    pairs.offsets = NEW_ARRAY(int64_t, total.pair + 1);
    pairs.offsets[total.pair] = total.edge;
    pairs.sources = NEW_ARRAY(Node, total.edge);
    walk(edges, cursors, relations, &pairs);
    free(cursors);
    return pairs;
}
