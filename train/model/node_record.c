#include "train/model/node_record.h"

#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"
#include "train/comm/comm.h"

static const char KEYS[] = "trained_nodes", COMPLETE[] = "trained_nodes_complete";

/* What a shard and a dataset both have. */
typedef struct {
    const Schema *schema;
    int64_t count;
    const NodeIds *ids;
    const Node *positions; /* in the dataset; NULL for 0..count-1 */
    const uint16_t *types;
    const int64_t *offsets;
    const void *labels;
    const uint8_t *split;
} Nodes;

static int64_t id_number(const Nodes *nodes, int64_t node) {
    if (nodes->ids->numbers != NULL)
        return nodes->ids->numbers[node];
    return nodes->positions != NULL ? nodes->positions[node] : node;
}

/* A number counts as its text, since one new id can make strings of all. */
static uint64_t hash_id(const Nodes *nodes, int64_t node) {
    const char *type =
        nodes->types != NULL ? strings_at(&nodes->schema->node_type_names, nodes->types[node]) : "";
    char number[24];
    const char *id = number;
    if (nodes->ids->strings.count > 0)
        id = strings_at(&nodes->ids->strings, node);
    else
        (void)snprintf(number, sizeof number, "%lld", (long long)id_number(nodes, node));
    return XXH3_64bits_withSeed(id, strlen(id), XXH3_64bits(type, strlen(type)));
}

static int64_t key_of(const Nodes *nodes, int64_t node) {
    if (nodes->split[node] == SPLIT_NONE || nodes->labels == NULL)
        return NO_KEY;
    int64_t size = schema_label_bytes(nodes->schema), known = 0;
    const int8_t *label = (const int8_t *)nodes->labels + node * size;
    for (int64_t at = 0; at < size; at++) /* an unknown class is -1 in each of its bytes too */
        known += label[at] != LABEL_UNKNOWN;
    if (known == 0)
        return NO_KEY;
    uint64_t degree = (uint64_t)(nodes->offsets[node + 1] - nodes->offsets[node]);
    return (int64_t)(hash_id(nodes, node) >> (KEY_ID_SHIFT + 1) << KEY_ID_SHIFT |
                     XXH3_64bits(label, (size_t)size) >> (64 - KEY_LABEL_BITS) << KEY_DEGREE_BITS |
                     degree % (1U << KEY_DEGREE_BITS));
}

static int64_t *keys_of(const Nodes *nodes) {
    int64_t *keys = NEW_ARRAY(int64_t, nodes->count);
    for (int64_t node = 0; node < nodes->count; node++)
        keys[node] = key_of(nodes, node);
    return keys;
}

Status node_keys_of_shard(const PartSet *set, const Shard *shard, int64_t **keys,
                          bool *positional) {
    NodeIds ids;
    *keys = NULL;
    TRY(shard_read_ids(set, shard, &ids));
    Nodes nodes = {&set->schema,      shard->nodes,   &ids,          shard->dataset_index,
                   shard->node_types, shard->offsets, shard->labels, shard->split};
    *keys = keys_of(&nodes);
    *positional = set->id_kind != IDS_STRINGS;
    for (int32_t node = 0; node < shard->nodes; node++)
        *positional &= id_number(&nodes, node) <= set->nodes;
    node_ids_free(&ids);
    return STATUS_OK;
}

