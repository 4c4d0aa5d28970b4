/* Where the time went: by phase and rank, and by epoch. */
#include "api/report/costs.h"

#include <math.h>

#include "train/engine/phases.h"

static const char *const PHASE_TITLES[PHASE_COUNT] = {
    [PHASE_FORWARD] = "forward",
    [PHASE_LOSS] = "loss",
    [PHASE_BACKWARD] = "backward",
    [PHASE_HALO_WAIT] = "waiting for halo rows",
    [PHASE_ALL_REDUCE] = "waiting for gradient sums",
    [PHASE_OPTIMIZER] = "optimizer",
    [PHASE_EVALUATION] = "evaluation",
};
static const int PHASE_COLOURS[PHASE_COUNT] = {
    [PHASE_FORWARD] = 0,
    [PHASE_LOSS] = 3,
    [PHASE_BACKWARD] = 5,
    [PHASE_HALO_WAIT] = 1,
    [PHASE_ALL_REDUCE] = 4,
    [PHASE_OPTIMIZER] = 2,
    [PHASE_EVALUATION] = LOOK_GREY,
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
                 PHASE_COLOURS[phase], bar_percent(seconds, longest), PHASE_TITLES[phase],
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
                 PHASE_COLOURS[phase], PHASE_TITLES[phase], show_seconds(mean).text,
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
        report, &(Chart){"Time per epoch", "on the slowest rank, without evaluation", UNIT_SECONDS},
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
