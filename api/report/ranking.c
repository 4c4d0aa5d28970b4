/* All the runs of a comparison, ranked by a validation score among those that have the same data.
 */
#include "api/report/sections.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

/* An unfinished run may have no fingerprint yet, and then goes by the name of its input. */
static bool belongs_with(const Run *run, const Run *other) {
    bool are_known = run->fingerprint.text[0] != '\0' && other->fingerprint.text[0] != '\0';
    return are_known ? run_shares_data(run, other) : strcmp(run_input(run), run_input(other)) == 0;
}

/* Those with a fingerprint come first, so that one without cannot join two kinds of data. */
static void find_groups(Run *runs, int count) {
    int *firsts = NEW_ARRAY(int, count), groups = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < count; i++) {
            if ((runs[i].fingerprint.text[0] == '\0') != pass)
                continue;
            int at = 0;
            while (at < groups && !belongs_with(&runs[i], &runs[firsts[at]]))
                at++;
            if (at == groups)
                firsts[groups++] = i;
            runs[i].standing = (Standing){.given = i, .group = firsts[at]};
        }
    }
    free(firsts);
}

/* Higher is better. */
static double merit_of(const Run *run) {
    return score_merit(run_scores(run, SPLIT_VAL), run->standing.metric);
}

static int by_merit(const void *left, const void *right) {
    const Run *a = *(const Run *const *)left, *b = *(const Run *const *)right;
    if (a->standing.group != b->standing.group)
        return a->standing.group - b->standing.group;
    if (merit_of(a) != merit_of(b))
        return merit_of(a) > merit_of(b) ? -1 : 1;
    return a->standing.given - b->standing.given;
}

/* By group, and the best of each first. The caller frees the list. */
static const Run **in_order(const Run *runs, int count) {
    const Run **order = NEW_ARRAY(const Run *, count);
    for (int i = 0; i < count; i++)
        order[i] = &runs[i];
    qsort((void *)order, (size_t)count, sizeof(const Run *), by_merit);
    return order;
}

static int group_size(const Run *const *order, int left) {
    int size = 1;
    while (size < left && order[size]->standing.group == order[0]->standing.group)
        size++;
    return size;
}

/* The metric by which most runs were selected, and of several the one that most runs have. */
static Metric common_metric(const Run *const *group, int size) {
    int scored[METRIC_COUNT] = {0}, selected[METRIC_COUNT] = {0};
    Metric best = run_select(group[0]);
    for (int i = 0; i < size; i++) {
        selected[run_select(group[i])] += group[i]->summary != NULL;
        for (Metric metric = METRIC_LOSS; metric < METRIC_COUNT; metric++)
            scored[metric] += isfinite(score_in(run_scores(group[i], SPLIT_VAL), metric)) != 0;
    }
    for (Metric metric = METRIC_LOSS; metric < METRIC_COUNT; metric++)
        if (selected[metric] > selected[best] ||
            (selected[metric] == selected[best] && scored[metric] > scored[best]))
            best = metric;
    return best;
}

static int by_rank(const void *left, const void *right) {
    const Standing *a = &((const Run *)left)->standing, *b = &((const Run *)right)->standing;
    if (a->rank != b->rank)
        return b->rank == 0 || (a->rank != 0 && a->rank < b->rank) ? -1 : 1;
    return a->given - b->given;
}

void runs_rank(Run *runs, int count) {
    find_groups(runs, count);
    const Run **order = in_order(runs, count);
    for (int first = 0, size = 0; first < count; first += size) {
        size = group_size(order + first, count - first);
        Metric metric = common_metric(order + first, size);
        for (int i = first; i < first + size; i++)
            runs[order[i] - runs].standing.metric = metric;
        qsort((void *)(order + first), (size_t)size, sizeof(const Run *), by_merit);
        for (int i = first; i < first + size && isfinite(merit_of(order[i])); i++) {
            bool ties = i > first && merit_of(order[i]) == merit_of(order[i - 1]);
            runs[order[i] - runs].standing.rank =
                ties ? order[i - 1]->standing.rank : i - first + 1;
        }
    }
    free((void *)order);
    if (count > MOST_DETAILED_RUNS)
        qsort(runs, (size_t)count, sizeof *runs, by_rank);
}

/* The table */

typedef struct {
    const Report *report;
    const Run *const *runs;
    Metric metric;
    bool has_rival[RIVAL_COUNT];
    StringList keys; /* of the options that differ */
} Table;

static void put_heading(const void *context) {
    const Table *table = context;
    html(table->report->page,
         "<th>Rank</th><th class=\"text\">Run</th><th>Validation</th><th>Test</th>");
    for (Rival rival = 0; rival < RIVAL_COUNT; rival++)
        if (table->has_rival[rival])
            html(table->report->page, "<th>%s</th>", RIVALS[rival].heading);
}

static void put_row(const void *context, int64_t index) {
    const Table *table = context;
    const Run *run = table->runs[index];
    Html *page = table->report->page;
    html(page, "<th>%s</th><th class=\"text\">",
         show_count(run->standing.rank > 0 ? run->standing.rank : (double)NAN).text);
    put_run_name(table->report, run);
    if (run->summary == NULL || tree_is_true(tree_member(run->summary, "diverged")))
        html(page, " <small>(%s)</small>", run->summary == NULL ? "not finished" : "diverged");
    html(page, "<p class=\"command\">");
    put_chosen_options(page, run, &table->keys);
    html(page, "</p></th>");
    for (Split split = SPLIT_VAL; split <= SPLIT_TEST; split++)
        put_score_cell(page, run_scores(run, split), run_deviations(run, split), table->metric);
    for (Rival rival = 0; rival < RIVAL_COUNT; rival++)
        if (table->has_rival[rival])
            put_rival_cell(page, run->summary, rival, table->metric);
}

static void put_group(const Report *report, const Run *const *runs, int count) {
    Table table = {report, runs, runs[0]->standing.metric,
                   .keys = differing_option_keys(runs, count)};
    for (int i = 0; i < count; i++)
        for (Rival rival = 0; rival < RIVAL_COUNT; rival++)
            table.has_rival[rival] |= tree_is_object(rival_scores(runs[i]->summary, rival));
    html(report->page, "<p class=\"lead\"><b>%s</b> of %s run%s on <bdi>%s</bdi>",
         METRICS[table.metric].title, text_count(count).text, count > 1 ? "s" : "",
         run_input(runs[0]));
    put_split_list(report->page, runs[0]);
    if (count < report->total && runs[0]->fingerprint.text[0] != '\0')
        html(report->page, " <code>%s</code>", runs[0]->fingerprint.text);
    html(report->page, "</p>");
    put_long_table(report->page, &(LongTable){"runs", count, put_heading, put_row, &table});
    strings_free(&table.keys);
}

void report_ranking(const Report *report) {
    const Run **order = in_order(report->runs, report->total);
    for (int first = 0, size = 0; first < report->total; first += size) {
        size = group_size(order + first, report->total - first);
        put_group(report, order + first, size);
    }
    free((void *)order);
    html(report->page,
         "<p class=\"note\">Only the validation score decides the rank. Under each run are the "
         "options that set it apart, less those at their defaults. " RIVALS_NOTE "</p>");
    if (report->count < report->total)
        html(report->page,
             "<p class=\"lead\">The rest of this page is about the %d leading runs, which have a "
             "letter.</p>",
             report->count);
}
