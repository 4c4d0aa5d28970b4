/* ROC and precision-recall curves. One run shows its splits, and a comparison one split of each
 * run. */
#include "api/report/sections.h"

#include "base/numbers.h"

static const Chart CHARTS[RANKING_KIND_COUNT] = {
    [RANKING_ROC] = {"ROC", "true against false positive rate", UNIT_SHARE,
                     ACROSS_FALSE_POSITIVE_RATE},
    [RANKING_PRECISION] = {"Precision-recall", "precision against recall", UNIT_SHARE,
                           ACROSS_RECALL},
};

static bool run_has(const Run *run, Split split) {
    return run_has_curve(run, ranking_curve(split, RANKING_ROC));
}

static bool any_has(const Report *report, Split split) {
    return report_has_curve(report, ranking_curve(split, RANKING_ROC));
}

bool report_has_roc(const Report *report) {
    return any_has(report, SPLIT_VAL) || any_has(report, SPLIT_TEST);
}

/* Of the splits from `first` to `last`. */
static void put_chart(const Report *report, Split first, Split last, RankingKind kind) {
    ChartLine lines[1 + 2 * MOST_DETAILED_RUNS * MOST_DRAWN_MODELS];
    /* A guess has the precision that any model ends with: the share of the positives. */
    Point ends[] = {{0, 0}, {1, 1}};
    Curve chance = {ends, .count = COUNT_OF(ends)};
    int count = 0;
    lines[count++] = (ChartLine){&chance, LOOK_REFERENCE, .is_thin = true, .form = FORM_LINE};
    for (const Run *run = report->runs; run < report->runs + report->count; run++) {
        for (Split split = first; split <= last; split++) {
            int look = report->count > 1 ? (int)(run - report->runs) : (int)(split - SPLIT_TRAIN);
            for (int64_t i = 0; i < drawn_count(run); i++) {
                const Curve *curve = &run->trainings[i].curves.of[ranking_curve(split, kind)];
                lines[count++] =
                    (ChartLine){curve, look, run->training_count > 1, .form = FORM_LINE};
                if (kind == RANKING_PRECISION && curve->count > 0 && run == report->runs)
                    ends[0].y = ends[1].y = curve->points[curve->count - 1].y;
            }
        }
    }
    bool has_chance = kind == RANKING_ROC || ends[0].y == ends[1].y;
    for (int i = 1; kind == RANKING_PRECISION && i < report->count; i++)
        has_chance &= run_shares_data(report->runs, &report->runs[i]);
    line_chart(report->page, &CHARTS[kind], lines + !has_chance, count - !has_chance);
}

void report_roc(const Report *report) {
    Html *page = report->page;
    Split last = any_has(report, SPLIT_TEST) ? SPLIT_TEST : SPLIT_VAL;
    Split first = report->count > 1 ? last : SPLIT_VAL;
    if (report->count > 1) {
        html(page, "<p class=\"lead\">On the %s nodes.</p>", split_title(last));
        put_runs_legend(report);
    } else {
        html(page, "<p class=\"legend\">");
        for (Split split = first; split <= last; split++)
            if (any_has(report, split))
                put_split_key(page, split);
        html(page, "</p>");
    }
    html(page, "<div class=\"halves\">");
    for (RankingKind kind = 0; kind < RANKING_KIND_COUNT; kind++)
        put_chart(report, first, last, kind);
    html(page, "</div>");
    for (const Run *run = report->runs; run < report->runs + report->count; run++) {
        if (run_has(run, last))
            continue;
        html(page, "<p class=\"note\">");
        put_badge(report, run);
        html(page, "has no such curves on record.</p>");
    }
    html(page, "<p class=\"note\">Each point is one threshold. With two classes the curves are "
               "those of the second, and otherwise of all pairs of a node and a class together. "
               "The dashed line is what guessing gives.</p>");
}
