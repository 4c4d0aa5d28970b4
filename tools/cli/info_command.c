#include <string.h>

#include "api/job/run_report.h"
#include "base/console.h"
#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset_report.h"
#include "data/parts/parts_report.h"
#include "tools/cli/commands.h"

typedef struct {
    bool json;
} InfoOptions;

static const Option OPTIONS[] = {
    {"json", OPTION_FLAG, offsetof(InfoOptions, json), .help = "print one JSON object"},
};

static const OptionGroup INFO_OPTIONS = {"Info", OPTIONS, COUNT_OF(OPTIONS)};

/* Each describe function adds to the open object `json`, or prints lines where that is NULL. */

static Status describe_dataset(const char *path, Json *json) {
    Dataset dataset = {0};
    Status status = dataset_open(path, &dataset);
    if (status == STATUS_OK && json)
        dataset_report_json(&dataset, json);
    else if (status == STATUS_OK)
        dataset_report(&dataset);
    else if (!dataset_is_file(path) && !strstr(error_message(), "; "))
        error_record("%s; 'halograph import' makes a dataset from other formats", error_message());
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

typedef struct {
    const char *name;
    Status (*describe)(const char *path, Json *json);
} Kind;

static Status find_kind(const char *path, Kind *kind) {
    if (!path_exists(path))
        return FAIL_INPUT("%s does not exist; check the path", path);
    if (!path_is_folder(path))
        *kind = (Kind){"dataset", describe_dataset};
    else if (parts_is_set(path))
        *kind = (Kind){"partition_set", describe_parts};
    else if (run_report_applies(path))
        *kind = (Kind){"run", run_report};
    else
        return FAIL_INPUT("the folder %s is neither a partition set nor a run; if it holds a graph "
                          "in another format, start with 'halograph import'",
                          path);
    return STATUS_OK;
}

/* Not through the log, which cuts long lines short and has escapes that are not JSON's. */
static void print_text(const char *text) {
    char *printed = memory_alloc((int64_t)strlen(text) + 1, strlen("\\u007f"));
    char *end = printed;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        /* JSON allows DEL and the C1 controls as they are, but a terminal acts on them. */
        bool is_c1 = at[0] == 0xc2 && at[1] < 0xa0;
        at += is_c1;
        if (is_c1 || *at == 0x7f)
            end += sprintf(end, "\\u%04x", *at);
        else if (*at != '\n' || at[1] != '\0')
            *end++ = (char)*at;
    }
    *end = '\0';
    if (!log_is_silent())
        console_print(stdout, printed);
    free(printed);
}

static Status print_json(const char *path, Kind kind) {
    Json *json = json_new(true);
    json_begin_object(json, NULL);
    json_string(json, "kind", kind.name);
    Status status = kind.describe(path, json);
    json_end_object(json);
    if (status == STATUS_OK)
        print_text(json_text(json));
    json_free(json);
    return status;
}

static Status run_info(int argc, char **argv) {
    InfoOptions options = {0};
    OptionValues set = {.group = &INFO_OPTIONS, .values = &options};
    const char *path = NULL;
    TRY(options_parse(argc, argv, &set, 1, &path));
    if (!path)
        return FAIL_INPUT("no path was given; name a dataset, a partition set or a run");
    Kind kind;
    TRY(find_kind(path, &kind));
    return options.json ? print_json(path, kind) : kind.describe(path, NULL);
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
