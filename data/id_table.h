/* Numbers distinct ids from 0, in the order in which they are added. Ids name nodes or classes. */
#ifndef DATA_ID_TABLE_H
#define DATA_ID_TABLE_H

#include "data/schema.h"

typedef struct {
    const char *text; /* NULL where the id is a number */
    int64_t number;
} Id;

/* A zeroed table is empty. */
typedef struct {
    int64_t count, capacity;
    int64_t *keys;    /* [count] the number, or an index into `texts` */
    bool *is_text;    /* [count] */
    StringList texts; /* the ids that are no numbers */
    int32_t *slots;   /* [slot_count] open addressing: an index plus 1, or 0 where free */
    int64_t slot_count;
} IdTable;

enum { ID_ABSENT = -1 };

int32_t id_table_find(const IdTable *table, Id id);
/* The id's index, after adding it if it is new; ID_ABSENT where the table holds MAX_NODES. */
int32_t id_table_add(IdTable *table, Id id);
/* Its text is valid until the next addition. */
Id id_table_at(const IdTable *table, int64_t index);
/* Whether the ids are the numbers 0..count-1, in any order. */
bool id_table_is_range(const IdTable *table);
/* Renumbers the ids: numbers by value, then text by bytes. Returns the new index of each old one,
 * which the caller frees. */
int32_t *id_table_sort(IdTable *table);
/* Appends every id as text. */
void id_table_to_strings(const IdTable *table, StringList *strings);
void id_table_free(IdTable *table);

#endif
