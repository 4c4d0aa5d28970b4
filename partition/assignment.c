#include "partition/assignment.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "data/import/matrix/matrix.h"
#include "data/import/rows/columns.h"
#include "data/parts/parts.h"
#include "partition/node_finder.h"

enum { UNASSIGNED = -1 };

static const char *const PART_NAMES[] = {"part",  "parts",   "partition", "part_id", "partition_id",
                                         "block", "cluster", "community", "rank",    NULL};

static const char *const TYPE_NAMES[] = {"node_type", "type", "ntype", NULL};

static Status fail_count(const char *path, int64_t found, int64_t nodes) {
    return FAIL_INPUT("%s gives %s parts, but the dataset has %s nodes; give one for each node in "
                      "the dataset's order, or a table with the columns node and part",
                      path, text_count(found).text, text_count(nodes).text);
}

static Status read_vector(const char *path, Matrix *matrix, int64_t nodes, int32_t *part_of) {
    const MatrixInfo *info = matrix_info(matrix);
    if (info->columns != 1)
        return matrix_fail_shape(matrix, "a vector with the part of each node");
    if (info->rows != nodes)
        return fail_count(path, info->rows, nodes);
    int64_t *values = NULL;
    Status status = matrix_read_integers(matrix, &values);
    for (int64_t node = 0; node < nodes && status == STATUS_OK; node++) {
        if (values[node] < 0 || values[node] > MAX_PARTS)
            status = FAIL_INPUT("%s[%" PRId64 "] is %" PRId64 ", but a part is from 0 to %s", path,
                                node, values[node], text_count(MAX_PARTS - 1).text);
        part_of[node] = (int32_t)values[node];
    }
    free(values);
    return status;
}

static Status read_array(const char *path, int64_t nodes, int32_t *part_of) {
    Matrix *matrix = NULL;
    TRY(matrix_open(path, &matrix));
    Status status = read_vector(path, matrix, nodes, part_of);
    matrix_close(matrix);
    return status;
}

static Status read_part(const Table *table, int32_t column, int32_t *part) {
    Id id;
    if (!cell_id(table->cells[column], &id) || id.text || id.number < 0 || id.number > MAX_PARTS)
        return FAIL_CELL(table, column, "is no part; use whole numbers from 0 to %s",
                         text_count(MAX_PARTS - 1).text);
    *part = (int32_t)id.number;
    return STATUS_OK;
}

static void show_progress(const Table *table) {
    if (table->line % 4096 == 0)
        progress_update(table_progress(table), NULL);
}

static Status read_column(Table *table, int64_t nodes, int32_t *part_of) {
    int64_t rows = 0;
    for (int32_t part = 0; table_next(table); rows++) {
        TRY(read_part(table, 0, &part));
        if (rows < nodes)
            part_of[rows] = part;
        show_progress(table);
    }
    TRY(table->status);
    return rows == nodes ? STATUS_OK : fail_count(table->path, rows, nodes);
}

typedef struct {
    int32_t id, part;
    int32_t type;                 /* where the nodes are typed */
    const StringList *type_names; /* empty where they are not */
} Columns;

static Status read_pair(const Table *table, Columns columns, const NodeFinder *finder,
                        int32_t *part_of) {
    int32_t type = 0;
    if (columns.type_names->count > 0 &&
        (type = type_names_find(columns.type_names, table->cells[columns.type])) < 0)
        return FAIL_CELL(table, columns.type,
                         "is no node type of the dataset; 'halograph info' lists them");
    Id id;
    Node node = cell_id(table->cells[columns.id], &id) ? finder_find(finder, type, id) : ID_ABSENT;
    if (node == ID_ABSENT)
        return FAIL_CELL(table, columns.id,
                         "is no node of the dataset; use the ids that it was imported with");
    int32_t part = 0;
    TRY(read_part(table, columns.part, &part));
    if (part_of[node] != UNASSIGNED)
        return FAIL_CELL(table, columns.id,
                         "is listed before; give each node one row, with its id and then its part");
    part_of[node] = part;
    return STATUS_OK;
}

