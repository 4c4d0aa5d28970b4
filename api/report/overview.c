/* The top of the page: which runs these are, on which data, and what a reader must beware of. */
#include "api/report/sections.h"

#include <math.h>

static const char *option_text(const Run *run, const char *name) {
    return tree_text(tree_member(run->options, name));
}

static ShortText count_of(JsonValue value) {
    return show_count(tree_number(value));
}

static void put_data(Html *page, const Run *run) {
    html(page, "<bdi class=\"name\">%s</bdi>", run_input(run));
    put_split_list(page, run);
    if (run_fact(run, "data") != NULL)
        html(page, ": %s nodes, %s edges, %s %s", count_of(run_data(run, "nodes")).text,
             count_of(run_data(run, "edges")).text, count_of(run_data(run, "classes")).text,
             run_task(run)->outputs_phrase);
    if (run->fingerprint.text[0] != '\0')
        html(page, " <code title=\"the fingerprint of the data\">%s</code>", run->fingerprint.text);
}

static bool has_winner(const Run *run) {
    return tree_member(run->marker, "request") != NULL && !run->has_splits;
}

static void put_model(Html *page, const Run *run) {
    if (run->searches && !has_winner(run)) {
        html(page, run->has_splits ? "chosen for each split by a search"
                                   : "yet to be chosen by a search");
        return;
    }
    html(page, "%s; layers %s, width %s; ", option_text(run, "model"), option_text(run, "layers"),
         option_text(run, "hidden"));
    if (tree_is_string(tree_member(run->options, "fanouts")))
        html(page, "sampled, with fanouts %s and batches of %s", option_text(run, "fanouts"),
             count_of(tree_member(run->options, "batch_size")).text);
    else
        html(page, "full-batch");
    if (run->searches)
        html(page, "; the winner of a search");
}

static void put_progress(Html *page, const Run *run) {
    ShortText asked = count_of(tree_member(run->options, "epochs"));
    int64_t splits = 0;
    for (int64_t i = 0; i < run->split_count; i++)
        splits += run->splits[i].summary != NULL;
    if (run->summary == NULL && run->has_splits)
        html(page, "unfinished: %s split%s done", text_count(splits).text, splits == 1 ? "" : "s");
    else if (run->has_splits)
        html(page, "splits: %s; seeds: %s each",
             text_count((int64_t)tree_child_count(tree_member(run->summary, "splits"))).text,
             option_text(run, "runs"));
    else if (run->summary == NULL && run->searches && !has_winner(run))
        html(page, "unfinished: the search has not ended");
    else if (run->summary == NULL && run->has_seeds)
        html(page, "unfinished: %s of %s seeds done", text_count(run->finished_count).text,
             option_text(run, "runs"));
    else if (run->summary == NULL)
        html(page, "unfinished: %s of %s epochs done",
             text_count(run->trainings->curves.epochs).text, asked.text);
    else if (run->has_seeds)
        html(page, "seeds: %s; epochs: %s%s each", option_text(run, "runs"),
             tree_integer(tree_member(run->options, "patience")) > 0 ? "up to " : "", asked.text);
    else if (tree_integer(run_fact(run, "epochs")) <
             tree_integer(tree_member(run->options, "epochs")))
        html(page, "stopped early by its patience, after %s of %s epochs",
             count_of(run_fact(run, "epochs")).text, asked.text);
    else
        html(page, "%s epoch%s", asked.text, tree_integer(run_fact(run, "epochs")) == 1 ? "" : "s");
}

static void put_machine(Html *page, const Run *run) {
    int64_t ranks = tree_integer(run_fact(run, "ranks"));
    html(page, "%s rank%s of %s thread%s, %s (%s), %s", tree_text(run_fact(run, "ranks")),
         ranks == 1 ? "" : "s", tree_text(run_fact(run, "threads")),
         tree_integer(run_fact(run, "threads")) == 1 ? "" : "s", tree_text(run_fact(run, "device")),
         tree_text(run_fact(run, "kernels")), option_text(run, "precision"));
    if (ranks > 1)
        html(page, ", over %s", tree_text(run_fact(run, "transport")));
}

static void put_facts(const Report *report, const Run *run) {
    Html *page = report->page;
    html(page, "<dl class=\"facts\"><dt>Data</dt><dd>");
    put_data(page, run);
    html(page, "</dd><dt>Model</dt><dd>");
    put_model(page, run);
    html(page, "</dd><dt>Training</dt><dd>");
    put_progress(page, run);
    html(page, "; halograph %s</dd>", tree_text(tree_member(run->marker, "version")));
    if (run->last_finished != NULL) {
        html(page, "<dt>Machine</dt><dd>");
        put_machine(page, run);
        html(page, "</dd>");
    }
    html(page, "</dl>\n");
}

static void warn(const Report *report, const Run *run, const char *text) {
    html(report->page, "<p class=\"warning\">");
    put_badge(report, run);
    html(report->page, "%s</p>\n", text);
}

static void warn_of_data(const Report *report) {
    const Run *known = NULL, *end = report->runs + report->total;
    bool differ = false;
    for (const Run *run = report->runs; run < end; run++) {
        if (run->fingerprint.text[0] == '\0')
            continue;
        known = known != NULL ? known : run;
        differ |= !run_shares_data(known, run);
    }
    if (differ)
        html(report->page,
             "<p class=\"warning\"><b>These runs have different data</b>: their graphs, features, "
             "labels or splits differ, so their scores do not say which model is better.</p>\n");
    for (const Run *run = report->runs; run < report->runs + report->count && report->count > 1;
         run++)
        if (run->fingerprint.text[0] == '\0')
            warn(report, run, "Nothing in the folder says yet whether this run has the same data.");
}

static void warn_of_run(const Report *report, const Run *run) {
    if (run->summary == NULL)
        warn(report, run,
             "This run has not finished: it is still running, was stopped, or has failed. The page "
             "shows what it has written so far.");
    else if (tree_number(tree_member(run->options, "epochs")) == 0)
        warn(report, run,
             "This run took no training step. Its scores are those of the initial model.");
    if (tree_is_true(tree_member(run->summary, "diverged")))
        warn(report, run,
             "Training diverged: the loss ended far above where it began. The scores are those of "
             "the selected model, from before that. A lower learning rate may give a better one.");
    if (tree_is_string(tree_member(run->options, "eval_fanouts")))
        warn(report, run,
             "Evaluation sampled its neighbours too, so this run's scores are estimates.");
    for (int64_t i = 0; i < run->faults.count; i++)
        warn(report, run, strings_at(&run->faults, i));
}

void report_warnings(const Report *report) {
    warn_of_data(report);
    for (int i = 0; i < report->count; i++)
        warn_of_run(report, &report->runs[i]);
}

void report_facts(const Report *report) {
    put_each_run(report, put_facts);
}
