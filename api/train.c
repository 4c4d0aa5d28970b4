#include <stdlib.h>

#include "api/commands.h"
#include "api/job/dry_run.h"
#include "api/job/init_run.h"
#include "api/job/input_stamp.h"
#include "api/job/resume.h"
#include "api/job/run_report.h"
#include "api/options/idle_options.h"
#include "api/options/train_options.h"
#include "api/report/report.h"
#include "base/files.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/timer.h"
#include "train/comm/comm.h"
#include "train/run/folder/run_files.h"
#include "train/run/runs.h"

enum { SET_TRAIN, SET_MACHINE, SET_IMPORT, SET_OUTPUT, SET_DRY_RUN, SET_COUNT };

typedef struct {
    const Input *input;
    const OptionValues *sets;
} CommandLine;

static void write_options(const void *context, Json *json) {
    const CommandLine *line = context;
    json_string(json, "input", line->input->path);
    for (int set = 0; set < SET_OUTPUT; set++)
        if (set != SET_IMPORT || options_first_given(&line->sets[set]) != NULL)
            options_to_json(&line->sets[set], json);
}

/* With --resume the claim is on a run that may exist, and resume_examine decides on its fate. */
static Status claim(Job *job, const TrainOptions *options) {
    if (options->resume && job->destination.force)
        return FAIL_INPUT("--resume goes on with a run, and --force replaces it; keep one");
    job->destination.force |= options->resume;
    /* A run that goes on with its own copy of the data is never replaced, so that is safe. */
    const char *input = job->input.path;
    if (options->resume && resume_reads_own_copy(job))
        job->input.path = NULL;
    Status status = job_start(job, options->init, true, run_folder_is_run);
    job->input.path = input;
    if (status == STATUS_OUTPUT_EXISTS)
        error_record("%s, or --resume to go on with it", error_message());
    return status;
}

static Status make_trainer(Job *job, const TrainOptions *options, TrainingData *data,
                           Trainer **trainer) {
    TRY(training_data_load(data, job->parts_path, job_data_name(job)));
    TRY(training_data_find_targets(data, options));
    return trainer_new(&job->engine, options, data, true, trainer);
}

/* The folder appears, and an old one goes, only once the input has proved good. */
static Status start_run(Job *job, const TrainOptions *options, const RunFolder *folder,
                        TrainingData *data, Trainer **trainer) {
    TRY(run_folder_start(folder, job->draft));
    engine_announce(&job->engine);
    TRY(job_make_parts(job));
    TRY(make_trainer(job, options, data, trainer));
    TRY(init_run_keep(options, data, *trainer, job->draft));
    return job_publish_run(job);
}

static Status reenter_run(Job *job, const TrainOptions *options, RunFolder *folder,
                          TrainingData *data, Trainer **trainer) {
    folder->reentered = true;
    TRY(run_folder_reopen_logs(folder));
    engine_announce(&job->engine);
    TRY(make_trainer(job, options, data, trainer));
    return resume_keep_stages(job);
}

static Status report_finished(const RunFolder *folder) {
    log_info("%s is finished already; a higher --epochs would train on", folder->path);
    return comm_agree(comm_rank() == 0 ? run_report(folder->path, NULL) : STATUS_OK);
}

