/* The tables of the input, and their caches. */
#include "train/inputs.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "train/comm.h"

const char *const FEATURE_PLACE_NAMES[] = {"device", "host", NULL};

static int table_of(const Inputs *inputs, int32_t node) {
    return inputs->table_of_type != NULL ? inputs->table_of_type[inputs->shard->node_types[node]]
                                         : 0;
}

/* Tables */

static void number_tables(Inputs *inputs, const Model *model, const Schema *schema,
                          const Schema *trained) {
    int groups = feature_group_count(schema);
    bool by_type = schema->features == 0 && schema->node_types > 0;
    inputs->table_count = groups + schema_lacks_features(schema);
    inputs->tables = NEW_ZEROED(InputTable, inputs->table_count);
    inputs->table_of_type = by_type ? NEW_ARRAY(int32_t, schema->node_types) : NULL;
    for (int32_t type = 0, table = 0; by_type && type < schema->node_types; type++) {
        const Projection *projection =
            &model->projections[schema_match_type(schema, type, trained)];
        inputs->table_of_type[type] = schema->type_features[type] > 0 ? table++ : groups;
        if (tensor_present(projection->weight.value))
            inputs->tables[inputs->table_of_type[type]].projection = projection;
    }
}

static Status load_features(Inputs *inputs, int table, const Engine *engine, const RankGraph *graph,
                            const Scaling *scaling, const InputRequest *request) {
    int32_t count = 0;
    for (int32_t node = 0; node < graph->shard.nodes; node++)
        if (table_of(inputs, node) == table)
            inputs->places[node] = count++;
    Schema grouped = schema_grouped_like(&graph->set.schema, request->trained);
    FeatureGroup group = feature_group(&grouped, table);
    /* The scaling has the columns in the model's order of types. */
    group.first_column = 0;
    int32_t model_type = group.type == ALL_TYPES
                             ? 0
                             : schema_match_type(&graph->set.schema, group.type, request->trained);
    for (int32_t type = 0; type < model_type; type++)
        group.first_column += request->trained->type_features[type];
    /* The model may use only some of the columns. */
    int64_t width =
        group.type == ALL_TYPES ? inputs->width : request->trained->type_features[model_type];
    Tensor shape = tensor_padded(engine->rows_type, count, width);
    Tensor rows = inputs->tables[table].rows =
        (request->on_host ? device_host_tensor : device_tensor)(&engine->device, shape);
    return features_load(&engine->device, rows, graph, group, inputs->places, scaling);
}

/* Caches */

/* How many edges of all ranks leave each of the shard's nodes. The caller frees the result. */
static int64_t *count_uses(const RankGraph *graph) {
    const Shard *shard = &graph->shard;
    RowEdges edges = {shard->nodes, .offsets = shard->offsets, .sources = shard->sources};
    Halo halo = halo_find(graph, &edges);
    int ranks = comm_size();
    int64_t *uses = NEW_ZEROED(int64_t, shard->nodes);
    int64_t *remote = NEW_ZEROED(int64_t, halo.receive_starts[ranks]);
    for (int64_t at = 0; at < shard->edges; at++) {
        int32_t node = shard_node(shard, shard->sources[at]);
        ++*(node >= 0 ? &uses[node] : &remote[halo_index(&halo, shard->sources[at])]);
    }
    int64_t *told = comm_deal_rows(remote, halo.receive_starts, sizeof *remote, halo.send_starts);
    for (int64_t i = 0; i < halo.send_starts[ranks]; i++)
        uses[halo.requested[i]] += told[i];
    free(told);
    free(remote);
    halo_free(&halo);
    return uses;
}

static int more_used_first(const void *left, const void *right, void *uses) {
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    int64_t difference = ((const int64_t *)uses)[b] - ((const int64_t *)uses)[a];
    return difference != 0 ? (difference > 0) - (difference < 0) : a - b;
}

static void fill_cache(Inputs *inputs, int table, const Device *device, int64_t *uses,
                       double share) {
    InputTable *own = &inputs->tables[table];
    int32_t *list = NEW_ARRAY(int32_t, own->rows.rows), count = 0;
    for (int32_t node = 0; node < inputs->shard->nodes; node++)
        if (table_of(inputs, node) == table)
            list[count++] = node;
    qsort_r(list, (size_t)count, sizeof *list, more_used_first, uses);
    count = (int32_t)floor(share * count);
    for (int32_t row = 0; row < count; row++) {
        inputs->cache_places[list[row]] = row;
        list[row] = inputs->places[list[row]];
    }
    RowPairs rows = {count, device_tensor_from(device, tensor_packed(TYPE_I32, count, 1), list),
                     NO_TENSOR};
    own->cache = device_tensor(device, tensor_padded(own->rows.type, count, own->rows.columns));
    ops_copy_rows(device, own->cache, own->rows, &rows);
    device_free(device, &rows.from);
    free(list);
}

