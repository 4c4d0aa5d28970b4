/* The tables of the input, and their caches. */
#include "train/input/inputs.h"

#include <math.h>

#include "base/log.h"
#include "base/memory.h"
#include "train/comm/comm.h"
#include "train/graph/degrees.h"

const char *const FEATURE_PLACE_NAMES[] = {"device", "host", NULL};

/* Where traffic is to be saved, features of up to this many values stay dense, since the constant
 * aggregation of those sends nothing. */
enum { MOST_VALUES_FOR_TRAFFIC = 1 << 26 };

bool input_may_be_sparse(const FirstLayer *first, DenseUse use, int64_t *further_entries) {
    const LayerShape *layer = first->shape;
    bool may_aggregate_first = layer->order == ORDER_AGGREGATE_FIRST;
    bool is_constant = may_aggregate_first && use.constant_input;
    *further_entries = is_constant ? first->edges : 0;
    if (layer->aggregation.takes_max) /* which cannot follow the product */
        return false;
    /* By relation, each row is multiplied by all their weights, and has all those products. */
    int64_t products = layer->aggregation.by_relation ? first->relations : 1;
    if (products > 1 && (products * layer->out > layer->in || products * first->nodes > INT32_MAX))
        return false;
    if (is_constant)
        return !(use.stale || use.quantises) || first->nodes * layer->in > MOST_VALUES_FOR_TRAFFIC;
    /* A sparse input transforms first, and the order decides what goes stale. */
    return !(may_aggregate_first && use.stale &&
             (layer->transformed > layer->in || layer->aggregation.by_relation));
}

void stack_choose_input(Stack *stack, const RankGraph *graph, const Scaling *scaling,
                        DenseUse use) {
    FirstLayer first = {&stack->layers[0], stack->relations, graph->set.nodes, graph->set.edges};
    int64_t further_entries = 0;
    if (stack->projections != NULL || !input_may_be_sparse(&first, use, &further_entries))
        return;
    FeatureGroup group = {ALL_TYPES, (int32_t)stack_input_width(stack), 0};
    stack->has_sparse_input = features_stay_sparse(graph, group, scaling, further_entries);
}

/* Tables */

static void number_tables(Inputs *inputs, const Stack *stack, const Schema *schema,
                          const Schema *trained) {
    int groups = feature_group_count(schema);
    bool by_type = schema->features == 0 && schema->node_types > 0;
    inputs->stored.table_count = groups + schema_lacks_features(schema);
    inputs->stored.tables = NEW_ZEROED(InputTable, inputs->stored.table_count);
    inputs->stored.table_of_type = by_type ? NEW_ARRAY(int32_t, schema->node_types) : NULL;
    for (int32_t type = 0, table = 0; by_type && type < schema->node_types; type++) {
        const Projection *projection =
            &stack->projections[schema_match_type(schema, type, trained)];
        inputs->stored.table_of_type[type] = schema->type_features[type] > 0 ? table++ : groups;
        if (tensor_present(projection->weight.value))
            inputs->stored.tables[inputs->stored.table_of_type[type]].projection = projection;
    }
}

static Status load_features(Inputs *inputs, int table, const Engine *engine, const Stack *stack,
                            const RankGraph *graph, const Scaling *scaling,
                            const InputRequest *request) {
    int32_t count = 0;
    for (int32_t node = 0; node < graph->shard.nodes; node++)
        if (input_table_of(&inputs->stored, node) == table)
            inputs->stored.places[node] = count++;
    Schema grouped = schema_grouped_like(&graph->set.schema, request->trained);
    FeatureGroup group = feature_group(&grouped, table);
    if (rank_graph_is_counted(graph))
        count = counts_type_nodes(&graph->counts, group.type);
    /* The scaling has the columns in the model's order of types. */
    group.first_column = 0;
    int32_t model_type = group.type == ALL_TYPES
                             ? 0
                             : schema_match_type(&graph->set.schema, group.type, request->trained);
    for (int32_t type = 0; type < model_type; type++)
        group.first_column += request->trained->type_features[type] - graph->added.width;
    /* The model may use only some of the columns. */
    group.width = group.type == ALL_TYPES ? (int32_t)inputs->width
                                          : request->trained->type_features[model_type];
    InputTable *own = &inputs->stored.tables[table];
    if (stack->has_sparse_input || (own->projection != NULL && !request->dense &&
                                    features_stay_sparse(graph, group, scaling, 0))) {
        log_detail("%s features are held as sparse rows", text_count(group.width).text);
        return features_load_sparse(engine, &own->sparse, graph, group, inputs->stored.places,
                                    scaling);
    }
    Tensor shape = tensor_padded(engine->rows_type, count, group.width);
    Tensor *rows = &own->rows;
    TRY(comm_agree(device_try_tensor(&engine->device, shape, request->on_host, rows)));
    return features_load(&engine->device, *rows, graph, group, inputs->stored.places, scaling);
}

