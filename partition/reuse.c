#include "partition/reuse.h"

#include "base/memory.h"
#include "base/progress.h"
#include "base/random.h"
#include "data/import/rows/table.h"
#include "partition/node_finder.h"

#define REMEDY "; --reuse is for new features, labels or splits on the same graph, so leave it out"

/* Fills the part's stretch of index_of[set id]. `taken` is by dataset index, and `type_of` gives
 * the dataset's number for each of the set's node types. */
static Status match_nodes(const PartSet *set, int32_t part, const NodeFinder *finder,
                          const int32_t *type_of, bool *taken, Node *index_of) {
    Shard shard = {0};
    NodeIds ids = {0};
    Status status = shard_read_indices(set, part, part + 1, &shard);
    if (status == STATUS_OK)
        status = shard_read_ids(set, &shard, &ids);
    for (int32_t i = 0; i < shard.nodes && status == STATUS_OK; i++) {
        Id id = node_ids_at(&ids, i, shard.dataset_index[i]);
        int32_t type = shard.node_types ? type_of[shard.node_types[i]] : -1;
        Node index = index_of[shard.first_node + i] = finder_find(finder, type, id);
        if (index == ID_ABSENT || taken[index])
            status = FAIL_INPUT("%s has the %.80s '%s'%s" REMEDY, set->path,
                                shard.node_types
                                    ? strings_at(&set->schema.node_type_names, shard.node_types[i])
                                    : "node",
                                table_id_excerpt(id).text,
                                index == ID_ABSENT ? ", and the dataset has not" : " twice");
        else
            taken[index] = true;
    }
    node_ids_free(&ids);
    shard_free(&shard);
    return status;
}

/* Sums of hashes are equal for the same sources in any order. */
static bool has_same_sources(const Shard *shard, int32_t node, const Dataset *dataset,
                             const Node *index_of) {
    Node index = index_of[shard->first_node + node];
    uint64_t difference = 0;
    for (int64_t edge = shard->offsets[node]; edge < shard->offsets[node + 1]; edge++)
        difference += random_at(0, (uint64_t)index_of[shard->sources[edge]]);
    for (int64_t edge = dataset->offsets[index]; edge < dataset->offsets[index + 1]; edge++)
        difference -= random_at(0, (uint64_t)dataset->sources[edge]);
    return difference == 0;
}

static Status match_edges(const PartSet *set, int32_t part, const Dataset *dataset,
                          const Node *index_of) {
    Shard shard;
    TRY(shard_read(set, part, part + 1, &shard));
    Status status = STATUS_OK;
    for (int32_t node = 0; node < shard.nodes && status == STATUS_OK; node++) {
        Node index = index_of[shard.first_node + node];
        if (!has_same_sources(&shard, node, dataset, index_of))
            status = FAIL_INPUT("the edges into node '%s' differ between %s and the dataset" REMEDY,
                                table_id_excerpt(node_ids_at(&dataset->ids, index, index)).text,
                                set->path);
        if (node % 4096 == 0)
            progress_update(shard.first_node + node, NULL);
    }
    shard_free(&shard);
    return status;
}

static Status match_graph(const PartSet *set, const Dataset *dataset, Node *index_of) {
    NodeFinder finder = finder_new(dataset);
    bool *taken = NEW_ZEROED(bool, dataset->nodes);
    int32_t *type_of = NEW_ARRAY(int32_t, set->schema.node_types);
    for (int32_t type = 0; type < set->schema.node_types; type++)
        type_of[type] = type_names_find(&dataset->schema.node_type_names,
                                        strings_at(&set->schema.node_type_names, type));
    Status status = STATUS_OK;
    for (int32_t part = 0; part < set->parts && status == STATUS_OK; part++)
        status = match_nodes(set, part, &finder, type_of, taken, index_of);
    free(taken);
    free(type_of);
    finder_free(&finder);
    progress_begin("Comparing edges", set->nodes);
    for (int32_t part = 0; part < set->parts && status == STATUS_OK; part++)
        status = match_edges(set, part, dataset, index_of);
    progress_end();
    return status;
}

Status reuse_numbering(const PartSet *set, const Dataset *dataset, Members *list) {
    if (set->nodes != dataset->nodes || set->edges != dataset->edges)
        return FAIL_INPUT("%s has %s nodes and %s edges, but the dataset has %s and %s%s" REMEDY,
                          set->path, text_count(set->nodes).text, text_count(set->edges).text,
                          text_count(dataset->nodes).text, text_count(dataset->edges).text,
                          set->schema.mirrored != dataset->schema.mirrored
                              ? ", and only one was imported as undirected"
                              : "");
    list->starts = memory_copy(set->first_node, set->parts + 1, sizeof(int64_t));
    list->members = nodes_array(set->nodes);
    return match_graph(set, dataset, list->members);
}
