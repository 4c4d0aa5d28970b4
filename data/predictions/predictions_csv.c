/* Write errors stick to the stream, and are checked after each batch of rows. */
#include "data/predictions/predictions_private.h"

#include <errno.h>
#include <string.h>

#include "base/csv.h"
#include "base/log.h"
#include "base/memory.h"

#define START "node,prediction"
#define TYPED_START "node,node_type,prediction"

static Status failure(const PredictionWriter *writer) {
    return FAIL_RUN("cannot write %s: %s", writer->path, strerror(errno));
}

static void put_text(PredictionWriter *writer, const char *text) {
    if (writer->layout->raw_text)
        csv_put_raw(writer->csv, "", text);
    else
        writer->guarded_cells += csv_put_text(writer->csv, text);
}

Status predictions_begin_csv(PredictionWriter *writer) {
    const PredictionLayout *layout = writer->layout;
    const StringList *types = &layout->set->schema.node_type_names;
    writer->classes = schema_class_labels(layout->trained);
    writer->known_classes = schema_class_labels(&layout->set->schema);
    writer->cell =
        NEW_ARRAY(char, writer->classes.used_bytes + writer->known_classes.used_bytes + 1);
    FILE *csv = writer->csv = fopen(writer->path, "we");
    if (csv == NULL)
        return failure(writer);
    if (!layout->raw_text && (layout->ids_need_mark || csv_needs_mark(&writer->classes) ||
                              csv_needs_mark(&writer->known_classes) || csv_needs_mark(types)))
        (void)fputs(CSV_BYTE_ORDER_MARK, csv);
    (void)fputs(types->count > 0 ? TYPED_START : START, csv);
    for (int32_t place = 1; place <= layout->top_k; place++)
        (void)fprintf(csv, ",class_%d,probability_%d", place, place);
    for (int32_t c = 0; layout->top_k == 0 && c < layout->trained->classes; c++) {
        (void)fputc(',', csv);
        csv_put_raw(csv, "p_", strings_at(&writer->classes, c));
    }
    for (int32_t column = 0; column < layout->embedding_width; column++)
        (void)fprintf(csv, ",embedding_%d", column);
    /* Last, so that the other columns have the same places with and without them. */
    if (layout->set->schema.labels != LABELS_NONE)
        (void)fputs(",label", csv);
    if (layout->has_split)
        (void)fputs(",split", csv);
    (void)fputc('\n', csv);
    return STATUS_OK;
}

static void put_classes(PredictionWriter *writer, const float *logits) {
    const PredictionLayout *layout = writer->layout;
    predictions_decode(writer, logits);
    put_text(writer, schema_label_format(layout->trained)
                         ->to_text(writer->prediction, &writer->classes, writer->cell));
    for (int32_t place = 0; place < layout->top_k; place++) {
        (void)fputc(',', writer->csv);
        put_text(writer, strings_at(&writer->classes, writer->ranked[place]));
        (void)fprintf(writer->csv, ",%.7g", writer->probabilities[writer->ranked[place]]);
    }
    for (int32_t c = 0; layout->top_k == 0 && c < layout->trained->classes; c++)
        (void)fprintf(writer->csv, ",%.7g", writer->probabilities[c]);
}

static void put_no_classes(const PredictionWriter *writer) {
    int64_t top_k = writer->layout->top_k;
    for (int64_t left = top_k > 0 ? 2 * top_k : writer->classes.count; left > 0; left--)
        (void)fputc(',', writer->csv);
}

static void put_known_label(PredictionWriter *writer, const void *label) {
    const Schema *data = &writer->layout->set->schema;
    (void)fputc(',', writer->csv);
    if (schema_known_labels(data, label, 0) > 0)
        put_text(writer,
                 schema_label_format(data)->to_text(label, &writer->known_classes, writer->cell));
}

static void put_row(PredictionWriter *writer, const PredictedNode *node) {
    const PredictionLayout *layout = writer->layout;
    ShortText digits;
    REQUIRE(snprintf(digits.text, sizeof digits.text, "%lld", (long long)node->number) > 0);
    put_text(writer, layout->set->id_kind == IDS_STRINGS ? node->text : digits.text);
    (void)fputc(',', writer->csv);
    if (layout->set->schema.node_types > 0) {
        put_text(writer, strings_at(&layout->set->schema.node_type_names, node->type));
        (void)fputc(',', writer->csv);
    }
    if (layout->classified_types[node->type])
        put_classes(writer, node->logits);
    else
        put_no_classes(writer);
    for (int32_t column = 0; column < layout->embedding_width; column++)
        (void)fprintf(writer->csv, ",%.9g", node->embedding[column]);
    if (layout->set->schema.labels != LABELS_NONE)
        put_known_label(writer, node->label);
    if (layout->has_split)
        (void)fprintf(writer->csv, ",%s", split_name(node->split));
    (void)fputc('\n', writer->csv);
}

Status predictions_add_csv(PredictionWriter *writer, const PredictedNode *nodes, int64_t count) {
    for (int64_t row = 0; row < count; row++)
        put_row(writer, &nodes[row]);
    return ferror(writer->csv) ? failure(writer) : STATUS_OK;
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
    free(writer->cell);
    return status;
}

static bool is_header(const char *line, const char *start) {
    if (!text_starts_with(line, start))
        return false;
    line += strlen(start);
    return text_starts_with(line, ",p_") || text_starts_with(line, ",\"p_") ||
           text_starts_with(line, ",class_1,probability_1");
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
    return read && (is_header(line, START) || is_header(line, TYPED_START));
}
