#include "data/predictions.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/csv.h"
#include "base/log.h"
#include "base/memory.h"

static const H5Format PREDICTIONS_FORMAT = {"predictions", "a file of predictions", 1};

#define CSV_START "node,prediction,"
#define TYPED_CSV_START "node,node_type,prediction,"

struct PredictionWriter {
    const Schema *schema;
    const float *thresholds;
    IdKind id_kind;
    const StringList *type_names; /* empty where nodes are untyped */
    int64_t written;
    char *path;

    H5File *hdf5;
    StringList text_ids;

    FILE *csv;
    StringList classes;
    char *cell; /* a row's predicted labels */
    int64_t guarded_cells;
};

static Status csv_failure(const PredictionWriter *writer) {
    return FAIL_RUN("cannot write %s: %s", writer->path, strerror(errno));
}

/* Write errors stick to the stream, and are checked after each batch of rows. */
static void put_cell(PredictionWriter *writer, const char *prefix, const char *text) {
    writer->guarded_cells += csv_put_text(writer->csv, prefix, text);
}

static Status begin_csv(PredictionWriter *writer) {
    const Schema *schema = writer->schema;
    writer->classes = schema_class_labels(schema);
    writer->cell = NEW_ARRAY(char, writer->classes.used_bytes + 1);
    writer->csv = fopen(writer->path, "we");
    if (writer->csv == NULL)
        return csv_failure(writer);
    (void)fputs(writer->type_names->count > 0 ? TYPED_CSV_START : CSV_START, writer->csv);
    for (int32_t c = 0; c < schema->classes; c++) {
        put_cell(writer, "p_", strings_at(&writer->classes, c));
        (void)fputc(c + 1 < schema->classes ? ',' : '\n', writer->csv);
    }
    return STATUS_OK;
}

static void put_class(PredictionWriter *writer, const float *logits) {
    int32_t classes = writer->schema->classes, best = 0;
    for (int32_t c = 1; c < classes; c++)
        if (logits[c] > logits[best])
            best = c;
    put_cell(writer, "", strings_at(&writer->classes, best));
    double total = 0;
    for (int32_t c = 0; c < classes; c++)
        total += exp((double)logits[c] - logits[best]);
    for (int32_t c = 0; c < classes; c++)
        (void)fprintf(writer->csv, ",%.7g", exp((double)logits[c] - logits[best]) / total);
}

static void put_labels(PredictionWriter *writer, const float *logits) {
    int32_t classes = writer->schema->classes;
    char *end = writer->cell;
    for (int32_t c = 0; c < classes; c++) {
        if (logits[c] > (writer->thresholds != NULL ? writer->thresholds[c] : 0)) {
            end = stpcpy(end, strings_at(&writer->classes, c));
            *end++ = ';';
        }
    }
    end[end > writer->cell ? -1 : 0] = '\0';
    put_cell(writer, "", writer->cell);
    for (int32_t c = 0; c < classes; c++)
        (void)fprintf(writer->csv, ",%.7g", 1 / (1 + exp(-(double)logits[c])));
}

static Status add_csv(PredictionWriter *writer, int64_t count, const PredictedId *ids,
                      const float *logits) {
    for (int64_t row = 0; row < count; row++) {
        if (writer->id_kind == IDS_STRINGS)
            put_cell(writer, "", ids[row].text);
        else
            (void)fprintf(writer->csv, "%lld", (long long)ids[row].number);
        (void)fputc(',', writer->csv);
        if (writer->type_names->count > 0) {
            put_cell(writer, "", strings_at(writer->type_names, ids[row].type));
            (void)fputc(',', writer->csv);
        }
        if (writer->schema->labels == LABELS_SINGLE)
            put_class(writer, logits + row * writer->schema->classes);
        else
            put_labels(writer, logits + row * writer->schema->classes);
        (void)fputc('\n', writer->csv);
    }
    return ferror(writer->csv) ? csv_failure(writer) : STATUS_OK;
}

