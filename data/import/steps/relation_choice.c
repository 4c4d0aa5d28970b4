#include "data/import/steps/relation_choice.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "data/dataset/dataset_relations.h"
#include "data/id_table.h"
#include "data/import/steps/label_leaks.h"

/* Lists of names, with commas */

static bool is_spelled(const char *text, const char *item, size_t length) {
    return strlen(text) == length && strncmp(text, item, length) == 0;
}

static bool item_names(const char *item, const char *relation) {
    size_t length = strcspn(item, ",");
    return is_spelled(relation, item, length) || is_spelled(iri_last_part(relation), item, length);
}

static const char *next_item(const char *item) {
    const char *comma = strchr(item, ',');
    return comma ? comma + 1 : NULL;
}

/* `list` may be NULL. A name that has a comma itself can be given alone. */
static bool is_listed(const char *list, const char *relation) {
    for (const char *item = list; item; item = next_item(item))
        if (item_names(item, relation) || strcmp(item, relation) == 0)
            return true;
    return false;
}

static Status check_list(const char *option, const char *list, const StringList *relations,
                         const char *name) {
    for (const char *item = list; item && type_names_find(relations, item) < 0;
         item = next_item(item)) {
        int64_t type = 0;
        while (type < relations->count && !item_names(item, strings_at(relations, type)))
            type++;
        if (type == relations->count)
            return FAIL_INPUT("--%s: %s has no relation '%.*s'; use the names that it has, such as "
                              "'%s'",
                              option, name, (int)strcspn(item, ","), item,
                              strings_at(relations, 0));
    }
    return STATUS_OK;
}

static Status check_lists(const ImportOptions *options, const StringList *relations,
                          const char *name) {
    /* A week may lack any relation. */
    if (options->trained)
        return STATUS_OK;
    TRY(check_list("drop-relations", options->drop_relations, relations, name));
    TRY(check_list("keep-relations", options->keep_relations, relations, name));
    for (int64_t type = 0; type < relations->count; type++)
        if (is_listed(options->drop_relations, strings_at(relations, type)) &&
            is_listed(options->keep_relations, strings_at(relations, type)))
            return FAIL_INPUT("--drop-relations and --keep-relations both name '%s'; choose one",
                              strings_at(relations, type));
    return STATUS_OK;
}

bool relation_is_dropped(const ImportOptions *options, const char *relation) {
    if (is_listed(options->drop_relations, relation) ||
        (options->trained && type_names_find(&options->trained->dropped_relations, relation) >= 0))
        return true;
    return text_starts_with(relation, REVERSE_PREFIX) &&
           relation_is_dropped(options, relation + strlen(REVERSE_PREFIX));
}

/* Leaks */

/* "'ann' to 'sales'". The caller frees it. */
static char *describe_tie(const Dataset *dataset, Leak leak) {
    ShortText digits[2];
    return text_format("'%.120s' to '%.120s'",
                       id_text(node_ids_at(&dataset->ids, leak.node, leak.node), &digits[0]),
                       id_text(node_ids_at(&dataset->ids, leak.end, leak.end), &digits[1]));
}

/* The shortest that names no other relation. */
static const char *short_name(const StringList *relations, int32_t type) {
    const char *whole = strings_at(relations, type), *last = iri_last_part(whole);
    for (int32_t other = 0; other < relations->count; other++)
        if (other != type && is_listed(last, strings_at(relations, other)))
            return whole;
    return strchr(whole, '/') ? last : whole;
}

/* `list` may be NULL. The caller frees the result. */
static char *list_with_likely(const char *list, const StringList *relations, const Leak *leaks) {
    char *longer = text_copy(list ? list : "");
    for (int32_t type = 0; type < relations->count; type++) {
        if (leaks[type].kind != LEAK_LIKELY)
            continue;
        char *shorter = longer;
        longer = text_format("%s%s%s", shorter, *shorter ? "," : "", short_name(relations, type));
        free(shorter);
    }
    return longer;
}

static Status ask(const Dataset *dataset, const ImportOptions *options, const StringList *relations,
                  const Leak *leaks, int32_t first, const char *name) {
    char *tie = describe_tie(dataset, leaks[first]);
    char *keep = list_with_likely(options->keep_relations, relations, leaks);
    char *drop = list_with_likely(options->drop_relations, relations, leaks);
    Status status = FAIL_INPUT(
        "%s: the relation '%s' alone gives the label of %s of %s train and val nodes, as by "
        "joining %s; give --keep-relations '%s' if it is known before the label is, or "
        "--drop-relations '%s' if it only restates the label",
        name, strings_at(relations, first), text_count(leaks[first].told).text,
        text_count(leaks[first].examined).text, tie, keep, drop);
    free(tie);
    free(keep);
    free(drop);
    return status;
}

