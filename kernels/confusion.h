/* One node's part in the confusion counts, for the host and for a GPU's threads. */
#ifndef KERNELS_CONFUSION_H
#define KERNELS_CONFUSION_H

#include "kernels/backend.h"

#ifndef CONFUSION_ADD
#define CONFUSION_ADD(count) (++*(count))
#endif

HOST_DEVICE static inline void confusion_add_class(int32_t *counts, int64_t column, bool is,
                                                   bool said) {
    int kind = is && said ? CONFUSION_TRUE_POSITIVES
               : said     ? CONFUSION_FALSE_POSITIVES
                          : CONFUSION_FALSE_NEGATIVES;
    if (is || said)
        CONFUSION_ADD(&counts[CONFUSION_FIRST_CLASS + CONFUSION_CLASS_COUNTS * column + kind]);
}

HOST_DEVICE static inline void confusion_add_node(Tensor all_counts,
                                                  const ConfusionCounts *confusion, int64_t node) {
    int32_t *counts = (int32_t *)tensor_address(
        all_counts, *(const int8_t *)tensor_address(confusion->groups, node, 0), 0);
    const void *true_label = tensor_address(confusion->true_labels, node, 0);
    const void *prediction = tensor_address(confusion->predictions, node, 0);
    bool exact = true;
    if (confusion->true_labels.type == TYPE_I32) {
        int32_t is = *(const int32_t *)true_label, said = *(const int32_t *)prediction;
        exact = is == said;
        confusion_add_class(counts, is, true, exact);
        confusion_add_class(counts, said, false, !exact);
    }
    for (int64_t byte = 0; byte < confusion->known.columns; byte++) {
        unsigned known = *(const uint8_t *)tensor_address(confusion->known, node, byte);
        unsigned is = ((const uint8_t *)true_label)[byte] & known;
        unsigned said = ((const uint8_t *)prediction)[byte] & known;
        exact = exact && is == said;
        for (int bit = 0; (is | said) >> bit != 0; bit++)
            confusion_add_class(counts, 8 * byte + bit, is >> bit & 1, said >> bit & 1);
    }
    CONFUSION_ADD(&counts[CONFUSION_NODES]);
    if (exact)
        CONFUSION_ADD(&counts[CONFUSION_EXACT_MATCHES]);
}

#endif
