#include "data/import/matrix/matrix_labels.h"

#include <math.h>

#include "base/memory.h"
#include "data/import/steps/label_values.h"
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
                                     "but a class is a whole number below 2^20; give --task "
                                     "regression if these are quantities to predict");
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
                before != 0 ? "and adds to an earlier entry there; store each label once"
                            : "but several columns of labels must be 0 or 1, with -1 or NaN for "
                              "unknown; give --task regression if these are quantities to predict");
        *flag = (int8_t)label;
    }
    return STATUS_OK;
}

static Status read_classes(Matrix *matrix, Dataset *dataset) {
    const MatrixInfo *info = matrix_info(matrix);
    Schema *schema = &dataset->schema;
    bool multi = info->columns > 1;
    schema->labels = multi ? LABELS_MULTI : LABELS_SINGLE;
    schema->classes = (int32_t)info->columns;
    TRY(memory_try_zeroed((void *)&dataset->labels, dataset->nodes, schema_label_bytes(schema)));
    return matrix_visit(matrix, multi ? take_flags : take_classes, &(Labels){matrix, dataset});
}

typedef struct {
    const Matrix *matrix;
    ValueWriter writer;
} Targets;

static Status take_values(void *context, const MatrixEntries *entries) {
    Targets *targets = context;
    for (int64_t i = 0; i < entries->count; i++) {
        const char *fault =
            values_put(&targets->writer, entries->rows[i], entries->columns[i], entries->values[i]);
        if (!fault)
            continue;
        char *complaint = text_format("but %s", fault);
        Status status = matrix_fail_value(targets->matrix, entries, i, complaint);
        free(complaint);
        return status;
    }
    return STATUS_OK;
}

typedef struct {
    const Matrix *matrix;
    bool *is_stored; /* [rows, columns] */
} Places;

static Status take_places(void *context, const MatrixEntries *entries) {
    const Places *places = context;
    int64_t columns = matrix_info(places->matrix)->columns;
    for (int64_t i = 0; i < entries->count; i++) {
        bool *is_stored = &places->is_stored[entries->rows[i] * columns + entries->columns[i]];
        if (*is_stored)
            return matrix_fail_value(places->matrix, entries, i,
                                     "and adds to an earlier entry there; store each value once");
        *is_stored = true;
    }
    return STATUS_OK;
}

/* The cells that a sparse matrix leaves out are 0. */
static Status put_zeros(Matrix *matrix, ValueWriter *writer) {
    const MatrixInfo *info = matrix_info(matrix);
    Places places = {.matrix = matrix};
    TRY_ZEROED(places.is_stored, info->rows * info->columns);
    Status status = matrix_visit(matrix, take_places, &places);
    for (int64_t at = 0; at < info->rows * info->columns && status == STATUS_OK; at++)
        if (!places.is_stored[at])
            (void)values_put(writer, at / info->columns, at % info->columns, 0);
    free(places.is_stored);
    return status;
}

static Status read_values(Matrix *matrix, const ImportOptions *options, Dataset *dataset,
                          bool *are_clear) {
    const MatrixInfo *info = matrix_info(matrix);
    Targets targets = {.matrix = matrix};
    Status status = values_begin(&targets.writer, options, info->name, info->columns, dataset);
    if (status == STATUS_OK)
        status = matrix_visit(matrix, take_values, &targets);
    if (status == STATUS_OK && info->sparse)
        status = put_zeros(matrix, &targets.writer);
    /* An array has no columns of other things, as a table may. */
    *are_clear = values_are_clear(&targets.writer, true);
    return values_end(&targets.writer, info->name, status);
}

Status matrix_labels_read(Matrix *matrix, const char *nodes_from, const ImportOptions *options,
                          Dataset *dataset) {
    const MatrixInfo *info = matrix_info(matrix);
    if (info->rank == 0 || info->columns < 1 || info->columns > DATASET_MAX_CLASSES)
        return matrix_fail_shape(matrix, "(nodes,) or (nodes, labels), with at most 2^20 labels");
    TRY(matrix_check_rows(matrix, dataset->nodes, nodes_from));
    TRY(matrix_check_cells(matrix));
    bool are_clear = false;
    if (values_are_wanted(options))
        return read_values(matrix, options, dataset, &are_clear);
    Status status = read_classes(matrix, dataset);
    if (status != STATUS_BAD_INPUT || info->is_integer || !values_may_be_meant(options))
        return status;
    char *refusal = text_copy(error_message());
    status = read_values(matrix, options, dataset, &are_clear);
    return values_if_clear(are_clear, status, refusal);
}

Status matrix_labels_read_member(Npz *npz, const char *key, const char *nodes_from,
                                 const ImportOptions *options, Dataset *dataset) {
    Matrix *matrix = NULL;
    TRY(matrix_open_member(npz, key, &matrix));
    Status status = matrix_labels_read(matrix, nodes_from, options, dataset);
    matrix_close(matrix);
    return status;
}
