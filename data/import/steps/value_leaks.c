#include "data/import/steps/value_leaks.h"

#include <math.h>

#include "base/memory.h"

enum { GROUPS_PER_ERROR = 50, ROWS_PER_CATEGORY = 4 };
/* Of the bits in the coarser of the two, the share that the other tells. */
static const double LEAST_SHARE = 0.9;

/* The ends of the targets of the rows that have one value of the feature. */
typedef struct {
    float low, high;
} Range;

static int order_of(float a, float b) {
    return (a > b) - (a < b);
}

static int by_range(const void *left, const void *right) {
    const Range *a = left, *b = right;
    return 2 * order_of(a->low, b->low) + order_of(a->high, b->high);
}

static int by_target(const void *left, const void *right) {
    const ValuePair *a = left, *b = right;
    return 2 * order_of(a->target, b->target) + order_of(a->feature, b->feature);
}

/* How often a range reaches past the next one's start, in the better of the two directions. */
static int32_t count_overlaps(const ValuePair *pairs, int32_t count, bool are_categories,
                              int32_t *groups) {
    Range *ranges = NEW_ARRAY(Range, count), *last = NULL;
    for (int32_t i = 0; i < count; i++) {
        if (i == 0 || pairs[i].feature != pairs[i - 1].feature)
            *(last = &ranges[(*groups)++]) = (Range){pairs[i].target, pairs[i].target};
        *last = (Range){fminf(last->low, pairs[i].target), fmaxf(last->high, pairs[i].target)};
    }
    if (are_categories)
        qsort(ranges, (size_t)*groups, sizeof *ranges, by_range);
    int32_t rising = 0, falling = 0;
    for (int32_t i = 1; i < *groups; i++) {
        rising += ranges[i - 1].high > ranges[i].low;
        falling += ranges[i - 1].low < ranges[i].high;
    }
    free(ranges);
    return rising < falling ? rising : falling;
}

/* The bits that it takes to write down the features, the targets or both. Equal ones are adjacent.
 */
static double count_bits(const ValuePair *pairs, int32_t count, bool of_features, bool of_targets) {
    double bits = 0;
    for (int32_t start = 0, end = 0; start < count; start = end) {
        while (end < count && (!of_features || pairs[end].feature == pairs[start].feature) &&
               (!of_targets || pairs[end].target == pairs[start].target))
            end++;
        bits += (end - start) * log2((double)count / (end - start));
    }
    return bits;
}

bool value_leak_find(ValuePair *pairs, int32_t count, bool are_categories, double sure_bits) {
    int32_t groups = 0, errors = count_overlaps(pairs, count, are_categories, &groups);
    if (groups < 2 || errors * GROUPS_PER_ERROR > groups ||
        (are_categories && groups * ROWS_PER_CATEGORY > count))
        return false;
    double feature_bits = count_bits(pairs, count, true, false);
    qsort(pairs, (size_t)count, sizeof *pairs, by_target);
    double target_bits = count_bits(pairs, count, false, true);
    double shared = feature_bits + target_bits - count_bits(pairs, count, true, true);
    /* Each value costs a little to place, and each error and each category's place more. */
    double rule = groups * M_LOG2E + 2 * (errors + (are_categories ? groups : 0)) * log2(count);
    return shared >= LEAST_SHARE * fmin(feature_bits, target_bits) && 2 * shared >= count &&
           shared > rule + sure_bits;
}
