/* What is written as a partition set comes back through its reader. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "data/parts/parts_write.h"

typedef struct {
    int32_t nodes, degree, features;
    PartFormat format;
    IdKind id_kind;
    LabelKind labels;
    bool is_sparse;
} Case;

enum { CLASSES = 3 };

static float feature_value(int64_t node, int64_t column) {
    return (node + column) % 3 == 0 ? 0 : (float)(node * 1000 + column % 997);
}

static Status read_features(void *state, int64_t first, int64_t count, float *rows) {
    int64_t width = ((const Case *)state)->features;
    assert_true(count * width * (int64_t)sizeof(float) <= 32 << 20);
    for (int64_t i = 0; i < count * width; i++)
        rows[i] = feature_value(first + i / width, i % width);
    return STATUS_OK;
}

static void close_features(void *state) {
    (void)state;
}

static void make_edges(const Case *shape, Dataset *dataset) {
    int64_t most = (int64_t)shape->nodes * shape->degree;
    dataset->offsets = NEW_ZEROED(int64_t, shape->nodes + 1);
    dataset->sources = NEW_ARRAY(Node, most);
    dataset->weights = NEW_ARRAY(float, most);
    for (Node node = 0; node < shape->nodes; node++) {
        for (int32_t i = 0; i < shape->degree && node % 5 > 0; i++) {
            dataset->sources[dataset->edges] = node % (shape->nodes - shape->degree) + i;
            dataset->weights[dataset->edges++] = (float)(node + i);
        }
        dataset->offsets[node + 1] = dataset->edges;
    }
}

static Dataset make_dataset(Case *shape) {
    Dataset dataset = {
        .schema = {.features = shape->features, .classes = CLASSES, .labels = shape->labels},
        .nodes = shape->nodes,
        .split = NEW_ARRAY(uint8_t, shape->nodes),
        .features = {read_features, close_features, .state = shape,
                     .is_stored_sparse = shape->is_sparse},
        .fingerprint = {"0123456789abcdef0123456789abcdef"}};
    make_edges(shape, &dataset);
    dataset.labels = memory_alloc(shape->nodes, (size_t)schema_label_bytes(&dataset.schema));
    if (shape->id_kind == IDS_INTEGERS)
        dataset.ids.numbers = NEW_ARRAY(int64_t, shape->nodes);
    for (Node node = 0; node < shape->nodes; node++) {
        dataset.split[node] = (uint8_t)(node % SPLIT_COUNT);
        if (shape->labels == LABELS_SINGLE)
            ((int32_t *)dataset.labels)[node] = node % (CLASSES + 1) - 1;
        for (int i = 0; i < CLASSES && shape->labels == LABELS_MULTI; i++)
            ((int8_t *)dataset.labels)[node * CLASSES + i] = (int8_t)(node >> i & 1);
        if (dataset.ids.numbers)
            dataset.ids.numbers[node] = INT64_MAX - node;
        ShortText name = text_count(node * INT64_C(1001));
        if (shape->id_kind == IDS_STRINGS)
            strings_append(&dataset.ids.strings, name.text, strlen(name.text));
    }
    return dataset;
}

typedef struct {
    const Shard *shard;
    int64_t width, visited;
    bool *seen;
    int64_t entries;
} FeatureCheck;

static void check_features(void *context, const int32_t *nodes, int32_t count, float *rows) {
    FeatureCheck *check = context;
    float *expected = NEW_ARRAY(float, check->width);
    for (int64_t i = 0; i < count; i++) {
        assert_false(check->seen[nodes[i]]);
        check->seen[nodes[i]] = true;
        for (int64_t column = 0; column < check->width; column++)
            expected[column] = feature_value(check->shard->dataset_index[nodes[i]], column);
        assert_memory_equal(rows + i * check->width, expected, check->width * sizeof(float));
    }
    check->visited += count;
    free(expected);
}

static void check_sparse_features(void *context, const int32_t *nodes, SparseRows *rows) {
    FeatureCheck *check = context;
    float *dense = NEW_ARRAY(float, rows->count * check->width);
    sparse_rows_expand(rows, 0, rows->count, check->width, dense);
    assert_int_equal(count_nonzero(dense, rows->count * check->width), sparse_rows_entries(rows));
    check->entries += sparse_rows_entries(rows);
    check_features(check, nodes, (int32_t)rows->count, dense);
    free(dense);
}

static Status scan_sparse(const PartSet *set, const Shard *shard) {
    FeatureCheck check = {shard, set->schema.features, .seen = NEW_ZEROED(bool, shard->nodes)};
    Status status =
        shard_scan_sparse_features(set, shard, EVERY_TYPE, check_sparse_features, &check);
    free(check.seen);
    int64_t listed = parts_feature_entries(set, shard->first_part, shard->end_part, EVERY_TYPE);
    assert_true(check.entries <= listed);
    assert_true(status != STATUS_OK || (check.visited == shard->nodes && check.entries == listed));
    return status;
}

/* A visitor never gets more entries than the manifest has promised. */
static void check_wrong_counts(PartSet *set, int32_t part) {
    Shard shard;
    assert_int_equal(shard_read_indices(set, part, part + 1, &shard), STATUS_OK);
    for (int error = -1; error <= 1; error += 2) {
        set->feature_entries[part] += error;
        assert_int_equal(scan_sparse(set, &shard), STATUS_BAD_INPUT);
        assert_non_null(strstr(error_message(), "nonzero feature values that manifest.h5 counts"));
        set->feature_entries[part] -= error;
    }
    shard_free(&shard);
}

