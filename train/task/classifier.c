#include "train/task/classifier.h"

#include "base/memory.h"
#include "train/comm/comm.h"
#include "train/task/baseline.h"
#include "train/task/curves.h"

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

static void upload_thresholds(const Classifier *self) {
    const Device *device = &self->rows.engine->device;
    if (self->true_labels.rules->is_exclusive)
        device_upload(device, self->device_thresholds,
                      (float[]){-self->thresholds[0], -self->thresholds[1]});
    else
        device_upload(device, self->device_thresholds, self->thresholds);
}

static void open_thresholds(Classifier *self) {
    const Device *device = &self->rows.engine->device;
    const Schema *schema = self->true_labels.schema;
    int32_t ranked = schema->classes - class_scores_first(schema);
    self->rows.result->thresholds = self->thresholds = NEW_ZEROED(float, schema->classes);
    self->device_thresholds = device_tensor(device, tensor_packed(TYPE_F32, 1, schema->classes));
    if (self->rows.request.tuning != TUNE_NEVER)
        self->by_class = histograms_new(device, thresholds_binning(ranked), ranked);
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
    self->counter = logit_counter_new(rows->engine, &self->true_labels);
    if (rows->request.metrics & RANKING_METRICS) {
        self->logits = device_host_array(device, (int64_t)rows->rows * classes, sizeof(float));
        class_scores_count(&true_labels, device->counter);
    }
    counter_hold(device->counter, PLACE_HOST, (int64_t)classes * CLASS_BYTES);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        self->confusions[split] = confusion_new(classes);
        if (split != SPLIT_TRAIN)
            self->curves[split] = histograms_new(device, CURVE_BINNING, 1);
        self->rankings[split] = NEW_ZEROED(RankingScores, classes);
    }
    if (true_labels.rules->has_matrix)
        self->own_predictions = device_host_array(device, true_labels.own_count, sizeof(int32_t));
    if (rows->request.tuning != TUNE_NEVER || rows->request.threshold != 0)
        open_thresholds(self);
    return self;
}

/* Without validation nodes, they are tuned on the train nodes. */
static void set_thresholds(Classifier *self, Tensor logits, Tensor scratch, bool is_selected) {
    const EvalLabels *true_labels = &self->true_labels;
    const ScoreRequest *request = &self->rows.request;
    if (request->tuning == TUNE_ALWAYS || (request->tuning == TUNE_SELECTED && is_selected)) {
        Split split = true_labels->targets->nodes[SPLIT_VAL] > 0 ? SPLIT_VAL : SPLIT_TRAIN;
        logit_counter_fill(&self->counter, logits, scratch, split, &self->by_class);
        true_labels->rules->tune(&self->by_class, request->select, self->thresholds);
    } else {
        const Schema *schema = true_labels->schema;
        for (int32_t c = class_scores_first(schema); c < schema->classes; c++)
            self->thresholds[c] = request->threshold;
    }
    upload_thresholds(self);
}

/* A trace has no logits, and only notes the scratch. */
static void count_logits(Classifier *self, Tensor logits, bool is_selected) {
    Engine *engine = self->rows.engine;
    Tensor scratch = engine_take_shape(engine, logit_counter_scratch(&self->counter));
    if (!engine->device.tracing && self->thresholds != NULL)
        set_thresholds(self, logits, scratch, is_selected);
    for (Split split = SPLIT_VAL; is_selected && split < SPLIT_COUNT; split++)
        logit_counter_fill(&self->counter, logits, scratch, split, &self->curves[split]);
    engine_give(engine, scratch);
}

/* Exclusive classes compete with their logits less their thresholds. */
static void classify(const Classifier *self, Tensor predictions, Tensor logits) {
    Engine *engine = self->rows.engine;
    if (self->thresholds == NULL || !self->true_labels.rules->is_exclusive) {
        ops_classify(&engine->device, predictions, logits, self->picks, self->device_thresholds);
        return;
    }
    Tensor shifted =
        engine_take_shape(engine, tensor_padded(TYPE_F32, logits.rows, logits.columns));
    ops_map(&engine->device, shifted, logits,
            &(Epilogue){.bias = self->device_thresholds, .activation = ACTIVATION_NONE});
    ops_classify(&engine->device, predictions, shifted, self->picks, NO_TENSOR);
    engine_give(engine, shifted);
}

static void take(void *scorer, Tensor logits, bool is_selected) {
    Classifier *self = scorer;
    Engine *engine = self->rows.engine;
    const Device *device = &engine->device;
    const EvalLabels *true_labels = &self->true_labels;
    count_logits(self, logits, is_selected);
    Tensor all = engine_take_shape(engine, prediction_shape(true_labels, true_labels->count));
    /* A dry run is one process, however many ranks it counts for. */
    bool alone = comm_size() == 1 && true_labels->own_count == true_labels->count;
    Tensor mine =
        alone ? all
              : engine_take_shape(engine, prediction_shape(true_labels, true_labels->own_count));
    classify(self, mine, logits);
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

static void score(void *scorer) {
    Classifier *self = scorer;
    bool ranks = self->rows.request.metrics & RANKING_METRICS;
    if (ranks)
        class_scores_rank(&self->true_labels, self->logits, self->rankings);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        Scores *scores = &self->scores[split];
        confusion_set(&self->confusions[split],
                      self->counts + split * counts_shape(&self->true_labels).columns);
        *scores = confusion_scores(&self->confusions[split], self->true_labels.rules->skips_absent);
        scores->reported = self->rows.request.metrics;
        if (!ranks)
            continue;
        RankingScores mean = class_scores_mean(self->true_labels.schema, self->rankings[split]);
        scores->values[METRIC_ROC_AUC] = mean.roc_auc;
        scores->values[METRIC_AVERAGE_PRECISION] = mean.average_precision;
    }
}

static Scores baseline(const void *scorer) {
    const Classifier *self = scorer;
    return baseline_scores(&self->true_labels, self->rows.request.select,
                           self->rows.request.metrics);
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
    const Schema *schema = self->true_labels.schema;
    bool may_tune =
        self->rows.request.tuning == TUNE_NEVER && task_of(schema)->has_thresholds(schema->classes);
    self->true_labels.rules->advise(predicted, occurring, may_tune);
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
    logit_counter_free(&self->counter);
    histograms_free(&self->by_class);
    eval_labels_free(&self->true_labels);
    free(self->logits);
    free(self->counts);
    free(self->thresholds);
    free(self->own_predictions);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        confusion_free(&self->confusions[split]);
        histograms_free(&self->curves[split]);
        free(self->rankings[split]);
    }
    free(self);
}

Metric class_usual_select(const Schema *schema, RegressionLoss loss) {
    (void)schema;
    (void)loss;
    return METRIC_MICRO_F1;
}

const Scoring CLASS_SCORING = {
    .open = open_classifier,
    .take = take,
    .score = score,
    .baseline = baseline,
    .advise = advise,
    .can_select = can_select,
    .close = close_classifier,
    .files = (const ScoreFile[]){{CLASSES_FILE_NAME, class_report_write},
                                 {CONFUSION_FILE_NAME, confusion_file_write},
                                 {0}},
};
