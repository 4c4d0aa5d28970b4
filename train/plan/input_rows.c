/* Which rows of the tables a plan takes, and the passes that put them together. */
#include "train/plan/input_rows.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

/* Choosing rows. All lists lie in one array, table by table: `from` and `to` of the stored rows,
 * the same of the cached ones, and `to` of the projected ones. The rows of the means come last. */

static bool is_cached(const InputTables *inputs, int32_t node) {
    return inputs->cache_places != NULL && inputs->cache_places[node] >= 0;
}

static int64_t list_length(const TablePicks *picks) {
    return 2 * (picks->stored.count + picks->cached.count) + picks->projected.count;
}

static void fill_lists(const InputTables *inputs, const int32_t *nodes, InputRows *rows) {
    typedef struct {
        int32_t *stored, *cached, *projected; /* the next of each list; `to` follows `from` */
        int32_t count;
    } Cursor;
    Cursor *cursors = NEW_ARRAY(Cursor, rows->table_count);
    int32_t *start = rows->lists;
    for (int table = 0; table < rows->table_count; table++) {
        const TablePicks *picks = &rows->picks[table];
        int32_t *cached = start + 2 * picks->stored.count;
        cursors[table] = (Cursor){.stored = start,
                                  .cached = cached,
                                  .projected = cached + 2 * picks->cached.count,
                                  .count = 0};
        start += list_length(picks);
    }
    for (int32_t row = 0; row < rows->rows; row++) {
        int32_t node = nodes[row];
        int table = input_table_of(inputs, node);
        Cursor *cursor = &cursors[table];
        const TablePicks *picks = &rows->picks[table];
        bool cached = is_cached(inputs, node), projects = picks->projected.count > 0;
        int32_t *from = cached ? cursor->cached++ : cursor->stored++;
        *from = (cached ? inputs->cache_places : inputs->places)[node];
        from[(cached ? picks->cached : picks->stored).count] = projects ? cursor->count++ : row;
        if (projects)
            *cursor->projected++ = row;
    }
    memcpy(start, nodes, (size_t)rows->of_means.count * sizeof *nodes);
    free(cursors);
}

static Sparse copy_sparse_rows(const Sparse *table, const int32_t *from, int32_t count) {
    Sparse copy = sparse_without_entries(count, table->columns);
    for (int32_t row = 0; row < count; row++)
        copy.offsets[row + 1] = table->offsets[from[row] + 1] - table->offsets[from[row]];
    sparse_allocate_entries(&copy, table->values != NULL);
    for (int32_t row = 0; row < count; row++) {
        int64_t at = copy.offsets[row], start = table->offsets[from[row]];
        size_t length = (size_t)(copy.offsets[row + 1] - at);
        memcpy(copy.indices + at, table->indices + start, length * sizeof *copy.indices);
        if (table->values != NULL)
            memcpy(copy.values + at, table->values + start, length * sizeof *copy.values);
    }
    return copy;
}

/* `from` is NULL where only the shapes are wanted. */
static SparsePair pick_sparse_rows(const Sparse *table, const int32_t *from, int32_t count,
                                   bool train) {
    if (from != NULL)
        return sparse_pair_make(copy_sparse_rows(table, from, count), train);
    SparsePair pair = {.forward = {.rows = count, .columns = table->columns}};
    if (train)
        pair.backward = (Sparse){.rows = table->columns, .columns = count};
    return pair;
}

static int64_t table_rows(const InputTable *table) {
    return input_table_is_sparse(table) ? table->sparse.matrix.rows : table->rows.rows;
}

InputRows input_rows_choose(const InputTables *inputs, int64_t width, const int32_t *nodes,
                            int32_t count, bool train) {
    InputRows rows = {.tables = inputs->tables,
                      .table_count = inputs->table_count,
                      .rows = count,
                      .width = width,
                      .means = train && tensor_present(inputs->step_means) ? inputs->step_means
                                                                           : inputs->means,
                      .picks = NEW_ZEROED(TablePicks, inputs->table_count)};
    rows.list_length = rows.of_means.count = tensor_present(rows.means) ? count : 0;
    for (int32_t row = 0; nodes != NULL && row < count; row++) {
        int table = input_table_of(inputs, nodes[row]);
        TablePicks *picks = &rows.picks[table];
        (is_cached(inputs, nodes[row]) ? &picks->cached : &picks->stored)->count++;
    }
    for (int table = 0; table < rows.table_count; table++) {
        TablePicks *picks = &rows.picks[table];
        if (nodes == NULL)
            picks->stored.count = min_i64(count, table_rows(&inputs->tables[table]));
        if (inputs->tables[table].projection != NULL)
            picks->projected.count = picks->stored.count + picks->cached.count;
        rows.list_length += list_length(picks);
    }
    if (nodes != NULL) {
        rows.lists = NEW_ARRAY(int32_t, rows.list_length);
        fill_lists(inputs, nodes, &rows);
    }
    for (int64_t table = 0, start = 0; table < rows.table_count; table++) {
        TablePicks *picks = &rows.picks[table];
        if (input_table_is_sparse(&inputs->tables[table]))
            picks->sparse = pick_sparse_rows(&inputs->tables[table].sparse.matrix,
                                             nodes != NULL ? rows.lists + start : NULL,
                                             (int32_t)picks->stored.count, train);
        start += list_length(picks);
    }
    return rows;
}

