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

/* Of one class and split, from the gathered scores. */
static RankingScores rank_class(const EvalLabels *true_labels, int32_t column, Split split,
                                const float *scores, int64_t stride) {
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
    bool absent = true_labels->rules->skips_absent && counts.positive == 0;
    RankingScores result = {ranking_roc_auc(&ranking),
                            absent ? NAN : ranking_average_precision(&ranking)};
    ranking_free(&ranking);
    return result;
}

/* Each class and split is filled on one rank. */
static void rank_own_share(const EvalLabels *true_labels, const float *scores,
                           RankingScores *const by_class[SPLIT_COUNT]) {
    int64_t classes = true_labels->schema->classes, size = sizeof(float);
    int64_t step = gathered_classes(true_labels->count);
    float *own = NEW_ARRAY(float, true_labels->own_count *step);
    float *all = NEW_ARRAY(float, true_labels->count *step);
    int rank = comm_rank(), ranks = comm_size();
    for (int64_t first = 0; first < classes; first += step) {
        int64_t count = min_i64(step, classes - first);
        for (int64_t i = 0; i < true_labels->own_count; i++)
            memcpy(own + i * count, scores + true_labels->own_rows[i] * classes + first,
                   (size_t)(count * size));
        comm_all_gather_rows(own, true_labels->starts, count * size, all);
#pragma omp parallel for schedule(dynamic)
        for (int64_t task = rank; task < (SPLIT_COUNT - SPLIT_TRAIN) * count; task += ranks) {
            int32_t column = (int32_t)(first + task % count);
            Split split = (Split)(SPLIT_TRAIN + task / count);
            by_class[split][column] =
                rank_class(true_labels, column, split, all + task % count, count);
        }
    }
    free(own);
    free(all);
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
    rank_own_share(true_labels, scores, by_class);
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