static Status train(Job *job, OptionValues *sets, RunFolder *folder, Resumption *resumption,
                    TrainingData *data, Trainer **trainer) {
    OptionValues *training = &sets[SET_TRAIN];
    TrainOptions *options = training->values;
    double start = timer_now();
    TRY(claim(job, options));
    job->machine.threads = job->engine.threads;
    if (comm_rank() == 0)
        folder->input_stamp = input_stamp(&job->input);
    if (options->resume)
        TRY(resume_examine(job, folder, training, &sets[SET_IMPORT], resumption));
    if (resumption->kind == RESUME_FINISHED)
        return report_finished(folder);
    options->has_checkpoint = resumption->has_checkpoint;
    options->undirected = job->import.undirected;
    bool has_seeds = options_given(training, "runs");
    TRY(comm_agree(comm_rank() == 0 ? run_files_check_room(folder->path, options, has_seeds)
                                    : STATUS_OK));
    TRY(resumption->kind == RESUME_IN_PLACE ? init_run_find_again(options, folder->path)
                                            : init_run_take_options(training));
    TRY(resumption->kind == RESUME_IN_PLACE ? reenter_run(job, options, folder, data, trainer)
                                            : start_run(job, options, folder, data, trainer));
    idle_options_notice_on_data(training, &data->graph.set.schema,
                                job->engine.device.backend->accelerator != NULL);
    if (has_seeds)
        return runs_train(*trainer, data, options, folder, timer_now() - start);
    Summary summary;
    Status status = trainer_run(*trainer, folder, timer_now() - start, &summary);
    if (status == STATUS_OK) {
        summary_print_scores(&summary, -1);
        summary_print_costs(&summary);
    }
    summary_free(&summary);
    return status;
}

/* Returns `status`, that of the training. */
static Status point_to_report(const RunFolder *folder, Status status) {
    char *path = path_join(folder->path, REPORT_FILE_NAME);
    if (status == STATUS_OK && comm_rank() == 0 && run_files_hold(folder->path, REPORT_FILE_NAME))
        log_result("%-20s %s", "report", path);
    free(path);
    return status;
}

/* Tables go by their first file of edges. */
static const char *input_name(const Job *job) {
    const TextValues *edges = &job->import.all_edges;
    return job->input.path == NULL && edges->count > 0 ? edges->of[0] : job->input.path;
}

Status run_train(int argc, char **argv) {
    TrainOptions options = {0};
    Job job = {.machine = MACHINE_OPTIONS_UNSET};
    DryRunOptions dry = {0};
    OptionValues sets[SET_COUNT] = {
        [SET_TRAIN] = {.group = &TRAIN_OPTIONS, .values = &options},
        [SET_MACHINE] = {.group = &MACHINE_OPTIONS, .values = &job.machine},
        [SET_IMPORT] = {.group = &IMPORT_OPTIONS, .values = &job.import},
        [SET_OUTPUT] = {.group = &OUTPUT_OPTIONS, .values = &job.destination},
        [SET_DRY_RUN] = {.group = &DRY_RUN_OPTIONS, .values = &dry},
    };
    job.input.import = &sets[SET_IMPORT];
    job.import.for_training = true;
    Status status = options_parse(argc, argv, sets, SET_COUNT, &job.input.path);
    if (status == STATUS_OK) {
        options_prefer_typed(&sets[SET_IMPORT], "directed", "undirected");
        status = train_options_resolve(&sets[SET_TRAIN], &job.machine);
    }
    if (status == STATUS_OK)
        status = dry_run_check(&sets[SET_DRY_RUN]);
    if (status == STATUS_OK && !dry.wanted)
        status = output_options_check(&job.destination);
    status = comm_agree(status);
    if (status == STATUS_OK)
        status = job_check_same_options(&job, sets, SET_COUNT);

    CommandLine line = {&job.input, sets};
    RunFolder folder = {.path = job.destination.path,
                        .input = input_name(&job),
                        .options = {write_options, &line},
                        .render_report = report_of_finishing_run};
    TrainingData data = {0};
    Trainer *trainer = NULL;
    Resumption resumption = {.kind = RESUME_AFRESH};
    if (status == STATUS_OK && dry.wanted)
        status = dry_run(&dry, &job.input, &sets[SET_TRAIN], &job.machine);
    else if (status == STATUS_OK)
        status = run_folder_finish(
            point_to_report(&folder, train(&job, sets, &folder, &resumption, &data, &trainer)));
    trainer_free(trainer);
    training_data_free(&data);
    init_run_free(&options);
    job_free(&job);
    tree_free(resumption.marker);
    options_free(sets, SET_COUNT);
    return status;
}
