/* The commands, one file each, and the option groups that they share. */
#ifndef TOOLS_CLI_COMMANDS_H
#define TOOLS_CLI_COMMANDS_H

#include "api/options/options.h"
#include "base/output.h"
#include "data/dataset/dataset.h"

typedef struct {
    const char *name;
    const char *summary;              /* one line */
    const char *usage;                /* lines, each a whole command */
    const char *example;              /* likewise */
    const OptionGroup *const *groups; /* all that it parses; ends with NULL */
    /* Runs on every rank of a job, after main has joined it. It returns the same status on all
     * ranks, with the message on the first. Other commands run in each process alone. */
    bool collective;
    /* argv[0] is the command's name. Main prints the message of a failure. */
    Status (*run)(int argc, char **argv);
} Command;

extern const Command IMPORT_COMMAND, SYNTH_COMMAND, PARTITION_COMMAND, TRAIN_COMMAND,
    PREDICT_COMMAND, REPORT_COMMAND, INFO_COMMAND, CHECK_COMMAND;

typedef struct {
    const char *path; /* -o, --output */
    bool force;
} OutputOptions;

extern const OptionGroup OUTPUT_OPTIONS; /* fills OutputOptions */
extern const OptionGroup IMPORT_OPTIONS; /* fills ImportOptions */

/* Refuses a command line without -o. */
MUST_CHECK Status output_options_check(const OutputOptions *options);
/* K, M, G and T are powers of 1000, as in all that halograph prints; Ki, Mi, Gi and Ti of 1024. */
MUST_CHECK Status memory_option_parse(const char *text, int64_t *bytes);
/* Writes, publishes and reports the dataset, unless `status`, that of its making, is a failure.
 * Frees the dataset and releases the output whatever the result. */
MUST_CHECK Status deliver_dataset(Status status, Dataset *dataset, Output *output);

#endif
