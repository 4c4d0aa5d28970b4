/* The value of --splits: "all", or numbers with commas between them. Local. */
#ifndef API_OPTIONS_SPLIT_LIST_H
#define API_OPTIONS_SPLIT_LIST_H

#include "data/splits.h"

/* Refuses one that is malformed. Accepts NULL. */
MUST_CHECK Status split_list_check(const char *text);
/* Sets numbers[count], at least one, and refuses those that the data `name` lacks. The caller frees
 * them whatever the result. */
MUST_CHECK Status split_list_find(const char *text, const Splits *splits, const char *name,
                                  int64_t **numbers, int64_t *count);

#endif
