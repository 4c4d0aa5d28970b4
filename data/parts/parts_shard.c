/* Reads and checks all of a shard but its features. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/csr.h"
#include "data/parts/parts_private.h"

enum { TARGET_BLOCK = 1 << 20 };

static Status bad_value(const Part *part, const char *array, int64_t position, double value,
                        const char *fault) {
    return FAIL_INPUT("%s: '%s' has %.15g at position %" PRId64 ", which is %s", part->path, array,
                      value, position, fault);
}

static Status read_csr(const Part *part, int64_t *offsets, Node *sources) {
    TRY(h5_read(part->file, "offsets", H5_I64, H5_VECTOR(part->nodes + 1), offsets));
    for (int64_t i = 0; i <= part->nodes; i++) {
        int64_t low = i == part->nodes ? part->edges : i == 0 ? 0 : offsets[i - 1];
        int64_t high = i == 0 ? 0 : part->edges;
        if (offsets[i] < low || offsets[i] > high)
            return bad_value(part, "offsets", i, (double)offsets[i], "out of order or range");
    }
    return h5_read(part->file, "sources", H5_I32, H5_VECTOR(part->edges), sources);
}

/* Counts each node's edges into degrees[nodes], through block[TARGET_BLOCK] of the targets. */
static Status count_targets(const Part *part, Node *block, int64_t *degrees) {
    int64_t previous = part->first_node;
    for (int64_t first = 0; first < part->edges; first += TARGET_BLOCK) {
        int64_t count = min_i64(TARGET_BLOCK, part->edges - first);
        H5Box box = {{1, first}, H5_MATRIX(1, count)};
        TRY(h5_read_box(part->file, "edge_index", H5_I32, box, block));
        for (int64_t i = 0; i < count; i++) {
            if (block[i] < previous || block[i] >= part->first_node + part->nodes)
                return bad_value(part, "edge_index", first + i, block[i],
                                 "a target out of order or outside the part");
            previous = block[i];
            degrees[block[i] - part->first_node]++;
        }
    }
    return STATUS_OK;
}

static Status read_coo(const Part *part, int64_t *offsets, Node *sources) {
    memset(offsets, 0, (size_t)(part->nodes + 1) * sizeof *offsets);
    if (part->edges == 0)
        return STATUS_OK;
    Node *block = NEW_ARRAY(Node, min_i64(TARGET_BLOCK, part->edges));
    Status status = count_targets(part, block, offsets + 1);
    free(block);
    TRY(status);
    csr_sum_lengths(offsets, part->nodes);
    H5Box box = {{0, 0}, H5_MATRIX(1, part->edges)};
    return h5_read_box(part->file, "edge_index", H5_I32, box, sources);
}

static Status check_count(const Part *part, const char *what, int64_t found, int64_t listed) {
    if (found == listed)
        return STATUS_OK;
    return FAIL_INPUT("%s has %s %s, but the manifest lists %s", part->path, text_count(found).text,
                      what, text_count(listed).text);
}

static Status check_sources(const Part *part, const Node *sources) {
    const char *array = part->set->format == PART_FORMAT_CSR ? "sources" : "edge_index";
    int64_t cut = 0;
    for (int64_t i = 0; i < part->edges; i++) {
        if (sources[i] < 0 || sources[i] >= part->set->nodes)
            return bad_value(part, array, i, sources[i], "not a node of the set");
        cut += (uint64_t)(sources[i] - part->first_node) >= (uint64_t)part->nodes;
    }
    return check_count(part, "cut edges", cut, part->set->counts[part->index].cut_edges);
}

static Status read_weights(const Part *part, float *weights) {
    TRY(h5_read(part->file, "edge_weight", H5_F32, H5_VECTOR(part->edges), weights));
    for (int64_t i = 0; i < part->edges; i++)
        if (!isfinite(weights[i]) || weights[i] < 0)
            return bad_value(part, "edge_weight", i, weights[i], "negative or not finite");
    return STATUS_OK;
}

static Status read_labels(const Part *part, void *labels) {
    const Schema *schema = &part->set->schema;
    const LabelFormat *format = schema_label_format(schema);
    TRY(h5_read(part->file, "y", format->type, schema_label_shape(schema, part->nodes), labels));
    double bad = 0;
    int64_t at = format->find_invalid(labels, part->nodes * schema_label_width(schema),
                                      schema->classes, &bad);
    return at < 0 ? STATUS_OK : bad_value(part, "y", at, bad, "not a label of this data");
}

static Status check_split(const Part *part, const char *array, const uint8_t *split) {
    for (int64_t i = 0; i < part->nodes; i++)
        if (split[i] >= SPLIT_COUNT)
            return bad_value(part, array, i, split[i], "not 0, 1, 2 or 3");
    return STATUS_OK;
}

