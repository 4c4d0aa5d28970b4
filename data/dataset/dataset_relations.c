#include "data/dataset/dataset_relations.h"

#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "data/dataset/dataset_edges.h"
#include "data/id_table.h"

static bool has_edge(const Dataset *dataset, Node source, Node target, uint16_t type) {
    return edges_find(dataset, source, target, type) >= 0;
}

/* The reverses that are there */

int32_t *relations_find_bases(const Schema *schema) {
    const StringList *names = &schema->edge_type_names;
    IdTable known = {0};
    for (int64_t type = 0; type < names->count; type++)
        id_table_add(&known, (Id){.text = strings_at(names, type)});
    int32_t *bases = NEW_ARRAY(int32_t, schema->edge_types);
    for (int32_t type = 0; type < schema->edge_types; type++) {
        const char *name = names->count > 0 ? strings_at(names, type) : "";
        bases[type] = text_starts_with(name, REVERSE_PREFIX)
                          ? id_table_find(&known, (Id){.text = name + strlen(REVERSE_PREFIX)})
                          : NO_RELATION;
    }
    id_table_free(&known);
    return bases;
}

bool *relations_find_crosses(const Dataset *dataset) {
    if (!dataset->node_types)
        return NULL;
    bool *crosses = NEW_ZEROED(bool, dataset->schema.edge_types);
    bool *has_edges = NEW_ZEROED(bool, dataset->schema.edge_types);
    for (Node target = 0; target < dataset->nodes; target++) {
        for (int64_t edge = dataset->offsets[target]; edge < dataset->offsets[target + 1]; edge++) {
            has_edges[dataset->edge_types[edge]] = true;
            crosses[dataset->edge_types[edge]] |=
                dataset->node_types[dataset->sources[edge]] != dataset->node_types[target];
        }
    }
    for (int32_t type = 0; type < dataset->schema.edge_types; type++)
        crosses[type] |= !has_edges[type];
    free(has_edges);
    return crosses;
}

void relation_digest_add(RelationDigest *digest, Node source, Node target) {
    digest->edges++;
    digest->forward += random_at(0, (uint64_t)source << 32 | (uint64_t)target);
    digest->backward += random_at(0, (uint64_t)target << 32 | (uint64_t)source);
}

/* For each relation, one whose digest says that it has just the reverse edges, or NO_RELATION. */
static int32_t *guess_reverses(const Dataset *dataset) {
    int32_t types = dataset->schema.edge_types;
    RelationDigest *digests = NEW_ZEROED(RelationDigest, types);
    for (Node target = 0; target < dataset->nodes; target++)
        for (int64_t edge = dataset->offsets[target]; edge < dataset->offsets[target + 1]; edge++)
            relation_digest_add(&digests[dataset->edge_types[edge]], dataset->sources[edge],
                                target);
    IdTable sums = {0};
    int32_t *type_of = NEW_ARRAY(int32_t, types), *reverses = NEW_ARRAY(int32_t, types);
    for (int32_t type = 0; type < types; type++)
        type_of[id_table_add(&sums, (Id){.number = (int64_t)digests[type].forward})] = type;
    for (int32_t type = 0; type < types; type++) {
        int32_t sum = id_table_find(&sums, (Id){.number = (int64_t)digests[type].backward});
        bool found = digests[type].edges > 0 && sum != ID_ABSENT &&
                     digests[type_of[sum]].edges == digests[type].edges;
        reverses[type] = found ? type_of[sum] : NO_RELATION;
    }
    id_table_free(&sums);
    free(type_of);
    free(digests);
    return reverses;
}

static int32_t *find_reverses(const Dataset *dataset) {
    int32_t *reverses = guess_reverses(dataset);
    for (Node target = 0; target < dataset->nodes; target++) {
        for (int64_t edge = dataset->offsets[target]; edge < dataset->offsets[target + 1]; edge++) {
            int32_t *reverse = &reverses[dataset->edge_types[edge]];
            if (*reverse != NO_RELATION &&
                !has_edge(dataset, target, dataset->sources[edge], (uint16_t)*reverse))
                *reverse = NO_RELATION;
        }
    }
    return reverses;
}

