#include "api/report/costs.h"

#include <math.h>
#include <stdio.h>

#include "base/numbers.h"

enum { MOST_BARS = 32 };

double run_number(const Run *run, const char *name) {
    return tree_number(run_fact(run, name));
}

int64_t traffic_first_epoch(const Run *run) {
    return tree_integer(tree_member(run_fact(run, "traffic"), "first_epoch"));
}

bool is_amounts(JsonValue list, int64_t length) {
    bool good = tree_is_array(list) && length > 0 && (int64_t)tree_child_count(list) == length;
    for (int64_t i = 0; good && i < length; i++)
        good = tree_number(tree_child(list, i)) >= 0 && tree_number(tree_child(list, i)) < 0x1p62;
    return good;
}

Groups groups_of(const Run *run) {
    int64_t ranks = min_i64(max_i64(tree_integer(run_fact(run, "ranks")), 1), INT32_MAX);
    int64_t size = divide_up(ranks, MOST_BARS);
    return (Groups){ranks, size, divide_up(ranks, size)};
}

static int64_t group_end(Groups groups, int64_t group) {
    return min_i64((group + 1) * groups.size, groups.ranks);
}

ShortText group_label(Groups groups, int64_t group) {
    ShortText label;
    int first = (int)(group * groups.size), last = (int)group_end(groups, group) - 1;
    (void)snprintf(label.text, sizeof label.text, first < last ? "%d–%d" : "%d", first, last);
    return label;
}

double group_mean(Groups groups, int64_t group, JsonValue list) {
    double sum = 0;
    for (int64_t rank = group * groups.size; rank < group_end(groups, group); rank++)
        sum += tree_number(tree_child(list, rank));
    return sum / (double)(group_end(groups, group) - group * groups.size);
}

double group_most(Groups groups, int64_t group, JsonValue list) {
    double most = 0;
    for (int64_t rank = group * groups.size; rank < group_end(groups, group); rank++)
        most = fmax(most, tree_number(tree_child(list, rank)));
    return most;
}

Groups all_in_one(Groups groups) {
    return (Groups){groups.ranks, groups.ranks, 1};
}

void begin_lead(Html *page, const Run *run) {
    html(page, "<p class=\"lead\">");
    if (run->has_seeds)
        html(page, "Of seed %s alone. ", text_count(run->last_finished->seed).text);
}

void begin_bar(Html *page, Groups groups, int64_t group) {
    html(page, "<tr><th>%s</th><td class=\"wide\"><div class=\"stack\">",
         group_label(groups, group).text);
}
