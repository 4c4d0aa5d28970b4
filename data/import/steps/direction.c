#include "data/import/steps/direction.h"

#include "base/log.h"
#include "base/memory.h"
#include "data/dataset/dataset.h"
#include "data/dataset/dataset_mirror.h"
#include "data/dataset/dataset_relations.h"
#include "data/import/steps/lookalikes.h"
#include "data/import/steps/relation_choice.h"
#include "data/parts/parts.h"

/* What is wanted */

/* Where the edges have lost their types, mirroring does what reverse relations did in training. */
static bool was_mirrored(const Schema *trained, const Schema *data) {
    return trained->mirrored || (trained->reversed && data->edge_types == 0);
}

static bool wants_mirror(const ImportOptions *options, const Schema *data) {
    return options->undirected ||
           (options->trained && !options->directed && was_mirrored(options->trained, data));
}

/* Relations without names, those of an .npz, are taken as they are. */
static bool may_reverse(const ImportOptions *options, const Schema *data) {
    return data->edge_type_names.count > 0 && !options->no_reverse_relations && !options->directed;
}

/* Whether the model has the relation rev_NAME for this one of the data, and the data has not. */
static bool lacks_trained_reverse(const Schema *trained, const Schema *data, int32_t type) {
    char *reverse = text_format(REVERSE_PREFIX "%s", strings_at(&data->edge_type_names, type));
    bool lacks = strings_hold(&trained->edge_type_names, reverse) &&
                 !strings_hold(&data->edge_type_names, reverse);
    free(reverse);
    return lacks;
}

/* Untyped edges */

static void notice_one_way(int64_t one_way, int64_t edges, const char *outcome) {
    if (one_way > 0)
        log_notice("%s of %s edges (%.1f%%) are one-way; %s", text_count(one_way).text,
                   text_count(edges).text, 100.0 * (double)one_way / (double)edges, outcome);
}

static Status mirror_edges(Dataset *dataset, const ImportOptions *options, bool by_default) {
    Schema *schema = &dataset->schema;
    int64_t edges = dataset->edges;
    TRY(edges_mirror(dataset));
    int64_t added = dataset->edges - edges;
    notice_one_way(added, edges,
                   options->undirected ? "their reverses were added"
                   : by_default ? "this format stores each edge once, so their reverses were added"
                                : "their reverses were added, as in training");
    schema->was_symmetric |= added == 0 && !schema->mirrored;
    schema->mirrored = true;
    schema->directed = false;
    dataset->one_way_edges = 0;
    dataset->one_way_counted = true;
    return STATUS_OK;
}

static Status settle_edges(const Import *import) {
    const ImportOptions *options = import->options;
    Dataset *dataset = import->dataset;
    bool stays_directed = options->directed || (options->trained && options->trained->directed);
    bool by_default = import->stores_edges_once && !stays_directed;
    return by_default || wants_mirror(options, &dataset->schema)
               ? mirror_edges(dataset, options, by_default)
               : STATUS_OK;
}

void direction_notice_one_way(const Dataset *dataset, const ImportOptions *options) {
    REQUIRE(dataset->one_way_counted);
    if (dataset->edge_types)
        return;
    notice_one_way(dataset->one_way_edges, dataset->edges,
                   options->directed || options->trained
                       ? "they stay so"
                       : "they stay so unless you give --undirected, which is right where an edge "
                         "stands for both directions, as a border or a friendship does");
}

/* Relations */

/* The names of the model's relations decide, and not which reverses these edges happen to have. */
static void plan_as_trained(const Schema *data, const ImportOptions *options,
                            RelationChange *changes) {
    const Schema *trained = options->trained;
    const StringList *names = &data->edge_type_names;
    int32_t *bases = relations_find_bases(data);
    for (int32_t type = 0; type < names->count; type++) {
        int32_t base = bases[type];
        if (!strings_hold(&trained->edge_type_names, strings_at(names, type))) {
            if (base != NO_RELATION &&
                strings_hold(&trained->edge_type_names, strings_at(names, base)) &&
                changes[type] != RELATION_FOLD)
                changes[type] = RELATION_DROP;
        } else if (changes[type] == RELATION_MIRROR || changes[type] == RELATION_FOLD) {
            changes[type] = RELATION_MIRROR;
        } else {
            bool adds = may_reverse(options, data) && lacks_trained_reverse(trained, data, type);
            changes[type] = adds ? RELATION_REVERSE : RELATION_KEEP;
        }
    }
    free(bases);
}

static Status change_relations(Dataset *dataset, const ImportOptions *options, ReverseRule rule,
                               const char *name) {
    Schema *schema = &dataset->schema;
    RelationChange *changes = relations_plan(dataset, rule);
    if (options->trained)
        plan_as_trained(schema, options, changes);
    int64_t given = schema->edge_types, reversed = 0, added = 0;
    for (int32_t type = 0; type < given; type++)
        reversed += changes[type] == RELATION_REVERSE;
    Status status = relations_change(dataset, changes, name, &added);
    free(changes);
    TRY(status);
    if (added > 0)
        log_notice("added %s reverse edges to the relations within one node type%s",
                   text_count(added).text, options->undirected ? "" : ", as in training");
    if (reversed > 0)
        log_notice("added a reverse relation for %s of the %s relations%s",
                   text_count(reversed).text, text_count(given).text,
                   options->trained ? ", as in training"
                                    : "; --no-reverse-relations leaves them out");
    schema->was_symmetric |= rule.mirror && added == 0 && !schema->mirrored;
    schema->mirrored |= rule.mirror;
    schema->directed &= !rule.mirror;
    schema->reversed |= rule.reverse;
    return STATUS_OK;
}

