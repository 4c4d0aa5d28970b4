#include "data/import/as_trained.h"

#include <string.h>

#include "base/memory.h"
#include "data/id_table.h"

TrainedFeatures trained_features(const Import *import) {
    static const StringList NO_NAMES = {0};
    const Schema *trained = import->options->trained;
    if (!trained)
        return (TrainedFeatures){.names = &NO_NAMES};
    if (trained->node_types == 0)
        return (TrainedFeatures){trained->features, &trained->feature_names, trained->fills};
    int32_t type =
        import->type_name ? type_names_find(&trained->node_type_names, import->type_name) : -1;
    if (type < 0)
        return (TrainedFeatures){.names = &NO_NAMES};
    return (TrainedFeatures){trained->type_features[type], schema_feature_names(trained, type),
                             trained->fills ? trained->fills + schema_fill_start(trained, type)
                                            : NULL};
}

bool trained_names_feature(const Schema *trained, const char *name) {
    bool found = type_names_find(&trained->feature_names, name) >= 0;
    for (int32_t type = 0; type < trained->node_types && !found; type++)
        found = type_names_find(schema_feature_names(trained, type), name) >= 0;
    return found;
}

int32_t trained_list_width(const TrainedFeatures *trained, const char *column) {
    /* They come last, so the last name tells. */
    int64_t count = trained->names->count;
    const char *last = count > 0 ? strings_at(trained->names, count - 1) : "";
    size_t length = strlen(column);
    if (strncmp(last, column, length) != 0 || last[length] != '[')
        return 0;
    char *end = NULL;
    long long index = strtoll(last + length + 1, &end, 10);
    return strcmp(end, "]") == 0 && index >= 0 && index < count ? (int32_t)index + 1 : 0;
}

MissingRule trained_missing_rule(const Schema *trained) {
    if (!trained->fills)
        return MISSING_ERROR;
    int64_t count = schema_fill_count(trained);
    for (int64_t i = 0; i < count; i++)
        if (trained->fills[i] != 0)
            return MISSING_MEAN;
    return MISSING_ZERO;
}

/* Whether missing values get the training data's means, in the place of this data's. */
static bool import_takes_trained_means(const Import *import) {
    return import->options->missing == MISSING_MEAN && trained_features(import).fills &&
           trained_missing_rule(import->options->trained) == MISSING_MEAN;
}

const char *import_fill_name(const Import *import) {
    return import->options->missing == MISSING_ZERO ? "0"
           : import_takes_trained_means(import) ? "the mean of their column in the training data"
                                                : "the mean of their column";
}

static void take_trained_means(const Import *import, float *fills, int64_t width) {
    TrainedFeatures trained = trained_features(import);
    const StringList *names = &import->dataset->schema.feature_names;
    if (names->count != width || trained.names->count == 0) {
        if (width == trained.count)
            memcpy(fills, trained.fills, (size_t)width * sizeof *fills);
        return;
    }
    /* A name that comes again is refused later, unless all names are in their places. */
    IdTable known = {0};
    int32_t *column_of = NEW_ARRAY(int32_t, trained.count);
    for (int32_t i = 0; i < trained.count; i++)
        column_of[id_table_add(&known, (Id){.text = strings_at(trained.names, i)})] = i;
    bool same = strings_equal(names, trained.names);
    for (int64_t i = 0; i < width; i++) {
        int32_t name = id_table_find(&known, (Id){.text = strings_at(names, i)});
        if (name != ID_ABSENT)
            fills[i] = trained.fills[same ? i : column_of[name]];
    }
    free(column_of);
    id_table_free(&known);
}

void import_settle_fills(const Import *import, float *fills, int64_t width) {
    if (import_takes_trained_means(import))
        take_trained_means(import, fills, width);
    free(import->dataset->schema.fills);
    import->dataset->schema.fills = memory_copy(fills, width, sizeof *fills);
}
