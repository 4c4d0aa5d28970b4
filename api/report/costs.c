/* What training cost: time, traffic and memory. Of a run with seeds or splits, these sections show
 * the last finished model. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "api/report/sections.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/engine/phases.h"
#include "train/engine/rank_traffic.h"

enum { MOST_BARS = 32, MOST_WITH_NUMBERS = 8 };

static double run_number(const Run *run, const char *name) {
    return tree_number(run_fact(run, name));
}

/* Above 1 where the run was resumed on another number of ranks. */
static int64_t traffic_first_epoch(const Run *run) {
    return tree_integer(tree_member(run_fact(run, "traffic"), "first_epoch"));
}

/* Whether this is a list of so many sizes or times. */
static bool is_amounts(JsonValue list, int64_t length) {
    bool good = tree_is_array(list) && length > 0 && (int64_t)tree_child_count(list) == length;
    for (int64_t i = 0; good && i < length; i++)
        good = tree_number(tree_child(list, i)) >= 0 && tree_number(tree_child(list, i)) < 0x1p62;
    return good;
}

/* Consecutive ranks, which share a bar where there are many. */
typedef struct {
    int64_t ranks, size, count;
} Groups;

static Groups groups_of(const Run *run) {
    int64_t ranks = min_i64(max_i64(tree_integer(run_fact(run, "ranks")), 1), INT32_MAX);
    int64_t size = divide_up(ranks, MOST_BARS);
    return (Groups){ranks, size, divide_up(ranks, size)};
}

static int64_t group_end(Groups groups, int64_t group) {
    return min_i64((group + 1) * groups.size, groups.ranks);
}

static ShortText group_label(Groups groups, int64_t group) {
    ShortText label;
    int first = (int)(group * groups.size), last = (int)group_end(groups, group) - 1;
    (void)snprintf(label.text, sizeof label.text, first < last ? "%d–%d" : "%d", first, last);
    return label;
}

/* Of a list of amounts by rank. */
static double group_mean(Groups groups, int64_t group, JsonValue list) {
    double sum = 0;
    for (int64_t rank = group * groups.size; rank < group_end(groups, group); rank++)
        sum += tree_number(tree_child(list, rank));
    return sum / (double)(group_end(groups, group) - group * groups.size);
}

static double group_most(Groups groups, int64_t group, JsonValue list) {
    double most = 0;
    for (int64_t rank = group * groups.size; rank < group_end(groups, group); rank++)
        most = fmax(most, tree_number(tree_child(list, rank)));
    return most;
}

static Groups all_in_one(Groups groups) {
    return (Groups){groups.ranks, groups.ranks, 1};
}

/* Opens a paragraph, which names the model if there are several. */
static void begin_lead(Html *page, const Run *run) {
    html(page, "<p class=\"lead\">");
    if (!run_is_series(run))
        return;
    html(page, "Of ");
    if (run->has_splits)
        html(page, "split %s%s", text_count(run->last_finished->split).text,
             run->has_seeds ? ", " : "");
    if (run->has_seeds)
        html(page, "seed %s", text_count(run->last_finished->seed).text);
    html(page, " alone. ");
}

/* Opens a table's row, and the bar in it. */
static void begin_bar(Html *page, Groups groups, int64_t group) {
    html(page, "<tr><th>%s</th><td class=\"wide\"><div class=\"stack\">",
         group_label(groups, group).text);
}

/* Time */

static const struct {
    const char *title;
    int colour;
} PHASES[PHASE_COUNT] = {
    [PHASE_FORWARD] = {"forward", 0},
    [PHASE_LOSS] = {"loss", 3},
    [PHASE_BACKWARD] = {"backward", 5},
    [PHASE_HALO_WAIT] = {"waiting for halo rows", 1},
    [PHASE_ALL_REDUCE] = {"waiting for gradient sums", 4},
    [PHASE_OPTIMIZER] = {"optimizer", 2},
    [PHASE_EVALUATION] = {"evaluation", LOOK_GREY},
};

static JsonValue phase_seconds(const Run *run, Phase phase) {
    return tree_member(run_fact(run, "phase_seconds"), phase_name(phase));
}

static double group_seconds(const Run *run, Groups groups, int64_t group) {
    double sum = 0;
    for (Phase phase = PHASE_FORWARD; phase < PHASE_COUNT; phase++)
        sum += group_mean(groups, group, phase_seconds(run, phase));
    return sum;
}

