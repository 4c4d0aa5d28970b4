#include "train/task/regressor.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"

/* At most, for the sums of one target in all splits. */
enum { TARGET_BYTES = 512 };

Split regressor_split(const Regressor *regressor, int32_t row) {
    const ScoredRows *rows = &regressor->rows;
    int32_t node = rows->order->node[row];
    return rows->targets->evaluated[node] ? (Split)rows->graph->shard.split[node] : SPLIT_NONE;
}

const float *regressor_truth(const Regressor *regressor, int32_t row) {
    const RankGraph *graph = regressor->rows.graph;
    return schema_label_row(&graph->set.schema, graph->shard.labels,
                            regressor->rows.order->node[row]);
}

static double count_known(const Regressor *self, Split split, int32_t target) {
    return (double)self->rows.targets->counts[split][target].positive;
}

static int64_t place_of(const Regressor *self, Split split, int32_t target) {
    return (int64_t)split * self->targets + target;
}

/* Scores */

/* As scikit-learn has it, R2 needs two values, and of a constant target it is 1 or 0. */
static Scores score_target(const Regressor *self, Split split, int32_t target, ErrorSums errors) {
    double count = count_known(self, split, target);
    double variation = self->variations[place_of(self, split, target)];
    Scores scores = {.nodes = (int64_t)count, .reported = REGRESSION_METRICS};
    scores.values[METRIC_RMSE] = sqrt(errors.squares / count);
    scores.values[METRIC_MAE] = errors.sizes / count;
    scores.values[METRIC_R2] = count < 2       ? NAN
                               : variation > 0 ? 1 - errors.squares / variation
                                               : (double)(errors.squares == 0);
    return scores;
}

Scores regressor_scores(const Regressor *regressor, Split split, int32_t target) {
    return score_target(regressor, split, target,
                        regressor->errors[place_of(regressor, split, target)]);
}

/* The mean of each score over the targets that have it. `errors` is [targets]. */
static Scores score_split(const Regressor *self, Split split, const ErrorSums *errors) {
    Scores mean = {.nodes = self->rows.targets->nodes[split],
                   .reported = self->rows.request.metrics};
    double counts[METRIC_COUNT] = {0};
    for (int32_t c = 0; c < self->targets; c++) {
        Scores own = score_target(self, split, c, errors[c]);
        for (Metric metric = METRIC_RMSE; metric <= METRIC_R2; metric++) {
            mean.values[metric] += isnan(own.values[metric]) ? 0 : own.values[metric];
            counts[metric] += !isnan(own.values[metric]);
        }
    }
    for (Metric metric = METRIC_RMSE; metric <= METRIC_R2; metric++)
        mean.values[metric] /= counts[metric];
    return mean;
}

static void add_error(ErrorSums *sums, double error) {
    sums->squares += error * error;
    sums->sizes += fabs(error);
}

static void sum_over_ranks(ErrorSums *errors, int64_t count) {
    comm_sum_numbers(&errors->squares, count * (int64_t)(sizeof *errors / sizeof(double)));
}

static void *open_regressor(const ScoredRows *rows) {
    const Device *device = &rows->engine->device;
    int32_t targets = rows->graph->set.schema.classes;
    Regressor *self = NEW_ARRAY(Regressor, 1);
    *self = (Regressor){.rows = *rows,
                        .targets = targets,
                        .predictions =
                            device_host_array(device, (int64_t)rows->rows * targets, sizeof(float)),
                        .variations = NEW_ZEROED(double, (int64_t)SPLIT_COUNT *targets),
                        .errors = NEW_ZEROED(ErrorSums, (int64_t)SPLIT_COUNT * targets)};
    counter_hold(device->counter, PLACE_HOST, (int64_t)targets * TARGET_BYTES);
    if (rank_graph_is_counted(rows->graph))
        return self;
    double *means = NEW_ARRAY(double, targets);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        targets_find_moments(rows->targets, rows->graph, split, means,
                             self->variations + place_of(self, split, 0));
    free(means);
    return self;
}

static void take(void *scorer, Tensor outputs, bool is_selected) {
    (void)is_selected;
    Regressor *self = scorer;
    device_download(&self->rows.engine->device, self->predictions, outputs);
}

static void score(void *scorer) {
    Regressor *self = scorer;
    int64_t count = (int64_t)SPLIT_COUNT * self->targets;
    memset(self->errors, 0, (size_t)count * sizeof *self->errors);
    for (int32_t row = 0; row < self->rows.rows; row++) {
        Split split = regressor_split(self, row);
        if (split == SPLIT_NONE)
            continue;
        float *predicted = self->predictions + (int64_t)row * self->targets;
        const float *truth = regressor_truth(self, row);
        target_scale_undo(&self->rows.targets->scale, predicted);
        for (int32_t c = 0; c < self->targets; c++)
            if (!isnan(truth[c]))
                add_error(&self->errors[place_of(self, split, c)], (double)predicted[c] - truth[c]);
    }
    sum_over_ranks(self->errors, count);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        self->rows.result->scores[split] =
            score_split(self, split, self->errors + place_of(self, split, 0));
}

/* The best constant answer, by the train and validation nodes */

static bool may_choose(const Regressor *self, int32_t row) {
    Split split = regressor_split(self, row);
    return split == SPLIT_TRAIN || split == SPLIT_VAL;
}

static double count_choosing(const Regressor *self, int32_t target) {
    return count_known(self, SPLIT_TRAIN, target) + count_known(self, SPLIT_VAL, target);
}

