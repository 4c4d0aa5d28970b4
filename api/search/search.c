#include "api/search/search.h"

#include <math.h>
#include <string.h>

#include "api/search/portfolio.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/engine/streams.h"

static const int64_t NO_LIMIT = INT32_MAX;
/* A race may take this long by the cost model, or as long as this many of its leader's epochs. */
static const double RACE_SECONDS = 16, RACE_EPOCHS = 460, MOST_ROUND_EPOCHS = 400;
/* Of that budget, on a graph so large that the trials do not all fit in memory. Each round then
 * starts them anew. */
static const double LARGE_SHARE = 0.4;
enum { LEAST_FIRST_EPOCHS = 15 };
static const double TIED_HANDICAP = 0.25, LEAST_GAIN = 0.002;
/* Variations are made in rounds of this size, from the best few trials of the rounds before. */
enum { ROUND_TRIALS = 8, PARENTS = 3, MOST_DRAWS = 200 };

static const TrainOptions *command_of(const Search *search) {
    return search->trials.command->values;
}

/* Auto alone drops weak trials early. A search that the user has sized trains each to its end. */
static bool is_race(const Search *search) {
    return search->options->trials == 0 && search->options->axes.count == 0;
}

static double epoch_cost(const Search *search, const Trial *trial) {
    return cost_epoch_seconds(&trial->options->values, &search->shape);
}

/* The means of the edges' features come from the graph too. */
static bool uses_graph(const Search *search, const Trial *trial) {
    const TrainOptions *options = &trial->options->values;
    return model_uses_graph(&options->model) ||
           added_input_width(options, search->shape.schema) > 0;
}

/* Ranking */

static Metric select_of(const Search *search) {
    return trials_select(&search->trials, search->shape.schema);
}

/* Higher is better. */
static double score_of(const Search *search, const Trial *trial) {
    Metric select = select_of(search);
    double score = trial->result.best[SPLIT_VAL].values[select];
    if (trial->result.best_epoch < 0 || isnan(score))
        return -INFINITY;
    return METRICS[select].is_error ? -score : score;
}

/* Roughly: that of a proportion, or in a regression what normal errors give. */
static double standard_error(const Search *search, Metric select, double score) {
    double nodes = (double)search->shape.val_nodes, size = fmin(fabs(score), 1);
    if (!schema_is_regression(search->shape.schema))
        return sqrt(size * (1 - size) / nodes);
    return select == METRIC_R2 ? (1 - score) * sqrt(2 / nodes) : fabs(score) / sqrt(2 * nodes);
}

/* A model that reads the labels or a spectral embedding is of less use on another graph. In a race
 * it must therefore lead by a share of its score's standard error. */
static double merit_of(const Search *search, const Trial *trial) {
    const ModelSpec *model = &trial->options->values.model;
    double score = score_of(search, trial);
    bool is_tied = model->label_input > 0 || model->structure.kind == STRUCTURE_SPECTRAL;
    if (!is_race(search) || !is_tied || search->shape.val_nodes == 0)
        return score;
    return score - TIED_HANDICAP * standard_error(search, select_of(search), score);
}

/* A later trial of a race must gain more than rounding can, so that the ranks do not decide between
 * two that are as good as each other. */
static bool overtakes(const Search *search, const Trial *trial, const Trial *leader) {
    double lead = merit_of(search, leader);
    return merit_of(search, trial) >
           lead + (is_race(search) && isfinite(lead) ? LEAST_GAIN * fabs(lead) : 0);
}

/* The best of those that are not dropped or `taken`, which may be NULL. */
static Trial *find_leader(const Search *search, const bool *taken) {
    Trial *leader = NULL;
    for (int64_t i = 0; i < search->trials.count; i++) {
        Trial *trial = &search->trials.of[i];
        if (!trial->dropped && !(taken != NULL && taken[i]) &&
            (leader == NULL || overtakes(search, trial, leader)))
            leader = trial;
    }
    REQUIRE(leader != NULL);
    return leader;
}

/* Marks the best `count` trials, and lists them in `best` unless that is NULL. The caller frees the
 * marks. */
static bool *mark_leaders(const Search *search, int64_t count, int64_t *best) {
    bool *taken = NEW_ZEROED(bool, search->trials.count);
    for (int64_t i = 0; i < count; i++) {
        int64_t leader = find_leader(search, taken) - search->trials.of;
        taken[leader] = true;
        if (best != NULL)
            best[i] = leader;
    }
    return taken;
}

const Trial *search_without_graph(const Search *search) {
    const Trial *best = NULL;
    bool graph_was_tried = false;
    for (const Trial *trial = search->trials.of; trial < search->trials.of + search->trials.count;
         trial++) {
        if (trial->result.best_epoch < 0)
            continue;
        if (uses_graph(search, trial))
            graph_was_tried = true;
        else if (best == NULL || score_of(search, trial) > score_of(search, best))
            best = trial;
    }
    return graph_was_tried ? best : NULL;
}

