#include "data/import/steps/split.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "data/split_draw.h"

static Status parse_fractions(const char *text, double *fractions) {
    const char *at = text;
    double sum = 0;
    for (int split = SPLIT_TRAIN; split <= SPLIT_TEST; split++) {
        char *end = NULL;
        fractions[split] = strtod(at, &end);
        if (end == at || !(fractions[split] >= 0) || *end != (split == SPLIT_TEST ? '\0' : ','))
            return FAIL_INPUT("--split-fractions %s: give the shares of train, val and test, such "
                              "as 0.6,0.2,0.2",
                              text);
        sum += fractions[split];
        at = end + 1;
    }
    if (sum > 1 + 1e-9)
        return FAIL_INPUT("--split-fractions %s: the shares add up to %g, which is more than 1",
                          text, sum);
    if (fractions[SPLIT_TRAIN] == 0)
        return FAIL_INPUT("--split-fractions %s gives no train nodes; raise the first share", text);
    return STATUS_OK;
}

static Status parse_whole(const char *option, const char *text, uint64_t *value) {
    char *end = NULL;
    errno = 0;
    *value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end != '\0' || errno != 0)
        return FAIL_INPUT("--%s %s: give a whole number from 0 to 2^64 - 1", option, text);
    return STATUS_OK;
}

const char *split_origin(const ImportOptions *options) {
    if (options->split)
        return options->split;
    if (options->split_column)
        return "--split-column";
    return options->train ? options->train : options->val ? options->val : options->test;
}

Status split_parse_request(const ImportOptions *options, SplitRequest *request) {
    *request = (SplitRequest){.fractions = {0, 0.6, 0.2, 0.2},
                              .fractions_given = options->split_fractions != NULL,
                              .seed_given = options->split_seed != NULL,
                              .index_given = options->split_index != NULL,
                              .needless = options->trained != NULL,
                              .for_training = options->for_training,
                              .trained = options->trained ? &options->trained->splits : NULL};
    if (request->index_given && request->fractions_given)
        return FAIL_INPUT("--split-index chooses a stored split, but --split-fractions draws a new "
                          "one; leave one out");
    if (split_origin(options) && (request->fractions_given || request->seed_given))
        return FAIL_INPUT("--%s is for drawing a split, but %s gives one; leave one out",
                          request->fractions_given ? "split-fractions" : "split-seed",
                          split_origin(options));
    if (options->split_fractions)
        TRY(parse_fractions(options->split_fractions, request->fractions));
    if (options->split_seed)
        TRY(parse_whole("split-seed", options->split_seed, &request->seed));
    if (options->split_index)
        TRY(parse_whole("split-index", options->split_index, &request->index));
    return STATUS_OK;
}

void split_request_free(SplitRequest *request) {
    free(request->is_faulty);
}

Status split_choose_stored(SplitRequest *request, const char *origin, int64_t count,
                           int64_t *chosen) {
    *chosen = 0;
    if (count < 2)
        return STATUS_OK;
    if (count > MAX_SPLITS)
        return FAIL_INPUT("%s has %s splits, of which %s can be kept; save fewer", origin,
                          text_count(count).text, text_count(MAX_SPLITS).text);
    bool follows_model = !request->index_given && request->trained &&
                         request->trained->stored > 0 && request->trained->index < count;
    if (follows_model)
        request->index = (uint64_t)request->trained->index;
    if (request->index >= (uint64_t)count)
        return FAIL_INPUT("--split-index %" PRIu64 ": %s has the splits 0 to %" PRId64,
                          request->index, origin, count - 1);
    if (!request->index_given && !request->fractions_given && !request->index_used &&
        !follows_model)
        log_notice("%s has the splits 0 to %" PRId64
                   "; took the first, and --split-index chooses another, or train --splits several",
                   origin, count - 1);
    request->index_used = true;
    *chosen = (int64_t)request->index;
    return STATUS_OK;
}

Status split_make_room(SplitRequest *request, int64_t count, Dataset *dataset) {
    TRY_ZEROED(dataset->split, dataset->nodes);
    if (count < 2 || request->fractions_given)
        return STATUS_OK;
    dataset->schema.splits = (Splits){.stored = (int32_t)count, .index = (int32_t)request->index};
    REQUIRE(!request->is_faulty);
    request->is_faulty = NEW_ZEROED(bool, count);
    TRY_ZEROED(dataset->splits, count * dataset->nodes);
    return STATUS_OK;
}

