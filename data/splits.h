/* Which splits the data has beside the one in use. Those of the source are stored. Those of a drawn
 * split are not, since split K is simply drawn with a seed that is K higher. */
#ifndef DATA_SPLITS_H
#define DATA_SPLITS_H

#include "base/json.h"
#include "data/h5/h5.h"

typedef enum { SPLIT_NONE, SPLIT_TRAIN, SPLIT_VAL, SPLIT_TEST, SPLIT_COUNT } Split;
/* "none", "train", "val", "test" */
const char *split_name(Split split);

/* The array [splits, nodes] of a dataset or a part. */
#define SPLITS_ARRAY "splits"

enum { MAX_SPLITS = 1000000, USUAL_DRAWN_SPLITS = 10 };

/* Zeroed for data with one given split. */
typedef struct {
    int32_t stored;                /* how many, or 0 unless there are several */
    int32_t index;                 /* of the one in use */
    bool is_of_series;             /* train --splits has put that in use */
    double fractions[SPLIT_COUNT]; /* of the labelled nodes; zeros unless they are drawn */
    uint64_t seed;                 /* of split 0 */
} Splits;

static inline bool splits_are_drawn(const Splits *splits) {
    return splits->fractions[SPLIT_TRAIN] > 0;
}

/* How many "all" of them are. */
static inline int32_t splits_count(const Splits *splits) {
    return splits->stored > 0 ? splits->stored : splits_are_drawn(splits) ? USUAL_DRAWN_SPLITS : 1;
}

static inline bool splits_have(const Splits *splits, int64_t index) {
    return index < (splits_are_drawn(splits) ? MAX_SPLITS : splits_count(splits));
}

/* As attributes. */
MUST_CHECK Status splits_write(H5File *file, const Splits *splits);
MUST_CHECK Status splits_read(H5File *file, Splits *splits);

/* Prints a line of `info` if there are several. */
void splits_report(const Splits *splits);
void splits_report_json(const Splits *splits, Json *json);

#endif
