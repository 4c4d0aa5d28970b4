/* The nodes of each stratum are ordered by a hash of their ids, and that order is cut. So a new
 * node moves only those old ones that lie next to a cut. */

#include <math.h>
#include <string.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "data/csr.h"
#include "data/id_table.h"
#include "data/import/steps/labels.h"
#include "data/import/steps/split.h"

typedef struct {
    uint64_t key;
    int32_t item;
} Keyed;

static int compare_keys(const void *one, const void *other) {
    const Keyed *a = one, *b = other;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->item - b->item;
}

/* A node's stratum is its rarest class, `classes` where it has none, or LABEL_UNKNOWN. */
static int32_t *find_strata(const Dataset *dataset) {
    const Schema *schema = &dataset->schema;
    int64_t *sizes = labels_count(dataset);
    int32_t *strata = memory_unset_indices(dataset->nodes);
    for (int64_t node = 0; node < dataset->nodes; node++)
        if (dataset_has_label(dataset, node))
            strata[node] = schema_label_format(schema)->rarest_class(
                schema_label_row(schema, dataset->labels, node), schema->classes, sizes);
    free(sizes);
    return strata;
}

/* Of the id as text, since one more row can turn a graph's numbers into text. */
static uint64_t hash_id(const Dataset *dataset, int64_t node, uint64_t key) {
    ShortText digits;
    const char *text = id_text(node_ids_at(&dataset->ids, node, node), &digits);
    return random_at(key, crc32_z(0, (const Bytef *)text, strlen(text)));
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
            claims[claimants++] = (Keyed){(uint64_t)llround((2 - claim) * 1e6), stratum};
    }
    qsort(claims, (size_t)claimants, sizeof *claims, compare_keys);
    for (int64_t i = 0; i < min_i64(spare, claimants); i++)
        ends[claims[i].item]++;
    free(claims);
}

/* Sets starts[strata + 1], which come zeroed, and returns the labelled nodes in that order. */
static Keyed *order_nodes(const Dataset *dataset, uint64_t seed, int32_t strata, int64_t *starts) {
    int32_t *rarest =
        schema_label_format(&dataset->schema)->exclusive ? NULL : find_strata(dataset);
    const int32_t *stratum_of = rarest ? rarest : dataset->labels;
    for (int64_t node = 0; node < dataset->nodes; node++)
        if (stratum_of[node] != LABEL_UNKNOWN)
            starts[stratum_of[node] + 1]++;
    csr_sum_lengths(starts, strata);
    Keyed *order = NEW_ARRAY(Keyed, starts[strata]);
    int64_t *next = memory_copy(starts, strata, sizeof *starts);
    uint64_t key = random_mix(seed);
    for (Node node = 0; node < dataset->nodes; node++)
        if (stratum_of[node] != LABEL_UNKNOWN)
            order[next[stratum_of[node]]++] = (Keyed){hash_id(dataset, node, key), node};
#pragma omp parallel for schedule(dynamic) if (starts[strata] > 1 << 16)
    for (int32_t stratum = 0; stratum < strata; stratum++)
        qsort(order + starts[stratum], (size_t)(starts[stratum + 1] - starts[stratum]),
              sizeof *order, compare_keys);
    free(next);
    free(rarest);
    return order;
}

uint8_t *split_sample(const Dataset *dataset, const double *fractions, uint64_t seed) {
    int32_t strata = dataset->schema.classes + 1;
    int64_t *starts = NEW_ZEROED(int64_t, strata + 1), *ends = NEW_ZEROED(int64_t, strata);
    Keyed *order = order_nodes(dataset, seed, strata, starts);
    uint8_t *split = NEW_ZEROED(uint8_t, dataset->nodes);
    double share = 0;
    for (int value = SPLIT_TRAIN; value <= SPLIT_TEST; value++) {
        share += fractions[value];
        apportion(starts, strata, share, ends);
        for (int32_t stratum = 0; stratum < strata; stratum++)
            for (int64_t at = starts[stratum]; at < starts[stratum] + ends[stratum]; at++)
                if (split[order[at].item] == SPLIT_NONE)
                    split[order[at].item] = (uint8_t)value;
    }
    free(order);
    free(starts);
    free(ends);
    return split;
}