static void find_means(const Regressor *self, double *answers) {
    for (int32_t row = 0; row < self->rows.rows; row++) {
        const float *truth = regressor_truth(self, row);
        for (int32_t c = 0; c < self->targets && may_choose(self, row); c++)
            answers[c] += isnan(truth[c]) ? 0 : truth[c];
    }
    comm_sum_numbers(answers, self->targets);
    for (int32_t c = 0; c < self->targets; c++)
        answers[c] /= count_choosing(self, c);
}

static const uint32_t SIGN_BIT = UINT32_C(1) << 31;

/* Keys rise as their floats do. */
static uint32_t key_of(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static float value_of(uint32_t key) {
    uint32_t bits = key & SIGN_BIT ? key & ~SIGN_BIT : ~key;
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Adds half of the lower or the upper middle value. It finds that bit by bit, so that no rank has
 * to hold the values of the others. */
static void add_middle_values(const Regressor *self, bool is_upper, double *answers) {
    uint32_t *keys = NEW_ZEROED(uint32_t, self->targets);
    int64_t *below = NEW_ARRAY(int64_t, self->targets);
    for (uint32_t bit = SIGN_BIT; bit > 0; bit >>= 1) {
        memset(below, 0, (size_t)self->targets * sizeof *below);
        for (int32_t row = 0; row < self->rows.rows; row++) {
            const float *truth = regressor_truth(self, row);
            for (int32_t c = 0; c < self->targets && may_choose(self, row); c++)
                below[c] += !isnan(truth[c]) && key_of(truth[c]) < (keys[c] | bit);
        }
        comm_sum_integers(below, self->targets);
        for (int32_t c = 0; c < self->targets; c++)
            keys[c] |= below[c] <= ((int64_t)count_choosing(self, c) - !is_upper) / 2 ? bit : 0;
    }
    for (int32_t c = 0; c < self->targets; c++)
        answers[c] += (double)value_of(keys[c]) / 2;
    free(below);
    free(keys);
}

static double loss_of(RegressionLoss kind, double error) {
    if (kind == LOSS_HUBER)
        return fabs(error) <= 1 ? error * error / 2 : fabs(error) - 0.5;
    return kind == LOSS_MSE ? error * error : fabs(error);
}

/* The median where absolute errors select the model, and else the mean. */
static double *choose_answers(const Regressor *self) {
    const ScoreRequest *request = &self->rows.request;
    double *answers = NEW_ZEROED(double, self->targets);
    if (request->select == METRIC_MAE ||
        (request->select == METRIC_LOSS && request->loss == LOSS_MAE)) {
        add_middle_values(self, false, answers);
        add_middle_values(self, true, answers);
    } else {
        find_means(self, answers);
    }
    return answers;
}

static Scores baseline(const void *scorer) {
    const Regressor *self = scorer;
    const double *deviations = self->rows.targets->scale.deviation;
    double *answers = choose_answers(self);
    ErrorSums *errors = NEW_ZEROED(ErrorSums, self->targets);
    double loss = 0;
    for (int32_t row = 0; row < self->rows.rows; row++) {
        const float *truth = regressor_truth(self, row);
        for (int32_t c = 0; c < self->targets && regressor_split(self, row) == SPLIT_TEST; c++) {
            double error = isnan(truth[c]) ? 0 : answers[c] - truth[c];
            add_error(&errors[c], error);
            loss += deviations[c] > 0 ? loss_of(self->rows.request.loss, error / deviations[c]) : 0;
        }
    }
    sum_over_ranks(errors, self->targets);
    comm_sum_numbers(&loss, 1);
    Scores scores = score_split(self, SPLIT_TEST, errors);
    scores.values[METRIC_LOSS] = loss / (double)max_i64(self->rows.targets->labels[SPLIT_TEST], 1);
    free(errors);
    free(answers);
    return scores;
}

/* A mean over several targets can hide one that is not learnt. */
static void advise(const void *scorer) {
    const Regressor *self = scorer;
    int32_t count = 0, first = 0;
    for (int32_t c = 0; c < self->targets; c++)
        if (regressor_scores(self, SPLIT_VAL, c).values[METRIC_R2] <= 0 && count++ == 0)
            first = c;
    if (count == 0 || self->targets == 1)
        return;
    StringList names = schema_class_labels(&self->rows.graph->set.schema);
    log_notice(
        "for %d of the %d targets, such as '%.80s', the model is no better on the validation "
        "nodes than their mean; " TARGET_SCORES_FILE_NAME " has the scores of each",
        count, self->targets, strings_at(&names, first));
    strings_free(&names);
}

/* Where R2 is not defined, the loss decides. */
static bool can_select(const Schema *schema, const Targets *targets, Metric metric) {
    (void)targets;
    return task_offers(task_of(schema), metric);
}

static void close_regressor(void *scorer) {
    Regressor *self = scorer;
    free(self->predictions);
    free(self->variations);
    free(self->errors);
    free(self);
}

const Scoring REGRESSION_SCORING = {
    .open = open_regressor,
    .take = take,
    .score = score,
    .baseline = baseline,
    .advise = advise,
    .can_select = can_select,
    .close = close_regressor,
    .files = (const ScoreFile[]){{TARGET_SCORES_FILE_NAME, target_scores_write},
                                 {RESIDUALS_FILE_NAME, residuals_write},
                                 {0}},
};
