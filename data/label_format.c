#include "data/label_format.h"

#include <math.h>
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

static int class_has(const void *row, int32_t label) {
    return *(const int32_t *)row == label;
}

static bool class_renumber(void *row, const void *old, int32_t classes, const int32_t *new_number) {
    (void)classes;
    *(int32_t *)row = new_number[*(const int32_t *)old];
    return *(int32_t *)row != LABEL_UNKNOWN;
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
        set += flags[c] == 1;
    }
    for (int32_t c = 0; unknown && c < classes; c++)
        unknown[c] += flags[c] == LABEL_UNKNOWN;
    return set;
}

static int flags_have(const void *row, int32_t label) {
    return ((const int8_t *)row)[label];
}

static int32_t find_rarest(int (*has)(const void *, int32_t), const void *row, int32_t classes,
                           const int64_t *sizes) {
    int32_t rarest = classes;
    for (int32_t c = 0; c < classes; c++)
        if (has(row, c) == 1 && (rarest == classes || sizes[c] < sizes[rarest]))
            rarest = c;
    return rarest;
}

static int32_t flags_rarest(const void *row, int32_t classes, const int64_t *sizes) {
    return find_rarest(flags_have, row, classes, sizes);
}

static bool flags_renumber(void *row, const void *old, int32_t classes, const int32_t *new_number) {
    bool has_lost = false, has_kept = false;
    for (int32_t c = 0; c < classes; c++) {
        if (flags_have(old, c) != 1)
            continue;
        has_lost |= new_number[c] == LABEL_UNKNOWN;
        has_kept |= new_number[c] != LABEL_UNKNOWN;
        if (new_number[c] != LABEL_UNKNOWN)
            ((int8_t *)row)[new_number[c]] = 1;
    }
    return has_kept || !has_lost;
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

/* Targets of a regression: a float for each. */

static int reals_have(const void *row, int32_t target) {
    return isnan(((const float *)row)[target]) ? LABEL_UNKNOWN : 1;
}

static int32_t reals_count_known(const void *row, int32_t targets) {
    int32_t known = 0;
    for (int32_t c = 0; c < targets; c++)
        known += reals_have(row, c) == 1;
    return known;
}

static int32_t reals_count(const void *row, int32_t targets, int64_t *known, int64_t *unknown) {
    for (int32_t c = 0; c < targets; c++) {
        if (reals_have(row, c) == 1)
            known[c]++;
        else if (unknown)
            unknown[c]++;
    }
    return reals_count_known(row, targets);
}

static int32_t reals_rarest(const void *row, int32_t targets, const int64_t *sizes) {
    return find_rarest(reals_have, row, targets, sizes);
}

static int64_t reals_find_invalid(const void *values, int64_t count, int32_t targets, double *bad) {
    (void)targets;
    for (int64_t i = 0; i < count; i++) {
        if (isinf(((const float *)values)[i])) {
            *bad = ((const float *)values)[i];
            return i;
        }
    }
    return -1;
}

void labels_unify_nans(float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (isnan(values[i]))
            memset(&values[i], LABEL_UNKNOWN, sizeof *values);
}

const LabelFormat LABEL_FORMATS[LABEL_KIND_COUNT] = {
    [LABELS_NONE] = {.name = "none"},
    [LABELS_SINGLE] = {.name = "single",
                       .type = H5_I32,
                       .value_bytes = sizeof(int32_t),
                       .exclusive = true,
                       .class_word = "class",
                       .classes_word = "classes",
                       .sizes_word = "class sizes",
                       .count_known = class_count_known,
                       .count_classes = class_count,
                       .has_class = class_has,
                       .renumber = class_renumber,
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
                      .has_class = flags_have,
                      .rarest_class = flags_rarest,
                      .renumber = flags_renumber,
                      .find_invalid = flags_find_invalid,
                      .to_text = flags_to_text},
    [LABELS_REAL] = {.name = "regression",
                     .type = H5_F32,
                     .value_bytes = sizeof(float),
                     .is_matrix = true,
                     .is_real = true,
                     .class_word = "target",
                     .classes_word = "to predict by regression",
                     .count_known = reals_count_known,
                     .count_classes = reals_count,
                     .has_class = reals_have,
                     .rarest_class = reals_rarest,
                     .find_invalid = reals_find_invalid},
};
