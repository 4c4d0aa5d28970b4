#include "api/experiment.h"

#include <string.h>

#include "api/options/idle_options.h"
#include "api/options/split_list.h"
#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/timer.h"
#include "train/comm/comm.h"
#include "train/comm/stop.h"
#include "train/graph/split_choice.h"
#include "train/input/feature_groups.h"
#include "train/run/folder/run_files.h"
#include "train/run/series.h"
#include "train/run/settings_check.h"
#include "train/run/verdict.h"

static const SearchOptions *search_options(const Experiment *experiment) {
    return experiment->sets[SET_SEARCH].values;
}

static bool searches(const Experiment *experiment) {
    return search_is_wanted(search_options(experiment), experiment->sets[SET_TRAIN].values);
}

static bool has_seeds(const Experiment *experiment) {
    return options_given(&experiment->sets[SET_TRAIN], "runs");
}

static bool has_splits(const Experiment *experiment) {
    return search_options(experiment)->splits != NULL;
}

/* The record */

static void write_options(const Experiment *experiment, const OptionValues *training, Json *json) {
    const OptionValues *sets = experiment->sets;
    json_string(json, "input", experiment->job->input.path);
    options_to_json(training, json);
    if (training == &sets[SET_TRAIN] && options_first_given(&sets[SET_SEARCH]) != NULL)
        options_to_json(&sets[SET_SEARCH], json);
    options_to_json(&sets[SET_MACHINE], json);
    if (options_first_given(&sets[SET_IMPORT]) != NULL)
        options_to_json(&sets[SET_IMPORT], json);
}

static void write_command(const void *context, Json *json) {
    const Experiment *experiment = context;
    write_options(experiment, &experiment->sets[SET_TRAIN], json);
}

static void write_resolved(const void *context, Json *json) {
    const Experiment *experiment = context;
    write_options(experiment, &experiment->options->set, json);
}

static void write_search(const void *context, Json *json) {
    search_to_json(context, json);
}

OptionsRecord experiment_command(const Experiment *experiment) {
    return (OptionsRecord){write_command, experiment};
}

/* Trainers */

static void free_trainer(Experiment *experiment) {
    trainer_free(experiment->trainer);
    trial_options_free(experiment->options);
    experiment->trainer = NULL;
    experiment->options = NULL;
}

static Status make_trainer(Experiment *experiment, const char *settings, bool is_last) {
    Job *job = experiment->job;
    free_trainer(experiment);
    /* That of an earlier trainer would lie beside all that the set-up of this one takes. */
    workspace_free(&job->engine.workspace);
    /* The command's own options have had their notices, unless a search has yet to settle them. */
    bool is_told = !searches(experiment);
    if (is_told)
        log_mute(true);
    Status status = trial_options_new(&experiment->sets[SET_TRAIN], settings, &job->machine,
                                      &experiment->options);
    if (is_told)
        log_mute(false);
    TRY(status);
    TRY(trainer_new(&job->engine, &experiment->options->values, &experiment->data, is_last,
                    &experiment->trainer));
    idle_options_notice_on_data(&experiment->options->set, &experiment->data.graph.set.schema,
                                job->engine.device.backend->accelerator != NULL);
    return STATUS_OK;
}

/* Which models a search tries does not depend on the memory, so all of them must fit. */
static Status check_trials_fit(const Experiment *experiment) {
    const Trials *trials = &experiment->search.trials;
    const MemoryBudget *budget = &experiment->budget;
    int64_t need = 0;
    for (int64_t i = 0; budget->bytes > 0 && i < trials->count; i++)
        need = max_i64(need, memory_budget_least_need(budget, &trials->of[i].options->values));
    return memory_budget_check(budget, experiment->sets[SET_TRAIN].values, need);
}

/* So that no trial is refused hours into the search, and after an earlier run was replaced. */
static Status check_trials(const Experiment *experiment) {
    const Trials *trials = &experiment->search.trials;
    const TrainingData *data = &experiment->data;
    for (int64_t i = 0; i < trials->count; i++)
        TRY(settings_check(&trials->of[i].options->values, &data->graph.set.schema, &data->targets,
                           data->name));
    return check_trials_fit(experiment);
}

/* For the split that the data has now. */
static Status find_targets(Experiment *experiment) {
    TRY(training_data_find_targets(&experiment->data, experiment->sets[SET_TRAIN].values));
    if (!searches(experiment))
        return STATUS_OK;
    DataShape shape;
    data_shape_find(&experiment->data, &shape);
    TRY(search_plan(&experiment->search, shape));
    return check_trials(experiment);
}

static Status check_room(const Experiment *experiment, const RunFolder *folder) {
    RunLayout layout = {experiment->sets[SET_TRAIN].values, has_seeds(experiment),
                        searches(experiment), experiment->splits, experiment->split_count};
    return comm_agree(comm_rank() == 0 ? run_files_check_room(folder->path, &layout) : STATUS_OK);
}

Status experiment_check_room(const Experiment *experiment, const RunFolder *folder) {
    return has_splits(experiment) ? STATUS_OK : check_room(experiment, folder);
}