static void check_node(const Dataset *dataset, const Node *dataset_index, const Shard *shard,
                       const NodeIds *ids, int32_t node) {
    Node index = dataset_index[shard->first_node + node];
    int64_t first = dataset->offsets[index], degree = dataset->offsets[index + 1] - first;
    int64_t label_bytes = schema_label_bytes(&dataset->schema);
    assert_int_equal(shard->dataset_index[node], index);
    assert_int_equal(shard->offsets[node + 1] - shard->offsets[node], degree);
    for (int64_t i = 0; i < degree; i++)
        assert_int_equal(dataset_index[shard->sources[shard->offsets[node] + i]],
                         dataset->sources[first + i]);
    assert_memory_equal(shard->weights + shard->offsets[node], dataset->weights + first,
                        degree * sizeof(float));
    assert_memory_equal((char *)shard->labels + node * label_bytes,
                        (char *)dataset->labels + index * label_bytes, label_bytes);
    assert_int_equal(shard->split[node], dataset->split[index]);
    if (dataset->ids.numbers)
        assert_int_equal(ids->numbers[node], dataset->ids.numbers[index]);
    else if (dataset->ids.strings.count > 0)
        assert_string_equal(strings_at(&ids->strings, node),
                            strings_at(&dataset->ids.strings, index));
    else
        assert_true(!ids->numbers && ids->strings.count == 0);
}

static void check_shard(const Dataset *dataset, const Node *dataset_index, const PartSet *set,
                        int32_t first_part, int32_t end_part) {
    Shard shard;
    NodeIds ids;
    assert_int_equal(shard_read(set, first_part, end_part, &shard), STATUS_OK);
    assert_int_equal(shard_read_ids(set, &shard, &ids), STATUS_OK);
    assert_int_equal(shard.first_node, set->first_node[first_part]);
    assert_int_equal(shard.first_node + shard.nodes, set->first_node[end_part]);
    assert_int_equal(shard.offsets[shard.nodes], shard.edges);
    for (int32_t node = 0; node < shard.nodes; node++)
        check_node(dataset, dataset_index, &shard, &ids, node);
    shard_free_edges(&shard);
    FeatureCheck check = {&shard, set->schema.features, .seen = NEW_ZEROED(bool, shard.nodes)};
    assert_int_equal(shard_scan_features(set, &shard, check_features, &check), STATUS_OK);
    assert_int_equal(check.visited, shard.nodes);
    free(check.seen);
    assert_int_equal(scan_sparse(set, &shard), STATUS_OK);
    node_ids_free(&ids);
    shard_free(&shard);
}

static void round_trip(const char *folder, Case shape) {
    Dataset dataset = make_dataset(&shape);
    Node *dataset_index = NEW_ZEROED(Node, shape.nodes);
    for (Node node = 0; node < shape.nodes; node++) {
        uint64_t other = random_below(random_at(7, node), node + 1);
        dataset_index[node] = dataset_index[other];
        dataset_index[other] = node;
    }
    int64_t first_node[] = {0, 0, shape.nodes / 10, shape.nodes / 10, shape.nodes};
    PartNumbering numbering = {COUNT_OF(first_node) - 1, first_node, dataset_index};
    assert_int_equal(
        parts_write(&dataset, &numbering, (PartStorage){.format = shape.format}, folder),
        STATUS_OK);

    PartSet set;
    assert_true(parts_is_set(folder));
    assert_int_equal(parts_open(folder, &set), STATUS_OK);
    assert_memory_equal(set.first_node, first_node, sizeof first_node);
    static const int32_t RANGES[][2] = {{0, 4}, {0, 1}, {1, 3}, {3, 4}, {2, 2}};
    for (int i = 0; i < COUNT_OF(RANGES); i++)
        check_shard(&dataset, dataset_index, &set, RANGES[i][0], RANGES[i][1]);
    check_wrong_counts(&set, 1);
    parts_close(&set);
    free(dataset_index);
    dataset_free(&dataset);
}

static void csr_with_string_ids(void **state) {
    round_trip(*state, (Case){70, 6, 5, PART_FORMAT_CSR, IDS_STRINGS, LABELS_SINGLE, false});
}

static void coo_with_integer_ids(void **state) {
    round_trip(*state, (Case){70, 6, 5, PART_FORMAT_COO, IDS_INTEGERS, LABELS_MULTI, false});
}

static void features_beyond_one_block(void **state) {
    round_trip(*state, (Case){3000, 0, 3001, PART_FORMAT_CSR, IDS_NONE, LABELS_SINGLE, false});
}

static void sparse_features_beyond_one_block(void **state) {
    round_trip(*state, (Case){400, 0, 3001, PART_FORMAT_CSR, IDS_NONE, LABELS_SINGLE, true});
}

static void csr_edges_beyond_one_block(void **state) {
    round_trip(*state, (Case){2000, 800, 1, PART_FORMAT_CSR, IDS_NONE, LABELS_SINGLE, false});
}

static void coo_edges_beyond_one_block(void **state) {
    round_trip(*state, (Case){2000, 800, 1, PART_FORMAT_COO, IDS_NONE, LABELS_SINGLE, false});
}

static int make_folder(void **state) {
    const char *scratch = getenv("TMPDIR");
    *state = path_join(scratch ? scratch : "/tmp", "halograph-parts-XXXXXX");
    return mkdtemp(*state) ? 0 : -1;
}

static int remove_folder(void **state) {
    Status status = path_remove(*state);
    free(*state);
    return status == STATUS_OK ? 0 : -1;
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(csr_with_string_ids),        IN_FOLDER(coo_with_integer_ids),
        IN_FOLDER(features_beyond_one_block),  IN_FOLDER(sparse_features_beyond_one_block),
        IN_FOLDER(csr_edges_beyond_one_block), IN_FOLDER(coo_edges_beyond_one_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
