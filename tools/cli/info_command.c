#include "api/job/run_report.h"
#include "base/files.h"
#include "base/log.h"
#include "base/numbers.h"
#include "data/dataset/dataset_report.h"
#include "data/parts/parts_report.h"
#include "tools/cli/commands.h"
#include "train/comm/cores.h"

static const Option OPTIONS[] = {{"json", OPTION_FLAG, .help = "print one JSON object"}};
/* Fills one bool. */
static const OptionGroup INFO_OPTIONS = {"Info", OPTIONS, COUNT_OF(OPTIONS)};

/* Each describe function adds to the open object `json`, or prints lines where that is NULL. */

static Status describe_dataset(const char *path, Json *json) {
    Dataset dataset = {0};
    Status status = dataset_open(path, &dataset);
    if (status == STATUS_OK && json)
        dataset_report_json(&dataset, json);
    else if (status == STATUS_OK)
        dataset_report(&dataset);
    else if (status == STATUS_BAD_INPUT && !dataset_is_file(path))
        error_set_remedy("'halograph import' makes a dataset from other formats");
    dataset_free(&dataset);
    return status;
}

static Status describe_parts(const char *path, Json *json) {
    PartSet set;
    TRY(parts_open(path, &set));
    Status status = parts_check_files(&set);
    if (status == STATUS_OK && json)
        parts_report_json(&set, json);
    else if (status == STATUS_OK)
        parts_report(&set);
    parts_close(&set);
    return status;
}

static Status print_as(const char *kind, Status (*describe)(const char *path, Json *json),
                       const char *path, bool as_json) {
    if (!as_json)
        return describe(path, NULL);
    Json *json = json_new(true);
    json_begin_object(json, NULL);
    json_string(json, "kind", kind);
    Status status = describe(path, json);
    json_end_object(json);
    if (status == STATUS_OK)
        log_json(json_text(json));
    json_free(json);
    return status;
}

static Status run_info(int argc, char **argv) {
    bool as_json = false;
    OptionValues set = {.group = &INFO_OPTIONS, .values = &as_json};
    const char *path = NULL;
    TRY(options_parse(argc, argv, &set, 1, &path));
    if (!path)
        return FAIL_INPUT("no path was given; name a dataset, a partition set or a run");
    cores_claim_quietly();
    if (!path_exists(path))
        return FAIL_INPUT("%s does not exist; check the path", path);
    if (!path_is_folder(path))
        return print_as("dataset", describe_dataset, path, as_json);
    if (parts_is_set(path))
        return print_as("partition_set", describe_parts, path, as_json);
    if (run_report_applies(path))
        return print_as("run", run_report, path, as_json);
    return FAIL_INPUT("the folder %s is neither a partition set nor a run; if it holds a graph "
                      "in another format, start with 'halograph import'",
                      path);
}

const Command INFO_COMMAND = {
    .name = "info",
    .summary = "Describe a dataset, a partition set or a run",
    .usage = "halograph info PATH [--json]",
    .example = "halograph info graph.h5\n"
               "halograph info graph.parts --json",
    .groups = (const OptionGroup *const[]){&INFO_OPTIONS, NULL},
    .run = run_info,
};