static void fill_caches(Inputs *inputs, const Device *device, const RankGraph *graph,
                        double share) {
    inputs->cache_places = memory_unset_indices(graph->shard.nodes);
    int64_t *uses = count_uses(graph);
    for (int table = 0; table < feature_group_count(&graph->set.schema); table++)
        fill_cache(inputs, table, device, uses, share);
    free(uses);
}

Status inputs_open(Inputs *inputs, const Engine *engine, const Model *model, const RankGraph *graph,
                   const Scaling *scaling, const InputRequest *request) {
    const Schema grouped = schema_grouped_like(&graph->set.schema, request->trained);
    const Schema *schema = &grouped;
    *inputs = (Inputs){.shard = &graph->shard,
                       .width = model->layers[0].in,
                       .places = NEW_ZEROED(int32_t, graph->shard.nodes)};
    number_tables(inputs, model, schema, request->trained);
    for (int table = 0; table < feature_group_count(schema); table++)
        TRY(load_features(inputs, table, engine, graph, scaling, request));
    if (schema_lacks_features(schema)) {
        Embeddings *embeddings = &inputs->embeddings;
        TRY(embeddings_open(embeddings, &engine->device, graph, inputs->width, request->trains,
                            request->on_host));
        inputs->tables[inputs->table_count - 1].rows = embeddings->values;
        for (int32_t row = 0; row < embeddings->values.rows; row++)
            inputs->places[embeddings->nodes[row]] = row;
    }
    if (request->cache_share > 0)
        fill_caches(inputs, &engine->device, graph, request->cache_share);
    return STATUS_OK;
}

void inputs_free(Inputs *inputs, const Device *device) {
    for (int table = 0; table < inputs->table_count; table++) {
        if (inputs->tables[table].rows.data != inputs->embeddings.values.data)
            device_free(device, &inputs->tables[table].rows);
        device_free(device, &inputs->tables[table].cache);
    }
    embeddings_free(&inputs->embeddings, device);
    free(inputs->tables);
    free(inputs->table_of_type);
    free(inputs->places);
    free(inputs->cache_places);
    *inputs = (Inputs){0};
}

/* Choosing rows. All lists lie in one array, table by table: `from` and `to` of the stored rows,
 * the same of the cached ones, and `to` of the projected ones. */

static bool is_cached(const Inputs *inputs, int32_t node) {
    return inputs->cache_places != NULL && inputs->cache_places[node] >= 0;
}

static int64_t list_length(const TablePicks *picks) {
    return 2 * (picks->stored.count + picks->cached.count) + picks->projected.count;
}

static void fill_lists(const Inputs *inputs, const int32_t *nodes, InputRows *rows) {
    typedef struct {
        int32_t *stored, *cached, *projected; /* the next of each list; `to` follows `from` */
        int32_t count;
    } Cursor;
    Cursor *cursors = NEW_ARRAY(Cursor, rows->table_count);
    int32_t *start = rows->lists;
    for (int table = 0; table < rows->table_count; table++) {
        const TablePicks *picks = &rows->picks[table];
        int32_t *cached = start + 2 * picks->stored.count;
        cursors[table] = (Cursor){start, cached, cached + 2 * picks->cached.count, 0};
        start += list_length(picks);
    }
    for (int32_t row = 0; row < rows->rows; row++) {
        int32_t node = nodes[row];
        int table = table_of(inputs, node);
        Cursor *cursor = &cursors[table];
        const TablePicks *picks = &rows->picks[table];
        bool cached = is_cached(inputs, node), projects = picks->projected.count > 0;
        int32_t *from = cached ? cursor->cached++ : cursor->stored++;
        *from = (cached ? inputs->cache_places : inputs->places)[node];
        from[(cached ? picks->cached : picks->stored).count] = projects ? cursor->count++ : row;
        if (projects)
            *cursor->projected++ = row;
    }
    free(cursors);
}