static Status load_means(Tensor *table, const Engine *engine, const Stack *stack,
                         const RankGraph *graph, const float *means, bool on_host) {
    bool is_counted = rank_graph_is_counted(graph);
    int64_t nodes = is_counted ? counts_type_nodes(&graph->counts, ALL_TYPES) : graph->shard.nodes;
    Tensor shape = tensor_packed(TYPE_F32, nodes, stack->mean_columns);
    TRY(comm_agree(device_try_tensor(&engine->device, shape, on_host, table)));
    if (!is_counted)
        device_upload(&engine->device, *table, means);
    return STATUS_OK;
}

/* Caches */

static int more_used_first(const void *left, const void *right, void *uses) {
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    double difference = ((const double *)uses)[b] - ((const double *)uses)[a];
    return difference != 0 ? (difference > 0) - (difference < 0) : a - b;
}

static void make_cache(InputTable *table, const Device *device, double share) {
    int64_t rows = (int64_t)floor(share * (double)table->rows.rows);
    table->cache =
        device_tensor(device, tensor_padded(table->rows.type, rows, table->rows.columns));
}

static void fill_cache(Inputs *inputs, int table, const Device *device, double *uses,
                       double share) {
    InputTable *own = &inputs->stored.tables[table];
    int32_t *list = NEW_ARRAY(int32_t, own->rows.rows), count = 0;
    for (int32_t node = 0; node < inputs->stored.shard->nodes; node++)
        if (input_table_of(&inputs->stored, node) == table)
            list[count++] = node;
    qsort_r(list, (size_t)count, sizeof *list, more_used_first, uses);
    make_cache(own, device, share);
    count = (int32_t)own->cache.rows;
    for (int32_t row = 0; row < count; row++) {
        inputs->stored.cache_places[list[row]] = row;
        list[row] = inputs->stored.places[list[row]];
    }
    RowPairs rows = {.count = count,
                     .from = device_tensor_from(device, tensor_packed(TYPE_I32, count, 1), list)};
    ops_copy_rows(device, own->cache, own->rows, &rows);
    device_free(device, &rows.from);
    free(list);
}

static void fill_caches(Inputs *inputs, const Device *device, const RankGraph *graph,
                        double share) {
    if (rank_graph_is_counted(graph)) {
        /* The places, the uses, and a list with its sort. */
        counts_hold_per_node(&graph->counts, 3 * INDEX_BYTES + OFFSET_BYTES);
        for (int table = 0; table < feature_group_count(&graph->set.schema); table++)
            if (!input_table_is_sparse(&inputs->stored.tables[table]))
                make_cache(&inputs->stored.tables[table], device, share);
        return;
    }
    inputs->stored.cache_places = memory_unset_indices(graph->shard.nodes);
    double *uses = degrees_out(graph, NULL);
    for (int table = 0; table < feature_group_count(&graph->set.schema); table++)
        if (!input_table_is_sparse(&inputs->stored.tables[table]))
            fill_cache(inputs, table, device, uses, share);
    free(uses);
}