static Status read_split(const Part *part, uint8_t *split) {
    TRY(h5_read(part->file, "split", H5_U8, H5_VECTOR(part->nodes), split));
    TRY(check_split(part, "split", split));
    int64_t found[SPLIT_COUNT] = {0};
    for (int64_t i = 0; i < part->nodes; i++)
        found[split[i]]++;
    const int64_t *listed = part->set->counts[part->index].split_nodes;
    TRY(check_count(part, "train nodes", found[SPLIT_TRAIN], listed[SPLIT_TRAIN]));
    TRY(check_count(part, "validation nodes", found[SPLIT_VAL], listed[SPLIT_VAL]));
    return check_count(part, "test nodes", found[SPLIT_TEST], listed[SPLIT_TEST]);
}

Status part_read_distinct(const Part *part, const char *array, int64_t bound, uint8_t *seen,
                          int32_t *values) {
    TRY(h5_read(part->file, array, H5_I32, H5_VECTOR(part->nodes), values));
    for (int64_t i = 0; i < part->nodes; i++) {
        int32_t value = values[i];
        if (value < 0 || value >= bound || (seen[value / 8] >> (value % 8)) & 1)
            return bad_value(part, array, i, value, "repeated or out of range");
        seen[value / 8] |= (uint8_t)(1U << (value % 8));
    }
    return STATUS_OK;
}

static Status read_types(const Part *part, const char *array, int64_t count, int32_t bound,
                         uint16_t *types) {
    TRY(h5_read(part->file, array, H5_U16, H5_VECTOR(count), types));
    for (int64_t i = 0; i < count; i++)
        if (types[i] >= bound)
            return bad_value(part, array, i, types[i], "not a type of this data");
    return STATUS_OK;
}

static Status read_node_types(const Part *part, uint16_t *types) {
    int32_t count = part->set->schema.node_types;
    TRY(read_types(part, "node_type", part->nodes, count, types));
    int64_t *found = NEW_ZEROED(int64_t, count);
    for (int64_t i = 0; i < part->nodes; i++)
        found[types[i]]++;
    const int64_t *listed = part->set->part_type_nodes + (int64_t)part->index * count;
    Status status = STATUS_OK;
    for (int32_t type = 0; type < count && status == STATUS_OK; type++)
        status = check_count(part, "nodes of one type", found[type], listed[type]);
    free(found);
    return status;
}

typedef struct {
    Shard *shard;
    int64_t edges_read;
    uint8_t *seen; /* a bit for each dataset index */
} ShardReading;

static Status read_indices(const Part *part, void *context) {
    ShardReading *reading = context;
    if (reading->shard->node_types)
        TRY(read_node_types(part, reading->shard->node_types +
                                      (part->first_node - reading->shard->first_node)));
    return part_read_distinct(part, "dataset_index", part->set->nodes, reading->seen,
                              reading->shard->dataset_index +
                                  (part->first_node - reading->shard->first_node));
}

static Status read_part(const Part *part, void *context) {
    ShardReading *reading = context;
    const PartSet *set = part->set;
    Shard *shard = reading->shard;
    int64_t node = part->first_node - shard->first_node, edge = reading->edges_read;

    if (set->format == PART_FORMAT_CSR)
        TRY(read_csr(part, shard->offsets + node, shard->sources + edge));
    else
        TRY(read_coo(part, shard->offsets + node, shard->sources + edge));
    for (int64_t i = 0; i <= part->nodes; i++)
        shard->offsets[node + i] += edge;
    reading->edges_read += part->edges;
    TRY(check_sources(part, shard->sources + edge));
    if (shard->weights)
        TRY(read_weights(part, shard->weights + edge));
    if (shard->edge_types)
        TRY(read_types(part, "edge_type", part->edges, set->schema.edge_types,
                       shard->edge_types + edge));
    if (shard->labels)
        TRY(read_labels(part, (char *)shard->labels + node * schema_label_bytes(&set->schema)));
    TRY(read_split(part, shard->split + node));
    return read_indices(part, context);
}

static Status begin_shard(const PartSet *set, int32_t first_part, int32_t end_part, Shard *shard) {
    *shard = (Shard){.first_part = first_part, .end_part = end_part};
    TRY(parts_for_each(set, first_part, end_part, part_check_shapes, NULL));
    shard->first_node = narrow_i32(set->first_node[first_part]);
    shard->nodes = narrow_i32(set->first_node[end_part] - shard->first_node);
    shard->dataset_index = NEW_ARRAY(Node, shard->nodes);
    if (set->schema.node_types > 0)
        shard->node_types = NEW_ARRAY(uint16_t, shard->nodes);
    return STATUS_OK;
}

static Status fill_shard(const PartSet *set, PartAction *read, Shard *shard) {
    ShardReading reading = {shard, 0, NEW_ZEROED(uint8_t, divide_up(set->nodes, 8))};
    Status status = parts_for_each(set, shard->first_part, shard->end_part, read, &reading);
    free(reading.seen);
    if (status != STATUS_OK)
        shard_free(shard);
    return status;
}

