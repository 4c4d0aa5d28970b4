#include "api/job/resume_options.h"

#include <string.h>

#include "api/options/idle_options.h"
#include "api/options/option_record.h"
#include "api/options/recipes.h"
#include "api/options/run_options.h"
#include "api/options/train_options.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/input/scaling.h"
#include "train/step/settings.h"
#include "train/task/task.h"

/* Each list ends with NULL. */
static const char *const SEEDING[] = {"seed", "runs", NULL};
/* Files may move; their content is what counts. */
static const char *const TABLES[] = {"edges", "nodes", "features", "labels", "split",
                                     "train", "val",   "test",     NULL};

/* "--lr 0.01", "--residual" or "no --residual". The caller frees it. */
static char *describe(const Option *option, JsonValue value) {
    char *typed = option_record_typed(value);
    bool is_flag = option->kind == OPTION_FLAG;
    bool is_off = option_record_is_off(option, value);
    char *phrase =
        is_off ? text_format("no --%s", option->name)
               : text_format("--%s%s%s", option->name, is_flag ? "" : " ", is_flag ? "" : typed);
    free(typed);
    return phrase;
}

/* For a run from before the option existed, the value that does as it did; or NULL. */
static const char *implied_value(const OptionValues *set, const Option *option, JsonValue earlier) {
    return set->group == &TRAIN_OPTIONS && earlier == NULL
               ? run_options_former_default(option->name)
               : NULL;
}

static Status compare(const Option *option, const char *implied, JsonValue earlier, JsonValue now,
                      const char *run) {
    char *before =
        implied != NULL ? text_format("--%s %s", option->name, implied) : describe(option, earlier);
    char *after = describe(option, now);
    Status status = STATUS_OK;
    if (strcmp(before, after) != 0)
        status =
            FAIL_INPUT("%s was started with %s, but this command has %s; resume it with its "
                       "own options, of which only --epochs may change, or choose another output",
                       run, before, after);
    free(before);
    free(after);
    return status;
}

typedef enum { CHECK_TRAINING, CHECK_SEED, CHECK_MACHINE, CHECK_IMPORT } Check;

static bool may_differ(Check check, const char *name) {
    if (check == CHECK_MACHINE)
        return strcmp(name, "precision") != 0;
    if (check == CHECK_IMPORT)
        return text_is_among(name, TABLES);
    /* --epochs has a check of its own. */
    return strcmp(name, "epochs") == 0 || train_option_is_of_job(name) ||
           (check == CHECK_SEED && text_is_among(name, SEEDING));
}

/* Keeping */

static bool was_default(const Option *option, JsonValue value) {
    const char *former = run_options_former_default(option->name);
    return former != NULL && strcmp(tree_text(value), former) == 0;
}

static bool is_default_of_model(const ModelSpec *model, const char *name) {
    const OptionDefault *own = model_is_auto(model) ? NULL : model_type(model)->defaults;
    while (own != NULL && own->name != NULL && strcmp(own->name, name) != 0)
        own++;
    return own != NULL && own->name != NULL;
}

static bool is_left_to_init(const ResumeOptions *now, const Option *option, JsonValue earlier) {
    const TrainOptions *options = now->training->values;
    if (options->init == NULL)
        return false;
    if (train_option_is_of_shape(option->name))
        return options->has_init_shape && earlier != NULL;
    if (options->has_init_shape && is_default_of_model(&options->model, option->name))
        return !options_given(now->training, option->name);
    return strcmp(option->name, "activation") == 0
               ? !options_given(now->training, "activation")
               : strcmp(option->name, "normalize-features") == 0 &&
                     options->scaling == SCALING_AUTO;
}

/* Whether a regression may have had this --select by default. The data need not be at hand. */
static bool is_left_to_task(const ResumeOptions *now, const Option *option, JsonValue earlier) {
    if (strcmp(option->name, "select") != 0 || options_given(now->training, "select"))
        return false;
    RegressionLoss loss = (RegressionLoss)((const TrainOptions *)now->training->values)->loss;
    for (int32_t targets = 1; targets <= 2; targets++) {
        Metric usual = TASKS[LABELS_REAL]->usual_select(&(Schema){.classes = targets}, loss);
        if (strcmp(tree_text(earlier), METRIC_NAMES[usual]) == 0)
            return true;
    }
    return false;
}

/* A value that cannot be read stays as it is, for the check to refuse. */
static void take_value(OptionValues *set, const Option *option, JsonValue value) {
    char *typed = option_record_typed(value);
    if (option_record_is_off(option, value))
        options_reset(set, option->name);
    else if (options_replace(set, option->name,
                             option->kind == OPTION_TEXT ? tree_text(value) : typed) != STATUS_OK)
        log_detail("%s", error_message());
    free(typed);
}

