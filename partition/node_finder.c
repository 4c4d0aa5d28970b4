#include "partition/node_finder.h"

static Id typed_id(int32_t type, int32_t place) {
    return (Id){.number = (int64_t)type << 32 | place};
}

NodeFinder finder_new(const Dataset *dataset) {
    NodeFinder finder = {.nodes = dataset->nodes, .has_text = dataset->ids.strings.count > 0};
    if (!finder.has_text && !dataset->ids.numbers)
        return finder;
    for (int64_t node = 0; node < dataset->nodes; node++) {
        int32_t place = id_table_add(&finder.ids, node_ids_at(&dataset->ids, node, node));
        if (dataset->node_types)
            id_table_add(&finder.typed, typed_id(dataset->node_types[node], place));
    }
    return finder;
}

Node finder_find(const NodeFinder *finder, int32_t type, Id id) {
    if (finder->ids.count == 0)
        return !id.text && id.number >= 0 && id.number < finder->nodes ? (Node)id.number
                                                                       : ID_ABSENT;
    /* Where some ids are text, the dataset stores the numbers as text too. */
    ShortText digits;
    if (finder->has_text)
        id.text = id_text(id, &digits);
    int32_t place = id_table_find(&finder->ids, id);
    if (finder->typed.count == 0 || place == ID_ABSENT)
        return place;
    return type < 0 ? ID_ABSENT : id_table_find(&finder->typed, typed_id(type, place));
}

void finder_free(NodeFinder *finder) {
    id_table_free(&finder->ids);
    id_table_free(&finder->typed);
}
