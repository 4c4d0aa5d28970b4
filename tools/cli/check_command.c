#include <string.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/timer.h"
#include "tools/check/check_stages.h"
#include "tools/cli/commands.h"
#include "tools/cli/watchdog_options.h"
#include "train/comm/comm.h"

typedef struct {
    MachineOptions machine;
    unsigned precisions, parts; /* a bit for each choice; none stands for all */
    bool quick;
    unsigned unsupported; /* the precisions that the GPU was found to lack */
} CheckOptions;

/* First the names of OP_TEST_GROUPS. */
static const char *const PART_NAMES[] = {"map",       "norm",  "linear", "spmm",      "attention",
                                         "gatv2",     "score", "update", "transport", "training",
                                         "partition", "probe", NULL};
enum { PART_TRANSPORT = OP_TEST_GROUP_COUNT, PART_TRAINING, PART_PARTITION, PART_PROBE };
enum { KERNEL_PARTS = ((1 << OP_TEST_GROUP_COUNT) - 1) | 1 << PART_PROBE };

#define FIELD(name) offsetof(CheckOptions, name)

static const Option TABLE[] = {
    {"device", OPTION_CHOICE, FIELD(machine.device), "NAME", "auto",
     "the one to check; auto takes the GPUs, even if they fail the probe", .choices = DEVICE_NAMES},
    {"threads", OPTION_INTEGER, FIELD(machine.threads), "N",
     .help = "threads per rank (default: its share of the cores given)", .low = 1, .high = 4096},
    {"spmm", OPTION_CHOICE, FIELD(machine.spmm), "NAME",
     .help = "how a GPU aggregates (default builtin)", .choices = SPMM_NAMES},
    {"transport", OPTION_CHOICE, FIELD(machine.transport), "NAME", "auto",
     "the one to check between GPUs; auto chooses as train does", .choices = TRANSPORT_NAMES},
    {"timeout", OPTION_NUMBER, FIELD(machine.timeout), "SECONDS", "120",
     "end the job when a rank waits this long for a message", .low = 0, .open_low = true,
     .high = 1e30},
    {"only", OPTION_CHOICES, FIELD(parts), "A,B", .help = "check these parts alone",
     .choices = PART_NAMES},
    {"precision", OPTION_CHOICES, FIELD(precisions), "A,B",
     .help = "check the operations and training in these alone (default: all that the device has)",
     .choices = PRECISION_NAMES},
    {"quick", OPTION_FLAG, FIELD(quick),
     .help = "fewer cases, smaller messages, and fewer models and epochs"},
};

static const OptionGroup CHECK_OPTIONS = {"Check", TABLE, COUNT_OF(TABLE)};

static bool wants(unsigned chosen, int choice) {
    return chosen == 0 || (chosen >> choice & 1);
}

/* A GPU takes its precision as it opens. The first engine has given the notices. */
static Status reopen(Check *check, const MachineOptions *machine) {
    check_close_engine(check);
    bool silent = log_is_silent();
    log_set_silent(true);
    check->machine = *machine;
    Status status = engine_open(&check->engine, machine);
    log_set_silent(silent);
    if (status != STATUS_OK)
        check_close_engine(check);
    return status;
}

static bool wants_precision(const CheckOptions *options, Precision precision) {
    return wants(options->precisions, precision) && !(options->unsupported >> precision & 1) &&
           (precision != PRECISION_TF32 || options->machine.device != DEVICE_CPU);
}

static MachineOptions machine_in(const CheckOptions *options, Precision precision) {
    MachineOptions machine = options->machine;
    machine.precision = precision;
    return machine;
}

/* Where the GPU lacks a precision that was not asked for, that is no longer wanted. */
static Status use_precision(Check *check, CheckOptions *options, Precision precision) {
    if (check->engine.device.backend != NULL && check->engine.precision == precision)
        return STATUS_OK;
    MachineOptions machine = machine_in(options, precision);
    Status status = reopen(check, &machine);
    if (status != STATUS_UNSUPPORTED || options->precisions != 0)
        return status;
    log_result("skipped %-*s %.*s", CHECK_NAME_WIDTH, PRECISION_NAMES[precision],
               error_fault_bytes(), error_message());
    options->unsupported |= 1U << precision;
    return STATUS_OK;
}

