#include "data/dataset_relations.h"

#include <string.h>

#include "base/memory.h"
#include "data/dataset_edges.h"

enum { NO_REVERSE = -1 };

static bool has_edge(const Dataset *dataset, Node source, Node target, uint16_t type) {
    int64_t low = dataset->offsets[target], end = dataset->offsets[(int64_t)target + 1];
    for (int64_t high = end; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (dataset->sources[middle] < source ||
            (dataset->sources[middle] == source && dataset->edge_types[middle] < type))
            low = middle + 1;
        else
            high = middle;
    }
    return low < end && dataset->sources[low] == source && dataset->edge_types[low] == type;
}

/* A stream of the old edges, each followed by its reverse where that is wanted. */
typedef struct {
    const Dataset *old;
    const int32_t *reverse_of; /* [edge_types] a type, or NO_REVERSE */
    uint8_t *wanted;           /* a bit for each old edge */
    int64_t edge;
    Node target;
    bool reverse_is_next;
} Reverser;

static int64_t mark_wanted(const Reverser *reverser) {
    const Dataset *old = reverser->old;
    int64_t count = 0;
    for (Node target = 0; target < old->nodes; target++) {
        for (int64_t edge = old->offsets[target]; edge < old->offsets[target + 1]; edge++) {
            uint16_t type = old->edge_types[edge];
            if (reverser->reverse_of[type] == NO_REVERSE ||
                (reverser->reverse_of[type] == type &&
                 has_edge(old, target, old->sources[edge], type)))
                continue;
            reverser->wanted[edge / 8] |= (uint8_t)(1U << (edge % 8));
            count++;
        }
    }
    return count;
}

static Status read_both_ways(void *state, const EdgeBlock *block) {
    Reverser *reverser = state;
    const Dataset *old = reverser->old;
    if (block->first == 0)
        reverser->edge = reverser->target = 0;
    for (int64_t i = 0; i < block->count; i++) {
        int64_t edge = reverser->edge;
        while (old->offsets[reverser->target + 1] <= edge)
            reverser->target++;
        bool back = reverser->reverse_is_next;
        uint16_t type = old->edge_types[edge];
        block->targets[i] = back ? old->sources[edge] : reverser->target;
        if (block->sources)
            block->sources[i] = back ? reverser->target : old->sources[edge];
        if (block->types)
            block->types[i] = back ? (uint16_t)reverser->reverse_of[type] : type;
        if (block->weights)
            block->weights[i] = old->weights[edge];
        reverser->reverse_is_next = !back && (reverser->wanted[edge / 8] >> (edge % 8)) & 1;
        reverser->edge += !reverser->reverse_is_next;
    }
    return STATUS_OK;
}

static Status add_edges(Dataset *dataset, const int32_t *reverse_of, const char *name) {
    Dataset old = *dataset;
    Reverser reverser = {&old, reverse_of, .wanted = NEW_ZEROED(uint8_t, old.edges / 8 + 1)};
    EdgeStream stream = {
        name, old.edges + mark_wanted(&reverser), old.weights != NULL, read_both_ways, &reverser,
        true};
    int64_t merged = 0;
    Status status = edges_build(&stream, dataset, &merged);
    edges_free(&old);
    free(reverser.wanted);
    return status;
}

static Status name_reverses(Schema *schema, const int32_t *reverse_of, const char *name) {
    StringList *names = &schema->edge_type_names;
    for (int32_t type = 0, given = schema->edge_types; type < given; type++) {
        if (reverse_of[type] < given)
            continue;
        char *reverse = text_format("rev_%s", strings_at(names, type));
        strings_append(names, reverse, strlen(reverse));
        free(reverse);
        schema->edge_types++;
    }
    if (schema->edge_types > MAX_TYPES)
        return FAIL_INPUT("%s has %s relations with their reverses, above the limit of %s; give "
                          "--no-reverse-relations",
                          name, text_count(schema->edge_types).text, text_count(MAX_TYPES).text);
    if (schema_check_type_names(schema, name) == STATUS_OK)
        return STATUS_OK;
    return FAIL_INPUT("%s, or give --no-reverse-relations if the reverses are there already",
                      error_message());
}

Status relations_add_reverses(Dataset *dataset, ReverseRule rule, const char *name) {
    Schema *schema = &dataset->schema;
    schema->mirrored = rule.mirror;
    schema->reversed = rule.reverse;
    if (!rule.mirror && !rule.reverse)
        return STATUS_OK;
    REQUIRE(!rule.reverse || schema->edge_type_names.count == schema->edge_types);
    int32_t *reverse_of = NEW_ARRAY(int32_t, schema->edge_types);
    for (int32_t type = 0, next = schema->edge_types; type < schema->edge_types; type++) {
        bool mirrored = rule.mirror && !(rule.crosses && rule.crosses[type]);
        reverse_of[type] = mirrored ? type : rule.reverse ? next++ : NO_REVERSE;
    }
    Status status = name_reverses(schema, reverse_of, name);
    if (status == STATUS_OK)
        status = add_edges(dataset, reverse_of, name);
    free(reverse_of);
    return status;
}
