#include "data/import/columns.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

enum { LISTED_COLUMNS = 6 };

const char *columns_name(const Table *table, int32_t column) {
    const char *name = strings_at(&table->first_row, column);
    return name + (name[0] == '#' && name[1] != '\0');
}

int32_t columns_find(const Table *table, const char *const *names) {
    for (int32_t column = 0; column < table->columns; column++)
        if (cell_is_one_of(columns_name(table, column), names))
            return column;
    return NO_COLUMN;
}

bool columns_have_index(const Table *table) {
    static const char *const NAMES[] = {"", "Unnamed: 0", NULL};
    return table->columns > 1 && cell_is_one_of(columns_name(table, 0), NAMES) &&
           table->samples[0].kinds[CELL_MISSING] == 0;
}

bool columns_is_number(const char *choice) {
    return *choice != '\0' && choice[strspn(choice, "0123456789")] == '\0';
}

bool columns_has_name(const Table *table, const char *choice) {
    return choice && !columns_is_number(choice) &&
           columns_find(table, (const char *const[]){choice, NULL}) != NO_COLUMN;
}

/* How many columns have the name; *column is the last of them. */
static int32_t count_named(const Table *table, const char *name,
                           int (*compare)(const char *, const char *), int32_t *column) {
    int32_t count = 0;
    for (int32_t candidate = 0; candidate < table->columns; candidate++) {
        if (compare(columns_name(table, candidate), name) == 0) {
            *column = candidate;
            count++;
        }
    }
    return count;
}

Status columns_choose(const Table *table, const char *option, const char *choice, int32_t *column) {
    if (columns_is_number(choice)) {
        int64_t number = strtoll(choice, NULL, 10);
        if (number < 1 || number > table->columns)
            return FAIL_INPUT("--%s %s: %s has the columns 1 to %" PRId32, option, choice,
                              table->path, table->columns);
        *column = (int32_t)(number - 1);
        return STATUS_OK;
    }
    int32_t count = count_named(table, choice, strcmp, column);
    if (count == 0)
        count = count_named(table, choice, strcasecmp, column);
    if (count > 1)
        return FAIL_INPUT("--%s: %s has several columns named '%s'; give the number of one", option,
                          table->path, choice);
    if (count == 1)
        return STATUS_OK;
    char *names = columns_list(table);
    error_record("--%s: %s has no column '%s'; its first row is %s", option, table->path, choice,
                 names);
    free(names);
    return STATUS_BAD_INPUT;
}

int32_t columns_count(const Table *table, int32_t column, CellKind kind) {
    bool first = !table->has_header && cell_kind(strings_at(&table->first_row, column)) == kind;
    return table->samples[column].kinds[kind] + first;
}

bool columns_have_text_over_numbers(const Table *table) {
    bool found = false;
    for (int32_t column = 0; column < table->columns; column++) {
        const int32_t *below = table->samples[column].kinds;
        CellKind kind = cell_kind(strings_at(&table->first_row, column));
        if (kind == CELL_FRACTION)
            return false;
        int32_t numbers = below[CELL_FLAG] + below[CELL_WHOLE] + below[CELL_FRACTION];
        /* A stray word further down is a fault of its own row. */
        found |= kind == CELL_TEXT && numbers > 2 * below[CELL_TEXT];
    }
    return found;
}

bool columns_are_numbered(const Table *table, int32_t from) {
    for (int32_t column = from; column < table->columns; column++) {
        const char *name = columns_name(table, column);
        if (!columns_is_number(name) || strtoll(name, NULL, 10) != column - from)
            return false;
    }
    return from < table->columns;
}

Status columns_first_row_recurs(Table *table, int32_t one, int32_t other, bool *recurs) {
    const int32_t columns[] = {one, other};
    bool had_header = table->has_header;
    table->has_header = true;
    table_rewind(table);
    table->has_header = had_header;
    *recurs = false;
    while (!*recurs && table_next(table))
        for (int pair = 0; pair < 4; pair++)
            *recurs |= strcmp(table->cells[columns[pair / 2]],
                              strings_at(&table->first_row, columns[pair % 2])) == 0;
    return table->status;
}

char *columns_list(const Table *table) {
    char *list = text_copy("");
    for (int32_t column = 0; column < table->columns && column <= LISTED_COLUMNS; column++) {
        const char *cell = column < LISTED_COLUMNS ? strings_at(&table->first_row, column) : "...";
        char *longer = text_format("%s%s%s", list, column ? ", " : "", table_excerpt(cell).text);
        free(list);
        list = longer;
    }
    return list;
}
