#include "train/run/verdict.h"

#include <math.h>
#include <stdlib.h>

#include "base/log.h"
#include "train/run/summary.h"

Metric verdict_metric(JsonValue summary) {
    Metric select = summary_select(summary);
    return select == METRIC_LOSS ? METRIC_MICRO_F1 : select;
}

/* As it is shown, so that scores which look equal are equal. NaN where there is none. */
static double percent_of(JsonValue scores, Metric metric) {
    JsonValue value = scores_member(scores, metric);
    return tree_is_number(value) ? round(1000 * tree_number(value)) / 10 : NAN;
}

StringList verdict_of(JsonValue summary) {
    JsonValue mean = tree_member(summary, "mean");
    Metric metric = verdict_metric(summary);
    double own = percent_of(tree_member(mean != NULL ? mean : summary, "test"), metric);
    double constant = percent_of(tree_member(summary, "baseline"), metric);
    double flat = percent_of(tree_member(summary, "without_graph"), metric);
    StringList sentences = {0};
    if (isnan(own) || isnan(constant))
        return sentences;
    char *rival = isnan(flat) ? text_copy("")
                              : text_format(" and %.1f%% for the model without the graph", flat);
    strings_adopt(
        &sentences,
        text_format("The %stest %s is %.1f%%, against %.1f%% for the best constant answer%s.",
                    mean != NULL ? "mean " : "", METRICS[metric].phrase, own, constant, rival));
    free(rival);
    if (own <= constant)
        strings_adopt(&sentences,
                      text_copy("The model is no better than giving every node the same answer."));
    if (isnan(flat))
        return sentences;
    if (tree_is_false(tree_member(tree_member(summary, "search"), "uses_graph")))
        strings_adopt(&sentences, text_copy("The graph does not help here: the best model on the "
                                            "validation nodes is one without it."));
    else if (own <= flat)
        strings_adopt(&sentences, text_copy("The graph does not help here: the model is no better "
                                            "than the one without it."));
    return sentences;
}

void verdict_print(JsonValue summary) {
    StringList sentences = verdict_of(summary);
    for (int64_t i = 0; i < sentences.count; i++)
        log_result("%s", strings_at(&sentences, i));
    strings_free(&sentences);
}
