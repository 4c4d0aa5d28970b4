/* Node features made from the features of the edges, as OGB's baselines for proteins do. */
#include <float.h>
#include <math.h>

#include "base/memory.h"
#include "base/progress.h"
#include "data/import/formats/ogb.h"

typedef struct {
    int64_t nodes, width;
    double *sums;     /* [nodes][width] */
    int64_t *degrees; /* [nodes] */
} Means;

static Status read_means(void *state, int64_t first, int64_t count, float *rows) {
    const Means *means = state;
    for (int64_t node = first; node < first + count; node++) {
        double degree = means->degrees[node] > 0 ? (double)means->degrees[node] : 1;
        for (int64_t column = 0; column < means->width; column++)
            *rows++ = (float)(means->sums[node * means->width + column] / degree);
    }
    return STATUS_OK;
}

static void free_means(void *state) {
    Means *means = state;
    free(means->sums);
    free(means->degrees);
    free(means);
}

static Status add_edge(const Table *edges, const Table *features, Means *means) {
    double *sums[2];
    for (int32_t end = 0; end < 2; end++) {
        Id id;
        if (!cell_id(edges->cells[end], &id) || id.text || id.number < 0 ||
            id.number >= means->nodes)
            return FAIL_CELL(edges, end, "is no node; ids count from 0");
        sums[end] = means->sums + id.number * means->width;
        means->degrees[id.number]++;
    }
    for (int32_t column = 0; column < means->width; column++) {
        double value = 0;
        if (!table_number(features, features->cells[column], &value) || !(fabs(value) <= FLT_MAX))
            return FAIL_CELL(features, column, "is no finite number; unpack the download again");
        sums[0][column] += value;
        sums[1][column] += value;
    }
    return STATUS_OK;
}

static Status add_edges(Table *edges, Table *features, Means *means) {
    table_rewind(edges);
    table_rewind(features);
    for (int64_t row = 0;; row++) {
        bool has_edge = table_next(edges);
        TRY(edges->status);
        bool has_features = table_next(features);
        TRY(features->status);
        if (has_edge != has_features)
            return FAIL_INPUT("%s ends after %s rows, but %s goes on; each needs a row per edge",
                              (has_edge ? features : edges)->path, text_count(row).text,
                              (has_edge ? edges : features)->path);
        if (!has_edge)
            return STATUS_OK;
        TRY(add_edge(edges, features, means));
        if (row % 4096 == 0)
            progress_update(table_progress(features), NULL);
    }
}

static Status average(Table *edges, Table *features, Dataset *dataset) {
    if (edges->columns < 2 || features->columns < 1)
        return FAIL_INPUT("%s has no features for any edge; unpack the download again",
                          features->path);
    Means *means = NEW_ARRAY(Means, 1);
    *means = (Means){.nodes = dataset->nodes,
                     .width = features->columns,
                     .sums = NEW_ZEROED(double, dataset->nodes * features->columns),
                     .degrees = NEW_ZEROED(int64_t, dataset->nodes)};
    dataset->features = (FeatureReader){read_means, free_means, .state = means};
    dataset->schema.features = features->columns;
    progress_begin("Averaging edge features", table_progress_total(features));
    Status status = add_edges(edges, features, means);
    progress_end();
    return status;
}

Status ogb_average_edge_features(const char *edges, const char *edge_features, Dataset *dataset) {
    const ImportOptions options = {.decimal = DECIMAL_POINT};
    Table *edge_table = NULL;
    Table *feature_table = NULL;
    Status status = table_open(edges, &options, &edge_table);
    if (status == STATUS_OK)
        status = table_open(edge_features, &options, &feature_table);
    if (status == STATUS_OK)
        status = average(edge_table, feature_table, dataset);
    table_close(edge_table);
    table_close(feature_table);
    return status;
}