RelationChange *relations_plan(const Dataset *dataset, ReverseRule rule) {
    const Schema *schema = &dataset->schema;
    REQUIRE(!rule.reverse || schema->edge_type_names.count == schema->edge_types);
    RelationChange *changes = NEW_ARRAY(RelationChange, schema->edge_types);
    int32_t *bases = relations_find_bases(schema);
    int32_t *reverses = rule.reverse ? find_reverses(dataset) : NULL;
    for (int32_t type = 0; type < schema->edge_types; type++)
        changes[type] = rule.mirror && !(rule.crosses && rule.crosses[type]) ? RELATION_MIRROR
                        : reverses && reverses[type] == NO_RELATION          ? RELATION_REVERSE
                                                                             : RELATION_KEEP;
    for (int32_t type = 0; type < schema->edge_types; type++) {
        int32_t base = bases[type];
        if (base == NO_RELATION)
            continue;
        if (changes[type] == RELATION_MIRROR && changes[base] == RELATION_MIRROR &&
            bases[base] == NO_RELATION)
            changes[type] = RELATION_FOLD;
        if (changes[type] == RELATION_REVERSE)
            changes[type] = RELATION_KEEP;
        if (changes[base] == RELATION_REVERSE)
            changes[base] = RELATION_KEEP;
    }
    free(reverses);
    free(bases);
    return changes;
}

/* Making the changes */

/* The new types of a relation's edges and of their reverses. Either may be NO_RELATION. */
typedef struct {
    int32_t forward, backward;
} NewTypes;

/* A stream of the old edges that stay, each followed by its reverse where that is wanted. */
typedef struct {
    const Dataset *old;
    const NewTypes *types; /* [the old edge_types] */
    uint8_t *wanted;       /* a bit for each step */
    int64_t step;          /* twice the old edge, plus 1 for its reverse */
    Node target;
} Changer;

/* Returns the number of new edges, and adds those that mirroring makes to *mirrored. */
static int64_t mark_wanted(const Changer *changer, const RelationChange *changes,
                           int64_t *mirrored) {
    const Dataset *old = changer->old;
    int32_t *bases = relations_find_bases(&old->schema);
    int64_t count = 0;
    for (Node target = 0; target < old->nodes; target++) {
        for (int64_t edge = old->offsets[target]; edge < old->offsets[target + 1]; edge++) {
            Node source = old->sources[edge];
            uint16_t type = old->edge_types[edge];
            bool stays = changes[type] != RELATION_DROP;
            if (changes[type] == RELATION_FOLD)
                stays = !has_edge(old, source, target, (uint16_t)bases[type]) &&
                        !has_edge(old, target, source, (uint16_t)bases[type]);
            bool is_mirrored =
                stays && (changes[type] == RELATION_MIRROR || changes[type] == RELATION_FOLD) &&
                !has_edge(old, target, source, type);
            bool goes_back = is_mirrored || changes[type] == RELATION_REVERSE;
            changer->wanted[edge / 4] |= (uint8_t)((stays + 2 * goes_back) << (edge % 4 * 2));
            count += stays + goes_back;
            *mirrored += is_mirrored;
        }
    }
    free(bases);
    return count;
}

/* Moves on to a step that is wanted, and returns its old edge. */
static int64_t find_step(Changer *changer) {
    while (!((changer->wanted[changer->step / 8] >> (changer->step % 8)) & 1))
        changer->step++;
    return changer->step / 2;
}

static Status read_changed_features(void *state, int64_t first, int64_t count, float *rows) {
    Changer *changer = state;
    int64_t width = changer->old->schema.edge_features;
    if (first == 0)
        changer->step = 0;
    for (int64_t i = 0; i < count; i++, changer->step++)
        memcpy(rows + i * width, changer->old->edge_attr + find_step(changer) * width,
               (size_t)width * sizeof *rows);
    return STATUS_OK;
}

static Status read_changed(void *state, const EdgeBlock *block) {
    Changer *changer = state;
    const Dataset *old = changer->old;
    if (block->first == 0)
        changer->step = changer->target = 0;
    for (int64_t i = 0; i < block->count; i++, changer->step++) {
        int64_t edge = find_step(changer);
        bool back = changer->step % 2 == 1;
        while (old->offsets[changer->target + 1] <= edge)
            changer->target++;
        NewTypes types = changer->types[old->edge_types[edge]];
        block->targets[i] = back ? old->sources[edge] : changer->target;
        if (block->sources)
            block->sources[i] = back ? changer->target : old->sources[edge];
        if (block->types)
            block->types[i] = (uint16_t)(back ? types.backward : types.forward);
        if (block->weights)
            block->weights[i] = old->weights[edge];
    }
    return STATUS_OK;
}