static Status drop_leaks(const Dataset *dataset, const ImportOptions *options,
                         const StringList *relations, RelationChange *changes, const char *name) {
    Leak *leaks = label_leaks_find(dataset);
    int32_t *bases = relations_find_bases(&dataset->schema), likely = NO_RELATION;
    for (int32_t type = dataset->schema.edge_types - 1; type >= 0; type--) {
        int32_t base = bases[type] == NO_RELATION ? type : bases[type];
        if (changes[type] == RELATION_DROP ||
            is_listed(options->keep_relations, strings_at(relations, type)) ||
            is_listed(options->keep_relations, strings_at(relations, base)))
            leaks[type].kind = LEAK_NONE;
        likely = leaks[type].kind == LEAK_LIKELY ? type : likely;
    }
    Status status =
        likely == NO_RELATION ? STATUS_OK : ask(dataset, options, relations, leaks, likely, name);
    for (int32_t type = 0; type < relations->count && status == STATUS_OK; type++) {
        if (bases[type] != NO_RELATION && leaks[bases[type]].kind == LEAK_CLEAR)
            changes[type] = RELATION_DROP;
        if (leaks[type].kind != LEAK_CLEAR)
            continue;
        changes[type] = RELATION_DROP;
        char *tie = describe_tie(dataset, leaks[type]);
        log_notice("left out the relation '%s', which joins nodes to their labels, as %s",
                   strings_at(relations, type), tie);
        free(tie);
    }
    free(bases);
    free(leaks);
    return status;
}

/* A relation is named SRC:REL:DST only while another shares its REL, which a week may lack. */
static void rename_as_trained(Dataset *dataset, const Schema *trained) {
    Schema *schema = &dataset->schema;
    char **long_names = NEW_ZEROED(char *, schema->edge_types);
    for (Node target = 0; target < dataset->nodes; target++) {
        for (int64_t edge = dataset->offsets[target]; edge < dataset->offsets[target + 1]; edge++) {
            uint16_t type = dataset->edge_types[edge];
            if (!long_names[type])
                long_names[type] =
                    text_format("%s:%s:%s",
                                strings_at(&schema->node_type_names,
                                           dataset->node_types[dataset->sources[edge]]),
                                strings_at(&schema->edge_type_names, type),
                                strings_at(&schema->node_type_names, dataset->node_types[target]));
        }
    }
    StringList names = {0};
    for (int32_t type = 0; type < schema->edge_types; type++) {
        const char *name = long_names[type];
        if (!name || type_names_find(&trained->edge_type_names, name) < 0 ||
            type_names_find(&schema->edge_type_names, name) >= 0)
            name = strings_at(&schema->edge_type_names, type);
        strings_append(&names, name, strlen(name));
        free(long_names[type]);
    }
    free((void *)long_names);
    strings_free(&schema->edge_type_names);
    schema->edge_type_names = names;
}

static Status choose(Dataset *dataset, const ImportOptions *options, bool finds_leaks,
                     RelationChange *changes, const char *name) {
    Schema *schema = &dataset->schema;
    const StringList *relations = &schema->edge_type_names;
    TRY(check_lists(options, relations, name));
    for (int32_t type = 0; type < relations->count; type++)
        if (relation_is_dropped(options, strings_at(relations, type)))
            changes[type] = RELATION_DROP;
    if (finds_leaks)
        TRY(drop_leaks(dataset, options, relations, changes, name));
    int64_t dropped = 0;
    for (int32_t type = 0; type < relations->count; type++) {
        const char *relation = strings_at(relations, type);
        if (changes[type] != RELATION_DROP)
            continue;
        dropped++;
        strings_append(&schema->dropped_relations, relation, strlen(relation));
        if (options->trained && !is_listed(options->drop_relations, relation))
            log_notice("left out the relation '%s', as in training", relation);
    }
    if (dropped < relations->count)
        return STATUS_OK;
    return FAIL_INPUT("%s has no relation but those that are left out, such as '%s'; add others%s",
                      name, strings_at(relations, 0),
                      options->trained ? "" : ", or name one in --keep-relations");
}

Status relation_choice_apply(Dataset *dataset, const ImportOptions *options, bool finds_leaks,
                             bool *crosses, const char *name) {
    int32_t given = dataset->schema.edge_types;
    if (dataset->schema.edge_type_names.count == 0) {
        if (!options->drop_relations && !options->keep_relations)
            return STATUS_OK;
        return FAIL_INPUT("--%s-relations is for relations with names, and %s has none; leave it "
                          "out",
                          options->drop_relations ? "drop" : "keep", name);
    }
    if (options->trained && dataset->node_types)
        rename_as_trained(dataset, options->trained);
    RelationChange *changes = NEW_ZEROED(RelationChange, given);
    Status status = choose(dataset, options, finds_leaks, changes, name);
    for (int32_t type = 0, kept = 0; type < given && crosses; type++)
        if (changes[type] != RELATION_DROP)
            crosses[kept++] = crosses[type];
    int64_t mirrored = 0;
    if (status == STATUS_OK)
        status = relations_change(dataset, changes, name, &mirrored);
    free(changes);
    return status;
}
