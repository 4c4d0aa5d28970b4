#include "tools/dry_run.h"

#include <omp.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "partition/budget.h"
#include "train/comm.h"
#include "train/cores.h"
#include "train/forecast.h"
#include "train/settings_check.h"

#define FIELD(name) offsetof(DryRunOptions, name)

static const Option TABLE[] = {
    {"dry-run", OPTION_FLAG, FIELD(wanted),
     .help = "train nothing, and bound each rank's memory and the bytes that it sends"},
    {"ranks", OPTION_INTEGER, FIELD(ranks), "R",
     .help = "the ranks of a dry run (default: the fewest that fit --memory, or one for each part)",
     .low = 1, .high = MAX_PARTS},
    {"memory", OPTION_TEXT, FIELD(memory), "SIZE",
     .help = "name the fewest ranks that fit this much each, such as 16G; on a GPU, of its memory"},
    {"json", OPTION_FLAG, FIELD(json), .help = "print the dry run as JSON"},
};

const OptionGroup DRY_RUN_OPTIONS = {"Planning a job", TABLE, COUNT_OF(TABLE)};

enum { MOST_LISTED_RANKS = 16 };

Status dry_run_check(const OptionValues *set) {
    const char *given = options_first_given(set);
    if (given == NULL || ((const DryRunOptions *)set->values)->wanted ||
        strcmp(given, "dry-run") == 0)
        return STATUS_OK;
    return FAIL_INPUT("--%s has no effect without --dry-run; add that, or leave it out%s", given,
                      strcmp(given, "ranks") == 0 ? " and start the job with mpirun -n R" : "");
}

typedef struct {
    const TrainOptions *training;
    Platform platform;
    PartSet set;
    Census census;
    int64_t partition_bytes; /* where the input is a dataset */
    int64_t memory;          /* or 0 */
    int fewest_ranks;        /* that fit it, or 0 */
    Forecast *ranks;         /* [census.ranks] */
} Trial;

/* The input */

static PartSet as_one_part(const Dataset *dataset) {
    PartSet set = {.schema = schema_copy(&dataset->schema),
                   .parts = 1,
                   .weighted = dataset->weights != NULL,
                   .nodes = dataset->nodes,
                   .edges = dataset->edges,
                   .counts = NEW_ZEROED(PartCounts, 1),
                   .symmetric = reach_is_symmetric(dataset)};
    *set.counts = (PartCounts){.nodes = dataset->nodes, .edges = dataset->edges};
    ReachCounter *counter = reach_begin(dataset, 1);
    for (Node node = 0; node < dataset->nodes; node++) {
        reach_add_node(counter, 0, node);
        set.counts->split_nodes[dataset->split[node]]++;
    }
    set.reach = reach_end(counter);
    return set;
}

static Status read_counts(Trial *trial, const Input *input, int64_t ranks) {
    if (input_is_parts(input)) {
        TRY(input_make_parts(input, 1, NULL));
        TRY(parts_open(input->path, &trial->set));
        return parts_read_reach(&trial->set);
    }
    if (input_needs_import(input))
        return FAIL_INPUT("a dry run imports nothing; run 'halograph import' and 'halograph "
                          "partition' first, and give it the partition set");
    if (ranks > 1 && input->path != NULL && dataset_is_file(input->path))
        return FAIL_INPUT("%s has no parts yet, which decide what %lld ranks need; first run "
                          "'halograph partition %s --parts %lld -o PARTS'",
                          input->path, (long long)ranks, input->path, (long long)ranks);
    Dataset dataset;
    Status status = input_open_dataset(input, NULL, &dataset);
    if (status == STATUS_OK) {
        trial->set = as_one_part(&dataset);
        trial->partition_bytes = budget_one_part_bytes(&dataset);
    }
    dataset_free(&dataset);
    return status;
}

static Status check_set(const PartSet *set, const TrainOptions *training, const char *path,
                        int64_t ranks) {
    if (set->schema.labels == LABELS_NONE)
        return FAIL_INPUT("%s has no labels; import the data again with --labels", path);
    if (set->schema.features == 0 || training->model.kind == MODEL_RGCN ||
        training->fanouts != NULL)
        return FAIL_INPUT("a dry run cannot bound --model rgcn, --fanouts, or nodes that lack "
                          "features of one width; train with --epochs 1, and read the peak "
                          "memory in its summary");
    if (ranks > set->parts)
        return FAIL_INPUT("%s has %d part%s, too few for --ranks %lld; partition again with "
                          "--parts %lld",
                          path, set->parts, set->parts > 1 ? "s" : "", (long long)ranks,
                          (long long)ranks);
    return settings_check_halo_options(training, &set->schema);
}