/* Unless it is named, only where a job would run it. */
static bool wants_probe(const CheckOptions *options) {
    if (options->parts != 0)
        return wants(options->parts, PART_PROBE);
    int64_t skipping = options->machine.device == DEVICE_CPU || machine_skips_probe();
    comm_sum_integers(&skipping, 1);
    return skipping == 0;
}

static Status check_kernels(Check *check, CheckOptions *options, Precision precision) {
    MachineOptions machine = machine_in(options, precision);
    if (wants_probe(options))
        check_probe(check, &machine);
    TRY(use_precision(check, options, precision));
    for (int part = 0; part < OP_TEST_GROUP_COUNT && wants_precision(options, precision); part++) {
        REQUIRE(strcmp(PART_NAMES[part], OP_TEST_GROUPS[part]->name) == 0);
        if (wants(options->parts, part))
            check_operations(check, OP_TEST_GROUPS[part]);
    }
    return STATUS_OK;
}

static Status check_models(Check *check, CheckOptions *options, Precision precision) {
    TRY(use_precision(check, options, precision));
    if (wants_precision(options, precision))
        check_training(check);
    return STATUS_OK;
}

static Status in_each_precision(Check *check, CheckOptions *options,
                                Status (*stage)(Check *, CheckOptions *, Precision)) {
    for (Precision precision = 0; PRECISION_NAMES[precision] != NULL; precision++)
        if (wants_precision(options, precision))
            TRY(stage(check, options, precision));
    return STATUS_OK;
}

static Status check_parts(Check *check, CheckOptions *options) {
    bool kernels = options->parts == 0 || (options->parts & KERNEL_PARTS) != 0;
    if (!kernels && !wants(options->parts, PART_TRAINING) && options->precisions != 0)
        log_notice("--precision has no effect on the parts that --only names");
    TRY(engine_open(&check->engine, &options->machine));
    engine_announce(&check->engine);
    options->machine.device = check->engine.plugin != NULL ? DEVICE_CUDA : DEVICE_CPU;
    options->machine.threads = check->engine.threads;
    if (options->machine.device == DEVICE_CPU && (options->precisions >> PRECISION_TF32 & 1))
        return FAIL_INPUT("--precision tf32 is for a GPU, and the device is the CPU; leave it out");

    if (kernels)
        TRY(in_each_precision(check, options, check_kernels));
    if (wants(options->parts, PART_PARTITION))
        check_partition(check);
    if (wants(options->parts, PART_TRANSPORT)) {
        MachineOptions machine = options->machine;
        machine.always_nccl = true;
        TRY(reopen(check, &machine));
        check_transport(check);
    }
    if (wants(options->parts, PART_TRAINING))
        TRY(in_each_precision(check, options, check_models));
    return STATUS_OK;
}

static Status conclude(const Check *check, double seconds) {
    int groups = check->passed + check->failed;
    if (groups == 0)
        return FAIL_INPUT("no part that --only names depends on that --precision; leave one out");
    if (check->failed == 0) {
        log_result("all %d groups passed in %s", groups, text_seconds(seconds).text);
        return STATUS_OK;
    }
    log_result("%d of %d groups FAILED in %s", check->failed, groups, text_seconds(seconds).text);
    return FAIL_RUN("the check has failed; the lines marked FAILED say where");
}

static Status run_check(int argc, char **argv) {
    double start = timer_now();
    CheckOptions options = {.machine = MACHINE_OPTIONS_UNSET};
    OptionValues set = {.group = &CHECK_OPTIONS, .values = &options};
    Status status = comm_agree(options_parse(argc, argv, &set, 1, NULL));
    options.machine.without_probe = true;
    Check check = {.machine = options.machine, .quick = options.quick};
    if (status == STATUS_OK)
        status = check_parts(&check, &options);
    engine_close(&check.engine);
    options_free(&set, 1);
    TRY(status);
    return conclude(&check, timer_now() - start);
}

const Command CHECK_COMMAND = {
    .name = "check",
    .summary = "Test this build, its launcher and its device against the reference kernels",
    .usage = "[mpirun -n R] halograph check [options]",
    .example = "halograph check\n"
               "mpirun -n 4 halograph check --device cuda\n"
               "halograph check --device cuda --spmm coo --only spmm,training",
    .groups = (const OptionGroup *const[]){&CHECK_OPTIONS, &WATCHDOG_OPTIONS, NULL},
    .collective = true,
    .run = run_check,
};
