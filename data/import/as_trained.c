#include "data/import/as_trained.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

TypeFeatures trained_features(const Import *import) {
    static const StringList NO_NAMES = {0};
    const Schema *trained = import->options->trained;
    int32_t type = trained && trained->node_types == 0 ? 0 : -1;
    if (trained && type < 0 && import->type_name)
        type = type_names_find(&trained->node_type_names, import->type_name);
    return type < 0 ? (TypeFeatures){.names = &NO_NAMES} : schema_type_features(trained, type);
}

bool trained_names_feature(const Schema *trained, const char *name) {
    bool found = type_names_find(&trained->feature_names, name) >= 0;
    for (int32_t type = 0; type < trained->node_types && !found; type++)
        found = type_names_find(schema_feature_names(trained, type), name) >= 0;
    return found;
}

int32_t trained_list_width(const TypeFeatures *trained, const char *column) {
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

void import_settle_fills(const Import *import, float *fills, int64_t width) {
    TypeFeatures data = {narrow_i32(width), &import->dataset->schema.feature_names, NULL};
    if (import_takes_trained_means(import))
        schema_take_fills(trained_features(import), data, fills);
    free(import->dataset->schema.fills);
    import->dataset->schema.fills = memory_copy(fills, width, sizeof *fills);
}