static void sort_pairs(int32_t *from, int64_t count, int64_t places) {
    int32_t *to = from + count, *to_of_place = memory_unset_indices(places);
    for (int64_t i = 0; i < count; i++)
        to_of_place[from[i]] = to[i];
    for (int32_t place = 0, i = 0; place < places; place++) {
        if (to_of_place[place] >= 0) {
            from[i] = place;
            to[i++] = to_of_place[place];
        }
    }
    free(to_of_place);
}

void input_rows_sort(InputRows *rows) {
    int32_t *from = rows->lists;
    for (int table = 0; from != NULL && table < rows->table_count; table++) {
        if (!input_table_is_sparse(&rows->tables[table]))
            sort_pairs(from, rows->picks[table].stored.count, rows->tables[table].rows.rows);
        from += list_length(&rows->picks[table]);
    }
}

static void place_sparse_rows(SparsePair *pair, const SparseTable *table, const Device *device) {
    device_place(device, pair);
    int64_t entries = min_i64(table->entries, (int64_t)pair->forward.rows * pair->forward.columns);
    const Sparse *both[] = {&pair->forward, &pair->backward};
    for (int i = 0; i < COUNT_OF(both) && both[i]->rows > 0; i++) {
        counter_hold(device->counter, PLACE_HOST,
                     sparse_table_bytes(&(SparseTable){*both[i], entries}));
        counter_add_placed_matrix(device->counter, both[i]->rows, entries,
                                  INDEX_BYTES + FLOAT_BYTES);
    }
}

void input_rows_upload(InputRows *rows, const Device *device) {
    for (int i = 0; i < rows->table_count; i++)
        if (input_table_is_sparse(&rows->tables[i]))
            place_sparse_rows(&rows->picks[i].sparse, &rows->tables[i].sparse, device);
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
    rows->of_means.from = tensor_rows(rows->uploaded, next, rows->of_means.count);
}

void input_rows_free(InputRows *rows, const Device *device) {
    for (int i = 0; i < rows->table_count; i++) {
        device_unplace(device, &rows->picks[i].sparse);
        sparse_pair_free(&rows->picks[i].sparse);
    }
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

/* The result is allocated here. */
static Tensor project(Engine *engine, const InputTable *table, const TablePicks *picks) {
    Tensor weight = table->projection->weight.value, bias = table->projection->bias.value;
    Tensor projected = engine_take(engine, picks->projected.count, weight.rows);
    if (input_table_is_sparse(table)) {
        ops_sparse_linear(&engine->device, projected,
                          &(SparseTerm){{.entries = &picks->sparse}, weight, bias}, NULL);
        return projected;
    }
    Term term = {fetch_to_project(engine, table, picks), weight, bias};
    ops_linear(&engine->device, projected, &term, 1, NULL);
    engine_give(engine, term.input);
    return projected;
}

static void undo_projection(Engine *engine, const InputTable *table, const TablePicks *picks,
                            const GradientTerm *term) {
    if (input_table_is_sparse(table)) {
        ops_sparse_linear_backward(&engine->device, &(SparseInput){.entries = &picks->sparse},
                                   term);
        return;
    }
    Tensor features = fetch_to_project(engine, table, picks);
    ops_linear_backward(&engine->device, NO_TENSOR, features, term, 1, NULL);
    engine_give(engine, features);
}

void input_rows_forward(const InputRows *rows, Engine *engine, Tensor input) {
    int64_t width = input_rows_table_width(rows);
    Tensor own = tensor_columns(input, 0, width);
    for (int i = 0; i < rows->table_count; i++) {
        const Projection *projection = rows->tables[i].projection;
        if (projection == NULL) {
            fetch(&engine->device, own, &rows->tables[i], &rows->picks[i]);
            continue;
        }
        Tensor projected = project(engine, &rows->tables[i], &rows->picks[i]);
        ops_copy_rows(&engine->device, own, projected, &rows->picks[i].projected);
        engine_give(engine, projected);
    }
    if (tensor_present(rows->means))
        ops_copy_rows(&engine->device, tensor_columns(input, width, rows->means.columns),
                      rows->means, &rows->of_means);
}

void input_rows_backward(const InputRows *rows, Engine *engine, Tensor gradient) {
    for (int i = 0; i < rows->table_count; i++) {
        const Projection *projection = rows->tables[i].projection;
        if (projection == NULL)
            continue;
        int64_t count = rows->picks[i].projected.count;
        GradientTerm term = {engine_take(engine, count, gradient.columns), projection->weight.value,
                             projection->weight.gradient, NO_TENSOR};
        RowPairs back = {.count = count, .from = rows->picks[i].projected.to};
        ops_copy_rows(&engine->device, term.gradient, gradient, &back);
        undo_projection(engine, &rows->tables[i], &rows->picks[i], &term);
        ops_column_sum(&engine->device, projection->bias.gradient, term.gradient);
        engine_give(engine, term.gradient);
    }
}
