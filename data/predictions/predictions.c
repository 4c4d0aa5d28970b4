#include "data/predictions/predictions_private.h"

#include "base/memory.h"
#include "base/numbers.h"

static void rank_classes(const float *logits, int32_t classes, int32_t *ranked, int64_t count) {
    for (int32_t c = 0; c < classes; c++) {
        int64_t place = min_i64(c, count);
        for (; place > 0 && logits[c] > logits[ranked[place - 1]]; place--)
            if (place < count)
                ranked[place] = ranked[place - 1];
        if (place < count)
            ranked[place] = c;
    }
}

Decoded decoded_new(const PredictionLayout *layout) {
    return (Decoded){.prediction = memory_alloc(schema_label_bytes(layout->trained), 1),
                     .probabilities = NEW_ARRAY(double, layout->trained->classes),
                     .ranked = NEW_ZEROED(int32_t, layout->top_k)};
}

void decoded_set(const Decoded *decoded, const PredictionLayout *layout, const float *logits) {
    int32_t classes = layout->trained->classes;
    layout->decoder->decide(decoded->prediction, logits, layout->thresholds, classes);
    if (layout->decoder->probabilities != NULL &&
        (layout->format == PREDICTIONS_CSV || layout->top_k > 0))
        layout->decoder->probabilities(decoded->probabilities, logits, classes);
    if (layout->top_k > 0)
        rank_classes(logits, classes, decoded->ranked, layout->top_k);
}

void decoded_free(Decoded *decoded) {
    free(decoded->prediction);
    free(decoded->probabilities);
    free(decoded->ranked);
}

Status predictions_begin(const char *path, const PredictionLayout *layout,
                         PredictionWriter **writer) {
    *writer = NEW_ARRAY(PredictionWriter, 1);
    **writer = (PredictionWriter){.layout = layout, .path = text_copy(path)};
    return layout->format == PREDICTIONS_CSV ? predictions_begin_csv(*writer)
                                             : predictions_begin_hdf5(*writer);
}

Status predictions_add(PredictionWriter *writer, const PredictedNode *nodes, int64_t count) {
    REQUIRE(writer->written + count <= writer->layout->rows);
    if (count > 0)
        TRY(writer->csv != NULL ? predictions_add_csv(writer, nodes, count)
                                : predictions_add_hdf5(writer, nodes, count));
    writer->written += count;
    return STATUS_OK;
}

Status predictions_finish(PredictionWriter *writer, Status status) {
    if (writer == NULL)
        return status;
    REQUIRE(status != STATUS_OK || writer->written == writer->layout->rows);
    status = predictions_finish_csv(writer, h5_finish(writer->hdf5, status));
    free(writer->path);
    free(writer);
    return status;
}

bool predictions_is_file(const char *path) {
    return predictions_is_csv(path) || predictions_is_hdf5(path);
}