/* The race: successive halving */

static int64_t count_racing(const Trials *trials) {
    int64_t count = 0;
    for (int64_t i = 0; i < trials->count; i++)
        count += !trials->of[i].dropped;
    return count;
}

/* The model without the graph is a yardstick, and so trains on even where it cannot win. */
static bool goes_on(const Search *search, const Trial *trial) {
    return !trial->result.ended && (!trial->dropped || !uses_graph(search, trial));
}

/* Gives each of the rounds that are left an equal share of the budget. */
static void allot_epochs(Search *search) {
    Trials *trials = &search->trials;
    double spent = 0, round_cost = 0, bytes = 0;
    int64_t limit = 0, every = 1;
    for (const Trial *trial = trials->of; trial < trials->of + trials->count; trial++) {
        spent += epoch_cost(search, trial) * (double)trial->result.epochs;
        round_cost += goes_on(search, trial) ? epoch_cost(search, trial) : 0;
        bytes += cost_bytes(&trial->options->values, &search->shape);
        limit = max_i64(limit, trial->limit);
        every = max_i64(every, trial->options->values.eval_every);
    }
    double budget = fmax(RACE_SECONDS, RACE_EPOCHS * epoch_cost(search, find_leader(search, NULL)));
    budget *= bytes > SEARCH_KEPT_BYTES ? LARGE_SHARE : 1;
    double rounds = fmax(ceil(log2((double)count_racing(trials))), 1);
    double epochs =
        round_cost > 0 ? fmin((budget - spent) / rounds / round_cost, MOST_ROUND_EPOCHS) : 0;
    limit +=
        max_i64((int64_t)epochs / every, limit == 0 ? divide_up(LEAST_FIRST_EPOCHS, every) : 0) *
        every;
    for (Trial *trial = trials->of; trial < trials->of + trials->count; trial++)
        if (goes_on(search, trial))
            trial->limit = limit;
}

/* Returns whether there is another round. */
static bool halve(Search *search) {
    Trials *trials = &search->trials;
    int64_t kept = divide_up(count_racing(trials), 2);
    bool *stays = mark_leaders(search, kept, NULL);
    for (int64_t i = 0; i < trials->count; i++)
        trials->of[i].dropped = !stays[i];
    free(stays);
    if (kept > 1)
        allot_epochs(search);
    return kept > 1;
}

/* Variations */

static bool repeats_earlier(const Trials *trials) {
    const char *last = trials->of[trials->count - 1].command;
    bool repeats = false;
    for (int64_t i = 0; i < trials->count - 1 && !repeats; i++)
        repeats = strcmp(last, trials->of[i].command) == 0;
    return repeats;
}

/* Returns whether the settings are valid and new. */
static bool add_if_new(Trials *trials, const char *settings) {
    if (trials_add(trials, settings, NO_LIMIT) != STATUS_OK)
        return false;
    if (!repeats_earlier(trials))
        return true;
    trials_remove_last(trials);
    return false;
}

static bool last_fits_memory(const Search *search) {
    const MemoryBudget *budget = search->runner.data->budget;
    const Trial *last = &search->trials.of[search->trials.count - 1];
    return budget == NULL ||
           memory_budget_least_need(budget, &last->options->values) <= budget->bytes;
}

/* Returns whether it has added any. */
static bool add_variations(Search *search) {
    Trials *trials = &search->trials;
    int64_t before = trials->count, parents[PARENTS] = {0}, count = min_i64(PARENTS, before);
    int64_t wanted = min_i64(search->options->trials, before + ROUND_TRIALS);
    free(mark_leaders(search, count, parents));
    uint64_t key = random_at(stream_key(command_of(search)->seed, STREAM_SEARCH), before);
    for (int draw = 0; draw < MOST_DRAWS && trials->count < wanted; draw++) {
        const Trial *parent = &trials->of[parents[draw % count]];
        char *settings =
            portfolio_vary(parent->settings, &search->shape, trials->command, random_at(key, draw));
        if (add_if_new(trials, settings) && !last_fits_memory(search))
            trials_remove_last(trials);
        free(settings);
    }
    return trials->count > before;
}

/* The first trials */

static bool is_drawn(const int64_t *points, int64_t count, int64_t point) {
    while (count > 0 && points[count - 1] != point)
        count--;
    return count > 0;
}

