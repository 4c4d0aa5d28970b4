/* One node's part in a tally, for the host and for a GPU's threads. */
#ifndef KERNELS_CONFUSION_H
#define KERNELS_CONFUSION_H

#include "kernels/backend.h"

#ifndef TALLY_ADD
#define TALLY_ADD(count) (++*(count))
#endif

HOST_DEVICE static inline void tally_class(int32_t *counts, int64_t column, bool is, bool said) {
    int kind = is && said ? TALLY_HITS : said ? TALLY_FALSE_ALARMS : TALLY_MISSES;
    if (is || said)
        TALLY_ADD(&counts[TALLY_FIRST_CLASS + TALLY_CLASS_COUNTS * column + kind]);
}

HOST_DEVICE static inline void tally_node(Tensor all_counts, const Tally *tally, int64_t node) {
    int32_t *counts = (int32_t *)tensor_address(
        all_counts, *(const int8_t *)tensor_address(tally->groups, node, 0), 0);
    const void *truth = tensor_address(tally->truths, node, 0);
    const void *prediction = tensor_address(tally->predictions, node, 0);
    bool exact = true;
    if (tally->truths.type == TYPE_I32) {
        int32_t is = *(const int32_t *)truth, said = *(const int32_t *)prediction;
        exact = is == said;
        tally_class(counts, is, true, exact);
        tally_class(counts, said, false, !exact);
    }
    for (int64_t byte = 0; byte < tally->known.columns; byte++) {
        unsigned known = *(const uint8_t *)tensor_address(tally->known, node, byte);
        unsigned is = ((const uint8_t *)truth)[byte] & known;
        unsigned said = ((const uint8_t *)prediction)[byte] & known;
        exact = exact && is == said;
        for (int bit = 0; (is | said) >> bit != 0; bit++)
            tally_class(counts, 8 * byte + bit, is >> bit & 1, said >> bit & 1);
    }
    TALLY_ADD(&counts[TALLY_NODES]);
    if (exact)
        TALLY_ADD(&counts[TALLY_EXACT_MATCHES]);
}

#endif