static void keep_set(const ResumeOptions *now, Check check, JsonValue earlier, bool same_recipe,
                     char **changes) {
    OptionValues *set = check == CHECK_IMPORT ? now->import : now->training;
    /* Another input has no use for the options of this one. */
    bool applies = check != CHECK_IMPORT || resume_names_same_files(&now->job->input, earlier);
    JsonValue record = option_record_of(set);
    for (int i = 0; i < set->group->count; i++) {
        const Option *option = &set->group->options[i];
        const char *key = tree_key(record, i);
        JsonValue value = tree_member(earlier, key);
        const char *implied = implied_value(set, option, value);
        if (implied != NULL) {
            if (!set->typed[i] && (!set->given[i] || same_recipe) &&
                options_replace(set, option->name, implied) != STATUS_OK)
                log_detail("%s", error_message());
            continue;
        }
        bool is_open =
            !set->typed[i] && (set->given[i] ? same_recipe
                                             : applies && value != NULL &&
                                                   (same_recipe || was_default(option, value)));
        is_open |= is_left_to_task(now, option, value);
        if (may_differ(check, option->name) || !(is_open || is_left_to_init(now, option, value)))
            continue;
        char *before = describe(option, value), *after = describe(option, tree_child(record, i));
        if (strcmp(before, after) != 0) {
            take_value(set, option, value);
            char *longer = text_format("%s%s%s", *changes, **changes ? ", " : "", before);
            free(*changes);
            *changes = longer;
        }
        free(before);
        free(after);
    }
    tree_free(record);
}

bool resume_has_same_recipe(const ResumeOptions *now, JsonValue earlier) {
    const char *config = ((const TrainOptions *)now->training->values)->config;
    return config != NULL && strcmp(config, tree_text(tree_member(earlier, "config"))) == 0 &&
           recipes_is_shipped(config);
}

char *resume_keep_options(const ResumeOptions *now, JsonValue earlier, bool same_recipe) {
    char *changes = text_copy("");
    keep_set(now, CHECK_TRAINING, earlier, same_recipe, &changes);
    keep_set(now, CHECK_IMPORT, earlier, same_recipe, &changes);
    if (((const TrainOptions *)now->training->values)->has_init_shape)
        train_options_hold_shape(now->training);
    return changes;
}

/* Checking */

static Status check_set(const ResumeOptions *options, const OptionValues *set, Check check,
                        JsonValue earlier, const char *run) {
    JsonValue now = option_record_of(set);
    Status status = STATUS_OK;
    for (int i = 0; i < set->group->count && status == STATUS_OK; i++) {
        const Option *option = &set->group->options[i];
        const char *key = tree_key(now, i);
        JsonValue before = tree_member(earlier, key), after = tree_child(now, (size_t)i);
        const char *implied = implied_value(set, option, before);
        /* What a record lacks had its default. */
        if ((before != NULL || implied != NULL || set->given[i]) &&
            !may_differ(check, option->name) &&
            (options->searches ||
             !idle_options_include(options->training, options->data, option->name)))
            status = compare(option, implied, before, after, run);
    }
    tree_free(now);
    return status;
}

Status resume_check_epochs(const TrainOptions *options, int64_t earlier, int64_t reached,
                           const char *run) {
    if (options->optimizer.schedule == SCHEDULE_COSINE && options->epochs != earlier &&
        earlier > options->optimizer.warmup)
        return FAIL_INPUT("%s was started with --schedule cosine over --epochs %lld, which decides "
                          "the rate of every epoch, so --epochs cannot %s; keep it, and train on "
                          "in another run with --init",
                          run, (long long)earlier, options->epochs > earlier ? "grow" : "fall");
    int64_t least = min_i64(earlier, reached);
    if (options->epochs >= least)
        return STATUS_OK;
    return FAIL_INPUT("%s has gone as far as --epochs %lld, but this command has --epochs %lld; "
                      "give that many or more, or choose another output",
                      run, (long long)least, (long long)options->epochs);
}

Status resume_check_options(const ResumeOptions *now, JsonValue earlier, const char *run,
                            bool is_command, int64_t reached) {
    const Input *input = &now->job->input;
    MachineOptions machine = now->job->machine;
    TRY(check_set(now, now->training, is_command ? CHECK_TRAINING : CHECK_SEED, earlier, run));
    TRY(check_set(now, &(OptionValues){.group = &MACHINE_OPTIONS, .values = &machine},
                  CHECK_MACHINE, earlier, run));
    if (is_command)
        TRY(check_set(now, now->search, CHECK_TRAINING, earlier, run));
    /* Another input, such as the dataset that was imported from this one, has other options. */
    if (resume_names_same_files(input, earlier))
        TRY(check_set(now, now->import, CHECK_IMPORT, earlier, run));
    return resume_check_epochs(now->training->values, tree_integer(tree_member(earlier, "epochs")),
                               reached, run);
}

static bool is_same_name(JsonValue earlier, const char *name) {
    return tree_is_string(earlier) ? name != NULL && strcmp(tree_text(earlier), name) == 0
                                   : name == NULL;
}

bool resume_names_same_files(const Input *input, JsonValue earlier) {
    JsonValue now = option_record_of(input->import);
    bool same = is_same_name(tree_member(earlier, "input"), input->path);
    for (const char *const *key = TABLES; *key != NULL; key++) {
        char *before = option_record_typed(tree_member(earlier, *key));
        char *after = option_record_typed(tree_member(now, *key));
        same &= strcmp(before, after) == 0;
        free(before);
        free(after);
    }
    tree_free(now);
    return same;
}
