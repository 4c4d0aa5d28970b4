/* Settles an imported dataset's split: keeps the source's, or draws one. */
#ifndef DATA_IMPORT_STEPS_SPLIT_H
#define DATA_IMPORT_STEPS_SPLIT_H

#include "data/dataset/dataset.h"
#include "data/import/import.h"

typedef struct {
    double fractions[SPLIT_COUNT]; /* of the labelled nodes */
    uint64_t seed, index;
    bool fractions_given, seed_given, index_given;
    bool index_used, needless;
    bool for_training;
} SplitRequest;

/* What gives the split of tables, for a message; NULL where nothing does. */
const char *split_origin(const ImportOptions *options);
MUST_CHECK Status split_parse_request(const ImportOptions *options, SplitRequest *request);
/* For a reader whose source stores `count` splits: which of them to read. */
MUST_CHECK Status split_choose_stored(SplitRequest *request, const char *origin, int64_t count,
                                      int64_t *chosen);
/* Leaves a split that has a labelled train node, unless that is needless or there are no labels.
 * `origin` names the source in messages. */
MUST_CHECK Status split_settle(const SplitRequest *request, const char *origin, Dataset *dataset);

/* Draws a split of the labelled nodes, stratified by class and stable by id: split_sample.c
 * Returns [nodes] of Split, which the caller frees. fractions[SPLIT_COUNT] are shares of the
 * labelled nodes. The Python package draws the same split. */
uint8_t *split_sample(const Dataset *dataset, const double *fractions, uint64_t seed);

#endif
