#include "api/search/runner.h"

#include <omp.h>

#include "base/activity.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "kernels/cpu/team.h"
#include "train/comm/comm.h"
#include "train/comm/stop.h"

/* Above this, an epoch has enough work for all threads. */
static const double LONGEST_SHARED_EPOCH = 0.15;
/* A group is what runs between two writings of the record. */
enum { GROUP_TRIALS_PER_THREAD = 6 };

typedef struct {
    Trial **of;
    int64_t count;
    bool side_by_side;
} TrialGroup;

static bool may_share_cores(const Runner *runner, const Trial *trial) {
    const TrainOptions *options = &trial->options->values;
    return comm_size() == 1 && runner->engine->threads > 1 &&
           runner->engine->device.backend->accelerator == NULL && options->fanouts == NULL &&
           cost_epoch_seconds(options, runner->shape) <= LONGEST_SHARED_EPOCH &&
           cost_bytes(options, runner->shape) <= SEARCH_KEPT_BYTES / 2;
}

static double bytes_of(const Runner *runner, const Trial *trial) {
    return cost_bytes(&trial->options->values, runner->shape);
}

/* Adds a trial to the memory of others, and returns whether they fit --memory together. Each bound
 * includes the program and the data, so the sum is on the safe side. */
static bool fits_beside(const Runner *runner, Trial *trial, int64_t *bytes) {
    const MemoryBudget *budget = runner->data->budget;
    if (budget == NULL)
        return true;
    if (trial->need == 0)
        trial->need = memory_budget_free_need(budget, &trial->options->values);
    *bytes += trial->need;
    return *bytes <= budget->bytes;
}

/* Which trials share the cores must not depend on when a job was stopped, since threads change the
 * rounding. So one that may share them always has a single thread, even if it runs alone. */
static TrialGroup next_group(const Runner *runner, Trials *trials, Trial **room) {
    TrialGroup group = {.of = room};
    int64_t need = training_data_structure_bytes(runner->data);
    double bytes = 0;
    for (Trial *trial = trials->of; trial < trials->of + trials->count; trial++) {
        if (!trial_is_due(trial))
            continue;
        bool shares = may_share_cores(runner, trial);
        bytes += shares ? bytes_of(runner, trial) : 0;
        if (group.count == 0)
            group.side_by_side = shares;
        else if (!group.side_by_side || bytes > SEARCH_KEPT_BYTES ||
                 group.count == (int64_t)GROUP_TRIALS_PER_THREAD * runner->engine->threads)
            break;
        if (shares != group.side_by_side)
            continue;
        if (!fits_beside(runner, trial, &need) && group.count > 0)
            break;
        group.of[group.count++] = trial;
    }
    return group;
}

static Status load(const Runner *runner, Trial *trial, bool side_by_side) {
    if (trial->trainer != NULL)
        return STATUS_OK;
    if (side_by_side)
        engine_open_beside(trial->engine = NEW_ARRAY(Engine, 1), runner->engine);
    TRY(trainer_new(side_by_side ? trial->engine : runner->engine, &trial->options->values,
                    runner->data, false, &trial->trainer));
    return trial_start(trial->trainer, &trial->result);
}

static double work_left(const Runner *runner, const Trial *trial) {
    const TrainOptions *options = &trial->options->values;
    return cost_epoch_seconds(options, runner->shape) *
           (double)(min_i64(trial->limit, options->epochs) - trial->result.epochs);
}

static int longest_first(const void *left, const void *right, void *runner) {
    double a = work_left(runner, *(Trial *const *)left),
           b = work_left(runner, *(Trial *const *)right);
    return (a < b) - (a > b);
}

/* Returns the wishes that stopped any of them. */
static unsigned advance_side_by_side(Runner *runner, TrialGroup group, unsigned heeded) {
    Trial **order = memory_copy((void *)group.of, group.count, sizeof(Trial *));
    qsort_r((void *)order, (size_t)group.count, sizeof(Trial *), longest_first, runner);
    unsigned wishes = 0;
    team_release();
#pragma omp parallel reduction(| : wishes)
    {
        omp_set_num_threads(1);
#pragma omp for schedule(dynamic)
        for (int64_t i = 0; i < group.count; i++)
            REQUIRE(trial_advance(order[i]->trainer, order[i]->limit, heeded, &order[i]->result,
                                  &wishes) == STATUS_OK);
        team_release();
    }
    free((void *)order);
    return wishes;
}