static Status begin_hdf5(PredictionWriter *writer, int64_t nodes) {
    const Schema *schema = writer->schema;
    TRY(h5_create(writer->path, &PREDICTIONS_FORMAT, &writer->hdf5));
    if (schema->class_names.count > 0)
        TRY(h5_write_strings(writer->hdf5, "class_names", &schema->class_names));
    if (writer->id_kind == IDS_INTEGERS)
        TRY(h5_declare(writer->hdf5, "node_id", H5_I64, H5_VECTOR(nodes)));
    if (writer->type_names->count > 0) {
        TRY(h5_write_strings(writer->hdf5, "node_type_names", writer->type_names));
        TRY(h5_declare(writer->hdf5, "node_type", H5_U16, H5_VECTOR(nodes)));
    }
    return h5_declare(writer->hdf5, "logits", H5_F32, H5_MATRIX(nodes, schema->classes));
}

static Status add_types(PredictionWriter *writer, int64_t count, const PredictedId *ids) {
    uint16_t *types = NEW_ARRAY(uint16_t, count);
    for (int64_t row = 0; row < count; row++)
        types[row] = ids[row].type;
    H5Box box = {{writer->written}, H5_VECTOR(count)};
    Status status = h5_write_box(writer->hdf5, "node_type", H5_U16, box, types);
    free(types);
    return status;
}

static Status add_hdf5(PredictionWriter *writer, int64_t count, const PredictedId *ids,
                       const float *logits) {
    H5Box box = {{writer->written, 0}, H5_MATRIX(count, writer->schema->classes)};
    TRY(h5_write_box(writer->hdf5, "logits", H5_F32, box, logits));
    if (writer->type_names->count > 0)
        TRY(add_types(writer, count, ids));
    for (int64_t row = 0; writer->id_kind == IDS_STRINGS && row < count; row++)
        strings_append(&writer->text_ids, ids[row].text, strlen(ids[row].text));
    if (writer->id_kind != IDS_INTEGERS)
        return STATUS_OK;
    int64_t *numbers = NEW_ARRAY(int64_t, count);
    for (int64_t row = 0; row < count; row++)
        numbers[row] = ids[row].number;
    box.count = H5_VECTOR(count);
    Status status = h5_write_box(writer->hdf5, "node_id", H5_I64, box, numbers);
    free(numbers);
    return status;
}

Status predictions_begin(const char *path, PredictionFormat format, const Schema *schema,
                         const float *thresholds, const PartSet *set, PredictionWriter **writer) {
    *writer = NEW_ARRAY(PredictionWriter, 1);
    **writer = (PredictionWriter){.schema = schema,
                                  .thresholds = thresholds,
                                  .id_kind = set->id_kind,
                                  .type_names = &set->schema.node_type_names,
                                  .path = text_copy(path)};
    return format == PREDICTIONS_CSV ? begin_csv(*writer) : begin_hdf5(*writer, set->nodes);
}

Status predictions_add(PredictionWriter *writer, int64_t count, const PredictedId *ids,
                       const float *logits) {
    TRY(writer->csv != NULL ? add_csv(writer, count, ids, logits)
                            : add_hdf5(writer, count, ids, logits));
    writer->written += count;
    return STATUS_OK;
}

Status predictions_finish(PredictionWriter *writer, Status status) {
    if (writer == NULL)
        return status;
    if (status == STATUS_OK && writer->text_ids.count > 0)
        status = h5_write_strings(writer->hdf5, "node_id", &writer->text_ids);
    status = h5_finish(writer->hdf5, status);
    if (writer->csv != NULL && fclose(writer->csv) != 0 && status == STATUS_OK)
        status = csv_failure(writer);
    if (status == STATUS_OK && writer->guarded_cells > 0)
        log_notice("%s ids or class names that a spreadsheet would run as formulas have a ' in "
                   "front; a .h5 output keeps them as they are",
                   text_count(writer->guarded_cells).text);
    strings_free(&writer->text_ids);
    strings_free(&writer->classes);
    free(writer->cell);
    free(writer->path);
    free(writer);
    return status;
}

static bool is_header(const char *line, const char *start) {
    if (!text_starts_with(line, start))
        return false;
    line += strlen(start);
    return text_starts_with(line + (*line == '"'), "p_");
}

bool predictions_is_file(const char *path) {
    char start[sizeof TYPED_CSV_START "\"p_"] = "";
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return false;
    bool read = fgets(start, sizeof start, file) != NULL;
    (void)fclose(file);
    return (read && (is_header(start, CSV_START) || is_header(start, TYPED_CSV_START))) ||
           h5_is_format(path, &PREDICTIONS_FORMAT);
}