/* `reverse` is whether a relation that no model knows gets its reverse. */
static Status settle_relations(Dataset *dataset, const ImportOptions *options, const bool *crosses,
                               bool reverse, const char *name) {
    const Schema *trained = options->trained;
    if (trained)
        reverse = trained->edge_types > 0 ? trained->reversed : trained->mirrored;
    ReverseRule rule = {wants_mirror(options, &dataset->schema),
                        reverse && may_reverse(options, &dataset->schema), crosses};
    TRY(change_relations(dataset, options, rule, name));
    /* A relation that was mirrored just now may have a rev_NAME in the model all the same. */
    return trained && rule.mirror ? change_relations(dataset, options, (ReverseRule){0}, name)
                                  : STATUS_OK;
}

Status direction_settle(const Import *import) {
    const ImportOptions *options = import->options;
    Dataset *dataset = import->dataset;
    const char *name = import->source ? import->source : "--edges";
    dataset->schema.directed = options->directed;
    if (options->type_column)
        TRY(lookalikes_check(options, &dataset->schema.edge_type_names, options->edges,
                             "relations"));
    TRY(relation_choice_apply(dataset, options, !options->trained, import->crosses, name));
    if (dataset->edge_types)
        return settle_relations(dataset, options, import->crosses, true, name);
    if (options->no_reverse_relations)
        log_notice("--no-reverse-relations has no effect, since these edges have no types");
    return settle_edges(import);
}

/* Datasets and partition sets */

static Status check_not_mirrored(const Schema *data, const ImportOptions *options,
                                 const char *name) {
    const Schema *trained = options->trained;
    if (!data->mirrored || data->was_symmetric || wants_mirror(options, data))
        return STATUS_OK;
    if (options->directed)
        return FAIL_INPUT("--directed: %s was mirrored, which cannot be undone; start from its "
                          "source, or leave the option out",
                          name);
    if (!trained || trained->was_symmetric)
        return STATUS_OK;
    return FAIL_INPUT("%s was mirrored, and the training data was not; predict from its source, "
                      "or give --undirected to take these edges as they are",
                      name);
}

static Status fit_edges(Dataset *dataset, const ImportOptions *options, const char *name) {
    TRY(relation_choice_apply(dataset, options, false, NULL, name));
    if (!dataset->edge_types)
        return wants_mirror(options, &dataset->schema) ? mirror_edges(dataset, options, false)
                                                       : STATUS_OK;
    if (!options->undirected && !options->trained)
        return STATUS_OK;
    bool *crosses = relations_find_crosses(dataset);
    Status status = settle_relations(dataset, options, crosses, false, name);
    free(crosses);
    return status;
}

Status direction_fit_dataset(Dataset *dataset, const ImportOptions *options, const char *name) {
    TRY(check_not_mirrored(&dataset->schema, options, name));
    int64_t edges = dataset->edges;
    StringList relations = strings_copy(&dataset->schema.edge_type_names);
    Status status = fit_edges(dataset, options, name);
    bool is_same =
        edges == dataset->edges && strings_equal(&relations, &dataset->schema.edge_type_names);
    strings_free(&relations);
    TRY(status);
    return is_same ? STATUS_OK : dataset_take_fingerprint(dataset, NULL);
}

static Status check_symmetric(PartSet *set, const ImportOptions *options) {
    bool is_symmetric = set->schema.mirrored;
    if (!is_symmetric)
        TRY(parts_find_symmetry(set, &is_symmetric));
    if (is_symmetric)
        return STATUS_OK;
    return FAIL_INPUT("%s has one-way edges, but %s, and a partition set cannot be mirrored; give "
                      "its dataset, or partition that again with --undirected; --directed takes "
                      "the edges as they are",
                      set->path,
                      options->undirected ? "--undirected is set" : "the training data had none");
}

static Status check_parts(PartSet *set, const ImportOptions *options) {
    const Schema *data = &set->schema;
    TRY(check_not_mirrored(data, options, set->path));
    if (wants_mirror(options, data))
        TRY(check_symmetric(set, options));
    if (!options->trained || !may_reverse(options, data))
        return STATUS_OK;
    for (int32_t type = 0; type < data->edge_types; type++)
        if (lacks_trained_reverse(options->trained, data, type) &&
            !relation_is_dropped(options, strings_at(&data->edge_type_names, type)))
            return FAIL_INPUT("%s lacks the model's relation '" REVERSE_PREFIX "%s', which a "
                              "partition set cannot be given; predict from its dataset, or give "
                              "--no-reverse-relations to go without",
                              set->path, strings_at(&data->edge_type_names, type));
    return STATUS_OK;
}

Status direction_check_parts(const char *path, const ImportOptions *options) {
    if (!options->undirected && !options->directed && !options->trained)
        return STATUS_OK;
    PartSet set = {0};
    Status status = parts_open(path, &set);
    if (status == STATUS_OK)
        status = check_parts(&set, options);
    parts_close(&set);
    return status;
}
