/* How the labels of each kind are stored, in datasets, parts and predictions alike. What is learnt
 * from them is in train/task/. */
#ifndef DATA_LABEL_FORMAT_H
#define DATA_LABEL_FORMAT_H

#include "base/text.h"
#include "data/h5/h5.h"

typedef enum { LABELS_NONE, LABELS_SINGLE, LABELS_MULTI, LABELS_REAL, LABEL_KIND_COUNT } LabelKind;
/* An unknown value has this in each of its bytes, and so as an integer of any width. As a float
 * that is a NaN. */
enum { LABEL_UNKNOWN = -1 };

/* A row is one node's labels. LABELS_NONE has only a name. */
typedef struct {
    const char *name; /* in files */
    H5Type type;
    int32_t value_bytes;
    bool is_matrix;  /* a row has a value for each class, and not just one */
    bool multilabel; /* as reports state it: a node may have several classes */
    bool exclusive;  /* a node has exactly one class, and its row is the number of that */
    /* The classes are the targets of a regression, and a row has a float for each. A node counts as
     * having those whose value is known. Such a format has no `renumber` and no `to_text`. */
    bool is_real;

    /* For reports: one class, a number of them, and the numbers of their nodes. */
    const char *class_word, *classes_word, *sizes_word;

    int32_t (*count_known)(const void *row, int32_t classes);
    /* For a row with a known value: adds 1 to positives[c] for each class that it has, and to
     * unknowns[c] for each that it leaves open, unless that is NULL. Returns how many it has. */
    int32_t (*count_classes)(const void *row, int32_t classes, int64_t *positives,
                             int64_t *unknowns);
    /* 1 if the row has this class, else 0; LABEL_UNKNOWN for a flag that is unknown. */
    int (*has_class)(const void *row, int32_t label);
    /* Of a known row, by sizes[classes]: the first of equals, or `classes` if it has none.
     * Exclusive classes need no such entry. */
    int32_t (*rarest_class)(const void *row, int32_t classes, const int64_t *sizes);
    /* Fills a zeroed row with new_number[c] for each class c of a known row. A class whose new
     * number is LABEL_UNKNOWN is left out. Returns false where the row had only such classes. */
    bool (*renumber)(void *row, const void *old, int32_t classes, const int32_t *new_number);
    /* The place of the first of `count` values that is no label, which goes to `bad`; or -1. */
    int64_t (*find_invalid)(const void *values, int64_t count, int32_t classes, double *bad);
    /* A known row as text. It may be built in `room`, which would hold all the names. */
    const char *(*to_text)(const void *row, const StringList *class_names, char *room);
} LabelFormat;

extern const LabelFormat LABEL_FORMATS[LABEL_KIND_COUNT];

/* Makes each NaN the one that stands for an unknown value, so that equal data has equal bytes. */
void labels_unify_nans(float *values, int64_t count);

#endif