static Status change_edges(Dataset *dataset, const RelationChange *changes, const NewTypes *types,
                           bool renumbers, const char *name, int64_t *mirrored) {
    Dataset old = *dataset;
    Changer changer = {.old = &old, .types = types};
    TRY_ZEROED(changer.wanted, old.edges / 4 + 1);
    Changer follower = changer;
    EdgeFeatures features = {strings_copy(&old.schema.edge_feature_names),
                             {read_changed_features, .state = &follower}};
    EdgeStream stream = {name,
                         mark_wanted(&changer, changes, mirrored),
                         old.weights != NULL,
                         read_changed,
                         &changer,
                         .typed = true,
                         .features = &features};
    Status status = STATUS_OK;
    if (renumbers || stream.count != old.edges) {
        int64_t merged = 0;
        dataset->offsets = NULL;
        dataset->sources = NULL;
        dataset->weights = NULL;
        dataset->edge_types = NULL;
        dataset->edge_attr = NULL;
        status = edges_build(&stream, dataset, &merged);
        edges_free(&old);
    }
    strings_free(&features.names);
    free(changer.wanted);
    return status;
}

static void append_name(StringList *names, const char *prefix, const Schema *schema, int32_t type) {
    if (schema->edge_type_names.count == 0)
        return;
    char *name = text_format("%s%s", prefix, strings_at(&schema->edge_type_names, type));
    strings_adopt(names, name);
}

/* Fills types[edge_types] and the new names, and returns the number of relations. */
static int32_t number_anew(const Schema *schema, const RelationChange *changes, NewTypes *types,
                           StringList *names) {
    int32_t next = 0, *bases = relations_find_bases(schema);
    for (int32_t type = 0; type < schema->edge_types; type++) {
        types[type] = (NewTypes){NO_RELATION, NO_RELATION};
        if (changes[type] == RELATION_DROP || changes[type] == RELATION_FOLD)
            continue;
        types[type].forward = types[type].backward = next++;
        append_name(names, "", schema, type);
    }
    for (int32_t type = 0; type < schema->edge_types; type++) {
        if (changes[type] == RELATION_FOLD)
            types[type] = types[bases[type]];
        if (changes[type] != RELATION_REVERSE)
            continue;
        types[type].backward = next++;
        append_name(names, REVERSE_PREFIX, schema, type);
    }
    free(bases);
    return next;
}

static bool all_are(const RelationChange *changes, int32_t count, RelationChange a,
                    RelationChange b) {
    for (int32_t type = 0; type < count; type++)
        if (changes[type] != a && changes[type] != b)
            return false;
    return true;
}

Status relations_change(Dataset *dataset, const RelationChange *changes, const char *name,
                        int64_t *mirrored) {
    Schema *schema = &dataset->schema;
    *mirrored = 0;
    if (all_are(changes, schema->edge_types, RELATION_KEEP, RELATION_KEEP))
        return STATUS_OK;
    NewTypes *types = NEW_ARRAY(NewTypes, schema->edge_types);
    StringList names = {0};
    int32_t count = number_anew(schema, changes, types, &names);
    bool renumbers = !all_are(changes, schema->edge_types, RELATION_KEEP, RELATION_MIRROR);
    Status status = STATUS_OK;
    if (count > MAX_TYPES)
        status = FAIL_INPUT("%s has %s relations with their reverses, above the limit of %s; give "
                            "--no-reverse-relations",
                            name, text_count(count).text, text_count(MAX_TYPES).text);
    else
        status = change_edges(dataset, changes, types, renumbers, name, mirrored);
    strings_free(&schema->edge_type_names);
    schema->edge_type_names = names;
    schema->edge_types = count;
    free(types);
    return status;
}

Status relations_add_reverses(Dataset *dataset, ReverseRule rule, const char *name) {
    dataset->schema.mirrored = rule.mirror;
    dataset->schema.reversed = rule.reverse;
    RelationChange *changes = relations_plan(dataset, rule);
    int64_t mirrored = 0;
    Status status = relations_change(dataset, changes, name, &mirrored);
    free(changes);
    return status;
}
