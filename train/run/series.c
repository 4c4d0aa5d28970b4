#include "train/run/series.h"

#include <math.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/run/folder/run_files.h"
#include "train/run/score_table.h"
#include "train/run/summary.h"

/* The test scores that a summary sets beside the model's. */
static const char *const RIVALS[] = {"baseline", "without_graph"};
enum { SCORE_COUNT = SPLIT_COUNT + COUNT_OF(RIVALS) };

/* What a member's folder holds. */
typedef struct {
    bool begun, done, diverged;
    Metric select;
    Scores scores[SCORE_COUNT]; /* by split, and then the rivals' */
} Member;

static Status examine(const char *path, const Series *series, const Targets *targets,
                      Member *member) {
    *member = (Member){.begun = run_folder_is_run(path)};
    if (!folder_holds(path, SUMMARY_FILE_NAME))
        return STATUS_OK;
    JsonValue summary = NULL;
    Status status = run_folder_read_summary(path, &summary);
    member->done = summary_spans(summary, series->epochs);
    member->diverged = tree_is_true(tree_member(summary, "diverged"));
    member->select = summary_select(summary);
    JsonValue mean = tree_member(summary, "mean");
    scores_from_json(mean != NULL ? mean : summary, targets->nodes, member->scores);
    for (int i = 0; i < COUNT_OF(RIVALS); i++)
        member->scores[SPLIT_COUNT + i] =
            split_scores_from_json(tree_member(summary, RIVALS[i]), targets->nodes[SPLIT_TEST]);
    tree_free(summary);
    return status;
}

static Status share_member(const char *path, const Series *series, const Targets *targets,
                           Member *member) {
    TRY(comm_agree(comm_rank() == 0 ? examine(path, series, targets, member) : STATUS_OK));
    comm_broadcast(member, sizeof *member);
    return STATUS_OK;
}

static Status train_member(const Series *series, int64_t number, const Targets *targets,
                           RunFolder *folder, Member *member) {
    if (series->enter != NULL)
        TRY(series->enter(series->context, number, folder));
    TRY(share_member(folder->path, series, targets, member));
    log_info("%s %lld%s", series->kind, (long long)number, member->done ? " is done already" : "");
    if (member->done)
        return STATUS_OK;
    folder->reentered = member->begun;
    TRY(series->train(series->context, number, folder));
    return share_member(folder->path, series, targets, member);
}

/* The deviation is that of a sample, as on OGB's leaderboards. */
static void find_spread(const Member *members, int64_t count, Scores *mean, Scores *deviation) {
    for (int at = SPLIT_TRAIN; at < SCORE_COUNT; at++) {
        mean[at] = members[0].scores[at];
        for (int64_t i = 0; i < count; i++) {
            mean[at].reported &= members[i].scores[at].reported;
            mean[at].nodes = min_i64(mean[at].nodes, members[i].scores[at].nodes);
        }
        deviation[at] = mean[at];
        for (Metric metric = METRIC_LOSS; metric < METRIC_COUNT; metric++) {
            double sum = 0, squares = 0;
            for (int64_t i = 0; i < count; i++)
                sum += members[i].scores[at].values[metric];
            for (int64_t i = 0; i < count; i++)
                squares += pow(members[i].scores[at].values[metric] - sum / (double)count, 2);
            mean[at].values[metric] = sum / (double)count;
            deviation[at].values[metric] = count > 1 ? sqrt(squares / (double)(count - 1)) : NAN;
        }
    }
}

static Status write_spread(const Series *series, const Member *members, const TrainingData *data,
                           const RunFolder *folder) {
    Scores mean[SCORE_COUNT] = {0}, deviation[SCORE_COUNT] = {0};
    find_spread(members, series->count, mean, deviation);
    log_result("mean and deviation over %lld %s%s", (long long)series->count, series->kind,
               series->count > 1 ? "s" : "");
    score_table_print(mean, deviation);

    Json *json = json_new(true);
    json_begin_object(json, NULL);
    json_integer(json, "runs", series->runs);
    char *key = text_format("%ss", series->kind);
    json_begin_array(json, key);
    free(key);
    bool diverged = false;
    for (int64_t i = 0; i < series->count; i++) {
        json_integer(json, NULL, series->numbers[i]);
        diverged |= members[i].diverged;
    }
    json_end_array(json);
    json_bool(json, "diverged", diverged);
    json_string(json, "select", METRIC_NAMES[members[0].select]);
    json_begin_object(json, "mean");
    scores_to_json(mean, json);
    json_end_object(json);
    json_begin_object(json, "deviation");
    scores_to_json(deviation, json);
    json_end_object(json);
    for (int i = 0; i < COUNT_OF(RIVALS); i++)
        if (mean[SPLIT_COUNT + i].reported != 0)
            split_scores_to_json(&mean[SPLIT_COUNT + i], RIVALS[i], json);
    return run_folder_write_summary(folder, &data->graph.set.data_fingerprint, json);
}

Status series_train(const Series *series, const TrainingData *data, const RunFolder *folder) {
    Member *members = NEW_ZEROED(Member, series->count);
    Status status = folder->reentered ? run_folder_reenter(folder) : STATUS_OK;
    for (int64_t i = 0; i < series->count && status == STATUS_OK; i++) {
        ShortText name = run_folder_member_name(series->kind, series->numbers[i]);
        char *path = path_join(folder->path, name.text);
        RunFolder inner = {.path = path,
                           .input = folder->input,
                           .options = folder->options,
                           .without_graph = folder->without_graph,
                           .splits = folder->splits,
                           .split = folder->split,
                           .render_report = folder->render_report};
        status = comm_agree(comm_rank() == 0 ? run_files_claim_member(folder->path, name.text)
                                             : STATUS_OK);
        if (status == STATUS_OK)
            status = train_member(series, series->numbers[i], &data->targets, &inner, &members[i]);
        free(path);
    }
    if (status == STATUS_OK)
        status =
            comm_agree(comm_rank() == 0 ? write_spread(series, members, data, folder) : STATUS_OK);
    free(members);
    return status;
}