static Status read_pairs(Table *table, Columns columns, const Dataset *dataset, int32_t *part_of) {
    for (int64_t node = 0; node < dataset->nodes; node++)
        part_of[node] = UNASSIGNED;
    NodeFinder finder = finder_new(dataset);
    Status status = STATUS_OK;
    int64_t rows = 0;
    for (; status == STATUS_OK && table_next(table); rows++) {
        status = read_pair(table, columns, &finder, part_of);
        show_progress(table);
    }
    finder_free(&finder);
    TRY(status);
    TRY(table->status);
    for (int64_t node = 0; node < dataset->nodes; node++)
        if (part_of[node] == UNASSIGNED)
            return FAIL_INPUT("%s leaves out %s of the %s nodes, such as '%s'; give each a part",
                              table->path, text_count(dataset->nodes - rows).text,
                              text_count(dataset->nodes).text,
                              table_id_excerpt(node_ids_at(&dataset->ids, node, node)).text);
    return STATUS_OK;
}

/* Names decide, and else the id comes first. Only a header has text where the parts are. */
static Status find_columns(Table *table, Columns *columns) {
    int32_t id = columns_find(table, ID_NAMES), part = columns_find(table, PART_NAMES);
    if (table->columns == 1)
        part = 0;
    if (table->columns == 2 && part == NO_COLUMN)
        part = id == 1 ? 0 : 1;
    if (table->columns == 2)
        id = 1 - part;
    if (part == NO_COLUMN || (id == NO_COLUMN && table->columns > 1))
        return FAIL_INPUT("%s has %d columns; give one part on each line, or a table with the "
                          "columns node and part",
                          table->path, table->columns);
    *columns = (Columns){id, part, columns_find(table, TYPE_NAMES), columns->type_names};
    if (columns->type_names->count > 0 && table->columns > 1 &&
        (table->columns < 3 || columns->type == NO_COLUMN))
        return FAIL_INPUT("%s does not give the nodes' types, within which their ids count; use "
                          "the columns node, node_type and part",
                          table->path);
    if (table->kind == TABLE_TEXT)
        table->has_header = cell_kind(columns_name(table, part)) == CELL_TEXT ||
                            (table->columns == 2 && columns_count_indices(table) > 0);
    return STATUS_OK;
}

static Status read_table(const char *path, const Dataset *dataset, int32_t *part_of) {
    Table *table = NULL;
    TRY(table_open(path, NULL, &table));
    Columns columns = {.type_names = &dataset->schema.node_type_names};
    Status status =
        table->columns == 0 ? fail_count(path, 0, dataset->nodes) : find_columns(table, &columns);
    if (status == STATUS_OK) {
        table_rewind(table);
        progress_begin("Reading the assignment", table_progress_total(table));
        status = table->columns == 1 ? read_column(table, dataset->nodes, part_of)
                                     : read_pairs(table, columns, dataset, part_of);
        progress_end();
    }
    table_close(table);
    return status;
}

/* Without a part 0, the parts count from 1 or the first is empty. --parts tells which, and so does
 * a file that uses every number from 1 on. */
static Status count_parts(const char *path, int64_t nodes, int64_t *parts, int32_t *part_of) {
    bool *used = NEW_ZEROED(bool, MAX_PARTS + 1);
    int32_t highest = 0, distinct = 0;
    for (int64_t node = 0; node < nodes; node++) {
        distinct += !used[part_of[node]];
        used[part_of[node]] = true;
        highest = part_of[node] > highest ? part_of[node] : highest;
    }
    bool has_zero = used[0];
    free(used);
    if (!has_zero && *parts == 0 && distinct < highest)
        return FAIL_INPUT("%s has no part 0 and leaves out other numbers too; give --parts %d if "
                          "they count from 1, or --parts %d if from 0",
                          path, highest, highest + 1);
    bool from_one = !has_zero && (*parts == 0 || *parts == highest);
    int32_t found = from_one ? highest : highest + 1;
    if (found > MAX_PARTS)
        return FAIL_INPUT("%s has %s parts; a set has at most %s", path, text_count(found).text,
                          text_count(MAX_PARTS).text);
    if (*parts != 0 && *parts != found)
        return FAIL_INPUT("%s numbers its parts up to %d, which does not fit --parts %" PRId64
                          "; leave the option out, or check the file",
                          path, highest, *parts);
    if (from_one)
        log_notice("%s has no part 0, so its parts 1 to %d become 0 to %d", path, found, found - 1);
    for (int64_t node = 0; node < nodes && from_one; node++)
        part_of[node]--;
    if (distinct < found)
        log_notice("%s leaves %d of its %d parts empty", path, found - distinct, found);
    *parts = found;
    return STATUS_OK;
}

Status assignment_read(const char *path, const Dataset *dataset, int64_t *parts, int32_t *part_of) {
    TRY(matrix_is_file(path) ? read_array(path, dataset->nodes, part_of)
                             : read_table(path, dataset, part_of));
    return count_parts(path, dataset->nodes, parts, part_of);
}
