#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/parts_report.h"
#include "partition/partition.h"
#include "tools/input.h"

#define FIELD(name) offsetof(PartitionOptions, name)

static const Option OPTIONS[] = {
    {"parts", OPTION_INTEGER, FIELD(parts), "P",
     .help = "how many parts; they train on any number of ranks up to P", .low = 1,
     .high = MAX_PARTS},
    {"format", OPTION_CHOICE, FIELD(format), "csr|coo", "csr", "how the files store edges",
     .choices = PART_FORMAT_NAMES},
    {"seed", OPTION_INTEGER, FIELD(seed), "N", "0", "the seed of METIS's random choices", .low = 0,
     .high = UINT32_MAX},
};

static const OptionGroup PARTITION_OPTIONS = {"Partition", OPTIONS, COUNT_OF(OPTIONS)};

/* Replacing a set removes its folder, with anything that the user keeps in it. */
static Status check_nothing_is_lost(const char *path) {
    char *stranger = parts_is_set(path) ? parts_find_stranger(path) : NULL;
    if (!stranger)
        return STATUS_OK;
    error_record("%s already exists and holds %s, which is no file of a partition set, so it is "
                 "never replaced; move that away or choose another output",
                 path, stranger);
    free(stranger);
    return STATUS_BAD_INPUT;
}

static Status write_draft(const Input *input, const PartitionOptions *options, const char *folder) {
    Dataset dataset;
    Status status = input_open_dataset(input, folder, &dataset);
    if (status == STATUS_OK)
        status = partition_write(&dataset, options, folder);
    dataset_free(&dataset);
    TRY(status);
    char *imported = path_join(folder, INPUT_DATASET_NAME);
    status = path_remove(imported);
    free(imported);
    return status;
}

static Status run_partition(int argc, char **argv) {
    PartitionOptions options = {0};
    ImportOptions import = {0};
    OutputOptions destination = {0};
    OptionValues sets[] = {{.group = &PARTITION_OPTIONS, .values = &options},
                           {.group = &IMPORT_OPTIONS, .values = &import},
                           {.group = &OUTPUT_OPTIONS, .values = &destination}};
    Input input = {.import = &sets[1]};
    TRY(options_parse(argc, argv, sets, COUNT_OF(sets), &input.path));
    if (!options_given(&sets[0], "parts"))
        return FAIL_INPUT("--parts is missing; give the most ranks that you will train on, as in "
                          "--parts 4");
    TRY(output_options_check(&destination));
    TRY(check_nothing_is_lost(destination.path));

    Output *output = NULL;
    TRY(input_claim_output(&input, NULL, &destination, true, parts_is_replaceable, &output));
    PartSet set = {0};
    Status status = write_draft(&input, &options, output_draft_path(output));
    if (status == STATUS_OK)
        status = parts_open(output_draft_path(output), &set);
    if (status == STATUS_OK)
        status = output_publish(output);
    if (status == STATUS_OK)
        parts_report(&set);
    parts_close(&set);
    output_release(output);
    return status;
}

const Command PARTITION_COMMAND = {
    .name = "partition",
    .summary = "Split a graph into balanced parts, one file each",
    .usage = "halograph partition INPUT --parts P [--format csr|coo] -o PARTS",
    .example = "halograph partition graph.h5 --parts 8 -o graph.parts\n"
               "halograph partition --edges edges.csv --features x.csv --labels y.csv --parts 4 "
               "-o graph.parts",
    .groups =
        (const OptionGroup *const[]){&PARTITION_OPTIONS, &OUTPUT_OPTIONS, &IMPORT_OPTIONS, NULL},
    .run = run_partition,
};
