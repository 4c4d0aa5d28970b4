/* A shard gives the types and the features of each type as the dataset has them, and
 * predictions name the type of each node. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/files.h"
#include "base/memory.h"
#include "data/dataset/typed_graph.h"
#include "data/parts/parts_write.h"
#include "data/predictions/predictions.h"
#include "train/task/task.h"

enum { TYPES = 3, EACH = 30, NODES = TYPES * EACH, PARTS = 3 };

typedef struct {
    int32_t first_node, width;
} TypeRows;

static float feature_value(int64_t node, int64_t column) {
    return (float)(node * 100000 + column);
}

static Status read_rows(void *state, int64_t first, int64_t count, float *rows) {
    const TypeRows *type = state;
    for (int64_t i = 0; i < count * type->width; i++)
        rows[i] = feature_value(type->first_node + first + i / type->width, i % type->width);
    return STATUS_OK;
}

/* Each node has one in-edge, of the relation that has the number of its type. */
static Dataset make_dataset(TypeRows *rows) {
    static const char *const NAMES[TYPES] = {"a", "b", "c"};
    TypedGraph graph = {0};
    for (int32_t type = 0; type < TYPES; type++) {
        typed_graph_type(&graph, NAMES[type]);
        graph.types[type] = (Dataset){.nodes = EACH,
                                      .schema.features = rows[type].width,
                                      .features = {.read = read_rows, .state = &rows[type]}};
        Relation *relation = typed_graph_add_relation(&graph, 0, NAMES[type], type);
        for (Node node = 0; node < EACH; node++)
            REQUIRE(STATUS_OK == edge_list_add(&relation->edges, 0, node, 1));
    }
    graph.types[0].split = NEW_ZEROED(uint8_t, EACH);
    Dataset dataset = {.fingerprint = {"0123456789abcdef0123456789abcdef"}};
    bool *crosses = NULL;
    int64_t merged = 0;
    assert_int_equal(typed_graph_join(&graph, "test", &dataset, &crosses, &merged), STATUS_OK);
    free(crosses);
    typed_graph_free(&graph);
    return dataset;
}

typedef struct {
    const Shard *shard;
    int32_t width;
    int visits[NODES];
} Check;

static void check_rows(void *context, const int32_t *nodes, int32_t count, float *rows) {
    Check *check = context;
    for (int64_t i = 0; i < count; i++) {
        Node index = check->shard->dataset_index[nodes[i]];
        check->visits[nodes[i]]++;
        rows[i * check->width] -= feature_value(index, 0);
        rows[(i + 1) * check->width - 1] -= feature_value(index, check->width - 1);
        assert_true(rows[i * check->width] == 0 && rows[(i + 1) * check->width - 1] == 0);
    }
}

static void check_shard(const PartSet *set, int32_t first_part, const TypeRows *rows) {
    Shard shard;
    assert_int_equal(shard_read(set, first_part, PARTS, &shard), STATUS_OK);
    for (int32_t node = 0; node < shard.nodes; node++) {
        assert_int_equal(shard.node_types[node], shard.dataset_index[node] / EACH);
        assert_int_equal(shard.edge_types[shard.offsets[node]], shard.node_types[node]);
    }
    for (int32_t type = 0; type < TYPES; type++) {
        Check check = {&shard, rows[type].width, {0}};
        assert_int_equal(shard_scan_type_features(set, &shard, type, check_rows, &check),
                         STATUS_OK);
        for (int32_t node = 0; node < shard.nodes; node++)
            assert_int_equal(check.visits[node], check.width > 0 && shard.node_types[node] == type);
    }
    shard_free(&shard);
}

static void check_predictions(const PartSet *set) {
    Schema model = {.classes = 2, .labels = LABELS_SINGLE};
    const float logits[2] = {0};
    const bool classified[TYPES] = {true, true, true};
    const PredictedNode nodes[] = {
        {.index = 0, .number = 7, .text = "", .type = 2, .logits = logits},
        {.index = 1, .number = 7, .text = "", .type = 0, .logits = logits}};
    char *path = path_join(set->path, "predictions");
    for (PredictionFormat format = PREDICTIONS_HDF5; format <= PREDICTIONS_CSV; format++) {
        PredictionWriter *writer = NULL;
        PredictionLayout layout = {.format = format,
                                   .trained = &model,
                                   .decoder = &task_of(&model)->decoder,
                                   .set = set,
                                   .classified_types = classified,
                                   .rows = 2};
        assert_int_equal(predictions_begin(path, &layout, &writer), STATUS_OK);
        Status status = predictions_add(writer, nodes, 2);
        assert_int_equal(predictions_finish(writer, status), STATUS_OK);
        assert_true(predictions_is_file(path));
        if (format == PREDICTIONS_CSV)
            break;
        H5File *file = NULL;
        uint16_t types[2];
        assert_int_equal(h5_open(path, &(H5Format){"predictions", "", 1}, &file), STATUS_OK);
        H5Box box = {.count = H5_VECTOR(2)};
        assert_int_equal(h5_read_box(file, "node_type", H5_U16, box, types), STATUS_OK);
        assert_true(types[0] == 2 && types[1] == 0);
        h5_close(file);
    }
    char *text = NULL;
    int64_t size = 0;
    assert_int_equal(file_read_all(path, &text, &size), STATUS_OK);
    assert_string_equal(text, "node,node_type,prediction,p_0,p_1\n7,c,0,0.5,0.5\n7,a,0,0.5,0.5\n");
    free(text);
    free(path);
}

static void round_trip(TypeRows *rows, int32_t shared_width) {
    const char *scratch = getenv("TMPDIR");
    char *folder = path_join(scratch ? scratch : "/tmp", "halograph-typed-XXXXXX");
    assert_non_null(mkdtemp(folder));
    Dataset dataset = make_dataset(rows);
    Node dataset_index[NODES];
    for (Node node = 0; node < NODES; node++)
        dataset_index[node] = node * 7 % NODES;
    /* The first part has nodes of one type only. */
    PartNumbering numbering = {PARTS, (const int64_t[]){0, 4, 20, NODES}, dataset_index};
    assert_int_equal(
        parts_write(&dataset, &numbering, (PartStorage){.format = PART_FORMAT_CSR}, folder),
        STATUS_OK);
    PartSet set;
    assert_int_equal(parts_open(folder, &set), STATUS_OK);
    assert_int_equal(set.schema.features, shared_width);
    check_shard(&set, 0, rows);
    check_shard(&set, 1, rows);
    check_predictions(&set);
    parts_close(&set);
    dataset_free(&dataset);
    assert_int_equal(path_remove(folder), STATUS_OK);
    free(folder);
}

/* Wide rows take more than one block. */
static void features_by_type(void **state) {
    (void)state;
    round_trip((TypeRows[]){{0, 2}, {EACH, 0}, {2 * EACH, 50000}}, 0);
}

static void features_of_one_width(void **state) {
    (void)state;
    round_trip((TypeRows[]){{0, 20000}, {EACH, 20000}, {2 * EACH, 20000}}, 20000);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(features_by_type),
                                       cmocka_unit_test(features_of_one_width)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