static Status take_split(Experiment *experiment, int64_t index) {
    free_trainer(experiment);
    TRY(split_choice_take(&experiment->data.graph, index, experiment->data.name));
    return find_targets(experiment);
}

/* One that only shows the input to be good. */
static Status make_first_trainer(Experiment *experiment) {
    log_mute(true);
    Status status = make_trainer(
        experiment, searches(experiment) ? experiment->search.trials.of[0].settings : "", false);
    log_mute(false);
    return status;
}

static Status try_split(Experiment *experiment, int64_t index) {
    log_mute(true);
    Status status = take_split(experiment, index);
    log_mute(false);
    if (status == STATUS_OK)
        status = make_first_trainer(experiment);
    if (status == STATUS_BAD_INPUT)
        error_record("split %lld: %s", (long long)index, error_message());
    return status;
}

static Status prepare_splits(Experiment *experiment, const RunFolder *folder) {
    TRY(split_list_find(search_options(experiment)->splits,
                        &experiment->data.graph.set.schema.splits, experiment->data.name,
                        &experiment->splits, &experiment->split_count));
    TRY(check_room(experiment, folder));
    for (int64_t i = 0; i < experiment->split_count; i++)
        TRY(try_split(experiment, experiment->splits[i]));
    return STATUS_OK;
}

/* Before the data is loaded, which might take more than the budget by itself. */
static Status check_budget(Experiment *experiment) {
    const MemoryBudget *budget = &experiment->budget;
    const Schema *schema = &budget->set.schema;
    const char *name = job_data_name(experiment->job);
    if (!searches(experiment)) {
        const TrainOptions *options = experiment->sets[SET_TRAIN].values;
        TRY(settings_check_schema(options, schema, name));
        return memory_budget_plan_set_up(budget, options, &(Savings){0});
    }
    const Trials *trials = &experiment->search.trials;
    TRY(search_plan(&experiment->search, data_shape_of_set(&budget->set)));
    for (int64_t i = 0; i < trials->count; i++)
        TRY(settings_check_schema(&trials->of[i].options->values, schema, name));
    return check_trials_fit(experiment);
}

static Status open_budget(Experiment *experiment) {
    const Job *job = experiment->job;
    const Engine *engine = &job->engine;
    MemoryBudget *budget = &experiment->budget;
    BudgetRequest request = {
        .bytes = job->import.memory,
        .parts_path = job->parts_path,
        .platform =
            machine_platform(&job->machine, !device_is_host(&engine->device), engine->threads),
        .searches = searches(experiment),
        .has_splits = has_splits(experiment),
        .resident_before_stages = input_is_parts(&job->input) ? 0 : experiment->resident_bytes};
    TRY(memory_budget_open(budget, &request));
    if (budget->set.schema.labels == LABELS_NONE) /* refused later */
        return STATUS_OK;
    log_mute(true);
    Status status = check_budget(experiment);
    log_mute(false);
    return status;
}

/* So that the records name the score in force, and all trials go by one whatever their --loss. */
static void settle_select(Experiment *experiment) {
    const OptionValues *training = &experiment->sets[SET_TRAIN];
    const Schema *schema = &experiment->data.graph.set.schema;
    TrainOptions *options = training->values;
    if (schema_is_regression(schema) && !options_given(training, "select"))
        options->select = (int)settings_select(options, schema);
}

Status experiment_prepare(Experiment *experiment, const RunFolder *folder) {
    Job *job = experiment->job;
    experiment->search =
        (Search){.options = search_options(experiment),
                 .trials = {&experiment->sets[SET_TRAIN], &job->machine, .count = 0},
                 .runner = {&job->engine, &experiment->data,
                            .deferred = WISH_TIME_LIMIT | (folder->reentered ? WISH_SIGUSR1 : 0)}};
    if (job->import.memory > 0)
        TRY(open_budget(experiment));
    TRY(training_data_load(&experiment->data, job->parts_path, job_data_name(job)));
    settle_select(experiment);
    experiment->data.budget = experiment->budget.bytes > 0 ? &experiment->budget : NULL;
    if (searches(experiment))
        TRY(features_keep(&experiment->data.graph));
    if (has_splits(experiment))
        return prepare_splits(experiment, folder);
    TRY(find_targets(experiment));
    return searches(experiment) ? make_first_trainer(experiment)
                                : make_trainer(experiment, "", true);
}

void experiment_follow_parts(Experiment *experiment) {
    const Job *job = experiment->job;
    char *drafted = path_join(job->draft, PARTS_FOLDER_NAME);
    if (strcmp(job->parts_path, drafted) == 0) {
        /* The first trainer's view may still name the old place, but has read all that it needs. */
        experiment->drafted_parts = experiment->data.graph.set.path;
        experiment->data.graph.set.path = path_join(job->destination.path, PARTS_FOLDER_NAME);
    }
    free(drafted);
}

/* Training */

