#include "api/commands.h"
#include "api/job/input.h"
#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset_report.h"

Status deliver_dataset(Status status, Dataset *dataset, Output *output) {
    if (status == STATUS_OK)
        status = dataset_write(dataset, output_draft_path(output));
    if (status == STATUS_OK)
        status = dataset_publish(dataset, output);
    dataset_free(dataset);
    output_release(output);
    return status;
}

Status run_import(int argc, char **argv) {
    ImportOptions options = {0};
    OutputOptions destination = {0};
    OptionValues sets[] = {{.group = &IMPORT_OPTIONS, .values = &options},
                           {.group = &OUTPUT_OPTIONS, .values = &destination}};
    Input input = {.import = &sets[0]};
    TRY(options_parse(argc, argv, sets, COUNT_OF(sets), &input.path));
    TRY(output_options_check(&destination));

    Output *output = NULL;
    TRY(input_claim_output(&input, NULL, &destination, false, dataset_is_file, &output));
    Dataset dataset;
    char *folder = path_parent(output_draft_path(output));
    Status status = import_dataset(input.path, &options, folder, &dataset);
    free(folder);
    return deliver_dataset(status, &dataset, output);
}
