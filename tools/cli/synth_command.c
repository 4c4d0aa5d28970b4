#include "api/commands.h"
#include "base/numbers.h"
#include "base/output.h"
#include "data/synth/synth.h"
#include "tools/cli/commands.h"
#include "train/comm/cores.h"

typedef struct {
    int like; /* a SynthShape */
    double scale;
    int64_t seed;
} SynthOptions;

static const Option OPTIONS[] = {
    {"like", OPTION_CHOICE, offsetof(SynthOptions, like), "GRAPH",
     .help = "the benchmark graph whose sizes to take", .choices = SYNTH_SHAPE_NAMES},
    {"scale", OPTION_NUMBER, offsetof(SynthOptions, scale), "S", "1",
     "multiplies the numbers of nodes and edges", .low = 0, .high = 10000, .open_low = true},
    {"seed", OPTION_INTEGER, offsetof(SynthOptions, seed), "N", "0", "chooses the graph", .low = 0,
     .high = 0x1p53},
};

static const OptionGroup SYNTH_OPTIONS = {"Graph", OPTIONS, COUNT_OF(OPTIONS)};

static Status run_synth(int argc, char **argv) {
    SynthOptions options = {0};
    OutputOptions destination = {0};
    OptionValues sets[] = {{.group = &SYNTH_OPTIONS, .values = &options},
                           {.group = &OUTPUT_OPTIONS, .values = &destination}};
    TRY(options_parse(argc, argv, sets, COUNT_OF(sets), NULL));
    if (!options_given(&sets[0], "like"))
        return FAIL_INPUT("synth needs --like with arxiv, reddit, products, yelp or mag");
    TRY(output_options_check(&destination));

    OutputRequest request = {
        .path = destination.path, .force = destination.force, .is_ours = dataset_is_file};
    Output *output = NULL;
    TRY(output_claim(&request, &output));
    cores_claim_quietly();
    output_sync_early(output);
    Dataset dataset;
    DatasetCounts *counts = NULL;
    Status status =
        synth_dataset((SynthShape)options.like, options.scale, (uint64_t)options.seed, &dataset);
    if (status == STATUS_OK)
        status = dataset_write_and_count(&dataset, output_draft_path(output), &counts);
    return deliver_dataset(status, &dataset, counts, output);
}

const Command SYNTH_COMMAND = {
    .name = "synth",
    .summary = "Generate a dataset with the sizes and structure of a benchmark graph",
    .usage = "halograph synth --like GRAPH [--scale S] [--seed N] -o DATA.h5",
    .example = "halograph synth --like reddit --scale 0.25 -o reddit.h5",
    .groups = (const OptionGroup *const[]){&OUTPUT_OPTIONS, &SYNTH_OPTIONS, NULL},
    .run = run_synth,
};
