/* Which rank sent how much to which. */
#include "api/report/costs.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "train/engine/rank_traffic.h"

enum { MOST_WITH_NUMBERS = 8 };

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
