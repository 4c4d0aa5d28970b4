#include "data/import/formats/node_link.h"

#include <inttypes.h>

#include "base/memory.h"
#include "data/import/formats/json_nodes.h"

enum { ABSENT = -1 };

static Status read_id(JsonFile *file, IdTable *ids, int64_t position) {
    TRY(json_file_next(file));
    if (file->token.kind != TOKEN_NUMBER && file->token.kind != TOKEN_STRING)
        return FAIL_TOKEN(file, "should be a node's id, a number or a string");
    if (id_table_add(ids, json_file_id(file)) != position)
        return FAIL_TOKEN(file, "is a repeated id; give each node one of its own");
    return STATUS_OK;
}

static Status read_bool(JsonFile *file, int *value) {
    TRY(json_file_expect(file, TOKEN_BOOL, "true or false"));
    *value = file->token.text[0] == 't';
    return STATUS_OK;
}

static Status read_node(JsonFile *file, void *state) {
    NodeLinkGraph *graph = state;
    int64_t position = graph->ids.count;
    int val = ABSENT;
    int test = ABSENT;
    TRY(json_file_next(file));
    while (file->token.kind == TOKEN_KEY) {
        TRY(json_file_is_key(file, "id")     ? read_id(file, &graph->ids, position)
            : json_file_is_key(file, "val")  ? read_bool(file, &val)
            : json_file_is_key(file, "test") ? read_bool(file, &test)
                                             : json_file_skip(file));
        TRY(json_file_next(file));
    }
    if (graph->ids.count == position || (val == 1 && test == 1))
        return FAIL_INPUT(
            "%s, line %" PRId64 ": nodes[%" PRId64 "] %s", file->path, file->token.line, position,
            graph->ids.count == position ? "has no \"id\"; every node needs one"
                                         : "is in both val and test; splits must not overlap");
    graph->splits = memory_reserve(graph->splits, &graph->split_capacity, position + 1, 1);
    Split split = val ? SPLIT_VAL : test ? SPLIT_TEST : SPLIT_TRAIN;
    graph->splits[position] = (uint8_t)(val == ABSENT || test == ABSENT ? SPLIT_NONE : split);
    return STATUS_OK;
}

static Status read_position(JsonFile *file, int64_t *position) {
    TRY(json_file_next(file));
    return json_file_index(file, MAX_NODES, "a node's position in the list \"nodes\"", position);
}

static Status read_link(JsonFile *file, void *state) {
    NodeLinkGraph *graph = state;
    int64_t source = ABSENT;
    int64_t target = ABSENT;
    TRY(json_file_next(file));
    while (file->token.kind == TOKEN_KEY) {
        TRY(json_file_is_key(file, "source")   ? read_position(file, &source)
            : json_file_is_key(file, "target") ? read_position(file, &target)
                                               : json_file_skip(file));
        TRY(json_file_next(file));
    }
    if (source == ABSENT || target == ABSENT)
        return FAIL_INPUT("%s, line %" PRId64 ": links[%" PRId64 "] needs a \"source\" and a "
                          "\"target\"",
                          file->path, file->token.line, graph->links.count);
    return edge_list_add(&graph->links, (Node)source, (Node)target, 1);
}

static Status read_entry(JsonFile *file, void *graph) {
    bool is_nodes = json_file_is_key(file, "nodes");
    /* Recent versions of NetworkX call the links "edges". */
    if (!is_nodes && !json_file_is_key(file, "links") && !json_file_is_key(file, "edges"))
        return json_file_skip(file);
    return json_file_objects(file, is_nodes ? read_node : read_link, graph);
}

/* The links may come before the nodes, so they are checked last. */
static Status check_links(const char *path, const NodeLinkGraph *graph) {
    const EdgeList *links = &graph->links;
    int64_t nodes = graph->ids.count;
    for (int64_t link = 0; link < links->count; link++)
        if (links->sources[link] >= nodes || links->targets[link] >= nodes)
            return FAIL_INPUT("%s: links[%" PRId64 "] joins %d and %d, but there are %s nodes; a "
                              "link gives positions in \"nodes\", and not ids",
                              path, link, links->sources[link], links->targets[link],
                              text_count(nodes).text);
    return STATUS_OK;
}

static Node position_of(const IdTable *ids, Node id) {
    return id_table_find(ids, (Id){.number = id});
}

void link_order_add(LinkOrder *order, const IdTable *ids, Node source, Node target) {
    Node source_by_id = position_of(ids, source), target_by_id = position_of(ids, target);
    order->has_no_id |= source_by_id == ID_ABSENT || target_by_id == ID_ABSENT;
    order->readings_differ |= source_by_id != source || target_by_id != target;
    order->falls_as_positions |= source < order->last_source;
    order->falls_as_ids |= source_by_id < order->last_source_by_id;
    order->last_source = source;
    order->last_source_by_id = source_by_id;
}

bool node_link_settle(NodeLinkGraph *graph) {
    EdgeList *links = &graph->links;
    LinkOrder order = {0};
    for (int64_t link = 0; link < links->count && !order.has_no_id; link++)
        link_order_add(&order, &graph->ids, links->sources[link], links->targets[link]);
    if (order.has_no_id || !order.readings_differ)
        return true;
    for (int64_t link = 0; link < links->count && order.falls_as_positions && !order.falls_as_ids;
         link++) {
        links->sources[link] = position_of(&graph->ids, links->sources[link]);
        links->targets[link] = position_of(&graph->ids, links->targets[link]);
    }
    return order.falls_as_ids != order.falls_as_positions;
}

Status node_link_read(const char *path, NodeLinkGraph *graph) {
    *graph = (NodeLinkGraph){0};
    TRY(json_file_read(path, "the lists \"nodes\" and \"links\"", read_entry, graph));
    if (graph->ids.count == 0)
        return FAIL_INPUT("%s has no nodes; it needs the lists \"nodes\" and \"links\"", path);
    return check_links(path, graph);
}

void node_link_free(NodeLinkGraph *graph) {
    id_table_free(&graph->ids);
    free(graph->splits);
    edge_list_free(&graph->links);
}
