#include "data/import/steps/split.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"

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
                              .for_training = options->for_training};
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

Status split_choose_stored(SplitRequest *request, const char *origin, int64_t count,
                           int64_t *chosen) {
    *chosen = 0;
    if (count < 2)
        return STATUS_OK;
    if (request->index >= (uint64_t)count)
        return FAIL_INPUT("--split-index %" PRIu64 ": %s has the splits 0 to %" PRId64,
                          request->index, origin, count - 1);
    if (!request->index_given && !request->fractions_given && !request->index_used)
        log_notice("%s has the splits 0 to %" PRId64
                   "; took the first, and --split-index chooses another",
                   origin, count - 1);
    request->index_used = true;
    *chosen = (int64_t)request->index;
    return STATUS_OK;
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

Status split_settle(const SplitRequest *request, const char *origin, Dataset *dataset) {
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
    else if (!request->fractions_given)
        log_notice("no split was given, so the labelled nodes were split 0.6/0.2/0.2 at random "
                   "within each class (seed %" PRIu64 ")",
                   request->seed);
    free(dataset->split);
    dataset->split = split_sample(dataset, request->fractions, request->seed);
    return STATUS_OK;
}
