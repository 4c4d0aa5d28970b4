#include "api/report/report.h"

#include "api/report/sections.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/run/folder/run_folder.h"

static const struct {
    const char *id, *title;
    void (*put)(const Report *report);
    bool (*applies)(const Report *report); /* NULL for always */
} SECTIONS[] = {
    {"scores", "Scores", report_scores, NULL},
    {"trials", "Trials", report_trials, report_has_trials},
    {"curves", "Curves", report_curves, NULL},
    {"roc", "ROC and precision-recall", report_roc, report_has_roc},
    {"classes", "Classes", report_classes, report_has_classes},
    {"confusion", "Confusion", report_confusion, report_has_classes},
    {"targets", "Targets", report_targets, report_has_targets},
    {"residuals", "Residuals", report_residuals, report_has_targets},
    {"time", "Time", report_time, NULL},
    {"traffic", "Traffic", report_traffic, NULL},
    {"memory", "Memory", report_memory, NULL},
    {"options", "Options", report_options, NULL},
};

static bool has_section(const Report *report, int index) {
    return SECTIONS[index].applies == NULL || SECTIONS[index].applies(report);
}

static void put_title(const Report *report) {
    if (report->count == 1)
        html(report->page, "%s", report->runs->path);
    else
        html(report->page, "%s runs compared", text_count(report->total).text);
}

static void put_page(const Report *report) {
    Html *page = report->page;
    html(page, REPORT_OPENING
         "<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
         "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
         "'unsafe-inline'\">\n"
         "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>");
    put_title(report);
    html(page, " · halograph</title>\n");
    report_style(page);
    html(page, "</head><body><header><p class=\"kicker\">halograph report</p><h1><bdi>");
    put_title(report);
    html(page, "</bdi></h1>\n");
    report_warnings(report);
    if (report->count > 1) {
        html(page, "<section id=\"ranking\">");
        report_ranking(report);
        html(page, "</section>\n");
    }
    report_facts(report);
    report_differing_options(report);
    html(page, "<nav>");
    for (int i = 0; i < COUNT_OF(SECTIONS); i++)
        if (has_section(report, i))
            html(page, "<a href=\"#%s\">%s</a> ", SECTIONS[i].id, SECTIONS[i].title);
    html(page, "</nav></header><main>\n");
    for (int i = 0; i < COUNT_OF(SECTIONS); i++) {
        if (!has_section(report, i))
            continue;
        html(page, "<section id=\"%s\"><h2>%s</h2>\n", SECTIONS[i].id, SECTIONS[i].title);
        SECTIONS[i].put(report);
        html(page, "</section>\n");
    }
    html(page, "</main><footer>Written by halograph " HALOGRAPH_VERSION
               ". A dash stands for a figure that is not defined, or was not recorded."
               "</footer></body></html>\n");
}

static Status render(const char *const *paths, int count, const char *summary, char **text) {
    Run *runs = NEW_ZEROED(Run, count);
    Status status = STATUS_OK;
    for (int i = 0; i < count && status == STATUS_OK; i++)
        status = run_read(paths[i], summary, &runs[i]);
    Html page = {0};
    if (status == STATUS_OK) {
        Report report = {&page, runs, (int)min_i64(count, MOST_DETAILED_RUNS), count};
        runs_rank(runs, count);
        for (int i = 0; i < report.count; i++)
            run_read_details(&runs[i]);
        put_page(&report);
    }
    *text = page.text;
    for (int i = 0; i < count; i++) {
        for (int64_t fault = 0; status == STATUS_OK && fault < runs[i].faults.count; fault++)
            log_notice("%s", strings_at(&runs[i].faults, fault));
        run_free(&runs[i]);
    }
    free(runs);
    return status;
}

Status report_of_runs(const char *const *paths, int count, char **text) {
    return render(paths, count, NULL, text);
}

Status report_of_finishing_run(const char *path, const char *summary, char **text) {
    return render(&path, 1, summary, text);
}