/* What the options leave open is as on this machine, but for --device auto, which is the CPU. */
static Status find_platform(const MachineOptions *machine, Platform *platform) {
    bool needs_gpu = machine->precision == PRECISION_TF32 || machine->spmm != SPMM_NOT_CHOSEN;
    if (needs_gpu && machine->device == DEVICE_CPU)
        return FAIL_INPUT("--precision tf32 and --spmm are for a GPU, and have no effect with "
                          "--device cpu; leave them out");
    Device device;
    TRY(device_open(NULL, &device));
    cores_claim_quietly();
    bool gpu = needs_gpu || machine->device == DEVICE_CUDA;
    *platform = (Platform){gpu, !gpu && strcmp(device.backend->kernels, "avx512") == 0,
                           machine->threads > 0 ? (int)machine->threads : omp_get_max_threads(),
                           precision_rows_type((Precision)machine->precision)};
    return STATUS_OK;
}

/* The forecast */

static Forecast forecast(const Trial *trial, int rank) {
    Forecast result = forecast_rank(&trial->census, rank, trial->training, &trial->platform);
    result.host_bytes = max_i64(result.host_bytes, trial->partition_bytes);
    return result;
}

static int64_t limited_bytes(const Trial *trial, Forecast rank) {
    return trial->platform.gpu ? rank.gpu_bytes : rank.host_bytes;
}

/* More ranks may need more, where the parts divide badly, so each count is tried. */
static int find_fewest_ranks(Trial *trial) {
    for (int ranks = 1; ranks <= trial->set.parts; ranks++) {
        census_set_ranks(&trial->census, ranks);
        int rank = ranks - 1; /* which has no fewer parts than any other */
        while (rank >= 0 && limited_bytes(trial, forecast(trial, rank)) <= trial->memory)
            rank--;
        if (rank < 0)
            return ranks;
    }
    return 0;
}

/* The report */

typedef struct {
    const char *key, *heading;
    size_t offset;
    bool in_bytes;
} Column;

enum { NODES, EDGES, HALO_NODES, HOST_PEAK, GPU_PEAK, HALO, MEAN_HALO, REDUCE, COLUMN_COUNT };

static const Column COLUMNS[COLUMN_COUNT] = {
    {"nodes", "nodes", offsetof(Forecast, nodes), false},
    {"edges", "edges", offsetof(Forecast, edges), false},
    {"halo_nodes", "halo nodes", offsetof(Forecast, halo_nodes), false},
    {"peak_bytes", "peak memory", offsetof(Forecast, host_bytes), true},
    {"peak_device_bytes", "on its GPU", offsetof(Forecast, gpu_bytes), true},
    {"exchange_halo_bytes", "halo, fresh", offsetof(Forecast, halo_bytes), true},
    {"halo_bytes", "halo/epoch", offsetof(Forecast, mean_halo_bytes), true},
    {"reduce_bytes", "sums/epoch", offsetof(Forecast, reduce_bytes), true},
};

static int64_t value_at(const Trial *trial, int rank, int column) {
    int64_t value;
    memcpy(&value, (const char *)&trial->ranks[rank] + COLUMNS[column].offset, sizeof value);
    return value;
}

/* Rows of the table beside the ranks'. */
enum { ROW_LEAST = -3, ROW_MOST, ROW_ALL };

static int64_t cell_at(const Trial *trial, int row, int column) {
    int64_t cell = value_at(trial, row >= 0 ? row : 0, column);
    for (int rank = 1; row < 0 && rank < trial->census.ranks; rank++) {
        int64_t value = value_at(trial, rank, column);
        cell = row == ROW_LEAST  ? min_i64(cell, value)
               : row == ROW_MOST ? max_i64(cell, value)
                                 : cell + value;
    }
    return cell;
}

static bool is_shown(const Trial *trial, int column) {
    return column == GPU_PEAK ? trial->platform.gpu : column != HALO || trial->training->stale > 1;
}

static void print_row(const Trial *trial, const char *name, int row, bool headings) {
    char line[256];
    int used = snprintf(line, sizeof line, "%5s", name);
    for (int column = 0; column < COLUMN_COUNT; column++) {
        int64_t cell = cell_at(trial, row, column);
        ShortText text = COLUMNS[column].in_bytes ? text_bytes(cell) : text_count(cell);
        if (is_shown(trial, column))
            used +=
                snprintf(line + used, sizeof line - (size_t)used, " %*.26s",
                         column == EDGES ? 14 : 12, headings ? COLUMNS[column].heading : text.text);
    }
    log_result("%s", line);
}

