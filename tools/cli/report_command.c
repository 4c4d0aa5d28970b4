#include <string.h>
#include <strings.h>

#include "api/report/report.h"
#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/output.h"
#include "tools/cli/commands.h"
#include "train/run/folder/run_folder.h"

/* `runs` has room for all the arguments. */
static Status write_report(int argc, char **argv, const char **runs) {
    OutputOptions destination = {.path = REPORT_FILE_NAME};
    OptionValues set = {.group = &OUTPUT_OPTIONS, .values = &destination};
    int count = 0;
    TRY(options_parse_list(argc, argv, &set, 1, runs, &count));
    if (count == 0)
        return FAIL_INPUT("no run was given; name one or more folders that halograph train wrote");
    /* A browser goes by the name. */
    const char *ending = strrchr(destination.path, '.');
    if (ending == NULL || (strcasecmp(ending, ".html") != 0 && strcasecmp(ending, ".htm") != 0))
        return FAIL_INPUT(
            "%s: a report is a web page, so end its name in .html; a browser can print it to PDF",
            destination.path);
    Output *output = NULL;
    TRY(output_claim(&(OutputRequest){.path = destination.path,
                                      .force = destination.force,
                                      .is_ours = run_folder_is_report,
                                      .inputs = runs,
                                      .input_count = count},
                     &output));
    char *page = NULL;
    Status status = report_of_runs(runs, count, &page);
    if (status == STATUS_OK)
        status = file_write_text(output_draft_path(output), page);
    if (status == STATUS_OK)
        status = output_publish(output);
    if (status == STATUS_OK)
        log_result("wrote %s", destination.path);
    free(page);
    output_release(output);
    return status;
}

static Status run_report_command(int argc, char **argv) {
    const char **runs = NEW_ARRAY(const char *, argc);
    Status status = write_report(argc, argv, runs);
    free((void *)runs);
    return status;
}

const Command REPORT_COMMAND = {
    .name = "report",
    .summary = "Write a web page about one run, or compare several",
    .usage = "halograph report RUN... [-o FILE.html]",
    .example = "halograph report run\n"
               "halograph report run-gcn run-sage run-gat -o models.html",
    .groups = (const OptionGroup *const[]){&OUTPUT_OPTIONS, NULL},
    .run = run_report_command,
};
