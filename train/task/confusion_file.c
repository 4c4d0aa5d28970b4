#include "train/task/classifier.h"

#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/task/curves.h"

enum { MOST_MATRIX_CLASSES = 200 };

/* Rows are true classes and columns predicted ones. Classes without a place share the last. */
typedef struct {
    int32_t kept, side;
    int32_t *places; /* [classes] */
    int64_t *cells;  /* [SPLIT_COUNT][side][side] */
} Matrices;

/* The largest classes get a place each, in their own order. */
static int32_t *choose_places(const EvalLabels *true_labels, int32_t kept) {
    int32_t classes = true_labels->schema->classes;
    int64_t *sizes = NEW_ZEROED(int64_t, classes);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        for (int32_t c = 0; c < classes; c++)
            sizes[c] += true_labels->targets->counts[split][c].positive;
    bool *is_kept = classes_largest(sizes, classes, kept);
    int32_t *places = NEW_ARRAY(int32_t, classes);
    for (int32_t c = 0, next = 0; c < classes; c++)
        places[c] = is_kept[c] ? next++ : kept;
    free(is_kept);
    free(sizes);
    return places;
}

static Matrices count_pairs(const EvalLabels *true_labels, const int32_t *own_predictions) {
    int32_t kept = (int32_t)min_i64(true_labels->schema->classes, MOST_MATRIX_CLASSES);
    int32_t side = kept + (kept < true_labels->schema->classes);
    int64_t cells = (int64_t)SPLIT_COUNT * side * side, first = true_labels->starts[comm_rank()];
    Matrices matrices = {kept, side, choose_places(true_labels, kept), NEW_ZEROED(int64_t, cells)};
    const int32_t *right = (const void *)true_labels->right;
    for (int64_t i = 0; i < true_labels->own_count; i++) {
        int64_t row =
            eval_labels_split(true_labels, first + i) * side + matrices.places[right[first + i]];
        matrices.cells[row * side + matrices.places[own_predictions[i]]]++;
    }
    comm_sum_integers(matrices.cells, cells);
    return matrices;
}

static void put_matrix(Json *json, const Matrices *matrices, Split split) {
    const int64_t *cell = matrices->cells + (int64_t)split * matrices->side * matrices->side;
    json_begin_array(json, "matrix");
    for (int32_t row = 0; row < matrices->side; row++) {
        json_begin_array(json, NULL);
        for (int32_t column = 0; column < matrices->side; column++)
            json_integer(json, NULL, *cell++);
        json_end_array(json);
    }
    json_end_array(json);
}

static void put_counts(Json *json, const Confusion *confusion) {
    for (int kind = 0; kind < COUNT_OF(CLASS_COUNT_NAMES); kind++) {
        json_begin_array(json, CLASS_COUNT_NAMES[kind]);
        for (const ClassCounts *of = confusion->counts; of < confusion->counts + confusion->classes;
             of++)
            json_integer(
                json, NULL,
                (int64_t[]){of->true_positives, of->false_positives, of->false_negatives}[kind]);
        json_end_array(json);
    }
}

static void put_ranking(Json *json, const Classifier *classifier, Split split, Metric metric) {
    if (!(classifier->scores[split].reported & METRIC_BIT(metric)))
        return;
    json_begin_array(json, METRICS[metric].name);
    for (int32_t c = 0; c < classifier->confusions[split].classes; c++) {
        RankingScores of = classifier->rankings[split][c];
        json_number(json, NULL, metric == METRIC_ROC_AUC ? of.roc_auc : of.average_precision);
    }
    json_end_array(json);
}

static void put_split(Json *json, const Classifier *classifier, const Matrices *matrices,
                      Split split) {
    if (classifier->scores[split].nodes == 0) {
        json_null(json, split_name(split));
        return;
    }
    json_begin_object(json, split_name(split));
    json_integer(json, "nodes", classifier->scores[split].nodes);
    put_counts(json, &classifier->confusions[split]);
    put_ranking(json, classifier, split, METRIC_ROC_AUC);
    put_ranking(json, classifier, split, METRIC_AVERAGE_PRECISION);
    if (split != SPLIT_TRAIN)
        curves_to_json(&classifier->curves[split], json);
    if (matrices->cells != NULL)
        put_matrix(json, matrices, split);
    json_end_object(json);
}

static Status write_file(const char *path, const Schema *schema, const Classifier *classifier,
                         const Matrices *matrices) {
    Json *json = json_new(false);
    json_begin_object(json, NULL);
    StringList names = schema_class_labels(schema);
    json_begin_array(json, "classes");
    for (int32_t c = 0; c < schema->classes; c++)
        json_string(json, NULL, strings_at(&names, c));
    json_end_array(json);
    strings_free(&names);
    if (classifier->thresholds != NULL) {
        json_begin_array(json, "threshold_probability");
        for (int32_t c = 0; c < schema->classes; c++)
            json_number(json, NULL, class_report_threshold(classifier, c));
        json_end_array(json);
    }
    if (matrices->cells != NULL) {
        json_begin_array(json, "matrix_classes");
        for (int32_t c = 0; c < schema->classes; c++)
            if (matrices->places[c] < matrices->kept)
                json_integer(json, NULL, c);
        json_end_array(json);
    }
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        put_split(json, classifier, matrices, split);
    json_end_object(json);
    Status status = file_write_text(path, json_text(json));
    json_free(json);
    return status;
}

Status confusion_file_write(const void *scorer, const char *path) {
    const Classifier *classifier = scorer;
    const EvalLabels *true_labels = &classifier->true_labels;
    Matrices matrices = {0};
    if (true_labels->rules->has_matrix)
        matrices = count_pairs(true_labels, classifier->own_predictions);
    Status status =
        comm_rank() == 0 ? write_file(path, true_labels->schema, classifier, &matrices) : STATUS_OK;
    free(matrices.places);
    free(matrices.cells);
    return status;
}
