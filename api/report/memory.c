/* Each rank's peak memory. */
#include "api/report/costs.h"

#include <math.h>

#include "base/numbers.h"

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
         run->has_seeds ? ", over the seeds of the last job" : "");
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