Status split_excuse(SplitRequest *request, const Dataset *dataset, int64_t index, Status status) {
    if (status != STATUS_BAD_INPUT || index == dataset->schema.splits.index)
        return status;
    if (!request->is_faulty[index])
        log_notice("split %" PRId64 " is left empty: %s", index, error_message());
    request->is_faulty[index] = true;
    return STATUS_OK;
}

static void draw_split(const SplitRequest *request, Dataset *dataset) {
    Splits *splits = &dataset->schema.splits;
    *splits = (Splits){.seed = request->seed};
    memcpy(splits->fractions, request->fractions, sizeof splits->fractions);
    NodeRows rows = {&dataset->schema, dataset->nodes, dataset->labels, &dataset->ids, NULL};
    int64_t *sizes = split_draw_count_classes(rows), count = 0;
    DrawNode *nodes = split_draw_list(rows, sizes, &count);
    uint8_t *drawn = split_draw(nodes, count, &dataset->schema, splits->fractions, splits->seed);
    free(dataset->split);
    dataset->split = NEW_ZEROED(uint8_t, dataset->nodes);
    for (int64_t i = 0; i < count; i++)
        dataset->split[nodes[i].index] = drawn[i];
    free(drawn);
    free(nodes);
    free(sizes);
}

static Status check_split(const SplitRequest *request, const char *origin, const Dataset *dataset) {
    int64_t train = 0;
    int64_t labelled_train = 0;
    int64_t unlabelled = 0;
    for (int64_t node = 0; node < dataset->nodes; node++) {
        bool known = dataset_has_label(dataset, node);
        train += dataset->split[node] == SPLIT_TRAIN;
        labelled_train += dataset->split[node] == SPLIT_TRAIN && known;
        unlabelled += dataset->split[node] != SPLIT_NONE && !known;
    }
    if (labelled_train == 0)
        return FAIL_INPUT("%s: the split has no train nodes%s; mark some, or draw a split with "
                          "--split-fractions in its place",
                          origin, train > 0 ? " with a known label" : "");
    if (unlabelled > 0 && !request->for_training)
        log_notice("%s nodes of the split have no known label; loss and metrics leave them out",
                   text_count(unlabelled).text);
    return STATUS_OK;
}

static Status check_graphs_suffice(const SplitRequest *request, const char *origin,
                                   const Dataset *dataset) {
    for (Split split = SPLIT_TRAIN; split <= SPLIT_TEST; split++)
        if (request->fractions[split] > 0 && !memchr(dataset->split, split, (size_t)dataset->nodes))
            return FAIL_INPUT("%s has too few graphs with labels to draw one for %s; give a split, "
                              "or --split-fractions with a share of 0, such as 0.5,0.5,0",
                              origin, split_name(split));
    return STATUS_OK;
}

Status split_settle(const SplitRequest *request, const char *origin, Dataset *dataset) {
    for (int32_t index = 0; index < dataset->schema.splits.stored; index++)
        if (request->is_faulty[index])
            memset(dataset_split_at(dataset, index), SPLIT_NONE, (size_t)dataset->nodes);
    if (request->index_given && !request->index_used && (request->index > 0 || !dataset->split))
        return FAIL_INPUT(
            "--split-index chooses among stored splits, but this input has %s; leave it out",
            dataset->split ? "only one" : "none");
    if (dataset->schema.labels == LABELS_NONE || request->needless) {
        if (!request->needless && (request->fractions_given || request->seed_given))
            return FAIL_INPUT("--%s draws a split from the labelled nodes, but there are no labels",
                              request->fractions_given ? "split-fractions" : "split-seed");
        if (!dataset->split)
            dataset->split = NEW_ZEROED(uint8_t, dataset->nodes);
        return STATUS_OK;
    }
    if (dataset->split && !request->fractions_given) {
        if (request->seed_given)
            return FAIL_INPUT("--split-seed is for drawing a split, but %s has its own; add "
                              "--split-fractions to replace it",
                              origin);
        return check_split(request, origin, dataset);
    }
    if (dataset->split)
        log_notice("--split-fractions replaces the split of %s", origin);
    else if (!request->fractions_given && dataset->schema.graph_ids)
        log_notice("no split was given, so the graphs with labels were split 0.6/0.2/0.2 at random "
                   "(seed %" PRIu64 ")",
                   request->seed);
    else if (!request->fractions_given)
        log_notice("no split was given, so the labelled nodes were split 0.6/0.2/0.2 at random "
                   "%s(seed %" PRIu64 ")",
                   schema_is_regression(&dataset->schema) ? "" : "within each class ",
                   request->seed);
    draw_split(request, dataset);
    return dataset->schema.graph_ids ? check_graphs_suffice(request, origin, dataset) : STATUS_OK;
}
