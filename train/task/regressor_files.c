/* A regression's detailed scores. A residual is the true value less the predicted one. */
#include <math.h>

#include "base/csv.h"
#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "train/comm/comm.h"
#include "train/task/regressor.h"

/* The histogram reaches so many RMSE to each side, and its outer bins take the rest. */
enum { DRAWN_TARGETS = 8, SAMPLED_NODES = 1000, BINS = 41, REACH = 4 };

static void put_row(FILE *csv, Split split, const char *name, Scores scores) {
    (void)fprintf(csv, "%s,", split_name(split));
    (void)csv_put_text(csv, name);
    (void)fprintf(csv, ",%lld", (long long)scores.nodes);
    for (Metric metric = METRIC_RMSE; metric <= METRIC_R2; metric++) {
        (void)fputc(',', csv);
        if (!isnan(scores.values[metric]))
            (void)fprintf(csv, "%.9g", scores.values[metric]);
    }
    (void)fputc('\n', csv);
}

Status target_scores_write(const void *scorer, const char *path) {
    if (comm_rank() != 0)
        return STATUS_OK;
    const Regressor *self = scorer;
    StringList names = schema_class_labels(&self->rows.graph->set.schema);
    char *text = NULL;
    size_t size = 0;
    FILE *csv = open_memstream(&text, &size);
    REQUIRE(csv != NULL);
    (void)fprintf(csv, "%ssplit,target,support,rmse,mae,r2\n",
                  csv_needs_mark(&names) ? CSV_BYTE_ORDER_MARK : "");
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        for (int32_t c = 0; self->rows.targets->nodes[split] > 0 && c < self->targets; c++)
            put_row(csv, split, strings_at(&names, c), regressor_scores(self, split, c));
    REQUIRE(fclose(csv) == 0);
    Status status = file_write_text(path, text);
    free(text);
    strings_free(&names);
    return status;
}

typedef struct {
    Node index; /* in the dataset */
    float truth, predicted;
} Sampled;

static int by_index(const void *left, const void *right) {
    const Sampled *a = left, *b = right;
    return (a->index > b->index) - (a->index < b->index);
}

/* Sets this rank's counts[BINS], and returns its part of the sample, which the caller frees. A
 * node's index decides whether it is in that, so the ranks do not. */
static Sampled *survey(const Regressor *self, Split split, int32_t target, double width,
                       int64_t *counts, int64_t *sampled) {
    double share = SAMPLED_NODES / (double)regressor_scores(self, split, target).nodes;
    int64_t capacity = 1;
    Sampled *sample = NEW_ARRAY(Sampled, capacity);
    for (int32_t row = 0; row < self->rows.rows; row++) {
        Sampled node = {self->rows.graph->shard.dataset_index[self->rows.order->node[row]],
                        regressor_truth(self, row)[target],
                        self->predictions[(int64_t)row * self->targets + target]};
        if (regressor_split(self, row) != split || isnan(node.truth))
            continue;
        double bin = ((double)node.truth - node.predicted) / width + BINS / 2.0;
        counts[(int)fmin(fmax(bin, 0), BINS - 1)]++;
        if (random_unit(random_at(1, (uint64_t)node.index)) >= share)
            continue;
        sample = memory_reserve(sample, &capacity, *sampled + 1, sizeof *sample);
        sample[(*sampled)++] = node;
    }
    return sample;
}

/* Collective. Only rank 0 gets the whole sample. */
static void add_residuals(Json *json, const Regressor *self, Split split, int32_t target) {
    double rmse = regressor_scores(self, split, target).values[METRIC_RMSE];
    double width = rmse > 0 ? 2 * REACH * rmse / BINS : 1;
    int64_t counts[BINS] = {0}, count = 0, *starts = NEW_ZEROED(int64_t, comm_size() + 1);
    Sampled *own = survey(self, split, target, width, counts, &count);
    Sampled *all = comm_collect_rows(own, count, sizeof *own, starts);
    comm_sum_integers(counts, BINS);
    count = comm_rank() == 0 ? starts[comm_size()] : 0;
    if (count > 0)
        qsort(all, (size_t)count, sizeof *all, by_index);
    json_number(json, "bin_width", width);
    json_begin_array(json, "histogram");
    for (int bin = 0; bin < BINS; bin++)
        json_integer(json, NULL, counts[bin]);
    json_end_array(json);
    for (int is_predicted = 0; is_predicted <= 1; is_predicted++) {
        json_begin_array(json, is_predicted ? "predicted" : "true");
        for (int64_t i = 0; i < count; i++)
            json_number(json, NULL, is_predicted ? all[i].predicted : all[i].truth);
        json_end_array(json);
    }
    free(all);
    free(own);
    free(starts);
}

Status residuals_write(const void *scorer, const char *path) {
    const Regressor *self = scorer;
    Split split = SPLIT_TEST;
    while (self->rows.targets->nodes[split] == 0)
        split--;
    StringList names = schema_class_labels(&self->rows.graph->set.schema);
    Json *json = json_new(false);
    json_begin_object(json, NULL);
    json_string(json, "split", split_name(split));
    json_begin_array(json, "targets");
    for (int32_t c = 0; c < self->targets; c++) {
        Scores scores = regressor_scores(self, split, c);
        json_begin_object(json, NULL);
        json_string(json, "name", strings_at(&names, c));
        json_integer(json, "support", scores.nodes);
        for (Metric metric = METRIC_RMSE; metric <= METRIC_R2; metric++)
            json_number(json, METRICS[metric].name, scores.values[metric]);
        if (c < DRAWN_TARGETS && scores.nodes > 0)
            add_residuals(json, self, split, c);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    Status status = comm_rank() == 0 ? file_write_text(path, json_text(json)) : STATUS_OK;
    json_free(json);
    strings_free(&names);
    return status;
}
