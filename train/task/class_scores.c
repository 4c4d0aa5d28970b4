#include "train/task/class_scores.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/task/ranking.h"

/* Classes are gathered up to a cache line of each node's scores, and up to this many bytes. */
enum { MOST_CLASSES = 16, GATHER_BYTES = 64 << 20 };

static int64_t gathered_classes(int64_t nodes) {
    int64_t fitting = GATHER_BYTES / (int64_t)sizeof(float) / max_i64(nodes, 1);
    return min_i64(max_i64(fitting, 1), MOST_CLASSES);
}

/* The gathered scores, and a sort in each thread. */
void class_scores_count(const EvalLabels *true_labels, MemoryCounter *counter) {
    if (counter == NULL)
        return;
    int64_t all = true_labels->count, classes = gathered_classes(all);
    int64_t sorts = min_i64(counter->platform.threads, (SPLIT_COUNT - SPLIT_TRAIN) * classes);
    counter_hold(counter, PLACE_HOST,
                 ((true_labels->own_count + all) * classes + 2 * sorts * all) * FLOAT_BYTES);
}

/* Called from any thread, on one rank for each class and split. */
typedef void Visitor(void *context, int32_t column, Split split, const Ranking *ranking);

typedef struct {
    const EvalLabels *true_labels;
    const float *scores;
    Split first_split, last_split;
    Visitor *visit;
    void *context;
} Survey;

static void visit_class(const Survey *survey, int32_t column, Split split, const float *scores,
                        int64_t stride) {
    const EvalLabels *true_labels = survey->true_labels;
    LabelCounts counts = true_labels->targets->counts[split][column];
    Ranking ranking = ranking_new(counts.negative, counts.positive);
    for (int64_t node = 0; node < true_labels->count; node++) {
        if (eval_labels_split(true_labels, node) != split)
            continue;
        int label = true_labels->rules->label(true_labels, node, column);
        if (label != LABEL_UNKNOWN)
            ranking_add(&ranking, scores[node * stride], label);
    }
    ranking_sort(&ranking);
    survey->visit(survey->context, column, split, &ranking);
    ranking_free(&ranking);
}

static void survey_classes(const Survey *survey) {
    const EvalLabels *true_labels = survey->true_labels;
    int64_t classes = true_labels->schema->classes, size = sizeof(float);
    int64_t step = gathered_classes(true_labels->count);
    float *own = NEW_ARRAY(float, true_labels->own_count *step);
    float *all = NEW_ARRAY(float, true_labels->count *step);
    int rank = comm_rank(), ranks = comm_size();
    int64_t splits = survey->last_split - survey->first_split + 1;
    for (int64_t first = 0; first < classes; first += step) {
        int64_t count = min_i64(step, classes - first);
        for (int64_t i = 0; i < true_labels->own_count; i++)
            memcpy(own + i * count, survey->scores + true_labels->own_rows[i] * classes + first,
                   (size_t)(count * size));
        comm_all_gather_rows(own, true_labels->starts, count * size, all);
#pragma omp parallel for schedule(dynamic)
        for (int64_t task = rank; task < splits * count; task += ranks)
            visit_class(survey, (int32_t)(first + task % count),
                        (Split)(survey->first_split + task / count), all + task % count, count);
    }
    free(own);
    free(all);
}

typedef struct {
    RankingScores *const *by_class;
    bool skips_absent;
} Ranked;

static void rank_class(void *context, int32_t column, Split split, const Ranking *ranking) {
    const Ranked *ranked = context;
    bool absent = ranked->skips_absent && ranking->counts[1] == 0;
    ranked->by_class[split][column] = (RankingScores){
        ranking_roc_auc(ranking), absent ? NAN : ranking_average_precision(ranking)};
}

