/* The names of features that import makes from a column NAME. A model has no other record of its
 * vocabulary. */
#ifndef DATA_FEATURE_NAMES_H
#define DATA_FEATURE_NAMES_H

#include <stdbool.h>

#include "base/text.h"

/* NAME=VALUE is a category, and NAME with this ending is 1 where the column has no value. */
#define MISSING_ENDING " is missing"

/* Among the names of edge features, the earlier one whose gaps this one marks, or -1. */
int32_t edge_indicator_base(const StringList *names, int32_t index);

/* Those of a date, as endings of NAME. */
enum { DATE_FEATURES = 7 };
extern const char *const DATE_ENDINGS[DATE_FEATURES];

/* The text in Unicode's composed form, with no blank at either end and one space for each run of
 * them. With `folds_case`, it is what all spellings of a category share. The caller frees it. */
char *category_normalise(const char *text, bool folds_case);

#endif