static void print_fit(const Trial *trial) {
    const char *where = trial->platform.gpu ? " of GPU memory" : "";
    if (trial->fewest_ranks > 0) {
        log_result("the fewest ranks that fit %s%s each: %d", text_bytes(trial->memory).text, where,
                   trial->fewest_ranks);
        return;
    }
    log_result("no number of ranks up to %d fits %s%s each; partition into more parts, or take a "
               "smaller --hidden or fewer --layers%s",
               trial->set.parts, text_bytes(trial->memory).text, where,
               type_is_half(trial->platform.rows_type) ? "" : ", or --precision bf16");
}

static void print_table(const Trial *trial) {
    int ranks = trial->census.ranks, threads = trial->platform.threads;
    log_result("upper bounds for %d rank%s of %d thread%s on the %s:", ranks, ranks > 1 ? "s" : "",
               threads, threads > 1 ? "s" : "", trial->platform.gpu ? "GPU" : "CPU");
    print_row(trial, "rank", 0, true);
    for (int rank = 0; ranks <= MOST_LISTED_RANKS && rank < ranks; rank++)
        print_row(trial, text_count(rank).text, rank, false);
    if (ranks > MOST_LISTED_RANKS) {
        print_row(trial, "least", ROW_LEAST, false);
        print_row(trial, "most", ROW_MOST, false);
    }
    if (ranks > 1)
        print_row(trial, "all", ROW_ALL, false);
    if (trial->memory > 0)
        print_fit(trial);
}

static void print_json(const Trial *trial) {
    Json *json = json_new(true);
    json_begin_object(json, NULL);
    json_integer(json, "parts", trial->set.parts);
    json_integer(json, "ranks", trial->census.ranks);
    json_integer(json, "threads", trial->platform.threads);
    json_string(json, "device", DEVICE_NAMES[trial->platform.gpu ? DEVICE_CUDA : DEVICE_CPU]);
    for (int column = 0; column < COLUMN_COUNT; column++) {
        if (column == GPU_PEAK && !trial->platform.gpu)
            continue;
        json_begin_array(json, COLUMNS[column].key);
        for (int rank = 0; rank < trial->census.ranks; rank++)
            json_integer(json, NULL, value_at(trial, rank, column));
        json_end_array(json);
    }
    if (trial->memory > 0) {
        json_integer(json, "memory_bytes", trial->memory);
        if (trial->fewest_ranks > 0)
            json_integer(json, "fewest_ranks", trial->fewest_ranks);
        else
            json_null(json, "fewest_ranks");
    }
    json_end_object(json);
    (void)fputs(json_text(json), stdout); /* main checks the stream */
    json_free(json);
}

static void notice_loose_bounds(const Trial *trial) {
    int ranks = trial->census.ranks;
    if (trial->partition_bytes > 0)
        log_notice("train first makes a dataset into one part, for which %s is allowed; a "
                   "partition set spares that",
                   text_bytes(trial->partition_bytes).text);
    if (trial->set.reach == NULL)
        log_notice("the manifest does not say how far the train nodes reach, so these bounds are "
                   "loose; a set that is partitioned again has the counts");
    else if (trial->training->inductive)
        log_notice("the manifest has no counts for --inductive, so these bounds are loose");
    if (ranks > 1 && ranks < trial->set.parts)
        log_notice("edges between the parts of one rank count as cut; with --parts %d the bounds "
                   "are closer",
                   ranks);
}

static void report(Trial *trial, const DryRunOptions *options) {
    trial->census = census_new(&trial->set);
    if (trial->memory > 0)
        trial->fewest_ranks = find_fewest_ranks(trial);
    int ranks = options->ranks > 0        ? (int)options->ranks
                : trial->fewest_ranks > 0 ? trial->fewest_ranks
                                          : trial->set.parts;
    census_set_ranks(&trial->census, ranks);
    trial->ranks = NEW_ARRAY(Forecast, ranks);
    for (int rank = 0; rank < ranks; rank++)
        trial->ranks[rank] = forecast(trial, rank);
    notice_loose_bounds(trial);
    (options->json ? print_json : print_table)(trial);
    free(trial->ranks);
    census_free(&trial->census);
}

Status dry_run(const DryRunOptions *options, const Input *input, const TrainOptions *training,
               const MachineOptions *machine) {
    if (comm_size() > 1)
        return FAIL_INPUT("a dry run is one process; run it without mpirun or srun, and with "
                          "--ranks %d",
                          comm_size());
    Trial trial = {.training = training};
    if (options->memory != NULL)
        TRY(memory_option_parse(options->memory, &trial.memory));
    TRY(find_platform(machine, &trial.platform));
    Status status = read_counts(&trial, input, options->ranks);
    if (status == STATUS_OK)
        status = check_set(&trial.set, trial.training, input->path, options->ranks);
    if (status == STATUS_OK)
        report(&trial, options);
    parts_close(&trial.set);
    return status;
}