void class_scores_rank(const EvalLabels *true_labels, float *scores,
                       RankingScores *const by_class[SPLIT_COUNT]) {
    int64_t classes = true_labels->schema->classes;
    if (true_labels->rules->to_scores != NULL) {
#pragma omp parallel for
        for (int64_t i = 0; i < true_labels->own_count; i++)
            true_labels->rules->to_scores(scores + true_labels->own_rows[i] * classes,
                                          (int32_t)classes);
    }
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        memset(by_class[split], 0, (size_t)classes * sizeof(RankingScores));
    Ranked ranked = {by_class, true_labels->rules->skips_absent};
    survey_classes(&(Survey){.true_labels = true_labels,
                             .scores = scores,
                             .first_split = SPLIT_TRAIN,
                             .last_split = SPLIT_TEST,
                             .visit = rank_class,
                             .context = &ranked});
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        comm_sum_numbers((double *)by_class[split], 2 * classes);
}

int32_t class_scores_first(const Schema *schema) {
    return task_of(schema)->class_rules->has_binary && schema->classes == 2;
}

RankingScores class_scores_mean(const Schema *schema, const RankingScores *by_class) {
    double sums[2] = {0}, counts[2] = {0};
    for (int32_t c = class_scores_first(schema); c < schema->classes; c++) {
        double values[2] = {by_class[c].roc_auc, by_class[c].average_precision};
        for (int i = 0; i < 2; i++) {
            sums[i] += isnan(values[i]) ? 0 : values[i];
            counts[i] += !isnan(values[i]);
        }
    }
    return (RankingScores){counts[0] > 0 ? sums[0] / counts[0] : NAN,
                           counts[1] > 0 ? sums[1] / counts[1] : NAN};
}

/* F1 is 2 TP / (positives + predicted). Cuts that do best at a price of the present F1 per
 * prediction have a higher F1, unless there is none: Dinkelbach's method, which ends in few rounds.
 */

typedef struct {
    double threshold, true_positives, predicted;
} SharedCut;

typedef struct {
    bool each_label;
    double price;
    SharedCut *cuts; /* [classes] */
} Tuning;

static Cut best_own_cut(const Ranking *ranking) {
    Cut best = {0};
    for (double f1 = 0;;) {
        Cut cut = ranking_best_cut(ranking, f1);
        double reached =
            2 * (double)cut.true_positives / (double)(ranking->counts[1] + cut.predicted);
        if (reached <= f1)
            return best;
        best = cut;
        f1 = reached;
    }
}

static void cut_class(void *context, int32_t column, Split split, const Ranking *ranking) {
    (void)split;
    const Tuning *tuning = context;
    Cut cut = ranking->counts[1] == 0 ? ranking_cut_at_zero(ranking)
              : tuning->each_label    ? best_own_cut(ranking)
                                      : ranking_best_cut(ranking, tuning->price);
    tuning->cuts[column] =
        (SharedCut){cut.threshold, (double)cut.true_positives, (double)cut.predicted};
}

void class_scores_tune(const EvalLabels *true_labels, const float *scores, bool each_label,
                       float *thresholds) {
    int64_t classes = true_labels->schema->classes;
    Tuning tuning = {.each_label = each_label, .price = 0, .cuts = NEW_ARRAY(SharedCut, classes)};
    memset(thresholds, 0, (size_t)classes * sizeof(float));
    for (bool improved = true; improved;) {
        memset(tuning.cuts, 0, (size_t)classes * sizeof(SharedCut));
        survey_classes(&(Survey){.true_labels = true_labels,
                                 .scores = scores,
                                 .first_split = SPLIT_VAL,
                                 .last_split = SPLIT_VAL,
                                 .visit = cut_class,
                                 .context = &tuning});
        comm_sum_numbers((double *)tuning.cuts, 3 * classes);
        double true_positives = 0, both = 0;
        for (int64_t c = 0; c < classes; c++) {
            true_positives += tuning.cuts[c].true_positives;
            both += tuning.cuts[c].predicted +
                    (double)true_labels->targets->counts[SPLIT_VAL][c].positive;
        }
        double f1 = true_positives > 0 ? 2 * true_positives / both : 0;
        for (int64_t c = 0; f1 > tuning.price && c < classes; c++)
            thresholds[c] = (float)tuning.cuts[c].threshold;
        improved = f1 > tuning.price && !each_label;
        tuning.price = f1;
    }
    free(tuning.cuts);
}
