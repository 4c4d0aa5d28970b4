/* Labels as the targets of a regression: what all readers of those share. */
#ifndef DATA_IMPORT_STEPS_LABEL_VALUES_H
#define DATA_IMPORT_STEPS_LABEL_VALUES_H

#include "data/dataset/dataset.h"
#include "data/import/import.h"

/* Whether --task, or the model of a prediction, says that the labels are such. */
bool values_are_wanted(const ImportOptions *options);
/* Whether neither says what the labels are. */
bool values_may_be_meant(const ImportOptions *options);

/* Fills a dataset's labels, and keeps what float32 cannot show of the numbers that it was given. */
typedef struct {
    Dataset *dataset;
    const ImportOptions *options;
    double *marks; /* [mark_count] the numbers in --unlabelled */
    int64_t mark_count;
    struct TargetTally *tallies; /* [classes] */
} ValueWriter;

/* Replaces any labels with so many targets, all unknown. End the writer whatever the result; a
 * zeroed one too may be ended. */
MUST_CHECK Status values_begin(ValueWriter *writer, const ImportOptions *options,
                               const char *origin, int64_t targets, Dataset *dataset);
/* NaN and the values of --unlabelled are unknown. Returns NULL, or what is wrong with the value,
 * to follow it in a message. */
const char *values_put(ValueWriter *writer, int64_t node, int64_t target, double value);
/* Whether fractions show beyond doubt that every target is a quantity, or some if `are_named`. */
bool values_are_clear(const ValueWriter *writer, bool are_named);
/* For labels that could not be read as classes, and were then read as values: the `status` of that
 * where they are clear, and else the first refusal, which this frees. */
MUST_CHECK Status values_if_clear(bool are_clear, Status status, char *refusal);
/* Returns `status`, unless that is OK and float32 would blur a target. */
MUST_CHECK Status values_end(ValueWriter *writer, const char *origin, Status status);

#endif
