#include "data/label_format.h"

#include <string.h>

/* One class per node: its number, as an int32. */

static int32_t class_count_known(const void *row, int32_t classes) {
    (void)classes;
    return *(const int32_t *)row != LABEL_UNKNOWN;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is LabelFormat's */
static int32_t class_count(const void *row, int32_t classes, int64_t *positives, int64_t *unknown) {
    (void)classes;
    (void)unknown;
    positives[*(const int32_t *)row]++;
    return 1;
}

static int64_t class_find_invalid(const void *values, int64_t count, int32_t classes, double *bad) {
    const int32_t *labels = values;
    for (int64_t i = 0; i < count; i++) {
        if (labels[i] < LABEL_UNKNOWN || labels[i] >= classes) {
            *bad = labels[i];
            return i;
        }
    }
    return -1;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is LabelFormat's */
static const char *class_to_text(const void *row, const StringList *names, char *room) {
    (void)room;
    return strings_at(names, *(const int32_t *)row);
}

/* A label matrix: an int8 flag, 0 or 1, for each class. */

static int32_t flags_count_known(const void *row, int32_t classes) {
    int32_t known = 0;
    for (int32_t c = 0; c < classes; c++)
        known += ((const int8_t *)row)[c] != LABEL_UNKNOWN;
    return known;
}

static int32_t flags_count(const void *row, int32_t classes, int64_t *positives, int64_t *unknown) {
    const int8_t *flags = row;
    int32_t set = 0;
    for (int32_t c = 0; c < classes; c++) {
        positives[c] += flags[c] == 1;
        unknown[c] += flags[c] == LABEL_UNKNOWN;
        set += flags[c] == 1;
    }
    return set;
}

static int64_t flags_find_invalid(const void *values, int64_t count, int32_t classes, double *bad) {
    (void)classes;
    const int8_t *flags = values;
    for (int64_t i = 0; i < count; i++) {
        if (flags[i] < LABEL_UNKNOWN || flags[i] > 1) {
            *bad = flags[i];
            return i;
        }
    }
    return -1;
}

static const char *flags_to_text(const void *row, const StringList *names, char *room) {
    char *end = room;
    for (int32_t c = 0; c < names->count; c++) {
        if (((const int8_t *)row)[c] == 1) {
            end = stpcpy(end, strings_at(names, c));
            *end++ = ';';
        }
    }
    end[end > room ? -1 : 0] = '\0';
    return room;
}

const LabelFormat LABEL_FORMATS[LABEL_KIND_COUNT] = {
    [LABELS_NONE] = {.name = "none"},
    [LABELS_SINGLE] = {.name = "single",
                       .type = H5_I32,
                       .value_bytes = sizeof(int32_t),
                       .class_word = "class",
                       .classes_word = "classes",
                       .sizes_word = "class sizes",
                       .count_known = class_count_known,
                       .count_classes = class_count,
                       .find_invalid = class_find_invalid,
                       .to_text = class_to_text},
    [LABELS_MULTI] = {.name = "multi",
                      .type = H5_I8,
                      .value_bytes = sizeof(int8_t),
                      .is_matrix = true,
                      .multilabel = true,
                      .class_word = "label",
                      .classes_word = "labels (multilabel)",
                      .sizes_word = "positives",
                      .count_known = flags_count_known,
                      .count_classes = flags_count,
                      .find_invalid = flags_find_invalid,
                      .to_text = flags_to_text},
};