static Status advance(Runner *runner, TrialGroup group, const RunFolder *folder) {
    for (int64_t i = 0; i < group.count; i++)
        TRY(load(runner, group.of[i], group.side_by_side));
    unsigned heeded = ~(runner->deferred | WISH_CHECKPOINT);
    Trial *first = group.of[0];
    activity_set_in_step(true);
    unsigned wishes = group.side_by_side ? advance_side_by_side(runner, group, heeded) : 0;
    Status status = group.side_by_side ? STATUS_OK
                                       : trial_advance(first->trainer, first->limit, heeded,
                                                       &first->result, &wishes);
    activity_set_in_step(false);
    runner->deferred = 0;
    if (wishes == 0)
        return status;
    error_record("stopped by %s during the search, whose finished trials %s holds; run the same "
                 "command with --resume to go on, and without --force",
                 stop_cause(wishes), folder->path);
    return STATUS_STOPPED;
}

/* A trial that stays in memory goes on in the next round, and any other starts anew. */
static void make_room(const Runner *runner, Trials *trials) {
    double bytes = 0;
    for (Trial *trial = trials->of; trial < trials->of + trials->count; trial++) {
        bool goes_on = trial->trainer != NULL && !trial->result.ended && !trial->dropped;
        bytes += goes_on ? bytes_of(runner, trial) : 0;
        if (!goes_on || bytes > SEARCH_KEPT_BYTES)
            trial_unload(trial);
    }
}

/* Unloads the waiting trials that do not fit --memory beside the group. */
static void keep_budget(const Runner *runner, Trials *trials, TrialGroup group) {
    if (runner->data->budget == NULL)
        return;
    workspace_free(&runner->engine->workspace); /* which an earlier trial may have grown */
    int64_t need = training_data_structure_bytes(runner->data), member = 0;
    for (int64_t i = 0; i < group.count; i++)
        (void)fits_beside(runner, group.of[i], &need);
    for (Trial *trial = trials->of; trial < trials->of + trials->count; trial++) {
        if (member < group.count && trial == group.of[member])
            member++;
        else if (trial->trainer != NULL && !fits_beside(runner, trial, &need))
            trial_unload(trial);
    }
    memory_trim();
}

static void tell(const Runner *runner, const Trials *trials, const Trial *trial) {
    Metric select = trials_select(trials, runner->shape->schema);
    const TrialResult *result = &trial->result;
    long long number = trial - trials->of + 1;
    double score = result->best[SPLIT_VAL].values[select];
    if (result->best_epoch < 0)
        log_info("trial %lld diverged: %s", number, trial->command);
    else
        log_info("trial %lld has a validation %s of %.4g%s after %lld epochs: %s", number,
                 METRICS[select].heading, METRICS[select].is_percent ? 100 * score : score,
                 METRICS[select].is_percent ? "%" : "", (long long)result->epochs, trial->command);
}

static int64_t count_due(const Trials *trials) {
    int64_t due = 0;
    for (int64_t i = 0; i < trials->count; i++)
        due += trial_is_due(&trials->of[i]);
    return due;
}

Status runner_train_due(Runner *runner, Trials *trials, const RunFolder *folder) {
    int64_t due = count_due(trials);
    Trial **room = NEW_ARRAY(Trial *, due);
    Status status = STATUS_OK;
    progress_begin("trials", due);
    while (status == STATUS_OK && count_due(trials) > 0) {
        make_room(runner, trials);
        TrialGroup group = next_group(runner, trials, room);
        keep_budget(runner, trials, group);
        log_mute(true);
        status = advance(runner, group, folder);
        log_mute(false);
        for (int64_t i = 0; i < group.count && status == STATUS_OK; i++)
            tell(runner, trials, group.of[i]);
        /* After a stop too, since a trial that was given up is still due. */
        if (status == STATUS_OK || status == STATUS_STOPPED) {
            char *message = text_copy(error_message());
            Status written = trials_write(trials, runner->data, folder);
            if (written == STATUS_OK)
                error_record("%s", message);
            status = written == STATUS_OK ? status : written;
            free(message);
        }
        progress_update(due - count_due(trials), NULL);
    }
    progress_end();
    free((void *)room);
    return status;
}
