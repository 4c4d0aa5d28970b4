#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "tools/input.h"

#define FIELD(name) offsetof(ImportOptions, name)

static const Option OPTIONS[] = {
    {"edges", OPTION_TEXT, FIELD(edges), "FILE",
     .help = "a table with a source and a target per row"},
    {"features", OPTION_TEXT, FIELD(features), "FILE",
     .help = "a table of numbers, a row per node"},
    {"labels", OPTION_TEXT, FIELD(labels), "FILE",
     .help = "a table with one column of classes, or several of 0/1"},
    {"split", OPTION_TEXT, FIELD(split), "FILE",
     .help = "a table of node and split: train, val or test"},
    {"undirected", OPTION_FLAG, FIELD(undirected), .help = "add each missing reverse edge"},
    {"directed", OPTION_FLAG, FIELD(directed),
     .help = "keep the edges as they are (default, except for heterophilous-graphs)"},
    {"edge-columns", OPTION_TEXT, FIELD(edge_columns), "A,B",
     .help = "the columns of source and target, by name or by number from 1 (default: the usual "
             "names, else the first two)"},
    {"weight-column", OPTION_TEXT, FIELD(weight_column), "C",
     .help = "the column of edge weights (default: an unweighted graph)"},
    {"id-column", OPTION_TEXT, FIELD(id_column), "C|none",
     .help = "the column of node ids in features, labels and split (default: one headed id, node "
             "or node_id; without one, row i is node i)"},
    {"label-column", OPTION_TEXT, FIELD(label_column), "C",
     .help = "the column of classes, in --labels or else in --features"},
    {"split-index", OPTION_TEXT, FIELD(split_index), "K",
     .help = "which of the source's stored splits to take, from 0 (default: 0)"},
    {"split-fractions", OPTION_TEXT, FIELD(split_fractions), "A,B,C",
     .help = "draw train, val and test from the labelled nodes (default: 0.6,0.2,0.2 where the "
             "source has no split)"},
    {"split-seed", OPTION_TEXT, FIELD(split_seed), "N",
     .help = "the seed of that draw (default: 0)"},
};

const OptionGroup IMPORT_OPTIONS = {"Import", OPTIONS, COUNT_OF(OPTIONS)};

static Status run_import(int argc, char **argv) {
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

const Command IMPORT_COMMAND = {
    .name = "import",
    .summary = "Turn an .npz, a Planetoid folder or CSV tables into a dataset",
    .usage = "halograph import SOURCE -o DATA.h5\n"
             "halograph import --edges F [--features F] [--labels F] [--split F] -o DATA.h5",
    .example = "halograph import graph.npz -o graph.h5\n"
               "halograph import --edges edges.csv --features x.csv --labels y.csv --undirected "
               "-o graph.h5",
    .groups = (const OptionGroup *const[]){&OUTPUT_OPTIONS, &IMPORT_OPTIONS, NULL},
    .run = run_import,
};