static Status train_once(Experiment *experiment, RunFolder *folder, int64_t seed,
                         bool tells_costs) {
    Summary summary;
    Status status =
        trainer_run(experiment->trainer, folder, experiment->preparation_seconds, &summary);
    if (status == STATUS_OK && folder->splits != NULL)
        log_result("results of split %lld", (long long)folder->split);
    if (status == STATUS_OK)
        summary_print_scores(&summary, seed);
    if (status == STATUS_OK && tells_costs) {
        if (seed >= 0)
            log_result("the last seed's costs");
        summary_print_costs(&summary);
    }
    summary_free(&summary);
    return status;
}

static Status train_seed(void *context, int64_t seed, RunFolder *folder) {
    Experiment *experiment = context;
    TrainOptions *options = &experiment->options->values, given = *options;
    options->seed = seed;
    options->runs = 1;
    Status status = folder->reentered ? STATUS_OK : run_folder_start_member(folder);
    if (status == STATUS_OK)
        status = train_once(experiment, folder, seed,
                            experiment->is_last_split && seed == given.seed + given.runs - 1);
    *options = given;
    return status;
}

static Status train_seeds(Experiment *experiment, const RunFolder *folder) {
    const TrainOptions *options = &experiment->options->values;
    int64_t *seeds = NEW_ARRAY(int64_t, options->runs);
    for (int64_t i = 0; i < options->runs; i++)
        seeds[i] = options->seed + i;
    Series series = {"seed",          seeds,      options->runs,        options->runs,
                     options->epochs, train_seed, .context = experiment};
    Status status = series_train(&series, &experiment->data, folder);
    free(seeds);
    return status;
}

/* The winner is trained anew as an ordinary run, so the folder is what its options alone give. */
static Status take_winner(Experiment *experiment, RunFolder *folder) {
    Search *search = &experiment->search;
    free_trainer(experiment);
    double start = timer_now();
    TRY(search_run(search, folder));
    experiment->start += timer_now() - start;
    TRY(make_trainer(experiment, search->trials.winner->settings, experiment->is_last_split));
    log_info("training trial %lld, the best of %lld",
             (long long)(search->trials.winner - search->trials.of + 1),
             (long long)search->trials.count);
    const Trial *rival = search_without_graph(search);
    folder->without_graph = rival != NULL ? &rival->result.best[SPLIT_TEST] : NULL;
    folder->request = experiment_command(experiment);
    folder->search = (OptionsRecord){write_search, search};
    return STATUS_OK;
}

static Status train_split(Experiment *experiment, RunFolder *folder) {
    if (searches(experiment))
        TRY(take_winner(experiment, folder));
    folder->options = (OptionsRecord){write_resolved, experiment};
    if (searches(experiment) && !folder->reentered)
        TRY(run_folder_reenter(folder));
    experiment->preparation_seconds = timer_now() - experiment->start;
    TRY(has_seeds(experiment) ? train_seeds(experiment, folder)
                              : train_once(experiment, folder, -1, experiment->is_last_split));
    if (searches(experiment))
        log_result("%-20s %s", "the winner's options", experiment->search.trials.winner->command);
    return STATUS_OK;
}

static Status print_verdict(const RunFolder *folder) {
    JsonValue summary = NULL;
    TRY(run_folder_read_summary(folder->path, &summary));
    verdict_print(summary);
    tree_free(summary);
    return STATUS_OK;
}

static Status enter_member(void *context, int64_t index, RunFolder *folder) {
    Experiment *experiment = context;
    folder->splits = &experiment->data.graph.set.splits_fingerprint;
    folder->split = index;
    if (index != experiment->splits[0])
        experiment->start = timer_now();
    experiment->is_last_split = index == experiment->splits[experiment->split_count - 1];
    return take_split(experiment, index);
}

static Status train_member(void *context, int64_t index, RunFolder *folder) {
    Experiment *experiment = context;
    (void)index;
    if (!searches(experiment)) {
        TRY(make_trainer(experiment, "", experiment->is_last_split));
        folder->options = (OptionsRecord){write_resolved, experiment};
    }
    if (!folder->reentered)
        TRY(run_folder_start_member(folder));
    return train_split(experiment, folder);
}

static Status train_splits(Experiment *experiment, const RunFolder *folder) {
    const TrainOptions *options = experiment->sets[SET_TRAIN].values;
    Series series = {.kind = "split",
                     .numbers = experiment->splits,
                     .count = experiment->split_count,
                     .runs = options->runs,
                     .epochs = options->epochs,
                     .train = train_member,
                     .context = experiment,
                     .enter = enter_member};
    return series_train(&series, &experiment->data, folder);
}

Status experiment_train(Experiment *experiment, RunFolder *folder) {
    experiment->is_last_split = !has_splits(experiment);
    TRY(has_splits(experiment) ? train_splits(experiment, folder)
                               : train_split(experiment, folder));
    return comm_agree(comm_rank() == 0 ? print_verdict(folder) : STATUS_OK);
}

void experiment_free(Experiment *experiment) {
    free_trainer(experiment);
    trials_free(&experiment->search.trials);
    training_data_free(&experiment->data);
    memory_budget_close(&experiment->budget);
    free(experiment->splits);
    free(experiment->drafted_parts);
}
