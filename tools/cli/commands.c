#include "tools/cli/commands.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "data/dataset/dataset_report.h"

static const Option OUTPUT_TABLE[] = {
    {.name = "output",
     .letter = 'o',
     .kind = OPTION_TEXT,
     .offset = offsetof(OutputOptions, path),
     .value = "PATH",
     .help = "where to write",
     .required = true},
    {.name = "force",
     .kind = OPTION_FLAG,
     .offset = offsetof(OutputOptions, force),
     .fallback = "false",
     .help = "replace an earlier output of halograph at that path"},
};

const OptionGroup OUTPUT_OPTIONS = {"Output", OUTPUT_TABLE, COUNT_OF(OUTPUT_TABLE)};

Status output_options_check(const OutputOptions *options) {
    if (!options->path)
        return FAIL_INPUT("no output is named; add -o PATH");
    return STATUS_OK;
}

Status memory_option_parse(const char *text, int64_t *bytes) {
    static const char UNITS[] = "KMGT";
    char *end = NULL;
    double value = strtod(text, &end);
    bool decimal = strspn(text, "0123456789.") == (size_t)(end - text);
    end += *end == ' ';
    const char *unit = *end ? strchr(UNITS, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        bool binary = tolower((unsigned char)*++end) == 'i';
        end += binary;
        end += toupper((unsigned char)*end) == 'B';
        value *= pow(binary ? 1024 : 1000, (double)(unit - UNITS + 1));
    }
    if (!decimal || !unit || *end || !(value >= 1 && value < 0x1p62))
        return FAIL_INPUT("--memory takes a size with a unit, such as 8G or 500M, not '%s'", text);
    *bytes = llround(value);
    return STATUS_OK;
}

Status deliver_dataset(Status status, Dataset *dataset, Output *output) {
    if (status == STATUS_OK)
        status = dataset_write(dataset, output_draft_path(output));
    if (status == STATUS_OK)
        status = output_publish(output);
    if (status == STATUS_OK)
        dataset_report(dataset);
    dataset_free(dataset);
    output_release(output);
    return status;
}
