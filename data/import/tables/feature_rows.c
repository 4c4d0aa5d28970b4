#include "data/import/tables/feature_rows.h"

#include <math.h>
#include <string.h>

#include "base/floats.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/features/categories.h"
#include "data/import/features/dates.h"
#include "data/import/rows/cell_list.h"
#include "data/import/rows/table_pieces.h"
#include "data/import/rows/table_plain.h"
#include "data/import/rows/table_typed.h"

typedef struct {
    IdBatch ids;
    int64_t rows, missing_values;
    float *values;
    int64_t value_count, value_capacity;
    StringList new_categories; /* the cells of those whose value is 0 so far */

    int64_t *numbers; /* the ids of a typed piece */
    int64_t number_capacity;

    CellList items;
    int32_t *list_lengths;
    int64_t length_capacity;
    ListShape lists;
    float largest_item;
    int64_t missing_list_row;
} Batch;

static Status allow_missing(const FeatureRows *reading, const Table *rows, int32_t column,
                            const char *verb) {
    if (reading->tables->options->missing != MISSING_ERROR)
        return STATUS_OK;
    return FAIL_CELL(rows, column,
                     "%s missing or NaN, but features must be finite numbers; fill it in, or "
                     "give --missing zero or --missing mean",
                     verb);
}

/* For a text that is no finite number: makes it NaN if it is missing and may be. */
static Status settle_odd_value(const FeatureRows *reading, const Table *rows, int32_t column,
                               const char *text, float *stored, Batch *batch) {
    CellKind kind = cell_kind(text);
    double value = 0;
    const char *verb = text == rows->cells[column] ? "is" : "has an item that is";
    if (kind == CELL_MISSING) {
        *stored = NAN;
        batch->missing_values++;
        return allow_missing(reading, rows, column, verb);
    }
    if (table_number(rows, text, &value))
        return FAIL_CELL(rows, column, "%s not finite in float32; scale or replace it", verb);
    return column_fail_not_number(rows, column, text);
}

static inline Status read_value(const FeatureRows *reading, const Table *rows, int32_t column,
                                const char *text, float *value, Batch *batch) {
    return table_float(rows, text, value) && isfinite(*value)
               ? STATUS_OK
               : settle_odd_value(reading, rows, column, text, value, batch);
}

static inline Status add_value(const FeatureRows *reading, const Table *rows, int32_t column,
                               const char *text, Batch *batch) {
    return read_value(reading, rows, column, text, &batch->values[batch->value_count++], batch);
}

static Status add_category(const FeatureRows *reading, const Table *rows, const FeatureColumn *own,
                           float *value, Batch *batch) {
    const char *cell = rows->cells[own->column];
    *value = category_find(own, cell);
    if (*value != 0)
        return STATUS_OK;
    strings_append(&batch->new_categories, cell, strlen(cell));
    return table_cell_kind(rows, own->column, cell) == CELL_MISSING
               ? allow_missing(reading, rows, own->column, "is")
               : STATUS_OK;
}

static Status add_date(const FeatureRows *reading, const Table *rows, int32_t column, float *values,
                       Batch *batch) {
    double seconds = NAN;
    if (!date_parse(rows->cells[column], reading->kinds.date_order, &seconds)) {
        if (cell_kind(rows->cells[column]) != CELL_MISSING &&
            strcmp(rows->cells[column], "NaT") != 0)
            return column_fail_not_date(rows, column, reading->kinds.date_order);
        TRY(allow_missing(reading, rows, column, "is"));
        batch->missing_values++;
        seconds = NAN;
    }
    date_features(seconds, values);
    return STATUS_OK;
}

static Status add_vector(const FeatureRows *reading, const Table *rows, const FeatureColumn *own,
                         float *values, Batch *batch) {
    const char *cell = rows->cells[own->column];
    bool is_missing = cell_kind(cell) == CELL_MISSING;
    cell_list_split(&batch->items, is_missing ? "" : cell);
    if (!is_missing && batch->items.count != own->width)
        return FAIL_CELL(rows, own->column,
                         "has %lld items, where this column has %lld; give all its lists one "
                         "length, or empty the cell",
                         (long long)batch->items.count, (long long)own->width);
    for (int64_t i = 0; i < own->width; i++)
        TRY(read_value(reading, rows, own->column, is_missing ? cell : batch->items.items[i],
                       &values[i], batch));
    return STATUS_OK;
}

/* Sets the categories, dates and vectors among the row's values. */
static Status add_texts(const FeatureRows *reading, const Table *rows, float *values,
                        Batch *batch) {
    const ColumnKinds *kinds = &reading->kinds;
    for (const FeatureColumn *own = kinds->of; own < kinds->of + kinds->count; own++) {
        if (own->kind == COLUMN_DATES)
            TRY(add_date(reading, rows, own->column, values + own->slot, batch));
        else if (own->kind == COLUMN_CATEGORIES)
            TRY(add_category(reading, rows, own, values + own->slot, batch));
        else if (own->kind == COLUMN_VECTORS)
            TRY(add_vector(reading, rows, own, values + own->slot, batch));
    }
    return STATUS_OK;
}

