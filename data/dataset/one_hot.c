#include "data/dataset/one_hot.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/id_table.h"

enum { BLOCK_VALUES = 1 << 18 };

/* A feature under one of the stems of its name, which end in an underscore or a stop. */
typedef struct {
    int32_t column, group, stem;
} Member;

typedef struct {
    const FeatureReader *reader;
    int64_t rows, width;
    Member *members;
    int64_t member_count, groups;
    bool *is_flag;  /* [width] only 0 and 1 so far */
    bool *is_sound; /* [groups] */
    int32_t *ones;  /* [groups] */
} Search;

static void list_members(Search *search, const StringList *names) {
    IdTable stems = {0};
    int64_t capacity = 0;
    for (int32_t column = 0; column < names->count; column++) {
        const char *name = strings_at(names, column);
        for (const char *mark = strpbrk(name, "_."); mark; mark = strpbrk(mark + 1, "_.")) {
            int32_t length = (int32_t)(mark - name) + 1;
            char *stem = text_format("%.*s", length, name);
            search->members = memory_reserve(search->members, &capacity, search->member_count + 1,
                                             sizeof(Member));
            search->members[search->member_count++] =
                (Member){column, id_table_add(&stems, (Id){.text = stem}), length};
            free(stem);
        }
    }
    search->groups = stems.count;
    id_table_free(&stems);
}

/* Drops the members that are no flags, or whose group has failed or has no second member. */
static void drop_members(Search *search) {
    memset(search->ones, 0, (size_t)search->groups * sizeof *search->ones);
    for (int64_t i = 0; i < search->member_count; i++)
        search->ones[search->members[i].group] += search->is_flag[search->members[i].column];
    int64_t kept = 0;
    for (int64_t i = 0; i < search->member_count; i++) {
        Member member = search->members[i];
        if (search->is_flag[member.column] && search->is_sound[member.group] &&
            search->ones[member.group] > 1)
            search->members[kept++] = member;
    }
    search->member_count = kept;
}

static void check_flags(Search *search, const float *row) {
    for (int64_t column = 0; column < search->width; column++)
        search->is_flag[column] &= row[column] == 0 || row[column] == 1;
}

static void check_groups(Search *search, const float *row) {
    const Member *end = search->members + search->member_count;
    for (const Member *member = search->members; member < end; member++)
        search->ones[member->group] = 0;
    for (const Member *member = search->members; member < end; member++)
        search->ones[member->group] += row[member->column] == 1;
    for (const Member *member = search->members; member < end; member++)
        search->is_sound[member->group] &= search->ones[member->group] == 1;
}

static Status scan(Search *search, void (*check)(Search *search, const float *row)) {
    int64_t block = min_i64(divide_up(BLOCK_VALUES, search->width), search->rows);
    float *rows = NEW_ARRAY(float, block * search->width);
    Status status = STATUS_OK;
    drop_members(search);
    for (int64_t first = 0; first < search->rows && search->member_count > 0 && status == STATUS_OK;
         first += block) {
        int64_t count = min_i64(block, search->rows - first);
        status = search->reader->read(search->reader->state, first, count, rows);
        for (int64_t i = 0; i < count && status == STATUS_OK; i++)
            check(search, rows + i * search->width);
        drop_members(search);
    }
    free(rows);
    return status;
}

/* Sets those of stems[names->count] that are in a group. */
static Status find_among(const FeatureReader *reader, int64_t rows, const StringList *names,
                         int32_t *stems) {
    if (names->count == 0 || rows == 0)
        return STATUS_OK;
    Search search = {.reader = reader, .rows = rows, .width = names->count};
    list_members(&search, names);
    search.is_flag = memset(NEW_ARRAY(bool, search.width), true, (size_t)search.width);
    search.is_sound = memset(NEW_ARRAY(bool, search.groups), true, (size_t)search.groups);
    search.ones = NEW_ARRAY(int32_t, search.groups);
    /* Flags first, so that a column city_size does not spoil the group of city_oslo. */
    Status status = scan(&search, check_flags);
    if (status == STATUS_OK)
        status = scan(&search, check_groups);
    for (int64_t i = search.member_count - 1; i >= 0; i--)
        stems[search.members[i].column] = search.members[i].stem;
    free(search.ones);
    free(search.is_sound);
    free(search.is_flag);
    free(search.members);
    return status;
}

Status one_hot_find(Dataset *dataset) {
    Schema *schema = &dataset->schema;
    int64_t count = schema_fill_count(schema), found = 0;
    int32_t *stems = NEW_ZEROED(int32_t, count);
    Status status = find_among(&dataset->features, dataset->nodes, &schema->feature_names, stems);
    for (int32_t type = 0; type < schema->node_types && status == STATUS_OK; type++) {
        int32_t *own = stems + schema_fill_start(schema, type);
        if (schema->features > 0)
            memmove(own, stems, (size_t)schema->features * sizeof *stems);
        else if (schema->type_features[type] > 0)
            status = find_among(&dataset->features_by_type[type], schema->type_nodes[type],
                                schema_feature_names(schema, type), own);
    }
    for (int64_t i = 0; i < count; i++)
        found += stems[i] > 0;
    free(schema->one_hot);
    schema->one_hot = found > 0 ? memory_copy(stems, count, sizeof *stems) : NULL;
    free(stems);
    return status;
}

size_t one_hot_stem(const char *feature, int32_t recorded) {
    const char *mark = strchr(feature, '=');
    /* A name such as age>=18 is a comparison. */
    if (mark && mark > feature && !strchr("<>!", mark[-1]))
        return (size_t)(mark - feature) + 1;
    return recorded > 0 ? (size_t)recorded : 0;
}
