/* Settles an imported dataset's split: keeps the source's, or draws one. */
#ifndef DATA_IMPORT_SPLIT_H
#define DATA_IMPORT_SPLIT_H

#include "data/import/import.h"

typedef struct {
    double fractions[SPLIT_COUNT]; /* of the labelled nodes */
    uint64_t seed;
    bool fractions_given, seed_given;
} SplitRequest;

MUST_CHECK Status split_parse_request(const ImportOptions *options, SplitRequest *request);
/* Leaves a split that has a labelled train node, unless there are no labels at all. `origin` names
 * the source in messages. */
MUST_CHECK Status split_settle(const SplitRequest *request, const char *origin, Dataset *dataset);

#endif
