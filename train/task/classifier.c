#include "train/task/classifier.h"

#include "base/memory.h"
#include "train/comm/comm.h"

/* At most, for the counts and scores of one class in all splits. */
enum { CLASS_BYTES = 512 };

static Tensor prediction_shape(const EvalLabels *true_labels, int64_t rows) {
    return true_labels->rules->shape(true_labels->schema->classes, rows);
}

static Tensor counts_shape(const EvalLabels *true_labels) {
    return tensor_packed(TYPE_I32, SPLIT_COUNT,
                         CONFUSION_FIRST_CLASS +
                             (int64_t)CONFUSION_CLASS_COUNTS * true_labels->schema->classes);
}

static ConfusionCounts upload_labels(const Device *device, const EvalLabels *true_labels) {
    Tensor shape = prediction_shape(true_labels, true_labels->count);
    return (ConfusionCounts){
        .true_labels = device_tensor_from(device, shape, true_labels->right),
        .known = true_labels->rules->has_known
                     ? device_tensor_from(device, shape, true_labels->known)
                     : NO_TENSOR,
        .groups = device_tensor_from(device, tensor_packed(TYPE_I8, true_labels->count, 1),
                                     true_labels->splits)};
}

static void *open_classifier(const ScoredRows *rows) {
    const Device *device = &rows->engine->device;
    int32_t classes = rows->graph->set.schema.classes;
    EvalLabels true_labels = eval_labels_gather(rows);
    Classifier *self = NEW_ARRAY(Classifier, 1);
    *self = (Classifier){
        .rows = *rows,
        .true_labels = true_labels,
        .picks = device_tensor_from(device, tensor_packed(TYPE_I32, true_labels.own_count, 1),
                                    true_labels.own_rows),
        .confusion = upload_labels(device, &true_labels),
        .counts = memory_alloc(tensor_bytes(counts_shape(&true_labels)), 1),
        .scores = rows->result->scores,
    };
    if (rows->metrics & (RANKING_METRICS | TUNED_METRICS)) {
        self->logits = device_host_array(device, (int64_t)rows->rows * classes, sizeof(float));
        class_scores_count(&true_labels, device->counter);
    }
    counter_hold(device->counter, PLACE_HOST, (int64_t)classes * CLASS_BYTES);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        self->confusions[split] = confusion_new(classes);
        self->tuned[split] = confusion_new(classes);
        self->rankings[split] = NEW_ZEROED(RankingScores, classes);
    }
    if (true_labels.rules->has_matrix)
        self->own_predictions = device_host_array(device, true_labels.own_count, sizeof(int32_t));
    if (rows->metrics & TUNED_METRICS) {
        rows->result->thresholds = self->thresholds = NEW_ZEROED(float, classes);
        self->device_thresholds = device_tensor(device, tensor_packed(TYPE_F32, 1, classes));
    }
    return self;
}

static void take(void *scorer, Tensor logits) {
    Classifier *self = scorer;
    Engine *engine = self->rows.engine;
    const Device *device = &engine->device;
    const EvalLabels *true_labels = &self->true_labels;
    Tensor all = engine_take_shape(engine, prediction_shape(true_labels, true_labels->count));
    /* A dry run is one process, however many ranks it counts for. */
    bool alone = comm_size() == 1 && true_labels->own_count == true_labels->count;
    Tensor mine =
        alone ? all
              : engine_take_shape(engine, prediction_shape(true_labels, true_labels->own_count));
    ops_classify(device, mine, logits, self->picks,
                 self->tuning ? self->device_thresholds : NO_TENSOR);
    if (!alone) {
        engine_all_gather(engine, mine, true_labels->starts, all);
        engine_give(engine, mine);
    }
    ConfusionCounts confusion = self->confusion;
    confusion.predictions = all;
    Tensor counts = engine_take_shape(engine, counts_shape(true_labels));
    ops_count_confusion(device, counts, &confusion);
    device_download(device, self->counts, counts);
    if (self->own_predictions != NULL)
        device_download(device, self->own_predictions,
                        tensor_rows(all, true_labels->starts[comm_rank()], true_labels->own_count));
    if (self->logits != NULL)
        device_download(device, self->logits, logits);
    engine_give(engine, counts);
    engine_give(engine, all);
}

