#include "train/graph/split_choice.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "data/split_draw.h"
#include "train/comm/comm.h"

/* Each rank makes the whole draw, as import did. Sets split[the shard's nodes]. */
static Status draw(const RankGraph *graph, const Splits *splits, int64_t index, uint8_t *split) {
    const Shard *shard = &graph->shard;
    const Schema *schema = &graph->set.schema;
    NodeIds ids;
    Status status = comm_agree(shard_read_ids(&graph->set, shard, &ids));
    if (status != STATUS_OK) {
        node_ids_free(&ids);
        return status;
    }
    NodeRows rows = {schema, shard->nodes, shard->labels, &ids, shard->dataset_index};
    int64_t *sizes = split_draw_count_classes(rows), count = 0;
    comm_sum_integers(sizes, schema->classes);
    DrawNode *own = split_draw_list(rows, sizes, &count);
    node_ids_free(&ids);
    free(sizes);

    int64_t *starts = comm_row_starts(count), total = starts[comm_size()];
    DrawNode *all = NEW_ARRAY(DrawNode, total);
    comm_all_gather_rows(own, starts, sizeof *own, all);
    uint8_t *drawn =
        split_draw(all, total, schema, splits->fractions, splits->seed + (uint64_t)index);
    const uint8_t *next = drawn + starts[comm_rank()];
    for (int32_t node = 0; node < shard->nodes; node++)
        split[node] = rank_graph_known_labels(graph, node) > 0 ? *next++ : SPLIT_NONE;
    free(drawn);
    free(all);
    free(own);
    free(starts);
    return STATUS_OK;
}

static bool can_draw(const Schema *schema) {
    return splits_are_drawn(&schema->splits) && schema->labels != LABELS_NONE;
}

/* People edit datasets, and further draws would silently ignore that. */
static Status check_first_draw(const RankGraph *graph, const char *name) {
    uint8_t *first = NEW_ARRAY(uint8_t, graph->shard.nodes);
    Status status = draw(graph, &graph->set.schema.splits, 0, first);
    if (status == STATUS_OK && memcmp(first, graph->shard.split, (size_t)graph->shard.nodes) != 0)
        status = FAIL_INPUT("the split, labels or ids of %s were changed after import drew its "
                            "split, so no other can be drawn like it; import it again, or use "
                            "split 0 alone",
                            name);
    free(first);
    return comm_agree(status);
}

Status split_choice_take(RankGraph *graph, int64_t index, const char *name) {
    Splits *splits = &graph->set.schema.splits;
    if (index != splits->index && splits->stored > 0) {
        TRY(comm_agree(shard_read_split(&graph->set, &graph->shard, (int32_t)index)));
    } else if (index != splits->index && can_draw(&graph->set.schema)) {
        if (splits->index == 0)
            TRY(check_first_draw(graph, name));
        TRY(draw(graph, splits, index, graph->shard.split));
    }
    splits->index = (int32_t)index;
    splits->is_of_series = true;
    return STATUS_OK;
}

Status split_choice_follow(RankGraph *graph, const Splits *trained, bool is_needed,
                           const char *name) {
    const Schema *data = &graph->set.schema;
    if (is_needed && !trained->is_of_series && trained->stored > 0 && data->splits.stored > 0 &&
        trained->index != data->splits.index)
        log_notice("the model was trained on split %d, but %s was imported with split %d, which "
                   "--only-split goes by",
                   trained->index, name, data->splits.index);
    if (!trained->is_of_series || (trained->stored == 0 && !splits_are_drawn(trained)))
        return STATUS_OK;
    bool is_stored = trained->stored > 0 && trained->index < data->splits.stored;
    bool is_drawn = splits_are_drawn(trained) && can_draw(data);
    if (is_stored)
        TRY(split_choice_take(graph, trained->index, name));
    if (is_drawn)
        TRY(draw(graph, trained, trained->index, graph->shard.split));
    if (is_needed && (is_stored || is_drawn))
        log_info("the split is that of the model, split %d", trained->index);
    else if (is_needed && parts_have_split(&graph->set))
        log_notice("the model was trained on split %d, which %s does not have, so --only-split "
                   "goes by the split that it has",
                   trained->index, name);
    return STATUS_OK;
}
