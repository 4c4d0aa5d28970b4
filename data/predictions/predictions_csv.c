/* Threads format slices of rows in memory, and write them in turn. Errors stick to the streams. */
#include "data/predictions/predictions_private.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio_ext.h>
#include <string.h>

#include "base/csv.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/graph_ids.h"
#include "data/predictions/decimal.h"

static const char NODE[] = "node", TYPE[] = ",node_type", GRAPH[] = ",graph";
static const char PREDICTION[] = ",prediction";

enum { PROBABILITY_DIGITS = 7, FLOAT_DIGITS = 9, SLICE_CELLS = 1 << 14 };

static Status failure(const PredictionWriter *writer) {
    return FAIL_RUN("cannot write %s: %s", writer->path, strerror(errno));
}

/* A column for the prediction or the label, or STEM_NAME for each of several targets. */
static void put_heading(FILE *csv, const char *stem, const Schema *schema,
                        const StringList *names) {
    if (!schema_is_regression(schema) || schema->classes == 1) {
        (void)fprintf(csv, ",%s", stem);
        return;
    }
    char *prefix = text_format("%s_", stem);
    for (int32_t c = 0; c < schema->classes; c++) {
        (void)fputc(',', csv);
        csv_put_raw(csv, prefix, strings_at(names, c));
    }
    free(prefix);
}

Status predictions_begin_csv(PredictionWriter *writer) {
    const PredictionLayout *layout = writer->layout;
    const StringList *types = &layout->set->schema.node_type_names;
    writer->classes = schema_class_labels(layout->trained);
    writer->known_classes = schema_class_labels(&layout->set->schema);
    FILE *csv = writer->csv = fopen(writer->path, "we");
    if (csv == NULL)
        return failure(writer);
    if (!layout->raw_text && (layout->ids_need_mark || csv_needs_mark(&writer->classes) ||
                              csv_needs_mark(&writer->known_classes) || csv_needs_mark(types)))
        (void)fputs(CSV_BYTE_ORDER_MARK, csv);
    (void)fprintf(csv, "%s%s%s", NODE, types->count > 0 ? TYPE : "",
                  layout->set->schema.graph_ids ? GRAPH : "");
    put_heading(csv, PREDICTION + 1, layout->trained, &writer->classes);
    for (int32_t place = 1; place <= layout->top_k; place++)
        (void)fprintf(csv, ",class_%d,probability_%d", place, place);
    bool has_probabilities = layout->top_k == 0 && !schema_is_regression(layout->trained);
    for (int32_t c = 0; has_probabilities && c < layout->trained->classes; c++) {
        (void)fputc(',', csv);
        csv_put_raw(csv, "p_", strings_at(&writer->classes, c));
    }
    for (int32_t column = 0; column < layout->embedding_width; column++)
        (void)fprintf(csv, ",embedding_%d", column);
    /* Last, so that the other columns have the same places with and without them. */
    if (layout->set->schema.labels != LABELS_NONE)
        put_heading(csv, "label", &layout->set->schema, &writer->known_classes);
    if (layout->has_split)
        (void)fputs(",split", csv);
    (void)fputc('\n', csv);
    return STATUS_OK;
}

/* One thread's rows, and its room to make them. */
typedef struct {
    const PredictionWriter *writer;
    FILE *text; /* writes to `bytes` */
    char *bytes;
    size_t size;
    Decoded decoded;
    char *labels, *numbers; /* of one row */
    int64_t guarded_cells;
} Slice;

static void slice_begin(Slice *slice, const PredictionWriter *writer) {
    const PredictionLayout *layout = writer->layout;
    int64_t label_bytes = writer->classes.used_bytes + writer->known_classes.used_bytes;
    int64_t numbers = max_i64(layout->trained->classes, layout->embedding_width);
    *slice = (Slice){.writer = writer,
                     .decoded = decoded_new(layout),
                     .labels = NEW_ARRAY(char, label_bytes + 1),
                     .numbers = NEW_ARRAY(char, numbers *(DECIMAL_ROOM + 1))};
    slice->text = open_memstream(&slice->bytes, &slice->size);
    if (slice->text == NULL)
        error_fatal("out of memory: cannot format the rows of %s", writer->path);
    (void)__fsetlocking(slice->text, FSETLOCKING_BYCALLER);
}

