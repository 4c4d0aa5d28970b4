#include "api/report/report.h"

#include "api/report/sections.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/run/folder/run_folder.h"

static const struct {
    const char *id, *title;
    void (*put)(const Report *report);
} SECTIONS[] = {
    {"scores", "Scores", report_scores},    {"curves", "Curves", report_curves},
    {"classes", "Classes", report_classes}, {"confusion", "Confusion", report_confusion},
    {"time", "Time", report_time},          {"traffic", "Traffic", report_traffic},
    {"memory", "Memory", report_memory},    {"options", "Options", report_options},
};

static void put_title(const Report *report) {
    if (report->count == 1)
        html(report->page, "%s", report->runs->path);
    else
        html(report->page, "%d runs compared", report->count);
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
    report_overview(report);
    report_differing_options(report);
    html(page, "<nav>");
    for (int i = 0; i < COUNT_OF(SECTIONS); i++)
        html(page, "<a href=\"#%s\">%s</a> ", SECTIONS[i].id, SECTIONS[i].title);
    html(page, "</nav></header><main>\n");
    for (int i = 0; i < COUNT_OF(SECTIONS); i++) {
        html(page, "<section id=\"%s\"><h2>%s</h2>\n", SECTIONS[i].id, SECTIONS[i].title);
        SECTIONS[i].put(report);
        html(page, "</section>\n");
    }
    html(page, "</main><footer>Written by halograph " HALOGRAPH_VERSION
               ". A dash stands for a figure that is not defined, or was not recorded."
               "</footer></body></html>\n");
}

static Status render(const char *const *paths, int count, const char *summary, char **text) {
    if (count > MOST_RUNS)
        return FAIL_INPUT("%d runs were given, and a report can tell %d apart; compare fewer at a "
                          "time",
                          count, MOST_RUNS);
    Run *runs = NEW_ZEROED(Run, count);
    Status status = STATUS_OK;
    for (int i = 0; i < count && status == STATUS_OK; i++)
        status = run_read(paths[i], summary, &runs[i]);
    Html page = {0};
    if (status == STATUS_OK)
        put_page(&(Report){&page, runs, count});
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
