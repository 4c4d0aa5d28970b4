/* The array edge_attr, with a row for each edge, and its names. */
#include "data/dataset/edge_features.h"
#include "data/import/arrays/array_graph.h"
#include "data/import/matrix/matrix_features.h"

static Status check_and_name(ArrayGraph *graph, const char *prefix, const char *stem,
                             const Matrix *matrix, int64_t edges, StringList *names) {
    const MatrixInfo *info = matrix_info(matrix);
    if (info->rank == 0 || info->columns > MAX_EDGE_FEATURES)
        return matrix_fail_shape(matrix, "(edges, features), with at most 4,096 features");
    if (info->rows != edges)
        return FAIL_INPUT("%s has %s rows, but there are %s edges; give one row per edge",
                          info->name, text_count(info->rows).text, text_count(edges).text);
    TRY(array_names_read(graph, prefix, EDGE_FEATURE_NAMES, names));
    if (names->count == 0)
        *names = edge_features_numbered(stem, info->columns);
    if (names->count == info->columns)
        return STATUS_OK;
    return FAIL_INPUT("%s has %s columns, but " EDGE_FEATURE_NAMES " has %s names; name each one",
                      info->name, text_count(info->columns).text, text_count(names->count).text);
}

Status array_edge_features_open(ArrayGraph *graph, const char *prefix, const char *stem,
                                const Matrix *edges, const Import *import, EdgeFeatures *features) {
    *features = (EdgeFeatures){0};
    Matrix *matrix = NULL;
    TRY(array_graph_open(graph, prefix, (const char *const[]){EDGE_ATTR, NULL}, &matrix));
    if (!matrix)
        return STATUS_OK;
    Status status = check_and_name(graph, prefix, stem, matrix, matrix_info(edges)->entries / 2,
                                   &features->names);
    if (status != STATUS_OK) {
        matrix_close(matrix);
        return status;
    }
    return matrix_features_open(matrix, import, &features->reader);
}