static Status add_scalars(const FeatureRows *reading, const Table *rows, Batch *batch) {
    const ColumnKinds *kinds = &reading->kinds;
    int64_t start = batch->value_count;
    for (const FeatureColumn *own = kinds->of; own < kinds->of + kinds->count; own++) {
        batch->value_count = start + own->slot;
        if (own->kind == COLUMN_NUMBERS)
            TRY(add_value(reading, rows, own->column, rows->cells[own->column], batch));
    }
    batch->value_count = start + kinds->slots;
    return kinds->are_numbers ? STATUS_OK : add_texts(reading, rows, batch->values + start, batch);
}

static int64_t count_values(const FeatureRows *reading, const Batch *batch, int64_t row) {
    return reading->kinds.slots +
           (reading->columns.list != NO_COLUMN ? batch->list_lengths[row] : 0);
}

static void reserve_values(Batch *batch, int64_t more) {
    batch->values = memory_reserve(batch->values, &batch->value_capacity, batch->value_count + more,
                                   sizeof(float));
}

/* Notes what the list of this row of the batch is like, whose items end the batch's values. */
static void note_list(Batch *batch, int64_t row, int64_t length, bool is_missing) {
    ListShape shape = {!is_missing, length, length, batch->lists.has_fractions};
    for (int64_t i = batch->value_count - length; i < batch->value_count && !shape.has_fractions;
         i++) {
        float item = batch->values[i];
        shape.has_fractions = !(item >= 0) || item != floorf(item);
        batch->largest_item = item > batch->largest_item ? item : batch->largest_item;
    }
    list_shape_add(&batch->lists, &shape);
    if (is_missing && batch->missing_list_row < 0)
        batch->missing_list_row = row;
    batch->list_lengths =
        memory_reserve(batch->list_lengths, &batch->length_capacity, row + 1, sizeof(int32_t));
    batch->list_lengths[row] = (int32_t)length;
}

static Status add_list(const FeatureRows *reading, const Table *rows, Batch *batch) {
    const char *cell = rows->cells[reading->columns.list];
    bool is_missing = cell_kind(cell) == CELL_MISSING;
    cell_list_split(&batch->items, is_missing ? "" : cell);
    int64_t length = batch->items.count;
    if (length > DATASET_MAX_FEATURES)
        return FAIL_CELL(rows, reading->columns.list, "has more than the limit of 2^24 items");
    reserve_values(batch, length);
    for (int64_t i = 0; i < length; i++)
        TRY(add_value(reading, rows, reading->columns.list, batch->items.items[i], batch));
    note_list(batch, batch->rows, length, is_missing);
    return STATUS_OK;
}

static bool add_plain_row(const FeatureRows *reading, Table *rows, Batch *batch) {
    int32_t id_column = reading->tables->features.id_column;
    if (id_column > 0 || reading->columns.list != NO_COLUMN || !reading->kinds.are_numbers)
        return false;
    /* The whole row goes behind the place of its features. */
    reserve_values(batch, reading->columns.scalars.count + rows->columns);
    float *features = batch->values + batch->value_count;
    float *cells = features + reading->columns.scalars.count;
    int64_t id = 0;
    if (!table_next_plain_floats(rows, id_column == 0 ? &id : NULL, cells))
        return false;
    id_batch_add_numbers(&batch->ids, &reading->tables->nodes, &id, id_column == 0);
    for (int64_t i = 0; i < reading->columns.scalars.count; i++)
        features[i] = cells[reading->columns.scalars.columns[i]];
    batch->value_count += reading->columns.scalars.count;
    return true;
}

/* Moves the rows apart, whose scalars are there, and puts each one's list behind it. */
static bool add_typed_lists(const FeatureRows *reading, const Table *rows, Batch *batch) {
    int64_t count = table_typed_rows(rows), scalars = reading->kinds.slots, items = 0;
    int32_t column = reading->columns.list;
    for (int64_t row = 0; row < count; row++) {
        int64_t length = table_typed_list_length(rows, column, row);
        if (length == LIST_UNSOUND)
            return false;
        items += max_i64(0, length);
    }
    reserve_values(batch, count * scalars + items);
    const float *waiting =
        memmove(batch->values + items, batch->values, (size_t)(count * scalars) * sizeof(float));
    for (int64_t row = 0; row < count; row++) {
        int64_t length = table_typed_list_length(rows, column, row);
        float *out = batch->values + batch->value_count;
        memmove(out, waiting + row * scalars, (size_t)scalars * sizeof(float));
        if (length > 0 && !table_typed_list(rows, column, row, out + scalars))
            return false;
        batch->value_count += scalars + max_i64(0, length);
        note_list(batch, row, max_i64(0, length), length == LIST_MISSING);
    }
    return true;
}

