#include <stdlib.h>

#include "api/commands.h"
#include "api/experiment.h"
#include "api/job/dry_run.h"
#include "api/job/init_run.h"
#include "api/job/input_stamp.h"
#include "api/job/resume.h"
#include "api/job/run_report.h"
#include "api/options/split_list.h"
#include "api/options/train_options.h"
#include "api/report/report.h"
#include "base/files.h"
#include "base/log.h"
#include "base/memory_limit.h"
#include "base/numbers.h"
#include "base/timer.h"
#include "train/comm/comm.h"
#include "train/run/folder/run_files.h"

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

/* The folder appears, and an old one goes, only once the input has proved good. */
static Status start_run(Experiment *experiment, const RunFolder *folder) {
    Job *job = experiment->job;
    TRY(run_folder_start(folder, job->draft));
    engine_announce(&job->engine);
    TRY(job_make_parts(job));
    TRY(experiment_prepare(experiment, folder));
    TRY(run_folder_update_draft(folder, job->draft));
    TRY(init_run_keep(&experiment->options->values, &experiment->data, experiment->trainer,
                      job->draft));
    return job_publish_run(job);
}

static Status reenter_run(Experiment *experiment, RunFolder *folder) {
    folder->reentered = true;
    TRY(run_folder_reopen_logs(folder));
    engine_announce(&experiment->job->engine);
    TRY(experiment_prepare(experiment, folder));
    return resume_keep_stages(experiment->job);
}

static Status report_finished(const RunFolder *folder) {
    log_info("%s is finished already; a higher --epochs would train on", folder->path);
    return comm_agree(comm_rank() == 0 ? run_report(folder->path, NULL) : STATUS_OK);
}

static Status train(Experiment *experiment, OptionValues *sets, RunFolder *folder,
                    Resumption *resumption) {
    Job *job = experiment->job;
    OptionValues *training = &sets[SET_TRAIN];
    TrainOptions *options = training->values;
    bool was_auto = model_is_auto(&options->model);
    TRY(claim(job, options));
    job->machine.threads = job->engine.threads;
    if (comm_rank() == 0)
        folder->input_stamp = input_stamp(&job->input);
    if (options->resume)
        TRY(resume_examine(job, folder, training, &sets[SET_SEARCH], &sets[SET_IMPORT],
                           resumption));
    if (resumption->kind == RESUME_FINISHED)
        return report_finished(folder);
    bool searches = search_is_wanted(sets[SET_SEARCH].values, options);
    if (was_auto && !searches) /* the run began with an earlier default */
        TRY(train_options_resolve(training, &job->machine));
    options->has_checkpoint = resumption->has_checkpoint;
    options->undirected = job->import.undirected;
    TRY(experiment_check_room(experiment, folder));
    TRY(resumption->kind == RESUME_IN_PLACE ? init_run_find_again(options, folder->path)
                                            : init_run_take_options(training));
    TRY(resumption->kind == RESUME_IN_PLACE ? reenter_run(experiment, folder)
                                            : start_run(experiment, folder));
    experiment_follow_parts(experiment);
    return experiment_train(experiment, folder);
}

static Status resolve(OptionValues *sets, const MachineOptions *machine) {
    OptionValues *training = &sets[SET_TRAIN];
    const SearchOptions *search = sets[SET_SEARCH].values;
    options_prefer_typed(&sets[SET_IMPORT], "directed", "undirected");
    TRY(grid_check(search, training));
    TRY(split_list_check(search->splits));
    if (search->splits != NULL && options_given(&sets[SET_IMPORT], "split-index"))
        log_notice("--split-index has no effect on a run with --splits");
    init_run_take_shape(training);
    if (search->axes.count == 0)
        train_options_default_to_auto(training);
    return search_is_wanted(search, training->values) ? train_options_check_open(training)
                                                      : train_options_resolve(training, machine);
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
    SearchOptions search = {0};
    DryRunOptions dry = {0};
    OptionValues sets[SET_COUNT] = {
        [SET_TRAIN] = {.group = &TRAIN_OPTIONS, .values = &options},
        [SET_SEARCH] = {.group = &SEARCH_OPTIONS, .values = &search},
        [SET_MACHINE] = {.group = &MACHINE_OPTIONS, .values = &job.machine},
        [SET_IMPORT] = {.group = &IMPORT_OPTIONS, .values = &job.import},
        [SET_OUTPUT] = {.group = &OUTPUT_OPTIONS, .values = &job.destination},
        [SET_DRY_RUN] = {.group = &DRY_RUN_OPTIONS, .values = &dry},
    };
    job.input.import = &sets[SET_IMPORT];
    job.import.for_training = true;
    Status status = options_parse(argc, argv, sets, SET_COUNT, &job.input.path);
    if (status == STATUS_OK)
        status = resolve(sets, &job.machine);
    if (status == STATUS_OK)
        status = dry_run_check(&sets[SET_DRY_RUN], &job.input);
    if (status == STATUS_OK && !dry.wanted)
        status = output_options_check(&job.destination);
    status = comm_agree(status);
    if (status == STATUS_OK)
        status = job_check_same_options(&job, sets, SET_COUNT);

    Experiment experiment = {&job, sets, .start = timer_now(),
                             .resident_bytes = memory_resident_bytes()};
    RunFolder folder = {.path = job.destination.path,
                        .input = input_name(&job),
                        .options = experiment_command(&experiment),
                        .render_report = report_of_finishing_run};
    Resumption resumption = {.kind = RESUME_AFRESH};
    if (status == STATUS_OK && dry.wanted)
        status = dry_run(&dry, &job.input, &sets[SET_TRAIN], &search, &job.machine);
    else if (status == STATUS_OK)
        status = run_folder_finish(
            point_to_report(&folder, train(&experiment, sets, &folder, &resumption)));
    experiment_free(&experiment);
    init_run_free(&options);
    job_free(&job);
    tree_free(resumption.marker);
    options_free(sets, SET_COUNT);
    return status;
}