static void slice_end(Slice *slice) {
    (void)fclose(slice->text);
    free(slice->bytes);
    decoded_free(&slice->decoded);
    free(slice->labels);
    free(slice->numbers);
}

static void put_text(Slice *slice, const char *text) {
    if (slice->writer->layout->raw_text)
        csv_put_raw(slice->text, "", text);
    else
        slice->guarded_cells += csv_put_text(slice->text, text);
}

static void put_probabilities(const Slice *slice, const double *values, int32_t count) {
    char *end = slice->numbers;
    for (int32_t i = 0; i < count; i++) {
        *end = ',';
        end = decimal_put(end + 1, values[i], PROBABILITY_DIGITS);
    }
    (void)fwrite(slice->numbers, 1, (size_t)(end - slice->numbers), slice->text);
}

static void put_embedding(const Slice *slice, const float *values, int32_t count) {
    char *end = slice->numbers;
    for (int32_t i = 0; i < count; i++) {
        *end = ',';
        end = decimal_put(end + 1, values[i], FLOAT_DIGITS);
    }
    (void)fwrite(slice->numbers, 1, (size_t)(end - slice->numbers), slice->text);
}

/* With the fewest digits, from seven on, that give each float back; so a value reads as it was
 * imported. Cells are empty for NaN, and where `values` is NULL. */
static void put_values(const Slice *slice, const float *values, int32_t count) {
    for (int32_t c = 0; c < count; c++) {
        if (c > 0)
            (void)fputc(',', slice->text);
        if (values == NULL || isnan(values[c]))
            continue;
        char text[DECIMAL_ROOM + 1];
        int digits = PROBABILITY_DIGITS;
        do
            *decimal_put(text, values[c], digits) = '\0';
        while (digits++ < FLOAT_DIGITS && strtof(text, NULL) != values[c]);
        (void)fputs(text, slice->text);
    }
}

static void put_classes(Slice *slice, const float *logits) {
    const PredictionLayout *layout = slice->writer->layout;
    const StringList *classes = &slice->writer->classes;
    const Decoded *decoded = &slice->decoded;
    decoded_set(decoded, layout, logits);
    put_text(
        slice,
        schema_label_format(layout->trained)->to_text(decoded->prediction, classes, slice->labels));
    for (int32_t place = 0; place < layout->top_k; place++) {
        (void)fputc(',', slice->text);
        put_text(slice, strings_at(classes, decoded->ranked[place]));
        put_probabilities(slice, decoded->probabilities + decoded->ranked[place], 1);
    }
    if (layout->top_k == 0)
        put_probabilities(slice, decoded->probabilities, layout->trained->classes);
}

static void put_no_classes(const Slice *slice) {
    int64_t top_k = slice->writer->layout->top_k;
    for (int64_t left = top_k > 0 ? 2 * top_k : slice->writer->classes.count; left > 0; left--)
        (void)fputc(',', slice->text);
}

static void put_known_label(Slice *slice, const void *label) {
    const Schema *data = &slice->writer->layout->set->schema;
    (void)fputc(',', slice->text);
    if (schema_is_regression(data))
        put_values(slice, label, data->classes);
    else if (schema_known_labels(data, label, 0) > 0)
        put_text(slice, schema_label_format(data)->to_text(label, &slice->writer->known_classes,
                                                           slice->labels));
}

static void put_row(Slice *slice, const PredictedNode *node) {
    const PredictionLayout *layout = slice->writer->layout;
    ShortText digits;
    REQUIRE(snprintf(digits.text, sizeof digits.text, "%lld", (long long)node->number) > 0);
    const char *id = layout->set->id_kind == IDS_STRINGS ? node->text : digits.text;
    char graph[MAX_GRAPH_BYTES + 1];
    put_text(slice, layout->set->schema.graph_ids ? graph_id_split(id, graph) : id);
    (void)fputc(',', slice->text);
    if (layout->set->schema.node_types > 0) {
        put_text(slice, strings_at(&layout->set->schema.node_type_names, node->type));
        (void)fputc(',', slice->text);
    }
    if (layout->set->schema.graph_ids) {
        put_text(slice, graph);
        (void)fputc(',', slice->text);
    }
    if (schema_is_regression(layout->trained))
        put_values(slice, layout->classified_types[node->type] ? node->logits : NULL,
                   layout->trained->classes);
    else if (layout->classified_types[node->type])
        put_classes(slice, node->logits);
    else
        put_no_classes(slice);
    put_embedding(slice, node->embedding, layout->embedding_width);
    if (layout->set->schema.labels != LABELS_NONE)
        put_known_label(slice, node->label);
    if (layout->has_split) {
        (void)fputc(',', slice->text);
        (void)fputs(split_name(node->split), slice->text);
    }
    (void)fputc('\n', slice->text);
}