/* Takes the numbers of all the rows of a typed piece. Returns false where one needs a message. */
static bool add_typed_values(const FeatureRows *reading, const Table *rows, Batch *batch) {
    enum { TILE_VALUES = 1 << 13, LEAST_TILE_ROWS = 64 };
    const ColumnKinds *kinds = &reading->kinds;
    int64_t count = table_typed_rows(rows);
    reserve_values(batch, count * kinds->slots + 1);
    if (!kinds->are_numbers)
        memset(batch->values, 0, (size_t)(count * kinds->slots) * sizeof(float));
    /* A tile's rows stay in the cache while its columns are turned into them. */
    int64_t tile = max_i64(LEAST_TILE_ROWS, TILE_VALUES / max_i64(1, kinds->slots));
    for (int64_t first = 0; first < count; first += tile)
        for (const FeatureColumn *own = kinds->of; own < kinds->of + kinds->count; own++)
            if (own->kind == COLUMN_NUMBERS &&
                !table_typed_floats(rows, own->column, first, min_i64(tile, count - first),
                                    batch->values + own->slot, kinds->slots))
                return false;
    if (reading->columns.list == NO_COLUMN)
        batch->value_count = count * kinds->slots;
    else if (!add_typed_lists(reading, rows, batch))
        return false;
    for (int64_t at = 0;; at++, batch->missing_values++) {
        at += floats_find_not_finite(batch->values + at, batch->value_count - at);
        if (at == batch->value_count)
            return true;
        if (!isnan(batch->values[at]) || reading->tables->options->missing == MISSING_ERROR)
            return false;
    }
}

/* Takes the ids, categories and dates of the same rows. */
static Status add_typed_cells(const FeatureRows *reading, Table *rows, Batch *batch) {
    const NodeSet *nodes = &reading->tables->nodes;
    const int32_t *column = &reading->tables->features.id_column;
    int64_t count = *column == NO_COLUMN ? 0 : table_typed_rows(rows);
    batch->numbers =
        memory_reserve(batch->numbers, &batch->number_capacity, count + 1, sizeof(int64_t));
    bool has_ids = count == 0 || table_typed_ids(rows, *column, batch->numbers, 1);
    if (has_ids)
        id_batch_add_numbers(&batch->ids, nodes, batch->numbers, (int)count);
    if (has_ids && reading->kinds.are_numbers)
        table_typed_skip(rows);
    table_typed_keep_cells(rows, reading->texts.columns, reading->texts.count - has_ids);
    for (int64_t row = 0, at = 0; table_next(rows); at += count_values(reading, batch, row++)) {
        if (!has_ids)
            TRY(id_batch_add(&batch->ids, nodes, rows, *column, rows->cells[*column]));
        if (!reading->kinds.are_numbers)
            TRY(add_texts(reading, rows, batch->values + at, batch));
    }
    id_batch_find(&batch->ids, nodes);
    return rows->status;
}

static void clear_batch(Batch *batch) {
    id_batch_clear(&batch->ids);
    batch->value_count = batch->missing_values = 0;
    batch->new_categories.count = batch->new_categories.used_bytes = 0;
    batch->lists = (ListShape){0};
    batch->largest_item = 0;
    batch->missing_list_row = -1;
}

static Status convert_rows(const void *state, Table *rows, void *batch_state) {
    const FeatureRows *reading = state;
    const NodeSet *nodes = &reading->tables->nodes;
    int32_t id_column = reading->tables->features.id_column;
    Batch *batch = batch_state;
    clear_batch(batch);
    batch->rows = table_typed_rows(rows);
    if (batch->rows > 0 && add_typed_values(reading, rows, batch))
        return add_typed_cells(reading, rows, batch);
    clear_batch(batch);
    for (batch->rows = 0;; batch->rows++) {
        if (add_plain_row(reading, rows, batch))
            continue;
        if (!table_next(rows))
            break;
        if (id_column != NO_COLUMN)
            TRY(id_batch_add(&batch->ids, nodes, rows, id_column, rows->cells[id_column]));
        reserve_values(batch, reading->kinds.slots);
        TRY(add_scalars(reading, rows, batch));
        if (reading->columns.list != NO_COLUMN)
            TRY(add_list(reading, rows, batch));
    }
    id_batch_find(&batch->ids, nodes);
    return rows->status;
}