Status shard_read_indices(const PartSet *set, int32_t first_part, int32_t end_part, Shard *shard) {
    TRY(begin_shard(set, first_part, end_part, shard));
    return fill_shard(set, read_indices, shard);
}

static Status allocate_content(const PartSet *set, Shard *shard) {
    TRY_ZEROED(shard->offsets, (int64_t)shard->nodes + 1);
    /* In huge pages, since sampling reads them at random. */
    TRY(memory_try_aligned((void *)&shard->sources, shard->edges * (int64_t)sizeof(Node)));
    TRY_ARRAY(shard->split, shard->nodes);
    if (set->weighted)
        TRY_ARRAY(shard->weights, shard->edges);
    if (set->schema.edge_types > 0)
        TRY_ARRAY(shard->edge_types, shard->edges);
    if (set->schema.labels != LABELS_NONE)
        TRY(memory_try_alloc((void *)&shard->labels, shard->nodes,
                             (size_t)schema_label_bytes(&set->schema)));
    return STATUS_OK;
}

Status shard_read(const PartSet *set, int32_t first_part, int32_t end_part, Shard *shard) {
    TRY(begin_shard(set, first_part, end_part, shard));
    for (int32_t part = first_part; part < end_part; part++)
        shard->edges += set->counts[part].edges;
    Status status = allocate_content(set, shard);
    if (status != STATUS_OK)
        shard_free(shard);
    TRY(status);
    return fill_shard(set, read_part, shard);
}

typedef struct {
    Shard *shard;
    int32_t index;
} SplitReading;

static Status read_stored_split(const Part *part, void *context) {
    const SplitReading *reading = context;
    if (part->nodes == 0)
        return STATUS_OK;
    uint8_t *split = reading->shard->split + (part->first_node - reading->shard->first_node);
    H5Box row = {{reading->index, 0}, H5_MATRIX(1, part->nodes)};
    TRY(h5_read_box(part->file, SPLITS_ARRAY, H5_U8, row, split));
    return check_split(part, SPLITS_ARRAY, split);
}

Status shard_read_split(const PartSet *set, Shard *shard, int32_t index) {
    REQUIRE(index < set->schema.splits.stored);
    return parts_for_each(set, shard->first_part, shard->end_part, read_stored_split,
                          &(SplitReading){shard, index});
}

static Status read_edge_attr(const Part *part, void *context) {
    float **next = context, *rows = *next;
    int64_t width = part->set->schema.edge_features;
    *next += part->edges * width;
    return edge_attr_read(part->file, 0, H5_MATRIX(part->edges, width), rows);
}

Status shard_read_edge_attr(const PartSet *set, Shard *shard) {
    TRY(parts_for_each(set, shard->first_part, shard->end_part, part_check_edge_attr, NULL));
    TRY_ARRAY(shard->edge_attr, shard->edges * set->schema.edge_features);
    float *next = shard->edge_attr;
    return parts_for_each(set, shard->first_part, shard->end_part, read_edge_attr, (void *)&next);
}

void shard_free_edges(Shard *shard) {
    free(shard->edge_attr);
    shard->edge_attr = NULL;
    free(shard->offsets);
    free(shard->sources);
    free(shard->weights);
    free(shard->edge_types);
    shard->edge_types = NULL;
    shard->offsets = NULL;
    shard->sources = NULL;
    shard->weights = NULL;
}

void shard_free(Shard *shard) {
    shard_free_edges(shard);
    free(shard->dataset_index);
    free(shard->labels);
    free(shard->split);
    free(shard->node_types);
    *shard = (Shard){0};
}

typedef struct {
    const Shard *shard;
    NodeIds *ids;
} IdReading;

static Status read_ids(const Part *part, void *context) {
    IdReading *reading = context;
    if (part->nodes == 0)
        return STATUS_OK;
    TRY(h5_expect(part->file, "node_id", H5_VECTOR(part->nodes)));
    if (part->set->id_kind == IDS_STRINGS)
        return h5_read_strings(part->file, "node_id", &reading->ids->strings);
    return h5_read(part->file, "node_id", H5_I64, H5_VECTOR(part->nodes),
                   reading->ids->numbers + (part->first_node - reading->shard->first_node));
}

Status shard_read_ids(const PartSet *set, const Shard *shard, NodeIds *ids) {
    *ids = (NodeIds){0};
    if (set->id_kind == IDS_NONE)
        return STATUS_OK;
    if (set->id_kind == IDS_INTEGERS)
        ids->numbers = NEW_ARRAY(int64_t, shard->nodes);
    IdReading reading = {shard, ids};
    Status status = parts_for_each(set, shard->first_part, shard->end_part, read_ids, &reading);
    if (status != STATUS_OK)
        node_ids_free(ids);
    return status;
}
