/* Tells whether mirroring would add edges to a partition set. */
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset_relations.h"
#include "data/parts/parts.h"

/* `node_types` is by set id, or NULL. */
static Status add_part(const PartSet *set, int32_t part, const uint16_t *node_types,
                       RelationDigest *digests, bool *crosses) {
    Shard shard = {0};
    Status status = shard_read(set, part, part + 1, &shard);
    for (int32_t node = 0; node < shard.nodes && status == STATUS_OK; node++) {
        Node target = shard.first_node + node;
        for (int64_t edge = shard.offsets[node]; edge < shard.offsets[node + 1]; edge++) {
            uint16_t type = shard.edge_types ? shard.edge_types[edge] : 0;
            relation_digest_add(&digests[type], shard.sources[edge], target);
            crosses[type] |= node_types && node_types[shard.sources[edge]] != node_types[target];
        }
    }
    shard_free(&shard);
    return status;
}

static Status read_parts(const PartSet *set, bool *is_symmetric) {
    int64_t types = max_i64(set->schema.edge_types, 1);
    RelationDigest *digests = NEW_ZEROED(RelationDigest, types);
    bool *crosses = NEW_ZEROED(bool, types);
    Shard all = {0};
    Status status = set->schema.edge_types > 0 && set->schema.node_types > 0
                        ? shard_read_indices(set, 0, set->parts, &all)
                        : STATUS_OK;
    for (int32_t part = 0; part < set->parts && status == STATUS_OK; part++)
        status = add_part(set, part, all.node_types, digests, crosses);
    *is_symmetric = true;
    for (int64_t type = 0; type < types; type++)
        *is_symmetric &= crosses[type] || digests[type].forward == digests[type].backward;
    shard_free(&all);
    free(crosses);
    free(digests);
    return status;
}

Status parts_find_symmetry(PartSet *set, bool *is_symmetric) {
    TRY(parts_read_reach(set));
    /* The manifest takes all relations as one, and compares weights too. */
    *is_symmetric = set->symmetric;
    bool is_told = set->reach && set->schema.edge_types == 0 && (set->symmetric || !set->weighted);
    return is_told ? STATUS_OK : read_parts(set, is_symmetric);
}
