#include "train/input/label_input.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

enum { UPLOAD_VALUES = 1 << 18 };

static void encode(float *row, GivenLabels given, int32_t node) {
    const Schema *schema = given.schema;
    const void *labels = schema_label_row(schema, given.rows, node);
    float *flags = row + label_input_columns(schema) - schema->classes;
    for (int32_t c = 0; c < schema->classes; c++)
        flags[c] = schema_label_format(schema)->has_class(labels, c) == 1;
    if (!schema_is_regression(schema))
        return;
    memcpy(row, labels, (size_t)schema_label_bytes(schema));
    target_scale_apply(given.scale, row);
    for (int32_t c = 0; c < schema->classes; c++)
        row[c] = isnan(row[c]) ? 0 : row[c];
}

/* Sets the places, and lists a node for each row but the first. Nodes of one class share a row. */
static int32_t place_nodes(LabelTable *table, GivenLabels given, int32_t *nodes) {
    const Schema *schema = given.schema;
    const Shard *shard = table->shard;
    bool shares = schema_label_format(schema)->exclusive;
    int32_t *of_class = NEW_ZEROED(int32_t, schema->classes), count = 0;
    for (int32_t node = 0; node < shard->nodes; node++) {
        if (!given.nodes[node])
            continue;
        int32_t *place =
            shares ? &of_class[((const int32_t *)given.rows)[node]] : &table->places[node];
        if (*place == 0) {
            nodes[count] = node;
            *place = ++count;
        }
        table->places[node] = *place;
    }
    free(of_class);
    return count;
}

static void fill_rows(const LabelTable *table, const Device *device, GivenLabels given,
                      const int32_t *nodes) {
    int64_t count = table->rows.rows - 1, most = divide_up(UPLOAD_VALUES, table->rows.columns);
    float *values = NEW_ARRAY(float, most * table->rows.columns);
    int32_t *rows = NEW_ARRAY(int32_t, most);
    ops_zero(device, tensor_rows(table->rows, 0, 1));
    for (int64_t first = 0; first < count; first += most) {
        int64_t some = min_i64(most, count - first);
        for (int64_t i = 0; i < some; i++) {
            rows[i] = table->places[nodes[first + i]];
            encode(values + i * table->rows.columns, given, nodes[first + i]);
        }
        device_upload_rows(device, table->rows, rows, some, values);
    }
    free(rows);
    free(values);
}

static Status make_rows(LabelTable *table, const Engine *engine, const Schema *schema,
                        int64_t count, bool on_host) {
    return device_try_tensor(
        &engine->device, tensor_padded(engine->rows_type, 1 + count, label_input_columns(schema)),
        on_host, &table->rows);
}

Status label_table_make(LabelTable *table, const Engine *engine, const RankGraph *graph,
                        GivenLabels given, bool on_host) {
    const Schema *schema = given.schema;
    *table = (LabelTable){.shard = &graph->shard};
    if (rank_graph_is_counted(graph)) {
        const RankCounts *counts = &graph->counts;
        int64_t most = counts_share(counts, counts_origin(counts, ORIGIN_TRAINED)).of[REACH_NODES];
        /* The places, and a list of rows on its way to the device. */
        counts_hold_per_node(counts, (int64_t)2 * INDEX_BYTES);
        if (schema_label_format(schema)->exclusive)
            most = min_i64(most, schema->classes);
        return make_rows(table, engine, schema, most, on_host);
    }
    table->places = NEW_ZEROED(int32_t, graph->shard.nodes);
    int32_t *nodes = NEW_ARRAY(int32_t, graph->shard.nodes);
    Status status = make_rows(table, engine, schema, place_nodes(table, given, nodes), on_host);
    if (status == STATUS_OK)
        fill_rows(table, &engine->device, given, nodes);
    free(nodes);
    return status;
}

void label_table_free(LabelTable *table, const Device *device) {
    device_free(device, &table->rows);
    free(table->places);
    *table = (LabelTable){0};
}

void plan_take_labels(Plan *plan, const Device *device, const LabelTable *table) {
    plan->label_table = table;
    plan_show_labels(plan, device, (LabelMask){0});
}
