#include "train/run/summary.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/run/score_table.h"

void summary_add_seconds(Summary *summary, double seconds) {
    summary->seconds = memory_reserve(summary->seconds, &summary->seconds_capacity,
                                      summary->timed_epochs + 1, sizeof(double));
    summary->seconds[summary->timed_epochs++] = seconds;
}

void summary_add_epoch(Summary *summary, const EpochRecord *record) {
    if (summary->epochs++ == 0)
        summary->first_loss = record->loss;
    summary_add_seconds(summary, record->seconds);
    summary->halo_bytes += record->halo_bytes;
    summary->reduce_bytes += record->reduce_bytes;
}

static int rising(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double *values, int64_t count) {
    if (count == 0)
        return NAN;
    qsort(values, (size_t)count, sizeof *values, rising);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

void summary_inherit_costs(Summary *summary, const RankCosts *costs, int64_t ranks) {
    RankCosts *own = &summary->inherited;
    *own = ranks == comm_size() ? costs[comm_rank()] : (RankCosts){0};
    for (int64_t rank = 0; ranks != comm_size() && rank < ranks; rank++) {
        for (Phase phase = PHASE_OTHER; phase < PHASE_COUNT; phase++) {
            own->seconds[phase] += costs[rank].seconds[phase] / (double)ranks;
            own->entries[phase] += comm_rank() == 0 ? costs[rank].entries[phase] : 0;
        }
    }
}

static RankCosts own_costs(const Summary *summary, const Engine *engine) {
    const Accelerator *accelerator = engine->device.backend->accelerator;
    RankCosts costs = summary->inherited;
    costs.peak_bytes = fmax(costs.peak_bytes, (double)memory_peak_bytes());
    if (accelerator != NULL)
        costs.peak_device_bytes = fmax(costs.peak_device_bytes, (double)accelerator->peak_bytes());
    for (Phase phase = PHASE_OTHER; phase < PHASE_COUNT; phase++) {
        costs.seconds[phase] += engine->clock.seconds[phase];
        costs.entries[phase] += (double)engine->clock.entries[phase];
    }
    return costs;
}

RankCosts *summary_gather_costs(const Summary *summary, const Engine *engine) {
    RankCosts own = own_costs(summary, engine), *all = NEW_ARRAY(RankCosts, comm_size());
    comm_all_gather(&own, sizeof own, all);
    return all;
}

void summary_close(Summary *summary, const Engine *engine) {
    summary->epoch_seconds = median(summary->seconds, summary->timed_epochs);
    summary->threads = engine->threads;
    summary->replayed_steps = engine->replayed_steps;
    summary->backend = engine->device.backend;
    RankCosts costs = own_costs(summary, engine);
    PhaseClock clock = {0};
    for (Phase phase = PHASE_OTHER; phase < PHASE_COUNT; phase++) {
        clock.seconds[phase] = costs.seconds[phase];
        clock.entries[phase] = (int64_t)costs.entries[phase];
    }
    phases_compare(&clock, summary->phases);
    summary->costs = summary_gather_costs(summary, engine);
    RankTraffic earlier = summary->traffic;
    summary->traffic = rank_traffic_gather(&earlier, engine->halo_bytes_to);
    rank_traffic_free(&earlier);
    summary->transport = engine->transport.name;
}

void summary_add_steps(Summary *summary, const Step *step) {
    const StepCosts *costs = &step->costs;
    double sums[] = {costs->seconds,
                     costs->sampling,
                     costs->forward,
                     costs->backward,
                     (double)costs->cached_rows,
                     (double)costs->feature_rows};
    comm_sum_numbers(sums, COUNT_OF(sums));
    double share = costs->timed_steps > 0 ? 1 / (double)(costs->timed_steps * comm_size()) : NAN;
    summary->steps = summary->epochs * step_count_per_epoch(step);
    summary->step_seconds = sums[0] * share;
    summary->sampling_seconds = sums[1] * share;
    summary->forward_seconds = sums[2] * share;
    summary->backward_seconds = sums[3] * share;
    summary->cache_hit_rate =
        step->options->features_on == FEATURES_ON_HOST && sums[5] > 0 ? sums[4] / sums[5] : NAN;
}

void summary_free(Summary *summary) {
    free(summary->seconds);
    free(summary->costs);
    rank_traffic_free(&summary->traffic);
    *summary = (Summary){0};
}

static void phases_to_json(const Summary *summary, Json *json) {
    json_begin_object(json, "phases");
    for (Phase phase = PHASE_FORWARD; phase < PHASE_COUNT; phase++) {
        json_begin_object(json, phase_name(phase));
        json_number(json, "mean", summary->phases[phase].mean);
        json_number(json, "deviation", summary->phases[phase].deviation);
        json_integer(json, "count", summary->phases[phase].count);
        json_end_object(json);
    }
    json_end_object(json);
}

static void phase_seconds_to_json(const Summary *summary, Json *json) {
    json_begin_object(json, "phase_seconds");
    for (Phase phase = PHASE_FORWARD; phase < PHASE_COUNT; phase++) {
        json_begin_array(json, phase_name(phase));
        for (int rank = 0; rank < comm_size(); rank++)
            json_number(json, NULL, summary->costs[rank].seconds[phase]);
        json_end_array(json);
    }
    json_end_object(json);
}

static void data_to_json(const Summary *summary, Json *json) {
    const Schema *schema = &summary->data->schema;
    json_begin_object(json, "data");
    json_integer(json, "nodes", summary->data->nodes);
    json_integer(json, "edges", summary->data->edges);
    json_integer(json, "classes", schema->classes);
    json_bool(json, "multilabel", schema_label_format(schema)->multilabel);
    json_string(json, "labels", schema_label_format(schema)->name);
    json_begin_object(json, "scored_nodes");
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        json_integer(json, split_name(split), summary->best[split].nodes);
    json_end_object(json);
    json_end_object(json);
}

static double peak_of(const Summary *summary, int rank, bool on_device) {
    return on_device ? summary->costs[rank].peak_device_bytes : summary->costs[rank].peak_bytes;
}

static void megabytes_to_json(const Summary *summary, Json *json, const char *key, bool on_device) {
    json_begin_array(json, key);
    for (int rank = 0; rank < comm_size(); rank++)
        json_number(json, NULL, round(peak_of(summary, rank, on_device) / 1e5) / 10);
    json_end_array(json);
}

Status summary_write(const Summary *summary, const RunFolder *folder) {
    Json *json = json_new(true);
    json_begin_object(json, NULL);
    json_integer(json, "best_epoch", summary->best_epoch);
    json_string(json, "select", METRIC_NAMES[summary->select]);
    scores_to_json(summary->best, json);
    split_scores_to_json(&summary->baseline, "baseline", json);
    if (folder->without_graph != NULL)
        split_scores_to_json(folder->without_graph, "without_graph", json);
    json_integer(json, "epochs", summary->epochs);
    json_bool(json, "diverged", summary->diverged);
    json_number(json, "epoch_seconds", summary->epoch_seconds);
    json_number(json, "preparation_seconds", summary->preparation_seconds);
    if (summary->steps > 0) {
        json_integer(json, "steps", summary->steps);
        json_number(json, "step_seconds", summary->step_seconds);
        json_number(json, "sampling_seconds", summary->sampling_seconds);
        json_number(json, "forward_seconds", summary->forward_seconds);
        json_number(json, "backward_seconds", summary->backward_seconds);
        json_number(json, "cache_hit_rate", summary->cache_hit_rate);
    }
    phases_to_json(summary, json);
    phase_seconds_to_json(summary, json);
    json_integer(json, "halo_bytes", summary->halo_bytes);
    json_integer(json, "reduce_bytes", summary->reduce_bytes);
    rank_traffic_to_json(&summary->traffic, json);
    megabytes_to_json(summary, json, "peak_rss_mb", false);
    if (summary->backend->accelerator != NULL) {
        megabytes_to_json(summary, json, "peak_device_mb", true);
        json_integer(json, "replayed_steps", summary->replayed_steps);
    }
    json_integer(json, "ranks", comm_size());
    json_integer(json, "threads", summary->threads);
    json_string(json, "device", summary->backend->device);
    json_string(json, "kernels", summary->backend->kernels);
    json_string(json, "transport", summary->transport);
    data_to_json(summary, json);
    return run_folder_write_summary(folder, &summary->data->data_fingerprint, json);
}

bool summary_spans(JsonValue written, int64_t epochs) {
    JsonValue asked = tree_member(run_folder_requested_options(written), "epochs");
    return tree_is_integer(asked) && tree_integer(asked) == epochs;
}

Metric summary_select(JsonValue written) {
    const char *name = tree_string(tree_member(written, "select"));
    /* Version 0.1.0 has it only there. */
    if (name == NULL)
        name = tree_text(tree_member(tree_member(written, "options"), "select"));
    for (Metric metric = METRIC_LOSS; metric < METRIC_COUNT; metric++)
        if (strcmp(METRICS[metric].name, name) == 0)
            return metric;
    return METRIC_MICRO_F1;
}

void summary_print_scores(const Summary *summary, int64_t seed) {
    char whose[32] = "";
    if (seed >= 0)
        (void)snprintf(whose, sizeof whose, "seed %lld: ", (long long)seed);
    if (summary->best[SPLIT_VAL].nodes > 0)
        log_result("%smodel of epoch %lld of %lld, the best by validation %s", whose,
                   (long long)summary->best_epoch, (long long)summary->epochs,
                   METRIC_NAMES[summary->select]);
    else
        log_result("%smodel of epoch %lld, the last", whose, (long long)summary->best_epoch);
    if (summary->diverged)
        log_result("%straining diverged after that epoch: the loss began at %.3g and ended at "
                   "%.3g. A lower --lr may give a better model",
                   whose, summary->first_loss, summary->last_loss);
    score_table_print(summary->best, NULL);
}

static void print_phases(const Summary *summary) {
    log_result("time by phase, over the ranks");
    log_result("  %-11s %12s %12s %9s", "", "mean", "deviation", "count");
    for (Phase phase = PHASE_FORWARD; phase < PHASE_COUNT; phase++) {
        const PhaseSpread *spread = &summary->phases[phase];
        if (spread->count > 0)
            log_result("  %-11s %12s %12s %9s", phase_name(phase), text_seconds(spread->mean).text,
                       text_seconds(spread->deviation).text, text_count(spread->count).text);
    }
}

static void print_memory(const Summary *summary, const char *title, bool on_device) {
    enum { RANKS_PER_LINE = 8 };
    for (int first = 0; first < comm_size(); first += RANKS_PER_LINE) {
        char line[RANKS_PER_LINE * sizeof(ShortText)] = "", *end = line;
        for (int rank = first; rank < min_i64(first + RANKS_PER_LINE, comm_size()); rank++)
            end += snprintf(end, sizeof(ShortText), "%s%.30s", rank > first ? ", " : "",
                            text_bytes((int64_t)peak_of(summary, rank, on_device)).text);
        log_result("%-20s %s", first == 0 ? title : "", line);
    }
}

static void print_steps(const Summary *summary) {
    log_result("%-20s %s", "steps", text_count(summary->steps).text);
    if (!isnan(summary->step_seconds))
        log_result("%-20s %s after the warm-up: sampling %s beside it, forward %s, backward %s",
                   "time per step", text_seconds(summary->step_seconds).text,
                   text_seconds(summary->sampling_seconds).text,
                   text_seconds(summary->forward_seconds).text,
                   text_seconds(summary->backward_seconds).text);
    if (!isnan(summary->cache_hit_rate))
        log_result("%-20s %.1f%% of the rows of features", "cache hits",
                   100 * summary->cache_hit_rate);
}

void summary_print_costs(const Summary *summary) {
    print_phases(summary);
    log_result("%-20s %s", "preparation", text_seconds(summary->preparation_seconds).text);
    if (summary->epochs > 0) {
        log_result("%-20s %s (median)", "time per epoch",
                   text_seconds(summary->epoch_seconds).text);
        log_result("%-20s %s of halo rows and %s of gradients, by all ranks in all steps",
                   "bytes sent", text_bytes(summary->halo_bytes).text,
                   text_bytes(summary->reduce_bytes).text);
    }
    if (summary->steps > 0)
        print_steps(summary);
    print_memory(summary, "peak memory by rank", false);
    if (summary->backend->accelerator != NULL)
        print_memory(summary, "on its GPU", true);
}
