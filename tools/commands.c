#include "tools/commands.h"

#include "base/numbers.h"
#include "data/dataset_report.h"

static const Option OUTPUT_TABLE[] = {
    {.name = "output",
     .letter = 'o',
     .kind = OPTION_TEXT,
     .offset = offsetof(OutputOptions, path),
     .value = "PATH",
     .help = "where to write"},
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
