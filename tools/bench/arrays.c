/* arrays DATASET FOLDER
 * Writes a dataset's edge_index, x, y and split as .npy files into a folder, so that a peer needs
 * no HDF5. In a typed graph, which also has edge_type and node_type, x is that of the one type with
 * features. A graph without features gets no x. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/caller.h"
#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset.h"
#include "tools/console/console.h"

enum { HEADER_BYTES = 118, BLOCK_BYTES = 1 << 22 };

typedef struct {
    const char *name;
    char kind; /* NumPy's letter */
    int value_bytes;
    int64_t rows, columns; /* no columns in a vector */
    const void *values;    /* NULL where `write` makes them */
    Status (*write)(Dataset *dataset, FILE *file);
} Array;

/* A failed write is noticed as the file is closed. */
static void put(FILE *file, const void *data, int64_t bytes) {
    (void)fwrite(data, 1, (size_t)bytes, file);
}

static Status write_edges(Dataset *dataset, FILE *file) {
    put(file, dataset->sources, dataset->edges * (int64_t)sizeof(Node));
    for (Node node = 0; node < dataset->nodes; node++)
        for (int64_t at = dataset->offsets[node]; at < dataset->offsets[node + 1]; at++)
            put(file, &node, sizeof node);
    return STATUS_OK;
}

typedef struct {
    const FeatureReader *reader;
    int64_t rows, columns;
} Features;

/* No columns, unless all nodes or exactly one type have features. */
static Features find_features(const Dataset *dataset) {
    const Schema *schema = &dataset->schema;
    Features found = {&dataset->features, dataset->nodes, schema->features};
    for (int32_t type = 0; schema->features == 0 && type < schema->node_types; type++) {
        if (schema->type_features[type] == 0)
            continue;
        if (found.columns > 0)
            return (Features){0};
        found = (Features){&dataset->features_by_type[type], schema->type_nodes[type],
                           schema->type_features[type]};
    }
    return found;
}

static Status write_features(Dataset *dataset, FILE *file) {
    Features features = find_features(dataset);
    int64_t row_bytes = features.columns * (int64_t)sizeof(float);
    int64_t block = divide_up(BLOCK_BYTES, max_i64(row_bytes, 1));
    float *rows = memory_alloc(block, (size_t)row_bytes);
    Status status = STATUS_OK;
    for (int64_t first = 0; first < features.rows && status == STATUS_OK; first += block) {
        int64_t count = min_i64(block, features.rows - first);
        status = features.reader->read(features.reader->state, first, count, rows);
        put(file, rows, status == STATUS_OK ? count * row_bytes : 0);
    }
    free(rows);
    return status;
}

static void write_header(const Array *array, FILE *file) {
    static const unsigned char START[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, HEADER_BYTES, 0};
    put(file, START, sizeof START);
    /* With no digits asked for, 0 columns print as nothing. */
    int length =
        fprintf(file, "{'descr': '=%c%d', 'fortran_order': False, 'shape': (%lld,%.0lld)}",
                array->kind, array->value_bytes, (long long)array->rows, (long long)array->columns);
    (void)fprintf(file, "%*s", HEADER_BYTES - length, "\n");
}

static Status write_array(Dataset *dataset, const Array *array, const char *path) {
    FILE *file = fopen(path, "we");
    if (file == NULL)
        return FAIL_RUN("cannot write %s: %s", path, strerror(errno));
    write_header(array, file);
    Status status = array->write != NULL ? array->write(dataset, file) : STATUS_OK;
    if (array->values != NULL)
        put(file, array->values, array->rows * max_i64(array->columns, 1) * array->value_bytes);
    bool failed = ferror(file);
    if ((fclose(file) != 0 || failed) && status == STATUS_OK)
        return FAIL_RUN("cannot write %s: %s", path, strerror(errno));
    return status;
}

static Status write_arrays(Dataset *dataset, const char *source, const char *folder) {
    const Schema *schema = &dataset->schema;
    Features features = find_features(dataset);
    if (dataset->edges == 0 || schema->labels == LABELS_NONE)
        return FAIL_INPUT("%s lacks edges or labels", source);
    const LabelFormat *labels = schema_label_format(schema);
    const Array arrays[] = {
        {"edge_index.npy", 'i', 4, 2, dataset->edges, .write = write_edges},
        {"x.npy", 'f', 4, features.rows, features.columns,
         .write = features.columns > 0 ? write_features : NULL},
        {"y.npy", 'i', labels->value_bytes, dataset->nodes, labels->is_matrix ? schema->classes : 0,
         .values = dataset->labels},
        {"split.npy", 'u', 1, dataset->nodes, .values = dataset->split},
        {"edge_type.npy", 'i', 2, dataset->edges, .values = dataset->edge_types},
        {"node_type.npy", 'i', 2, dataset->nodes, .values = dataset->node_types},
    };
    Status status = folder_create(folder);
    for (int i = 0; i < COUNT_OF(arrays) && status == STATUS_OK; i++) {
        if (arrays[i].values == NULL && arrays[i].write == NULL)
            continue;
        char *path = path_join(folder, arrays[i].name);
        status = write_array(dataset, &arrays[i], path);
        free(path);
    }
    return status;
}

int main(int argc, char **argv) {
    (void)caller_set(&CONSOLE_CALLER);
    Dataset dataset = {0};
    Status status =
        argc == 3 ? dataset_open(argv[1], &dataset) : FAIL_INPUT("usage: arrays DATASET FOLDER");
    if (status == STATUS_OK)
        status = write_arrays(&dataset, argv[1], argv[2]);
    dataset_free(&dataset);
    if (status != STATUS_OK)
        (void)fprintf(stderr, "arrays: error: %s\n", error_message());
    return (int)status;
}
