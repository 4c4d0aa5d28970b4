#include "data/import/tables/edge_names.h"

#include <string.h>
#include <strings.h>

bool edge_name_is_for(const char *cell, const char *type) {
    return type && strncasecmp(cell, type, strlen(type)) == 0 &&
           cell_is_one_of(cell + strlen(type), (const char *const[]){"", "id", "_id", " id", NULL});
}

static int32_t find_named_for(const Table *table, const char *type) {
    for (int32_t column = 0; column < table->columns; column++)
        if (edge_name_is_for(columns_name(table, column), type))
            return column;
    return NO_COLUMN;
}

static bool find_pair(const Table *table, const char *from, const char *to, int32_t *source,
                      int32_t *target) {
    *source = find_named_for(table, from);
    *target = find_named_for(table, to);
    return *source != NO_COLUMN && *target != NO_COLUMN && *source != *target;
}

bool edge_names_find(const Table *table, const RelationTable *relation, int32_t *source,
                     int32_t *target) {
    *source = columns_find(table, SOURCE_NAMES);
    *target = columns_find(table, TARGET_NAMES);
    if (*source != NO_COLUMN && *target != NO_COLUMN)
        return true;
    if (relation->options->type_column)
        return find_pair(table, "head", "tail", source, target) ||
               find_pair(table, "subject", "object", source, target);
    return find_pair(table, relation->source_type, relation->target_type, source, target);
}
