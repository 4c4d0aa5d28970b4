/* Tells whether a feature gives a regression's target away, as a copy in other units, its
 * logarithm or its bands do. */
#ifndef DATA_IMPORT_STEPS_VALUE_LEAKS_H
#define DATA_IMPORT_STEPS_VALUE_LEAKS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    float feature, target;
} ValuePair;

/* Whether the target only rises with the feature, or only falls, but for a few rows, and so many
 * bits more than chance would give say so. pairs[count] come by rising feature, unless that numbers
 * categories, and are spoilt. */
bool value_leak_find(ValuePair *pairs, int32_t count, bool are_categories, double sure_bits);

#endif
