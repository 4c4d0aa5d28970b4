/* The headers that say which end of an edge a column holds. */
#ifndef DATA_IMPORT_EDGE_NAMES_H
#define DATA_IMPORT_EDGE_NAMES_H

#include "data/import/tables/tables.h"

/* As author or author_id, for the type author. The type may be NULL. */
bool edge_name_is_for(const char *cell, const char *type);
/* Whether the first row names both ends, whose columns are then set: by the usual names, by those
 * of triples, or by the relation's two node types. */
bool edge_names_find(const Table *table, const RelationTable *relation, int32_t *source,
                     int32_t *target);

#endif