/* Moves the slice's rows to the file. Returns 0 or an errno value. */
static int write_slice(const Slice *slice, FILE *csv) {
    if (fflush(slice->text) != 0 || ferror(slice->text))
        return ENOMEM;
    bool written = fwrite(slice->bytes, 1, slice->size, csv) == slice->size;
    return written && fseek(slice->text, 0, SEEK_SET) == 0 ? 0 : errno;
}

Status predictions_add_csv(PredictionWriter *writer, const PredictedNode *nodes, int64_t count) {
    const PredictionLayout *layout = writer->layout;
    int64_t rows =
        divide_up(SLICE_CELLS, (int64_t)layout->trained->classes + layout->embedding_width + 8);
    int64_t guarded_cells = 0;
    int error = 0;
#pragma omp parallel reduction(+ : guarded_cells) if (count > rows)
    {
        Slice slice;
        slice_begin(&slice, writer);
#pragma omp for ordered schedule(dynamic)
        for (int64_t first = 0; first < count; first += rows) {
            for (int64_t row = first; row < min_i64(count, first + rows); row++)
                put_row(&slice, &nodes[row]);
#pragma omp ordered
            error = error != 0 ? error : write_slice(&slice, writer->csv);
        }
        guarded_cells += slice.guarded_cells;
        slice_end(&slice);
    }
    writer->guarded_cells += guarded_cells;
    if (error != 0)
        errno = error;
    if (error != 0 || ferror(writer->csv))
        return failure(writer);
    /* Lets the disk work while the rest is made. Only advice: the sync at the end reports faults.
     */
    (void)sync_file_range(fileno(writer->csv), 0, 0, SYNC_FILE_RANGE_WRITE);
    return STATUS_OK;
}

Status predictions_finish_csv(PredictionWriter *writer, Status status) {
    if (writer->csv != NULL && fclose(writer->csv) != 0 && status == STATUS_OK)
        status = failure(writer);
    if (status == STATUS_OK && writer->guarded_cells > 0)
        log_notice("a ' stands before the ids and names that a spreadsheet would change or run as "
                   "formulas (%s in all); --raw-text or a .h5 output keeps them as they are",
                   text_count(writer->guarded_cells).text);
    strings_free(&writer->classes);
    strings_free(&writer->known_classes);
    return status;
}

static bool skip(const char **line, const char *start) {
    bool has_it = text_starts_with(*line, start);
    *line += has_it ? strlen(start) : 0;
    return has_it;
}

static bool is_header(const char *line) {
    if (!skip(&line, NODE))
        return false;
    skip(&line, TYPE);
    skip(&line, GRAPH);
    if (skip(&line, ",\"prediction_"))
        return true;
    if (!skip(&line, PREDICTION))
        return false;
    static const char *const SEQUELS[] = {
        ",p_",     ",\"p_",    ",class_1,probability_1", ",label\n", ",label,split\n",
        ",label_", ",split\n", ",embedding_0",           "\n",       "_"};
    for (int i = 0; i < COUNT_OF(SEQUELS); i++)
        if (text_starts_with(line, SEQUELS[i]))
            return true;
    return false;
}

bool predictions_is_csv(const char *path) {
    char start[64] = "";
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return false;
    bool read = fgets(start, sizeof start, file) != NULL;
    (void)fclose(file);
    const char *line =
        start + (text_starts_with(start, CSV_BYTE_ORDER_MARK) ? strlen(CSV_BYTE_ORDER_MARK) : 0);
    return read && is_header(line);
}
