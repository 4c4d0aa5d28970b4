#include "api/report/run.h"

#include <string.h>

#include "api/job/run_report.h"
#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/run/checkpoint.h"
#include "train/task/regressor.h"

static int64_t option_integer(const Run *run, const char *name) {
    return tree_integer(tree_member(run->options, name));
}

static char *member_path(const char *folder, const char *kind, int64_t number) {
    return path_join(folder, run_folder_member_name(kind, number).text);
}

/* Summaries */

static Status read_summary(const char *folder, JsonValue *summary) {
    return folder_holds(folder, SUMMARY_FILE_NAME) ? run_folder_read_summary(folder, summary)
                                                   : STATUS_OK;
}

/* That of a shorter run, which is being trained on, does not count. */
static Status read_member_summary(const char *folder, JsonValue options, JsonValue *summary) {
    TRY(read_summary(folder, summary));
    if (!summary_spans(*summary, tree_integer(tree_member(options, "epochs")))) {
        tree_free(*summary);
        *summary = NULL;
    }
    return STATUS_OK;
}

static void find_fingerprint(Run *run, JsonValue record, const char *folder) {
    JsonValue written = tree_member(record, "fingerprint");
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

static int rising(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* The numbers of a folder's seeds or splits, rising. The caller frees them, also after a failure.
 */
static Status list_members(const char *folder, const char *kind, int64_t **numbers,
                           int64_t *count) {
    StringList names = {0};
    Status status = folder_list(folder, &names);
    *numbers = NEW_ARRAY(int64_t, names.count + 1);
    *count = 0;
    for (int64_t i = 0; i < names.count; i++)
        *count += run_folder_names_member(strings_at(&names, i), kind, *numbers + *count);
    strings_free(&names);
    qsort(*numbers, (size_t)*count, sizeof **numbers, rising);
    return status;
}

/* Takes the folder's path. */
static Training *add_training(Run *run, int64_t split, int64_t seed, char *folder) {
    run->trainings = memory_resize(run->trainings, run->training_count + 1, sizeof(Training));
    run->trainings[run->training_count] = (Training){split, seed, .folder = folder};
    return &run->trainings[run->training_count++];
}

static Status read_seeds(Run *run, int64_t split, const char *folder, JsonValue options) {
    int64_t *seeds = NULL, count = 0;
    Status status = list_members(folder, "seed", &seeds, &count);
    for (int64_t i = 0; i < count && status == STATUS_OK; i++) {
        if ((uint64_t)seeds[i] - (uint64_t)option_integer(run, "seed") >=
            (uint64_t)option_integer(run, "runs"))
            continue;
        Training *training =
            add_training(run, split, seeds[i], member_path(folder, "seed", seeds[i]));
        status = read_member_summary(training->folder, options, &training->summary);
    }
    free(seeds);
    return status;
}

/* Of the run itself or of a split: its seeds, or else its own training, which borrows `summary`. */
static Status read_trainings(Run *run, int64_t split, const char *folder, JsonValue options,
                             JsonValue summary) {
    int64_t before = run->training_count;
    if (summary == NULL || tree_member(summary, "runs") != NULL) {
        TRY(read_seeds(run, split, folder, options));
        run->has_seeds |=
            summary != NULL || run->training_count > before || option_integer(run, "runs") > 1;
    }
    if (!run->has_seeds)
        add_training(run, split, option_integer(run, "seed"), text_copy(folder))->summary =
            tree_share(summary);
    return STATUS_OK;
}

/* A split's own record has the options that its search chose. */
static Status read_split(Run *run, RunSplit *split) {
    char *folder = member_path(run->path, "split", split->number);
    JsonValue marker = NULL;
    Status status = run_folder_is_run(folder) ? run_folder_read_marker(folder, &marker) : STATUS_OK;
    if (status == STATUS_OK)
        status = read_member_summary(folder, run->options, &split->summary);
    if (status == STATUS_OK)
        status = read_trainings(run, split->number, folder, tree_member(marker, "options"),
                                split->summary);
    tree_free(marker);
    free(folder);
    return status;
}

static Status read_splits(Run *run) {
    int64_t *numbers = NULL, count = 0;
    Status status = list_members(run->path, "split", &numbers, &count);
    run->splits = NEW_ZEROED(RunSplit, count + 1);
    for (int64_t i = 0; i < count && status == STATUS_OK; i++) {
        run->splits[run->split_count].number = numbers[i];
        status = read_split(run, &run->splits[run->split_count++]);
    }
    free(numbers);
    return status;
}

static char *split_list_of(const Run *run) {
    JsonValue own = tree_member(run->marker, "split"), list = tree_member(run->summary, "splits");
    if (own != NULL)
        return text_copy(tree_text(own));
    if (list == NULL)
        return text_copy(run->has_splits ? tree_text(tree_member(run->options, "splits")) : "");
    StringList numbers = {0};
    for (size_t i = 0; i < tree_child_count(list); i++)
        strings_append(&numbers, tree_text(tree_child(list, i)),
                       strlen(tree_text(tree_child(list, i))));
    char *text = strings_join(&numbers, ",");
    strings_free(&numbers);
    return text;
}

static bool asks_for_search(JsonValue request) {
    return strcmp(tree_text(tree_member(request, "model")), "auto") == 0 ||
           tree_integer(tree_member(request, "trials")) > 0 ||
           tree_is_string(tree_member(request, "search")) ||
           tree_child_count(tree_member(request, "search")) > 0;
}

Status run_read(const char *path, const char *summary, Run *run) {
    *run = (Run){.path = path, .trainings = NEW_ZEROED(Training, 1), .search_split = NO_SPLIT};
    if (!run_report_applies(path))
        return FAIL_INPUT("%s %s; name a folder that halograph train wrote", path,
                          path_exists(path) ? "is not a run" : "does not exist");
    TRY(run_folder_read_marker(path, &run->marker));
    run->options = tree_member(run->marker, "options");
    run->searches = asks_for_search(run_folder_requested_options(run->marker));
    if (summary != NULL)
        run->summary = tree_parse_object(summary, (int64_t)strlen(summary));
    else
        TRY(read_summary(path, &run->summary));
    run->has_splits = tree_is_string(tree_member(run->options, "splits")) &&
                      tree_member(run->marker, "split") == NULL;
    run->split_list = split_list_of(run);
    TRY(run->has_splits ? read_splits(run)
                        : read_trainings(run, NO_SPLIT, path, run->options, run->summary));
    find_fingerprint(run, run->summary, path);
    for (const Training *of = run->trainings; of < run->trainings + run->training_count; of++) {
        find_fingerprint(run, of->summary, of->folder);
        run->finished_count += of->summary != NULL;
        run->last_finished = of->summary != NULL ? of : run->last_finished;
    }
    return STATUS_OK;
}

/* Details */

static void note_fault(Run *run, const char *loss) {
    char *fault = text_format("%s; %s", error_message(), loss);
    strings_adopt(&run->faults, fault);
}

static void read_curves(Run *run, Training *training) {
    bool finished = training->summary != NULL;
    if (!finished && !folder_holds(training->folder, METRICS_FILE_NAME))
        return;
    Status status = curves_read(training->folder, &training->curves);
    int64_t epochs = tree_integer(tree_member(training->summary, "epochs"));
    if (status == STATUS_OK && finished && training->curves.epochs != epochs)
        status = FAIL_INPUT("%s/" METRICS_FILE_NAME " has %s epochs, and the summary %s",
                            training->folder, text_count(training->curves.epochs).text,
                            text_count(epochs).text);
    if (status != STATUS_OK)
        note_fault(run, "the curves show only what could be read");
}

static void read_confusion(Run *run, Training *training, bool is_drawn) {
    char *path = path_join(training->folder, CONFUSION_FILE_NAME), *text = NULL;
    int64_t size = 0;
    Status status = file_read_all(path, &text, &size);
    JsonValue file = status == STATUS_OK ? tree_parse_object(text, size) : NULL;
    if (status == STATUS_OK)
        status = class_table_add(&run->classes, file, path);
    if (status != STATUS_OK)
        note_fault(run, "that model's figures by class are left out");
    else if (is_drawn && !curves_add_ranking(&training->curves, file)) {
        error_record("%s has damaged curves", path);
        note_fault(run, "they are left out");
    }
    tree_free(file);
    free(text);
    free(path);
}

static void read_residuals(Run *run, Training *training) {
    char *path = path_join(training->folder, RESIDUALS_FILE_NAME), *text = NULL;
    int64_t size = 0;
    Status status = file_read_all(path, &text, &size);
    JsonValue file = status == STATUS_OK ? tree_parse_object(text, size) : NULL;
    if (status == STATUS_OK && !tree_is_array(tree_member(file, "targets")))
        status = FAIL_INPUT("%s is damaged: it lists no targets", path);
    if (status == STATUS_OK)
        training->residuals = tree_share(file);
    else
        note_fault(run, "that model's figures by target are left out");
    tree_free(file);
    free(text);
    free(path);
}

/* Returns whether the folder has a record of trials, sound or not. */
static bool read_search(Run *run, const char *folder) {
    if (!folder_holds(folder, SEARCH_FILE_NAME))
        return false;
    Status status = run_folder_read_search(folder, &run->search);
    if (status == STATUS_OK && !tree_is_array(tree_member(run->search, "trials")))
        status = FAIL_INPUT("%s/" SEARCH_FILE_NAME " is damaged: it lists no trials", folder);
    if (status != STATUS_OK) {
        note_fault(run, "the trials are left out");
        tree_free(run->search);
        run->search = NULL;
    }
    return true;
}

static void read_trials(Run *run) {
    if (!run->has_splits && read_search(run, run->path))
        find_fingerprint(run, run->search, run->path);
    for (int64_t i = run->split_count - 1; i >= 0 && run->search_split == NO_SPLIT; i--) {
        char *folder = member_path(run->path, "split", run->splits[i].number);
        if (read_search(run, folder))
            run->search_split = run->splits[i].number;
        free(folder);
    }
}

void run_read_details(Run *run) {
    for (int64_t i = 0; i < run->training_count; i++) {
        if (i < MOST_DRAWN_MODELS)
            read_curves(run, &run->trainings[i]);
        if (run->trainings[i].summary != NULL && run_is_regression(run))
            read_residuals(run, &run->trainings[i]);
        else if (run->trainings[i].summary != NULL)
            read_confusion(run, &run->trainings[i], i < MOST_DRAWN_MODELS);
    }
    if (run->searches)
        read_trials(run);
    double splits =
        run->has_splits ? (double)tree_child_count(tree_member(run->summary, "splits")) : 1;
    double models = splits * tree_number(tree_member(run->summary, "runs"));
    if ((double)run->finished_count < models) {
        error_record("%s holds the results of %s of its %.0f %s", run->path,
                     text_count(run->finished_count).text, models,
                     run->has_splits ? "models" : "seeds");
        note_fault(run, "only the mean scores and their deviations include the others");
    }
}

void run_free(Run *run) {
    for (int64_t i = 0; i < run->training_count; i++) {
        curves_free(&run->trainings[i].curves);
        tree_free(run->trainings[i].summary);
        tree_free(run->trainings[i].residuals);
        free(run->trainings[i].folder);
    }
    for (int64_t i = 0; i < run->split_count; i++)
        tree_free(run->splits[i].summary);
    free(run->trainings);
    free(run->splits);
    free(run->split_list);
    tree_free(run->marker);
    tree_free(run->summary);
    tree_free(run->search);
    class_table_free(&run->classes);
    strings_free(&run->faults);
}

/* Figures */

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

bool run_is_regression(const Run *run) {
    if (run->last_finished != NULL)
        return strcmp(tree_text(run_data(run, "labels")), LABEL_FORMATS[LABELS_REAL].name) == 0;
    bool has_errors = METRIC_BIT(run_select(run)) & REGRESSION_METRICS;
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT && run->training_count > 0; split++)
        has_errors |= run->trainings->curves.of[score_curve(split, METRIC_RMSE)].count > 0;
    return has_errors;
}

/* The data may settle it, so the command's options are the last to be asked. */
Metric run_select(const Run *run) {
    if (run->last_finished != NULL)
        return summary_select(run->last_finished->summary);
    return summary_select(run->search != NULL ? run->search : run->marker);
}

JsonValue summary_scores(JsonValue summary, Split split) {
    JsonValue mean = tree_member(summary, "mean");
    return tree_member(mean != NULL ? mean : summary, split_name(split));
}

JsonValue summary_deviations(JsonValue summary, Split split) {
    return tree_member(tree_member(summary, "deviation"), split_name(split));
}

JsonValue run_scores(const Run *run, Split split) {
    return summary_scores(run->summary, split);
}

JsonValue run_deviations(const Run *run, Split split) {
    return summary_deviations(run->summary, split);
}

double score_in(JsonValue scores, Metric metric) {
    return tree_number(scores_member(scores, metric));
}

bool run_has_two_sets_of_scores(const Run *run) {
    return tree_member(run_fact(run, "train"), "tuned_micro_f1") != NULL;
}

bool run_shares_data(const Run *run, const Run *other) {
    return run == other || (run->fingerprint.text[0] != '\0' &&
                            strcmp(run->fingerprint.text, other->fingerprint.text) == 0 &&
                            strcmp(run->split_list, other->split_list) == 0);
}