int64_t node_record_find(const NodeRecord *record, int64_t key) {
    int64_t low = 0, high = record->count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (record->keys[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int by_key(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

void node_record_add(NodeRecord *record, const int64_t *keys, int64_t count) {
    int64_t *added = memory_copy(keys, count, sizeof *keys);
    qsort(added, (size_t)count, sizeof *added, by_key);
    int64_t *all = NEW_ARRAY(int64_t, record->count + count), kept = 0;
    for (int64_t old = 0, new = 0; old < record->count || new < count;) {
        bool is_new = old == record->count || (new < count &&added[new] >> KEY_DEGREE_BITS <=
                                               record->keys[old] >> KEY_DEGREE_BITS);
        int64_t key = is_new ? added[new ++] : record->keys[old++];
        if (kept == 0 || all[kept - 1] >> KEY_DEGREE_BITS != key >> KEY_DEGREE_BITS)
            all[kept++] = key;
    }
    free(added);
    free(record->keys);
    record->keys = all;
    record->count = kept;
}

/* Appends the keys of the train nodes to an unsorted list. */
static void list_trained(NodeRecord *list, const int64_t *keys, const uint8_t *split,
                         int64_t nodes) {
    int64_t room = list->count;
    for (int64_t node = 0; node < nodes; node++)
        room += split[node] == SPLIT_TRAIN;
    list->keys = memory_resize(list->keys, room, sizeof *keys);
    for (int64_t node = 0; node < nodes; node++)
        if (split[node] == SPLIT_TRAIN && keys[node] != NO_KEY)
            list->keys[list->count++] = keys[node];
}

Status node_record_add_parts(NodeRecord *record, const PartSet *set) {
    NodeRecord list = {0};
    Status status = STATUS_OK;
    for (int32_t part = 0; part < set->parts && status == STATUS_OK; part++) {
        Shard shard = {0};
        int64_t *keys = NULL;
        bool positional = false;
        status = shard_read(set, part, part + 1, &shard);
        if (status == STATUS_OK)
            status = node_keys_of_shard(set, &shard, &keys, &positional);
        if (status == STATUS_OK)
            list_trained(&list, keys, shard.split, shard.nodes);
        free(keys);
        shard_free(&shard);
    }
    if (status == STATUS_OK)
        node_record_add(record, list.keys, list.count);
    node_record_free(&list);
    return status;
}

void node_record_add_dataset(NodeRecord *record, const Dataset *dataset) {
    Nodes nodes = {&dataset->schema,    dataset->nodes,   &dataset->ids,   NULL,
                   dataset->node_types, dataset->offsets, dataset->labels, dataset->split};
    int64_t *keys = keys_of(&nodes);
    NodeRecord list = {0};
    list_trained(&list, keys, dataset->split, dataset->nodes);
    node_record_add(record, list.keys, list.count);
    node_record_free(&list);
    free(keys);
}

void node_record_add_shards(NodeRecord *record, const Shard *shard, const int64_t *keys) {
    NodeRecord list = {0};
    list_trained(&list, keys, shard->split, shard->nodes);
    int64_t *starts = NEW_ARRAY(int64_t, comm_size() + 1);
    int64_t *all = comm_collect_rows(list.keys, list.count, sizeof *keys, starts);
    node_record_free(&list);
    if (comm_rank() == 0)
        node_record_add(record, all, starts[comm_size()]);
    free(all);
    free(starts);
}

Status node_record_write(H5File *file, const NodeRecord *record) {
    TRY(h5_set_integer(file, COMPLETE, record->is_complete));
    return record->count > 0 ? h5_write(file, KEYS, H5_I64, H5_VECTOR(record->count), record->keys)
                             : STATUS_OK;
}

bool node_record_is_in(H5File *file) {
    return h5_has_attribute(file, COMPLETE);
}

Status node_record_read(H5File *file, NodeRecord *record) {
    int64_t is_complete = 0;
    *record = (NodeRecord){0};
    TRY(h5_get_integer(file, COMPLETE, 0, 1, &is_complete));
    record->is_complete = is_complete != 0;
    if (!h5_has_array(file, KEYS))
        return STATUS_OK;
    H5Shape shape = {0};
    TRY(h5_describe(file, KEYS, NULL, &shape));
    record->count = shape.dims[0];
    record->keys = NEW_ARRAY(int64_t, record->count);
    TRY(h5_read(file, KEYS, H5_I64, H5_VECTOR(record->count), record->keys));
    for (int64_t i = 0; i < record->count; i++)
        if (record->keys[i] <= (i > 0 ? record->keys[i - 1] : NO_KEY))
            return FAIL_INPUT("%s: element %lld of %s is out of order; restore the file",
                              h5_path(file), (long long)i, KEYS);
    return STATUS_OK;
}

void node_record_free(NodeRecord *record) {
    free(record->keys);
    *record = (NodeRecord){0};
}
