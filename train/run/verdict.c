#include "train/run/verdict.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "train/run/summary.h"

Metric verdict_metric(JsonValue summary) {
    Metric select = summary_select(summary);
    if (select != METRIC_LOSS)
        return select;
    return scores_member(tree_member(summary, "baseline"), METRIC_R2) != NULL ? METRIC_R2
                                                                              : METRIC_MICRO_F1;
}

typedef struct {
    ShortText text;
    double merit; /* higher is better, and NaN where there is no score */
} Shown;

/* The merit follows from the text, so that scores which look equal are equal. */
static Shown show(JsonValue scores, Metric metric) {
    JsonValue value = scores_member(scores, metric);
    if (!tree_is_number(value))
        return (Shown){.merit = NAN};
    Shown shown = {.text = metric_text(metric, tree_number(value))};
    if (METRICS[metric].is_percent)
        (void)snprintf(shown.text.text, sizeof shown.text.text, "%.1f%%",
                       round(1000 * tree_number(value)) / 10);
    shown.merit = (METRICS[metric].is_error ? -1 : 1) * strtod(shown.text.text, NULL);
    return shown;
}

StringList verdict_of(JsonValue summary) {
    JsonValue mean = tree_member(summary, "mean");
    Metric metric = verdict_metric(summary);
    Shown own = show(tree_member(mean != NULL ? mean : summary, "test"), metric);
    Shown constant = show(tree_member(summary, "baseline"), metric);
    Shown flat = show(tree_member(summary, "without_graph"), metric);
    StringList sentences = {0};
    if (isnan(own.merit) || isnan(constant.merit))
        return sentences;
    char *rival = isnan(flat.merit)
                      ? text_copy("")
                      : text_format(" and %s for the model without the graph", flat.text.text);
    strings_adopt(&sentences,
                  text_format("The %stest %s is %s, against %s for the best constant answer%s.",
                              mean != NULL ? "mean " : "", METRICS[metric].phrase, own.text.text,
                              constant.text.text, rival));
    free(rival);
    if (own.merit <= constant.merit)
        strings_adopt(&sentences,
                      text_copy("The model is no better than giving every node the same answer."));
    if (isnan(flat.merit))
        return sentences;
    if (tree_is_false(tree_member(tree_member(summary, "search"), "uses_graph")))
        strings_adopt(&sentences, text_copy("The graph does not help here: the best model on the "
                                            "validation nodes is one without it."));
    else if (own.merit <= flat.merit)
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
