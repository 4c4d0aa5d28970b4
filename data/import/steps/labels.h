/* Settles what the labels that a reader found mean: which values mark an unknown label, and whether
 * a node has one class, many labels or the numbers of a regression. Every reader's labels pass
 * through here. */
#ifndef DATA_IMPORT_STEPS_LABELS_H
#define DATA_IMPORT_STEPS_LABELS_H

#include "data/id_table.h"
#include "data/import/format.h"

/* A reader gives LABEL_UNKNOWN only for what can be nothing else: no value, or NaN. Any other value
 * is a class with a name. A reader whose classes have no names stores a negative one so. */
static inline int32_t label_from_negative(int32_t value) {
    return value - 1;
}

/* The same for -1 in a column of flags. */
enum { FLAG_MINUS_ONE = -2 };

/* Before anything is read: refuses a task that cannot be had. */
MUST_CHECK Status labels_check_task(const ImportOptions *options);
/* Takes the dataset's own split, if it has one, as evidence. Asks where there are two readings. */
MUST_CHECK Status labels_settle(const Import *import);

/* The steps of labels_settle: label_marks.c and label_task.c */

/* Leaves only classes from 0, flags of 0 and 1, and LABEL_UNKNOWN. */
MUST_CHECK Status labels_settle_marks(const Import *import);
MUST_CHECK Status labels_settle_task(const Import *import);
/* For a regression, in label_values.c: turns classes that are named by numbers, or flags, into
 * targets; and asks about a number such as -999. */
MUST_CHECK Status labels_make_values(const Import *import);
/* Refuses classes whose names look like the values of a target. */
MUST_CHECK Status labels_ask_about_fractions(const Import *import);
MUST_CHECK Status labels_settle_value_marks(const Import *import);

/* For readers and those steps */

/* Leaves the dataset without labels, also after a reader has failed half way. */
void labels_drop(Dataset *dataset);
/* Sorts the classes, and gives the schema their count and names. Returns the new number of each,
 * which the caller frees. */
int32_t *labels_name_classes(IdTable *classes, Schema *schema);
/* The same where each node has one of `classes`, or a negative number; it renumbers the nodes. */
void labels_number_classes(IdTable *classes, Dataset *dataset);
/* The values of --unlabelled. The caller frees the list. */
StringList labels_stated_marks(const ImportOptions *options);
/* Whether, among numbers, this text stands for an unknown label. */
bool labels_is_word_for_unknown(const ImportOptions *options, const char *text);
/* A target's value, with the digits that it takes to read it back. */
ShortText labels_value_text(float value);
/* Whether --unlabelled lists this value. */
bool labels_is_stated_mark(const ImportOptions *options, const char *value);
/* The file of the labels, for a message. */
const char *labels_origin(const Import *import);
/* Whether the source has a column of flags for each label, so that their names are no values. */
bool labels_are_columns(const Import *import);
/* The nodes that have each class or label, as [classes], which the caller frees. */
int64_t *labels_count(const Dataset *dataset);
/* Refuses a matrix of flags past the limits. */
MUST_CHECK Status labels_check_flag_count(const char *origin, const Dataset *dataset);

#endif
