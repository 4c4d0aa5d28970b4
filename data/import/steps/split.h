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
    const Splits *trained; /* those of a prediction's model, or NULL */
    bool *is_faulty;       /* [stored splits], or NULL */
} SplitRequest;

/* What gives the split of tables, for a message; NULL where nothing does. */
const char *split_origin(const ImportOptions *options);
/* Free the request whatever the result. */
MUST_CHECK Status split_parse_request(const ImportOptions *options, SplitRequest *request);
void split_request_free(SplitRequest *request);
/* For a reader whose source stores `count` splits: which of them to put in use. */
MUST_CHECK Status split_choose_stored(SplitRequest *request, const char *origin, int64_t count,
                                      int64_t *chosen);
/* Gives the dataset `count` empty splits, which its reader fills through dataset_split_at. */
MUST_CHECK Status split_make_room(SplitRequest *request, int64_t count, Dataset *dataset);
/* Passes on the status of reading the split in use. A fault in another one does not stand in the
 * way of that: it is told, and that split is left empty, so that nothing trains on it. */
MUST_CHECK Status split_excuse(SplitRequest *request, const Dataset *dataset, int64_t index,
                               Status status);
/* Leaves a split that has a labelled train node, unless that is needless or there are no labels.
 * `origin` names the source in messages. */
MUST_CHECK Status split_settle(const SplitRequest *request, const char *origin, Dataset *dataset);

#endif
