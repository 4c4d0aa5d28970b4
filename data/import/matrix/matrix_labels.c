#include "data/import/matrix/matrix_labels.h"

#include <math.h>

#include "base/memory.h"
#include "data/import/steps/labels.h"

typedef struct {
    const Matrix *matrix;
    Dataset *dataset;
} Labels;

/* Adds an entry to what a sparse matrix had in its cell already. False if the sum is no label:
 * those are whole, and in [lowest, end). */
static bool add_label(double value, int32_t lowest, int32_t end, int32_t *label) {
    bool was_empty = *label == 0;
    if (isnan(value) || (value < 0 && value >= lowest && value == floor(value))) {
        *label = isnan(value) ? LABEL_UNKNOWN : label_from_negative((int32_t)value);
        return was_empty;
    }
    if (*label < 0 || value < 0 || value + *label >= end || value != floor(value))
        return false;
    *label += (int32_t)value;
    return true;
}

/* The ends of the integer types serve as marks, and NaN becomes one when it is cast. */
static bool is_limit(double value) {
    return value == INT32_MIN || value == INT32_MAX || value == UINT32_MAX || fabs(value) == 0x1p63;
}

static Status take_classes(void *context, const MatrixEntries *entries) {
    const Labels *labels = context;
    Schema *schema = &labels->dataset->schema;
    for (int64_t i = 0; i < entries->count; i++) {
        int32_t *label = (int32_t *)labels->dataset->labels + entries->rows[i];
        if (!add_label(is_limit(entries->values[i]) ? NAN : entries->values[i], -INT32_MAX,
                       DATASET_MAX_CLASSES, label))
            return matrix_fail_value(labels->matrix, entries, i,
                                     "but a class is a whole number below 2^20, and --task "
                                     "regression is not supported yet");
        if (*label >= schema->classes)
            schema->classes = *label + 1;
    }
    return STATUS_OK;
}

static Status take_flags(void *context, const MatrixEntries *entries) {
    const Labels *labels = context;
    const MatrixInfo *info = matrix_info(labels->matrix);
    int8_t *flags = labels->dataset->labels;
    for (int64_t i = 0; i < entries->count; i++) {
        int8_t *flag = flags + entries->rows[i] * info->columns + entries->columns[i];
        int32_t before = info->is_bool && *flag == entries->values[i] ? 0 : *flag, label = before;
        if (!add_label(entries->values[i], -1, 2, &label))
            return matrix_fail_value(
                labels->matrix, entries, i,
                before != 0
                    ? "and adds to an earlier entry there; store each label once"
                    : "but several columns of labels must be 0 or 1, with -1 or NaN for unknown");
        *flag = (int8_t)label;
    }
    return STATUS_OK;
}

Status matrix_labels_read(Matrix *matrix, const char *nodes_from, Dataset *dataset) {
    const MatrixInfo *info = matrix_info(matrix);
    if (info->rank == 0 || info->columns < 1 || info->columns > DATASET_MAX_CLASSES)
        return matrix_fail_shape(matrix, "(nodes,) or (nodes, labels), with at most 2^20 labels");
    TRY(matrix_check_rows(matrix, dataset->nodes, nodes_from));
    TRY(matrix_check_cells(matrix));
    Schema *schema = &dataset->schema;
    bool multi = info->columns > 1;
    schema->labels = multi ? LABELS_MULTI : LABELS_SINGLE;
    schema->classes = (int32_t)info->columns;
    TRY(memory_try_zeroed((void *)&dataset->labels, dataset->nodes, schema_label_bytes(schema)));
    return matrix_visit(matrix, multi ? take_flags : take_classes, &(Labels){matrix, dataset});
}

Status matrix_labels_read_member(Npz *npz, const char *key, const char *nodes_from,
                                 Dataset *dataset) {
    Matrix *matrix = NULL;
    TRY(matrix_open_member(npz, key, &matrix));
    Status status = matrix_labels_read(matrix, nodes_from, dataset);
    matrix_close(matrix);
    return status;
}
