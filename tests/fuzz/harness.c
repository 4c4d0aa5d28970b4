#include "tests/fuzz/harness.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/features/missing.h"
#include "data/import/matrix/matrix_edges.h"
#include "data/import/matrix/matrix_features.h"
#include "data/import/matrix/matrix_labels.h"

/* A large graph that is sound tells nothing new, and would take most of the time. */
enum { MOST_FILES = 32, MOST_CHECKED_CELLS = 1 << 16 };

static char *folder;
static char *paths[MOST_FILES];
static int path_count;

static void remove_folder(void) {
    (void)path_remove_quietly(folder); /* a failure only leaves a temporary folder */
}

static void crash(const char *message) {
    fprintf(stderr, "%s\n", message);
    abort();
}

int LLVMFuzzerInitialize(int *argc, char ***argv) { // NOLINT(readability-*)
    (void)argc;
    (void)argv;
    log_set_silent(true);
    error_set_fatal_handler(crash);
    folder = path_join(getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", "halograph-fuzz-XXXXXX");
    REQUIRE(mkdtemp(folder) && atexit(remove_folder) == 0);
    return 0;
}

const char *fuzz_folder(void) {
    return folder;
}

bool fuzz_next_section(const uint8_t **data, size_t *size, Section *section) {
    const uint8_t *end = *data + *size, *at = *size >= 2 ? memmem(*data, *size, "@@", 2) : NULL;
    if (!at)
        return false;
    *section = (Section){.name = "_"};
    size_t length = 0;
    for (at += 2; at < end && *at != '\n'; at++)
        if (length + 1 < sizeof section->name &&
            (isalnum(*at) || (length > 0 && *at && strchr("_-.", *at))))
            section->name[length++] = (char)*at;
    section->data = at < end ? at + 1 : end;
    const uint8_t *next = memmem(section->data, (size_t)(end - section->data), "\n@@", 3);
    *data = next ? next : end;
    *size = (size_t)(end - *data);
    section->size = (size_t)(*data - section->data);
    return true;
}

const char *fuzz_write(const char *name, const uint8_t *data, size_t size) {
    if (path_count == MOST_FILES)
        return paths[0];
    char *path = paths[path_count++] = path_join(folder, name);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
    return path;
}

void fuzz_clear(void) {
    while (path_count > 0) {
        REQUIRE(path_remove_quietly(paths[--path_count]) == 0);
        free(paths[path_count]);
    }
}

static bool succeeded(Status status) {
    REQUIRE(status == STATUS_OK || (status == STATUS_BAD_INPUT && *error_message()));
    error_record("%s", "");
    return status == STATUS_OK;
}

static void check_edges(const Dataset *dataset) {
    REQUIRE(dataset->offsets[0] == 0 && dataset->offsets[dataset->nodes] == dataset->edges);
    for (int64_t edge = 0; edge < dataset->edges; edge++) {
        REQUIRE(dataset->sources[edge] >= 0 && dataset->sources[edge] < dataset->nodes);
        REQUIRE(!dataset->edge_types || dataset->edge_types[edge] < dataset->schema.edge_types);
        REQUIRE(!dataset->weights ||
                (isfinite(dataset->weights[edge]) && dataset->weights[edge] >= 0));
    }
}

static void check_labels(const Dataset *dataset) {
    const Schema *schema = &dataset->schema;
    bool multi = schema->labels == LABELS_MULTI;
    int64_t count = min_i64(MOST_CHECKED_CELLS, dataset->nodes * (multi ? schema->classes : 1));
    for (int64_t i = 0; i < count; i++) {
        if (schema_is_regression(schema)) {
            REQUIRE(!isinf(((float *)dataset->labels)[i]));
            continue;
        }
        int32_t label = multi ? ((int8_t *)dataset->labels)[i] : ((int32_t *)dataset->labels)[i];
        REQUIRE(label >= LABEL_UNKNOWN && label < (multi ? 2 : schema->classes));
    }
}

/* Row by row, and then the first once more. */
static void check_features(const Dataset *dataset) {
    int64_t width = dataset->schema.features;
    int64_t rows = min_i64(dataset->nodes, divide_up(MOST_CHECKED_CELLS, width));
    float *values = NEW_ARRAY(float, width);
    for (int64_t row = 0; rows > 0 && row <= rows; row++) {
        if (!succeeded(dataset->features.read(dataset->features.state, row % rows, 1, values)))
            break;
        for (int64_t i = 0; i < min_i64(width, MOST_CHECKED_CELLS); i++)
            REQUIRE(isfinite(values[i]));
    }
    free(values);
}

static void check_and_free(Status status, Dataset *dataset) {
    if (succeeded(status)) {
        if (dataset->offsets)
            check_edges(dataset);
        if (dataset->labels)
            check_labels(dataset);
        if (dataset->schema.features > 0)
            check_features(dataset);
    }
    dataset_free(dataset);
    *dataset = (Dataset){0};
}

void fuzz_import(const char *source, const ImportOptions *options) {
    Dataset dataset;
    check_and_free(import_dataset(source, options, folder, &dataset), &dataset);
}

void fuzz_import_tables(const uint8_t *data, size_t size, ImportOptions *options) {
    const struct {
        const char *name, **path;
    } roles[] = {{"edges", &options->edges},       {"nodes", &options->nodes},
                 {"features", &options->features}, {"labels", &options->labels},
                 {"split", &options->split},       {"train", &options->train}};
    for (Section section; fuzz_next_section(&data, &size, &section);)
        for (int i = 0; i < COUNT_OF(roles); i++)
            if (text_starts_with(section.name, roles[i].name))
                *roles[i].path = fuzz_write(section.name, section.data, section.size);
    fuzz_import(NULL, options);
    fuzz_clear();
}

void fuzz_graph_file(const char *name, const uint8_t *data, size_t size) {
    static const ImportOptions CHOICES[] = {
        {0},
        {.label_column = "kind", .missing = MISSING_ZERO},
        {.id_column = "label", .directed = true, .unknown_nodes = UNKNOWN_NODES_DROP},
        {.type_column = "tie", .drop_columns = "kind", .row_order = ROW_ORDER_LISTED}};
    fuzz_import(fuzz_write(name, data, size), &CHOICES[size % COUNT_OF(CHOICES)]);
    fuzz_clear();
}

void fuzz_matrix(const char *path) {
    StringList strings = {0};
    if (matrix_file_has_strings(path))
        succeeded(matrix_file_read_strings(path, &strings));
    strings_free(&strings);

    MatrixEdges edges = {0};
    if (!succeeded(matrix_open(path, &edges.matrix)))
        return;
    int64_t rows = matrix_info(edges.matrix)->rows;
    if (rows > MOST_CHECKED_CELLS || matrix_info(edges.matrix)->columns > MOST_CHECKED_CELLS) {
        matrix_close(edges.matrix);
        return;
    }
    ImportOptions options = {.missing = rows % 2 ? MISSING_MEAN : MISSING_ERROR};
    Dataset dataset = {0};
    Import import = {path, .options = &options, .dataset = &dataset, .scratch_folder = folder};
    check_and_free(matrix_edges_import(&edges, &import), &dataset);
    dataset.nodes = rows;
    check_and_free(matrix_labels_read(edges.matrix, "it", &options, &dataset), &dataset);
    dataset.nodes = rows;
    dataset.split = NEW_ZEROED(uint8_t, rows);
    Status status = matrix_features_import(edges.matrix, "it", &import);
    check_and_free(status == STATUS_OK ? missing_fill(&import) : status, &dataset);
}