static void put_phase_bars(Html *page, const Run *run, Groups groups) {
    double longest = 0;
    for (int64_t group = 0; group < groups.count; group++)
        longest = fmax(longest, group_seconds(run, groups, group));
    html(page, "<table class=\"bars ranks\"><thead><tr><th>Rank</th><th>Time by phase</th><th>"
               "Total</th></tr></thead><tbody>\n");
    for (int64_t group = 0; group < groups.count; group++) {
        begin_bar(page, groups, group);
        for (Phase phase = PHASE_FORWARD; phase < PHASE_COUNT; phase++) {
            double seconds = group_mean(groups, group, phase_seconds(run, phase));
            html(page, "<i class=\"c%d\" style=\"width:%.2f%%\" title=\"%s: %s\"></i>",
                 PHASES[phase].colour, bar_percent(seconds, longest), PHASES[phase].title,
                 show_seconds(seconds).text);
        }
        html(page, "</div></td><td>%s</td></tr>\n",
             show_seconds(group_seconds(run, groups, group)).text);
    }
    html(page, "</tbody></table>");
    if (groups.size > 1)
        html(page, "<p class=\"note\">A bar is the mean of up to %d ranks.</p>", (int)groups.size);
    if (traffic_first_epoch(run) > 1)
        html(page, "<p class=\"note\">Where the run was resumed on another number of ranks, each "
                   "is given the mean time of the earlier ones.</p>");
}

static void put_phase_table(Html *page, const Run *run, Groups all) {
    html(page, "<table class=\"phases\"><thead><tr><th>Phase</th><th>Mean rank</th><th>Share</th>"
               "<th>Slowest</th></tr></thead><tbody>\n");
    for (Phase phase = PHASE_FORWARD; phase < PHASE_COUNT; phase++) {
        double mean = group_mean(all, 0, phase_seconds(run, phase));
        if (mean > 0)
            html(page,
                 "<tr><th><i class=\"key c%d\"></i>%s</th><td>%s</td><td>%.1f%%</td><td>%s</td>"
                 "</tr>\n",
                 PHASES[phase].colour, PHASES[phase].title, show_seconds(mean).text,
                 bar_percent(mean, group_seconds(run, all, 0)),
                 show_seconds(group_most(all, 0, phase_seconds(run, phase))).text);
    }
    html(page, "</tbody></table>");
}

static void put_time_lead(Html *page, const Run *run) {
    begin_lead(page, run);
    html(page, "Preparation took %s.", show_seconds(run_number(run, "preparation_seconds")).text);
    if (isfinite(run_number(run, "epoch_seconds")))
        html(page, " The median epoch took <b>%s</b>, without evaluation.",
             show_seconds(run_number(run, "epoch_seconds")).text);
    if (isfinite(run_number(run, "step_seconds")))
        html(page,
             " The %s sampled steps took %s each after the warm-up, with %s of sampling beside.",
             show_count(run_number(run, "steps")).text,
             show_seconds(run_number(run, "step_seconds")).text,
             show_seconds(run_number(run, "sampling_seconds")).text);
    if (isfinite(run_number(run, "cache_hit_rate")))
        html(page, " The GPU's cache had %s of the rows of features.",
             show_percent(run_number(run, "cache_hit_rate")).text);
    html(page, " The phases are totals of the whole run%s.</p>",
         run_fact(run, "peak_device_mb") != NULL ? ", by the GPU's clock" : "");
}

static void put_epoch_times(const Report *report) {
    if (!report_has_epochs(report))
        return;
    put_runs_legend(report);
    html(report->page, "<div class=\"charts\">");
    put_runs_chart(
        report,
        &(Chart){"Time per epoch", "on the slowest rank, without evaluation", .unit = UNIT_SECONDS},
        STEP_SECONDS);
    html(report->page, "</div>");
}

static bool has_phase_seconds(const Run *run) {
    bool has = true;
    for (Phase phase = PHASE_FORWARD; phase < PHASE_COUNT; phase++)
        has &= is_amounts(phase_seconds(run, phase), groups_of(run).ranks);
    return has;
}

static void put_time(const Report *report, const Run *run) {
    Groups groups = groups_of(run);
    if (run->last_finished != NULL)
        put_time_lead(report->page, run);
    if (!has_phase_seconds(run)) {
        put_missing(report, run, "time by phase and rank");
        return;
    }
    html(report->page, "<div class=\"halves\"><div>");
    put_phase_bars(report->page, run, groups);
    put_phase_table(report->page, run, all_in_one(groups));
    if (report->count == 1) {
        html(report->page, "</div><div>");
        put_epoch_times(report);
    }
    html(report->page, "</div></div>");
}

void report_time(const Report *report) {
    put_each_run(report, put_time);
    if (report->count > 1)
        html(report->page, "<p class=\"note\">Each run's bars have a scale of their own.</p>");
    if (report->count > 1 || !has_phase_seconds(report->runs))
        put_epoch_times(report);
}

/* Traffic */

static bool is_square(JsonValue rows, int64_t side) {
    bool good = side <= MOST_TRAFFIC_GROUPS && (int64_t)tree_child_count(rows) == side;
    for (int64_t row = 0; good && row < side; row++)
        good = is_amounts(tree_child(rows, row), side);
    return good;
}

