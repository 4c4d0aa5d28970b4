/* A matrix with a row for each edge, as their features. */
#include "data/dataset/edge_features.h"
#include "data/import/matrix/matrix_edges.h"
#include "data/import/matrix/matrix_features.h"
#include "data/import/steps/edge_attr.h"

static Status check_and_name(const Matrix *matrix, int64_t edges, StringList *names) {
    const MatrixInfo *info = matrix_info(matrix);
    if (info->rank == 0 || info->columns > MAX_EDGE_FEATURES)
        return matrix_fail_shape(matrix, "(edges, features), with at most 4,096 features");
    if (info->rows != edges)
        return FAIL_INPUT("%s has %s rows, but there are %s edges; give one row per edge, or "
                          "leave it out with --edge-feature-columns none",
                          info->name, text_count(info->rows).text, text_count(edges).text);
    if (names->count == 0)
        *names = edge_features_numbered(EDGE_ATTR, info->columns);
    if (names->count == info->columns)
        return STATUS_OK;
    return FAIL_INPUT("%s has %s columns, but " EDGE_FEATURE_NAMES " has %s names; name each one",
                      info->name, text_count(info->columns).text, text_count(names->count).text);
}

Status matrix_edge_features_open(Npz *npz, const char *key, int64_t edges, const Import *import,
                                 EdgeFeatures *features) {
    Matrix *matrix = NULL;
    TRY(matrix_open_member(npz, key, &matrix));
    Status status = check_and_name(matrix, edges, &features->names);
    if (status != STATUS_OK) {
        matrix_close(matrix);
        return status;
    }
    ImportOptions options = {.missing = (int)edge_attr_missing_rule(import->options)};
    Import own = {.options = &options, .scratch_folder = import->scratch_folder};
    return matrix_features_open(matrix, &own, &features->reader);
}