Status inputs_open(Inputs *inputs, const Engine *engine, const Stack *stack, const RankGraph *graph,
                   const Scaling *scaling, const InputRequest *request) {
    const Schema grouped = schema_grouped_like(&graph->set.schema, request->trained);
    const Schema *schema = &grouped;
    *inputs = (Inputs){
        .width = stack_input_width(stack) - stack->mean_columns,
        .stored = {.shard = &graph->shard, .places = NEW_ZEROED(int32_t, graph->shard.nodes)}};
    counts_hold_per_node(&graph->counts, sizeof *inputs->stored.places);
    number_tables(inputs, stack, schema, request->trained);
    for (int table = 0; table < feature_group_count(schema); table++)
        TRY(load_features(inputs, table, engine, stack, graph, scaling, request));
    if (schema_lacks_features(schema)) {
        Embeddings *embeddings = &inputs->embeddings;
        TRY(embeddings_open(embeddings, &engine->device, graph, inputs->width, request->trains,
                            request->on_host));
        inputs->stored.tables[inputs->stored.table_count - 1].rows = embeddings->values;
        for (int32_t row = 0; embeddings->nodes != NULL && row < embeddings->values.rows; row++)
            inputs->stored.places[embeddings->nodes[row]] = row;
    }
    if (stack->mean_columns > 0)
        TRY(load_means(&inputs->stored.means, engine, stack, graph, request->means.of_all,
                       request->on_host));
    if (stack->mean_columns > 0 && request->has_step_means)
        TRY(load_means(&inputs->stored.step_means, engine, stack, graph, request->means.of_seen,
                       request->on_host));
    if (request->cache_share > 0)
        fill_caches(inputs, &engine->device, graph, request->cache_share);
    return STATUS_OK;
}

void inputs_free_sparse_rows(Inputs *inputs, const Device *device) {
    for (int table = 0; table < inputs->stored.table_count; table++) {
        SparseTable *sparse = &inputs->stored.tables[table].sparse;
        counter_hold(device->counter, PLACE_HOST, -sparse_table_bytes(sparse));
        sparse_free_entries(&sparse->matrix);
        *sparse = (SparseTable){.matrix.columns = sparse->matrix.columns};
    }
}

void inputs_free(Inputs *inputs, const Device *device) {
    inputs_free_sparse_rows(inputs, device);
    for (int table = 0; table < inputs->stored.table_count; table++) {
        if (inputs->stored.tables[table].rows.data != inputs->embeddings.values.data)
            device_free(device, &inputs->stored.tables[table].rows);
        device_free(device, &inputs->stored.tables[table].cache);
    }
    device_free(device, &inputs->stored.means);
    device_free(device, &inputs->stored.step_means);
    embeddings_free(&inputs->embeddings, device);
    free(inputs->stored.tables);
    free(inputs->stored.table_of_type);
    free(inputs->stored.places);
    free(inputs->stored.cache_places);
    *inputs = (Inputs){0};
}

Status plan_load_features(Plan *plan, Engine *engine, const RankGraph *graph,
                          const Scaling *scaling) {
    if (plan->lender != NULL) {
        plan->features = plan->lender->features;
        plan->aggregated_features = plan->lender->aggregated_features;
        return STATUS_OK;
    }
    const Device *device = &engine->device;
    const LayerShape *layer = &plan->stack->layers[0];
    const Stage *stage = &plan->stages[0];
    memory_trim();
    Tensor shape = tensor_padded(engine->rows_type, stage->sources, layer->in);
    TRY(comm_agree(device_try_tensor(device, shape, false, &plan->features)));
    Tensor features = tensor_columns(plan->features, 0, stack_input_width(plan->stack));
    TRY(features_load(device, features, graph, (FeatureGroup){.type = ALL_TYPES}, plan->order.row,
                      scaling));
    return stage->order == ORDER_CONSTANT ? plan_precompute_aggregation(plan, engine) : STATUS_OK;
}

Status plan_take_inputs(Plan *plan, const Device *device, const Inputs *inputs) {
    if (plan->lender != NULL) {
        plan->input = plan->lender->input;
        return STATUS_OK;
    }
    int64_t copied = 0;
    for (int i = 0; i < inputs->stored.table_count; i++)
        copied += (1 + plan->trains) * sparse_table_bytes(&inputs->stored.tables[i].sparse);
    if (device->counter == NULL)
        TRY(comm_agree(memory_check_room(copied)));
    plan->input = input_rows_choose(&inputs->stored, stack_input_width(plan->stack),
                                    plan->order.node, plan->stages[0].sources, plan->trains);
    input_rows_sort(&plan->input);
    input_rows_upload(&plan->input, device);
    plan->remakes_input = plan->stack->layer_count > 1;
    for (int i = 0; i < inputs->stored.table_count; i++)
        plan->remakes_input &= inputs->stored.tables[i].projection == NULL;
    return STATUS_OK;
}
