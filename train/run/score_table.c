#include "train/run/score_table.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/numbers.h"

typedef struct {
    char text[512];
} Line;

static PRINTF_LIKE(2, 3) void append(Line *line, const char *format, ...) {
    size_t used = strlen(line->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line->text + used, sizeof line->text - used, format, arguments);
    va_end(arguments);
}

void score_table_print_epoch(int64_t epoch, const Scores scores[SPLIT_COUNT], bool with_heading) {
    Line heading = {"epoch"}, line = {""};
    append(&line, "%5lld", (long long)epoch);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        const Scores *of = &scores[split];
        append(&heading, "  %5s loss", split_name(split));
        if (of->nodes > 0)
            append(&line, "  %#10.4g", of->values[METRIC_LOSS]);
        else
            append(&line, "  %10s", "-");
        for (Metric metric = METRIC_ACCURACY; metric < METRIC_COUNT; metric++) {
            if (!(of->reported & METRIC_BIT(metric)))
                continue;
            int width = METRICS[metric].is_percent ? 5 : 9;
            append(&heading, " %*s", width, METRICS[metric].brief);
            if (of->nodes == 0 || isnan(of->values[metric]))
                append(&line, " %*s", width, "-");
            else if (METRICS[metric].is_percent)
                append(&line, " %5.1f", 100 * of->values[metric]);
            else
                append(&line, " %*s", width, metric_text(metric, of->values[metric]).text);
        }
    }
    if (with_heading)
        log_info("%s", heading.text);
    log_info("%s", line.text);
}

static Line cell_of(Metric metric, double value, double deviation) {
    Line cell = {""};
    if (isnan(value))
        return (Line){"-"};
    append(&cell, "%s", metric_text(metric, value).text);
    if (!isnan(deviation))
        append(&cell, " +- %s", metric_deviation_text(metric, value, deviation).text);
    return cell;
}

void score_table_print(const Scores scores[SPLIT_COUNT], const Scores *deviations) {
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        const Scores *of = &scores[split];
        Line heading = {""}, line = {""};
        append(&heading, "  %-6s %12s", "", "nodes");
        append(&line, "  %-6s %12s", split_name(split), text_count(of->nodes).text);
        for (Metric metric = METRIC_LOSS; metric < METRIC_COUNT; metric++) {
            if (!(of->reported & METRIC_BIT(metric)))
                continue;
            int width = (int)max_i64(deviations != NULL ? 17 : 9,
                                     (int64_t)strlen(METRICS[metric].heading) + 1);
            double deviation = deviations != NULL ? deviations[split].values[metric] : NAN;
            append(&heading, " %*s", width, METRICS[metric].heading);
            append(&line, " %*s", width, cell_of(metric, of->values[metric], deviation).text);
        }
        if (split == SPLIT_TRAIN)
            log_result("%s", heading.text);
        if (of->nodes > 0)
            log_result("%s", line.text);
    }
}