static Status place_row(FeatureRows *reading, Node node, int64_t row) {
    NodeTable *rows = &reading->tables->features;
    NodeSet *nodes = &reading->tables->nodes;
    if (node == ID_ABSENT && (!nodes->drops_unknown || nodes->mode == NODES_OPEN)) {
        TRY(table_go_to_row(rows->table, row));
        return node_table_node(rows, nodes, row, &node);
    }
    nodes->dropped += node == ID_ABSENT;
    if (node == ID_ABSENT)
        return STATUS_OK;
    int64_t earlier = reading->row_of ? reading->row_of[node] : node != row ? node : -1;
    if (earlier >= 0)
        return node_table_fail_repeated(rows, earlier, row);
    if (reading->row_of)
        reading->row_of[node] = (int32_t)row;
    return STATUS_OK;
}

/* Numbers the new ones, and counts those of the rows that are not left out. */
static Status commit_categories(FeatureRows *reading, Batch *batch) {
    const ColumnKinds *kinds = &reading->kinds;
    float *values = batch->values;
    for (int64_t row = 0, next = 0; row < batch->rows && kinds->categorical.count > 0; row++) {
        for (int64_t i = 0; i < kinds->categorical.count; i++) {
            FeatureColumn *own = &kinds->of[kinds->categorical.columns[i]];
            if (values[own->slot] == 0)
                TRY(category_add(own, reading->tables->features.table,
                                 strings_at(&batch->new_categories, next++), &values[own->slot]));
            if (batch->ids.count == 0 || batch->ids.nodes[row] != ID_ABSENT)
                category_count(own, values[own->slot]);
        }
        values += count_values(reading, batch, row);
    }
    return STATUS_OK;
}

static Status commit_rows(void *state, void *batch_state) {
    FeatureRows *reading = state;
    Batch *batch = batch_state;
    if (reading->rows + batch->rows > MAX_NODES)
        return FAIL_INPUT("%s has more rows than the limit of 2^31 - 1 for features",
                          reading->tables->features.table->path);
    id_batch_commit(&batch->ids, &reading->tables->nodes);
    for (int64_t i = 0; i < batch->ids.count; i++)
        TRY(place_row(reading, batch->ids.nodes[i], reading->rows + i));
    TRY(commit_categories(reading, batch));
    list_shape_add(&reading->lists, &batch->lists);
    reading->largest_item = fmaxf(reading->largest_item, batch->largest_item);
    if (reading->missing_list_row < 0 && batch->missing_list_row >= 0)
        reading->missing_list_row = reading->rows + batch->missing_list_row;
    reading->missing_values += batch->missing_values;
    reading->rows += batch->rows;
    return feature_store_append(reading->store, batch->values, batch->rows, batch->list_lengths);
}

static void free_batch(void *state) {
    Batch *batch = state;
    id_batch_free(&batch->ids);
    cell_list_free(&batch->items);
    strings_free(&batch->new_categories);
    free(batch->values);
    free(batch->numbers);
    free(batch->list_lengths);
}

Status feature_rows_store(FeatureRows *reading) {
    Tables *tables = reading->tables;
    feature_store_close(reading->store);
    column_kinds_free(&reading->kinds);
    *reading = (FeatureRows){tables, reading->columns, .missing_list_row = -1};
    TRY(column_kinds_find(tables->import, tables->features.table, &reading->columns.scalars,
                          &reading->columns.categorical, &reading->columns.vectors,
                          &reading->kinds));
    TRY(feature_store_open(tables->import->scratch_folder, reading->kinds.slots,
                           reading->columns.list != NO_COLUMN, &reading->store));
    if (tables->features.id_column != NO_COLUMN && tables->nodes.mode != NODES_OPEN) {
        reading->row_of = memory_unset_indices(tables->nodes.count);
    }
    ColumnList used = {0};
    column_list_add(&used, tables->features.id_column);
    column_list_add(&used, reading->columns.list);
    for (int64_t i = 0; i < reading->columns.scalars.count; i++)
        column_list_add(&used, reading->columns.scalars.columns[i]);
    PieceReader reader = {"Reading features", reading, sizeof(Batch), convert_rows, commit_rows,
                          free_batch,         NULL,    used.columns,  used.count};
    for (int64_t i = 0; i < reading->kinds.count; i++)
        if (reading->kinds.of[i].kind != COLUMN_NUMBERS)
            column_list_add(&reading->texts, reading->kinds.of[i].column);
    column_list_add(&reading->texts, tables->features.id_column);
    Status status = table_read_pieces(tables->features.table, &reader);
    column_list_free(&reading->texts);
    column_list_free(&used);
    return status;
}

void feature_rows_free(FeatureRows *reading) {
    feature_store_close(reading->store);
    column_list_free(&reading->columns.scalars);
    column_list_free(&reading->columns.categorical);
    column_list_free(&reading->columns.vectors);
    column_kinds_free(&reading->kinds);
    free(reading->row_of);
}