static Scores read_counts(const Classifier *self, Confusion confusions[SPLIT_COUNT], Split split) {
    confusion_set(&confusions[split],
                  self->counts + split * counts_shape(&self->true_labels).columns);
    return confusion_scores(&confusions[split], self->true_labels.rules->skips_absent);
}

static void score_plain(Classifier *self) {
    bool ranks = self->rows.metrics & RANKING_METRICS;
    if (ranks)
        class_scores_rank(&self->true_labels, self->logits, self->rankings);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        Scores *scores = &self->scores[split];
        *scores = read_counts(self, self->confusions, split);
        scores->reported = self->rows.metrics & ~TUNED_METRICS;
        if (!ranks)
            continue;
        RankingScores mean = class_scores_mean(self->true_labels.schema, self->rankings[split]);
        scores->values[METRIC_ROC_AUC] = mean.roc_auc;
        scores->values[METRIC_AVERAGE_PRECISION] = mean.average_precision;
    }
}

static void score_tuned(Classifier *self) {
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        Scores tuned = read_counts(self, self->tuned, split), *scores = &self->scores[split];
        scores->reported |= TUNED_METRICS;
        for (Metric metric = METRIC_LOSS; metric < METRIC_COUNT; metric++)
            if (METRICS[metric].tuned != 0)
                scores->values[METRICS[metric].tuned] = tuned.values[metric];
    }
}

static void score(void *scorer) {
    Classifier *self = scorer;
    if (self->tuning)
        score_tuned(self);
    else
        score_plain(self);
    self->tuning = false;
}

static void tune(void *scorer, Metric select) {
    Classifier *self = scorer;
    class_scores_tune(&self->true_labels, self->logits, select == METRIC_MACRO_F1,
                      self->thresholds);
    device_upload(&self->rows.engine->device, self->device_thresholds, self->thresholds);
    self->tuning = true;
}

static void advise(const void *scorer) {
    const Classifier *self = scorer;
    int64_t predicted = 0, occurring = 0;
    for (int32_t c = 0; c < self->true_labels.schema->classes; c++) {
        int64_t said = 0, is = 0;
        for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
            ClassCounts counts = self->confusions[split].counts[c];
            said += counts.true_positives + counts.false_positives;
            is += counts.true_positives + counts.false_negatives;
        }
        predicted += said > 0;
        occurring += is > 0;
    }
    self->true_labels.rules->advise(predicted, occurring);
}

static bool can_select(const Schema *schema, const Targets *targets, Metric metric) {
    const LabelCounts *counts = targets->counts[SPLIT_VAL];
    for (int32_t c = class_scores_first(schema); c < schema->classes; c++)
        if (counts[c].positive > 0 && (counts[c].negative > 0 || metric != METRIC_ROC_AUC))
            return true;
    return !(METRIC_BIT(metric) & RANKING_METRICS);
}

static void close_classifier(void *scorer) {
    Classifier *self = scorer;
    Tensor *tensors[] = {&self->picks, &self->device_thresholds, &self->confusion.true_labels,
                         &self->confusion.known, &self->confusion.groups};
    for (int i = 0; i < COUNT_OF(tensors); i++)
        device_free(&self->rows.engine->device, tensors[i]);
    eval_labels_free(&self->true_labels);
    free(self->logits);
    free(self->counts);
    free(self->thresholds);
    free(self->own_predictions);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        confusion_free(&self->confusions[split]);
        confusion_free(&self->tuned[split]);
        free(self->rankings[split]);
    }
    free(self);
}

const Scoring CLASS_SCORING = {
    .open = open_classifier,
    .take = take,
    .score = score,
    .tune = tune,
    .advise = advise,
    .can_select = can_select,
    .close = close_classifier,
    .files = (const ScoreFile[]){{CLASSES_FILE_NAME, class_report_write},
                                 {CONFUSION_FILE_NAME, confusion_file_write},
                                 {0}},
};
