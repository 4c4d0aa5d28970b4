/* The nodes of each stratum are ordered by a hash of their ids, and that order is cut. So a new
 * node moves only those old ones that lie next to a cut. */
#include "data/split_draw.h"

#include <math.h>
#include <string.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "data/csr.h"
#include "data/id_table.h"

typedef struct {
    uint64_t key;
    int32_t item;  /* settles ties */
    int32_t place; /* of a node, in the caller's list */
} Keyed;

static int compare_keys(const void *one, const void *other) {
    const Keyed *a = one, *b = other;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->item - b->item;
}

static bool is_labelled(NodeRows rows, int64_t row) {
    return schema_known_labels(rows.schema, rows.labels, row) > 0;
}

int64_t *split_draw_count_classes(NodeRows rows) {
    const Schema *schema = rows.schema;
    int64_t *sizes = NEW_ZEROED(int64_t, schema->classes);
    for (int64_t row = 0; row < rows.count; row++)
        if (is_labelled(rows, row))
            (void)schema_label_format(schema)->count_classes(
                schema_label_row(schema, rows.labels, row), schema->classes, sizes, NULL);
    return sizes;
}

/* A node's stratum is its rarest class, or `classes` where it has none. Its id counts as text,
 * since one more row can turn a graph's numbers into text. */
DrawNode *split_draw_list(NodeRows rows, const int64_t *class_sizes, int64_t *count) {
    const Schema *schema = rows.schema;
    const LabelFormat *format = schema_label_format(schema);
    DrawNode *nodes = NEW_ARRAY(DrawNode, rows.count);
    *count = 0;
    for (Node row = 0; row < rows.count; row++) {
        if (!is_labelled(rows, row))
            continue;
        Node index = rows.indices ? rows.indices[row] : row;
        ShortText digits;
        const char *id = id_text(node_ids_at(rows.ids, row, index), &digits);
        const void *labels = schema_label_row(schema, rows.labels, row);
        int32_t stratum = format->exclusive
                              ? *(const int32_t *)labels
                              : format->rarest_class(labels, schema->classes, class_sizes);
        nodes[(*count)++] =
            (DrawNode){index, stratum, (uint32_t)crc32_z(0, (const Bytef *)id, strlen(id))};
    }
    return nodes;
}

/* Raises ends[strata] to a share of each stratum, so that their sum is that share of all nodes,
 * rounded. The spare places go to strata that have none yet, and then by the largest remainder. */
static void apportion(const int64_t *starts, int32_t strata, double share, int64_t *ends) {
    int64_t spare = min_i64(starts[strata], max_i64(1, llround(share * (double)starts[strata])));
    Keyed *claims = NEW_ARRAY(Keyed, strata);
    int32_t claimants = 0;
    for (int32_t stratum = 0; stratum < strata; stratum++) {
        int64_t size = starts[stratum + 1] - starts[stratum];
        double quota = share * (double)size;
        ends[stratum] = min_i64(size, max_i64(ends[stratum], (int64_t)(quota + 1e-9)));
        spare -= ends[stratum];
        double claim = quota - (double)ends[stratum] + (ends[stratum] == 0);
        if (ends[stratum] < size)
            claims[claimants++] =
                (Keyed){.key = (uint64_t)llround((2 - claim) * 1e6), .item = stratum};
    }
    qsort(claims, (size_t)claimants, sizeof *claims, compare_keys);
    for (int64_t i = 0; i < min_i64(spare, claimants); i++)
        ends[claims[i].item]++;
    free(claims);
}

/* Sets starts[strata + 1], which come zeroed, and returns the nodes in that order. */
static Keyed *order_nodes(const DrawNode *nodes, int64_t count, uint64_t seed, int32_t strata,
                          int64_t *starts) {
    for (int64_t i = 0; i < count; i++)
        starts[nodes[i].stratum + 1]++;
    csr_sum_lengths(starts, strata);
    Keyed *order = NEW_ARRAY(Keyed, count);
    int64_t *next = memory_copy(starts, strata, sizeof *starts);
    uint64_t key = random_mix(seed);
    for (int32_t i = 0; i < count; i++)
        order[next[nodes[i].stratum]++] =
            (Keyed){random_at(key, nodes[i].id_sum), nodes[i].index, i};
#pragma omp parallel for schedule(dynamic) if (starts[strata] > 1 << 16)
    for (int32_t stratum = 0; stratum < strata; stratum++)
        qsort(order + starts[stratum], (size_t)(starts[stratum + 1] - starts[stratum]),
              sizeof *order, compare_keys);
    free(next);
    return order;
}

uint8_t *split_draw(const DrawNode *nodes, int64_t count, int32_t classes, const double *fractions,
                    uint64_t seed) {
    int32_t strata = classes + 1;
    int64_t *starts = NEW_ZEROED(int64_t, strata + 1), *ends = NEW_ZEROED(int64_t, strata);
    Keyed *order = order_nodes(nodes, count, seed, strata, starts);
    uint8_t *split = NEW_ZEROED(uint8_t, count);
    double share = 0;
    for (int value = SPLIT_TRAIN; value <= SPLIT_TEST; value++) {
        share += fractions[value];
        apportion(starts, strata, share, ends);
        for (int32_t stratum = 0; stratum < strata; stratum++)
            for (int64_t at = starts[stratum]; at < starts[stratum] + ends[stratum]; at++)
                if (split[order[at].place] == SPLIT_NONE)
                    split[order[at].place] = (uint8_t)value;
    }
    free(order);
    free(starts);
    free(ends);
    return split;
}
