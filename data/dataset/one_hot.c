#include "data/dataset/one_hot.h"

#include <string.h>

#include "base/memory.h"
#include "data/id_table.h"

/* A feature under one of the stems of its name, which end in an underscore or a stop. */
typedef struct {
    int32_t column, group, stem;
} Member;

typedef struct {
    const FeatureReader *reader;
    int64_t rows, width;
    Member *members; /* by rising column */
    int64_t member_count, groups;
    bool *is_flag;  /* [width] only 0 and 1 so far */
    bool *is_sound; /* [groups] */
    int32_t *ones;  /* [groups] */
    int64_t *due;   /* [groups] the row that must have its next 1 */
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

static void check_flags(Search *search, const SparseRows *rows, int64_t first) {
    (void)first;
    for (int64_t at = 0; at < sparse_rows_entries(rows); at++)
        search->is_flag[rows->columns[at]] &= rows->values[at] == 1;
}

/* The first member whose column is this one or a later one. */
static int64_t find_member(const Search *search, int32_t column) {
    int64_t low = 0, high = search->member_count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (search->members[middle].column < column)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void check_groups(Search *search, const SparseRows *rows, int64_t first) {
    const Member *end = search->members + search->member_count;
    for (int64_t row = 0; row < rows->count; row++) {
        for (int64_t at = rows->offsets[row]; at < rows->offsets[row + 1]; at++) {
            const Member *member = search->members + find_member(search, rows->columns[at]);
            for (; member < end && member->column == rows->columns[at]; member++)
                search->is_sound[member->group] &= search->due[member->group]++ == first + row;
        }
    }
    for (int64_t group = 0; group < search->groups; group++)
        search->is_sound[group] &= search->due[group] == first + rows->count;
}

static Status scan(Search *search,
                   void (*check)(Search *search, const SparseRows *rows, int64_t first)) {
    SparseRows rows = {0};
    Status status = STATUS_OK;
    drop_members(search);
    for (int64_t first = 0; first < search->rows && search->member_count > 0 && status == STATUS_OK;
         first += rows.count) {
        status = feature_reader_sparse(search->reader, search->width, first, search->rows - first,
                                       &rows);
        if (status == STATUS_OK)
            check(search, &rows, first);
        drop_members(search);
    }
    sparse_rows_free(&rows);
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
    search.due = NEW_ZEROED(int64_t, search.groups);
    /* Flags first, so that a column city_size does not spoil the group of city_oslo. */
    Status status = scan(&search, check_flags);
    if (status == STATUS_OK)
        status = scan(&search, check_groups);
    for (int64_t i = search.member_count - 1; i >= 0; i--)
        stems[search.members[i].column] = search.members[i].stem;
    free(search.due);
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