static void put_pairs(Html *page, JsonValue rows, Groups groups) {
    double *values = NEW_ARRAY(double, groups.count *groups.count), total = 0;
    StringList labels = {0};
    for (int64_t from = 0; from < groups.count; from++) {
        ShortText label = group_label(groups, from);
        strings_append(&labels, label.text, strlen(label.text));
        for (int64_t to = 0; to < groups.count; to++)
            total += values[from * groups.count + to] =
                tree_number(tree_child(tree_child(rows, from), to));
    }
    if (total > 0)
        heat_map(page, &(HeatMap){(int)groups.count, values, &labels, "from rank", "to rank",
                                  show_bytes, MOST_WITH_NUMBERS, .shades_by_row = false});
    html(page, "<p class=\"note\">%s",
         total > 0
             ? "The map has the halo rows alone, since gradients are summed by all ranks together."
             : "These ranks sent each other no halo rows.");
    if (groups.size > 1)
        html(page, " A row or column is the sum of up to %d ranks.", (int)groups.size);
    html(page, "</p>");
    strings_free(&labels);
    free(values);
}

static void put_traffic(const Report *report, const Run *run) {
    Html *page = report->page;
    Groups groups = groups_of(run);
    JsonValue traffic = run_fact(run, "traffic"), rows = tree_member(traffic, "halo_bytes");
    groups.size =
        min_i64(max_i64(tree_integer(tree_member(traffic, "group_ranks")), 1), groups.ranks);
    groups.count = divide_up(groups.ranks, groups.size);
    if (run_number(run, "ranks") == 1 &&
        run_number(run, "halo_bytes") + run_number(run, "reduce_bytes") == 0) {
        html(page, "<p class=\"missing\">No traffic: the run had one rank.</p>");
        return;
    }
    if (run->last_finished != NULL) {
        begin_lead(page, run);
        html(page,
             "In all training steps, without evaluation, the ranks sent <b>%s</b> of halo rows and "
             "<b>%s</b> of gradients.</p>",
             show_bytes(run_number(run, "halo_bytes")).text,
             show_bytes(run_number(run, "reduce_bytes")).text);
    }
    if (!is_square(rows, groups.count)) {
        put_missing(report, run, "traffic by pair of ranks");
        return;
    }
    if (traffic_first_epoch(run) > 1)
        html(page,
             "<p class=\"lead\">What follows counts from epoch %s, where the run was resumed "
             "on these ranks.</p>",
             text_count(traffic_first_epoch(run)).text);
    put_pairs(page, rows, groups);
}

void report_traffic(const Report *report) {
    put_each_run(report, put_traffic);
}

/* Memory */

/* The bars of all runs and devices have one scale. */
static double most_megabytes(const Report *report) {
    double most = 0;
    for (const Run *run = report->runs; run < report->runs + report->count; run++) {
        JsonValue lists[] = {run_fact(run, "peak_rss_mb"), run_fact(run, "peak_device_mb")};
        for (int i = 0; i < COUNT_OF(lists); i++)
            for (size_t rank = 0; rank < tree_child_count(lists[i]); rank++)
                most = fmax(most, tree_number(tree_child(lists[i], rank)));
    }
    return most;
}

static void put_memory_bars(const Report *report, Groups groups, JsonValue megabytes,
                            const char *title, int colour) {
    Html *page = report->page;
    double most = most_megabytes(report);
    html(page,
         "<div><table class=\"bars ranks\"><thead><tr><th>Rank</th><th>%s</th><th>Peak</th></tr>"
         "</thead><tbody>\n",
         title);
    for (int64_t group = 0; group < groups.count; group++) {
        double peak = group_most(groups, group, megabytes);
        begin_bar(page, groups, group);
        html(page, "<i class=\"c%d\" style=\"width:%.1f%%\"></i></div></td><td>%s</td></tr>\n",
             colour, bar_percent(peak, most), show_bytes(1e6 * peak).text);
    }
    html(page, "</tbody></table></div>");
}

static void put_memory(const Report *report, const Run *run) {
    Html *page = report->page;
    Groups groups = groups_of(run);
    JsonValue host = run_fact(run, "peak_rss_mb"), device = run_fact(run, "peak_device_mb");
    if (!is_amounts(host, groups.ranks)) {
        put_missing(report, run, "peak memory");
        return;
    }
    html(page, "<p class=\"lead\">The largest rank had at most <b>%s</b> resident%s.",
         show_bytes(1e6 * group_most(all_in_one(groups), 0, host)).text,
         run_is_series(run) || run->searches ? ", over all the models of the last job" : "");
    if (groups.ranks > 1)
        html(page, " Rank 0 also does any importing and partitioning.");
    if (groups.size > 1)
        html(page, " A bar is the largest of up to %d ranks.", (int)groups.size);
    html(page, "</p><div class=\"halves\">");
    put_memory_bars(report, groups, host, "Resident on the host", 0);
    if (is_amounts(device, groups.ranks))
        put_memory_bars(report, groups, device, "Allocated on the GPU", 2);
    html(page, "</div>");
}

void report_memory(const Report *report) {
    put_each_run(report, put_memory);
}