/* All points of the grid for each base, or a sample of those if --trials is lower. */
static Status add_grid(Search *search, const StringList *bases) {
    int64_t size = grid_size(search->options), all = size * bases->count;
    int64_t count = search->options->trials > 0 ? min_i64(search->options->trials, all) : all;
    bool samples = count < all && size > 1;
    int64_t *points = NEW_ARRAY(int64_t, count);
    uint64_t key = stream_key(command_of(search)->seed, STREAM_SEARCH), draws = 0;
    Status status = STATUS_OK;
    for (int64_t i = 0; i < count && status == STATUS_OK; i++) {
        do
            points[i] = samples ? (int64_t)random_below(random_at(key, draws++), all) : i;
        while (samples && is_drawn(points, i, points[i]));
        const char *base = strings_at(bases, points[i] / size);
        char *point = grid_point(search->options, points[i] % size);
        char *settings = text_format("%s%s%s", base, *base && *point ? " " : "", point);
        if (size == 1 && i > 0)
            (void)add_if_new(&search->trials, settings);
        else if ((status = trials_add(&search->trials, settings, NO_LIMIT)) != STATUS_OK && *point)
            error_record("in the trial with %s: %s", point, error_message());
        free(settings);
        free(point);
    }
    free(points);
    return status;
}

/* --fanouts has a number for each graph layer, and so gives all models their depth. */
static StringList choose_models(const Search *search) {
    StringList models = portfolio_choose(&search->shape, search->trials.command), fitted = {0};
    const char *fanouts = command_of(search)->fanouts;
    if (fanouts == NULL)
        return models;
    int layers = 1;
    for (const char *at = fanouts; *at != '\0'; at++)
        layers += *at == ',';
    char *depth = text_format("layers=%d", layers);
    for (int64_t i = 0; i < models.count; i++) {
        char *settings = settings_add_open(strings_at(&models, i), depth, search->trials.command);
        strings_adopt(&fitted, settings);
    }
    free(depth);
    strings_free(&models);
    return fitted;
}

static Status check_comparable(const Search *search) {
    const Trials *trials = &search->trials;
    for (int64_t i = 1; i < trials->count; i++)
        if (schema_is_regression(search->shape.schema) && select_of(search) == METRIC_LOSS &&
            trials->of[i].options->values.loss != trials->of[0].options->values.loss)
            return FAIL_INPUT("trials with different losses cannot be ranked by their loss; give "
                              "--select rmse, mae or r2");
    return STATUS_OK;
}

Status search_plan(Search *search, DataShape shape) {
    trials_free(&search->trials);
    search->shape = shape;
    search->runner.shape = &search->shape;
    StringList bases = {0};
    if (model_is_auto(&command_of(search)->model))
        bases = choose_models(search);
    else
        strings_append(&bases, "", 0);
    Status status = add_grid(search, &bases);
    strings_free(&bases);
    TRY(status);
    TRY(check_comparable(search));
    Trials *trials = &search->trials;
    if (shape.val_nodes == 0 && !is_race(search))
        return FAIL_INPUT("a search needs validation nodes with a known label, and the data has "
                          "none; import it with another split, or leave out --trials and --search");
    if (!is_race(search))
        return STATUS_OK;
    while (trials->count > 1 && (shape.val_nodes == 0 || command_of(search)->epochs == 0))
        trials_remove_last(trials);
    for (int64_t i = 0; i < trials->count; i++)
        trials->of[i].limit = 0;
    if (trials->count > 1)
        allot_epochs(search);
    return STATUS_OK;
}

/* The whole */

static Status take_rounds(Search *search, const RunFolder *folder) {
    Trials *trials = &search->trials;
    do
        TRY(runner_train_due(&search->runner, trials, folder));
    while (is_race(search) ? halve(search)
                           : search->options->axes.count == 0 && add_variations(search));
    for (int64_t i = 0; i < trials->count; i++)
        trial_unload(&trials->of[i]);
    Trial *leader = find_leader(search, NULL);
    if (leader->result.diverged && leader->result.best_epoch < 0)
        return FAIL_RUN("every trial has diverged; lower --lr, or scale the features with "
                        "--normalize-features");
    trials->winner = leader;
    return trials_write(trials, search->runner.data, folder);
}

Status search_run(Search *search, const RunFolder *folder) {
    Trials earlier = {search->trials.command, search->trials.machine, .count = 0};
    Status status =
        folder->reentered ? trials_read(&earlier, search->runner.data, folder) : STATUS_OK;
    if (status == STATUS_OK && earlier.count > 0) {
        trials_free(&search->trials);
        search->trials = earlier;
    } else {
        trials_free(&earlier);
    }
    TRY(status);
    if (search->trials.winner != NULL)
        return STATUS_OK;
    if (earlier.count > 0)
        log_info("resuming the search of %s", folder->path);
    return take_rounds(search, folder);
}

void search_to_json(const Search *search, Json *json) {
    const Trials *trials = &search->trials;
    double seconds = 0;
    for (int64_t i = 0; i < trials->count; i++)
        seconds += trials->of[i].result.seconds;
    json_begin_object(json, "search");
    json_integer(json, "trials", trials->count);
    json_integer(json, "winner", trials->winner - trials->of + 1);
    json_string(json, "command", trials->winner->command);
    json_bool(json, "uses_graph", uses_graph(search, trials->winner));
    json_number(json, "seconds", seconds);
    json_end_object(json);
}
