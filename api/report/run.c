#include "api/report/run.h"

#include <string.h>

#include "api/job/run_report.h"
#include "base/files.h"
#include "base/memory.h"
#include "train/run/checkpoint.h"

static void note_fault(Run *run, const char *loss) {
    char *fault = text_format("%s; %s", error_message(), loss);
    strings_append(&run->faults, fault, strlen(fault));
    free(fault);
}

static Status read_summary(const char *folder, JsonValue *summary) {
    return folder_holds(folder, SUMMARY_FILE_NAME) ? run_folder_read_summary(folder, summary)
                                                   : STATUS_OK;
}

static void read_curves(Run *run, Training *training, const char *folder) {
    bool finished = training->summary != NULL;
    if (!finished && !folder_holds(folder, METRICS_FILE_NAME))
        return;
    Status status = curves_read(folder, &training->curves);
    int64_t epochs = tree_integer(tree_member(training->summary, "epochs"));
    if (status == STATUS_OK && finished && training->curves.epochs != epochs)
        status = FAIL_INPUT("%s/" METRICS_FILE_NAME " has %s epochs, and the summary %s", folder,
                            text_count(training->curves.epochs).text, text_count(epochs).text);
    if (status != STATUS_OK)
        note_fault(run, "the curves show only what could be read");
}

static void find_fingerprint(Run *run, JsonValue summary, const char *folder) {
    JsonValue written = tree_member(summary, "fingerprint");
    CheckpointHeader header = {0};
    if (run->fingerprint.text[0] != '\0')
        return;
    if (tree_is_string(written))
        (void)snprintf(run->fingerprint.text, sizeof run->fingerprint.text, "%s",
                       tree_text(written));
    else if (checkpoint_exists(folder) && checkpoint_read_header(folder, &header) == STATUS_OK)
        run->fingerprint = header.fingerprint;
    free(header.options);
}

static void read_training(Run *run, Training *training, const char *folder) {
    if (training - run->trainings < MOST_DRAWN_SEEDS)
        read_curves(run, training, folder);
    find_fingerprint(run, training->summary, folder);
    if (training->summary == NULL)
        return;
    run->finished_count++;
    run->last_finished = training;
    if (class_table_add(&run->classes, folder) != STATUS_OK)
        note_fault(run, "that model's figures by class are left out");
}

static int by_seed(const void *left, const void *right) {
    const Training *a = left, *b = right;
    return (a->seed > b->seed) - (a->seed < b->seed);
}

static Status find_seeds(Run *run) {
    StringList names = {0};
    Status status = folder_list(run->path, &names);
    run->trainings = NEW_ZEROED(Training, names.count + 1);
    int64_t first = tree_integer(tree_member(run->options, "seed"));
    uint64_t count = (uint64_t)tree_integer(tree_member(run->options, "runs"));
    for (int64_t i = 0; i < names.count; i++) {
        int64_t seed = 0;
        if (run_folder_names_member(strings_at(&names, i), "seed", &seed) &&
            (uint64_t)seed - (uint64_t)first < count)
            run->trainings[run->training_count++].seed = seed;
    }
    strings_free(&names);
    qsort(run->trainings, (size_t)run->training_count, sizeof(Training), by_seed);
    return status;
}

static Status read_seed(Run *run, Training *training) {
    char *folder = run_folder_seed_path(run->path, training->seed);
    Status status = read_summary(folder, &training->summary);
    /* That of a shorter run, which is being trained on. */
    if (!summary_spans(training->summary, tree_integer(tree_member(run->options, "epochs")))) {
        tree_free(training->summary);
        training->summary = NULL;
    }
    if (status == STATUS_OK)
        read_training(run, training, folder);
    free(folder);
    return status;
}

static Status read_seeds(Run *run) {
    for (int64_t i = 0; i < run->training_count; i++)
        TRY(read_seed(run, &run->trainings[i]));
    int64_t seeds = tree_integer(tree_member(run->summary, "runs"));
    if (run->finished_count < seeds) {
        error_record("%s holds the results of %s of its %s seeds", run->path,
                     text_count(run->finished_count).text, text_count(seeds).text);
        note_fault(run, "only the mean scores and their deviations include the others");
    }
    return STATUS_OK;
}

Status run_read(const char *path, const char *summary, Run *run) {
    *run = (Run){.path = path};
    if (!run_report_applies(path))
        return FAIL_INPUT("%s %s; name a folder that halograph train wrote", path,
                          path_exists(path) ? "is not a run" : "does not exist");
    TRY(run_folder_read_marker(path, &run->marker));
    run->options = tree_member(run->marker, "options");
    if (summary != NULL)
        run->summary = tree_parse_object(summary, (int64_t)strlen(summary));
    else
        TRY(read_summary(path, &run->summary));
    TRY(find_seeds(run));
    run->has_seeds = run->summary != NULL ? tree_member(run->summary, "runs") != NULL
                                          : run->training_count > 0 ||
                                                tree_integer(tree_member(run->options, "runs")) > 1;
    if (run->has_seeds) {
        find_fingerprint(run, run->summary, path);
        return read_seeds(run);
    }
    run->training_count = 1;
    run->trainings[0].summary = run->summary;
    read_training(run, &run->trainings[0], path);
    return STATUS_OK;
}

void run_free(Run *run) {
    for (int64_t i = 0; i < run->training_count; i++) {
        curves_free(&run->trainings[i].curves);
        if (run->has_seeds)
            tree_free(run->trainings[i].summary);
    }
    free(run->trainings);
    tree_free(run->marker);
    tree_free(run->summary);
    class_table_free(&run->classes);
    strings_free(&run->faults);
}

const char *run_input(const Run *run) {
    JsonValue input = tree_member(run->marker, "input");
    return tree_text(input != NULL ? input : tree_member(run->options, "input"));
}

JsonValue run_fact(const Run *run, const char *name) {
    return run->last_finished != NULL ? tree_member(run->last_finished->summary, name) : NULL;
}

JsonValue run_data(const Run *run, const char *name) {
    return tree_member(run_fact(run, "data"), name);
}

JsonValue run_scores(const Run *run, Split split) {
    return tree_member(run->has_seeds ? tree_member(run->summary, "mean") : run->summary,
                       split_name(split));
}

JsonValue run_deviations(const Run *run, Split split) {
    return tree_member(tree_member(run->summary, "deviation"), split_name(split));
}

bool run_shares_data(const Run *run, const Run *other) {
    return run == other || (run->fingerprint.text[0] != '\0' &&
                            strcmp(run->fingerprint.text, other->fingerprint.text) == 0);
}