InputRows input_rows_choose(const Inputs *inputs, const int32_t *nodes, int32_t count) {
    InputRows rows = {.tables = inputs->tables,
                      .table_count = inputs->table_count,
                      .rows = count,
                      .width = inputs->width,
                      .picks = NEW_ZEROED(TablePicks, inputs->table_count)};
    for (int32_t row = 0; row < count; row++) {
        int table = table_of(inputs, nodes[row]);
        TablePicks *picks = &rows.picks[table];
        (is_cached(inputs, nodes[row]) ? &picks->cached : &picks->stored)->count++;
        picks->projected.count += inputs->tables[table].projection != NULL;
    }
    for (int table = 0; table < rows.table_count; table++)
        rows.list_length += list_length(&rows.picks[table]);
    rows.lists = NEW_ARRAY(int32_t, rows.list_length);
    fill_lists(inputs, nodes, &rows);
    return rows;
}

InputRows input_rows_choose_from(const InputTable *table, const int32_t *places,
                                 const int32_t *nodes, int32_t count) {
    Inputs one = {.width = table->rows.columns,
                  .tables = (InputTable *)table,
                  .table_count = 1,
                  .places = (int32_t *)places};
    return input_rows_choose(&one, nodes, count);
}

void input_rows_upload(InputRows *rows, const Device *device) {
    rows->uploaded =
        device_tensor_from(device, tensor_packed(TYPE_I32, rows->list_length, 1), rows->lists);
    free(rows->lists);
    rows->lists = NULL;
    int64_t next = 0;
    for (TablePicks *picks = rows->picks; picks < rows->picks + rows->table_count; picks++) {
        RowPairs *all[] = {&picks->stored, &picks->cached, &picks->projected};
        for (int i = 0; i < 3; i++) {
            if (all[i] != &picks->projected) {
                all[i]->from = tensor_rows(rows->uploaded, next, all[i]->count);
                next += all[i]->count;
            }
            all[i]->to = tensor_rows(rows->uploaded, next, all[i]->count);
            next += all[i]->count;
        }
    }
}

void input_rows_free(InputRows *rows, const Device *device) {
    device_free(device, &rows->uploaded);
    free(rows->picks);
    free(rows->lists);
    *rows = (InputRows){0};
}

/* Passes */

static void fetch(const Device *device, Tensor out, const InputTable *table,
                  const TablePicks *picks) {
    ops_copy_rows(device, out, table->rows, &picks->stored);
    if (picks->cached.count > 0)
        ops_copy_rows(device, out, table->cache, &picks->cached);
}

static Tensor fetch_to_project(Engine *engine, const InputTable *table, const TablePicks *picks) {
    Tensor features = engine_take(engine, picks->projected.count, table->rows.columns);
    fetch(&engine->device, features, table, picks);
    return features;
}

Tensor input_rows_forward(const InputRows *rows, Engine *engine) {
    Tensor input = engine_take(engine, rows->rows, rows->width);
    for (int i = 0; i < rows->table_count; i++) {
        const Projection *projection = rows->tables[i].projection;
        if (projection == NULL) {
            fetch(&engine->device, input, &rows->tables[i], &rows->picks[i]);
            continue;
        }
        Term term = {fetch_to_project(engine, &rows->tables[i], &rows->picks[i]),
                     projection->weight.value, projection->bias.value};
        Tensor projected = engine_take(engine, term.input.rows, rows->width);
        ops_linear(&engine->device, projected, &term, 1, NULL);
        ops_copy_rows(&engine->device, input, projected, &rows->picks[i].projected);
        engine_give(engine, projected);
        engine_give(engine, term.input);
    }
    return input;
}

void input_rows_backward(const InputRows *rows, Engine *engine, Tensor gradient) {
    for (int i = 0; i < rows->table_count; i++) {
        const Projection *projection = rows->tables[i].projection;
        if (projection == NULL)
            continue;
        Tensor features = fetch_to_project(engine, &rows->tables[i], &rows->picks[i]);
        GradientTerm term = {engine_take(engine, features.rows, rows->width),
                             projection->weight.value, projection->weight.gradient};
        RowPairs back = {features.rows, rows->picks[i].projected.to, NO_TENSOR};
        ops_copy_rows(&engine->device, term.gradient, gradient, &back);
        ops_linear_backward(&engine->device, NO_TENSOR, features, &term, 1, NULL);
        ops_column_sum(&engine->device, projection->bias.gradient, term.gradient);
        engine_give(engine, term.gradient);
        engine_give(engine, features);
    }
}
