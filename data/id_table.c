#include "data/id_table.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"

Id id_table_at(const IdTable *table, int64_t index) {
    if (table->is_text[index])
        return (Id){.text = strings_at(&table->texts, table->keys[index])};
    return (Id){.number = table->keys[index]};
}

static int compare_ids(Id a, Id b) {
    if (a.text && b.text)
        return strcmp(a.text, b.text);
    if (a.text || b.text)
        return a.text ? 1 : -1;
    return (a.number > b.number) - (a.number < b.number);
}

/* The slot that holds the id, or the free one where it belongs. */
static int32_t *find_slot(const IdTable *table, Id id) {
    uint64_t hash =
        id.text ? XXH3_64bits(id.text, strlen(id.text)) : random_mix((uint64_t)id.number);
    for (;; hash++) {
        int32_t *slot = &table->slots[hash & (uint64_t)(table->slot_count - 1)];
        if (*slot == 0 || compare_ids(id_table_at(table, *slot - 1), id) == 0)
            return slot;
    }
}

static void grow(IdTable *table) {
    table->capacity = max_i64(16, 2 * table->capacity);
    table->keys = memory_resize(table->keys, table->capacity, sizeof *table->keys);
    table->is_text = memory_resize(table->is_text, table->capacity, sizeof *table->is_text);
    free(table->slots);
    table->slot_count = 2 * table->capacity;
    table->slots = NEW_ZEROED(int32_t, table->slot_count);
    for (int64_t index = 0; index < table->count; index++)
        *find_slot(table, id_table_at(table, index)) = (int32_t)(index + 1);
}

int32_t id_table_find(const IdTable *table, Id id) {
    return table->count == 0 ? ID_ABSENT : *find_slot(table, id) - 1;
}

int32_t id_table_add(IdTable *table, Id id) {
    if (table->count == table->capacity)
        grow(table);
    int32_t *slot = find_slot(table, id);
    if (*slot == 0 && table->count < MAX_NODES) {
        table->is_text[table->count] = id.text != NULL;
        table->keys[table->count] = id.text ? table->texts.count : id.number;
        if (id.text)
            strings_append(&table->texts, id.text, strlen(id.text));
        *slot = (int32_t)++table->count;
    }
    return *slot - 1;
}

bool id_table_is_range(const IdTable *table) {
    for (int64_t index = 0; index < table->count; index++)
        if (table->is_text[index] || table->keys[index] < 0 || table->keys[index] >= table->count)
            return false;
    return true;
}

typedef struct {
    Id id;
    int32_t index;
} Ranked;

static int compare_ranked(const void *a, const void *b) {
    return compare_ids(((const Ranked *)a)->id, ((const Ranked *)b)->id);
}

int32_t *id_table_sort(IdTable *table) {
    Ranked *ranked = NEW_ARRAY(Ranked, table->count);
    for (int32_t index = 0; index < table->count; index++)
        ranked[index] = (Ranked){id_table_at(table, index), index};
    qsort(ranked, (size_t)table->count, sizeof *ranked, compare_ranked);

    int32_t *new_index = NEW_ARRAY(int32_t, table->count);
    int64_t *keys = NEW_ARRAY(int64_t, table->capacity);
    for (int32_t rank = 0; rank < table->count; rank++) {
        new_index[ranked[rank].index] = rank;
        keys[rank] = table->keys[ranked[rank].index];
        table->is_text[rank] = ranked[rank].id.text != NULL;
    }
    free(ranked);
    free(table->keys);
    table->keys = keys;
    for (int64_t slot = 0; slot < table->slot_count; slot++)
        if (table->slots[slot] != 0)
            table->slots[slot] = new_index[table->slots[slot] - 1] + 1;
    return new_index;
}

void id_table_to_strings(const IdTable *table, StringList *strings) {
    for (int64_t index = 0; index < table->count; index++) {
        Id id = id_table_at(table, index);
        char digits[24];
        if (!id.text)
            REQUIRE(snprintf(digits, sizeof digits, "%" PRId64, id.number) > 0);
        const char *text = id.text ? id.text : digits;
        strings_append(strings, text, strlen(text));
    }
}

void id_table_free(IdTable *table) {
    free(table->keys);
    free(table->is_text);
    free(table->slots);
    strings_free(&table->texts);
    *table = (IdTable){0};
}
