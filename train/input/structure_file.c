#include "train/input/structure_file.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "train/comm/comm.h"

static const char MEAN[] = "degree_mean", DEVIATION[] = "degree_deviation",
                  VECTORS[] = "spectral_vectors", VALUES[] = "spectral_values",
                  AGREEMENT[] = "spectral_agreement";

/* The rows in the dataset's order, in the host's memory. */
typedef struct {
    Device host;
    Embeddings rows; /* borrows all but its values */
} Table;

/* Free rows.values whatever the result. */
static Status open_table(Table *table, const Spectrum *spectrum, const Embeddings *nodes) {
    table->rows = *nodes;
    TRY(device_open("ref", &table->host));
    Tensor shape = tensor_packed(TYPE_F32, nodes->graph->shard.nodes, spectrum->width);
    TRY(device_try_tensor(&table->host, shape, false, &table->rows.values));
    table->rows.best = table->rows.values;
    return STATUS_OK;
}

static Status write_numbers(const Structure *structure, H5File *file) {
    const Spectrum *spectrum = &structure->spectrum;
    TRY(h5_write(file, MEAN, H5_F64, H5_VECTOR(DEGREE_COLUMNS), structure->degree_mean));
    TRY(h5_write(file, DEVIATION, H5_F64, H5_VECTOR(DEGREE_COLUMNS), structure->degree_deviation));
    if (spectrum->width == 0)
        return STATUS_OK;
    TRY(h5_set_number(file, AGREEMENT, structure->agreement));
    return h5_write(file, VALUES, H5_F64, H5_VECTOR(spectrum->width), spectrum->values);
}

Status structure_write(const Structure *structure, const Embeddings *nodes, H5File *file,
                       Status status) {
    const Spectrum *spectrum = &structure->spectrum;
    if (comm_rank() == 0 && status == STATUS_OK)
        status = write_numbers(structure, file);
    if (spectrum->width == 0)
        return status;
    Table table = {0};
    status = comm_agree(status == STATUS_OK ? open_table(&table, spectrum, nodes) : status);
    if (status == STATUS_OK) {
        for (int64_t row = 0; row < table.rows.values.rows; row++)
            device_upload(&table.host, tensor_rows(table.rows.values, row, 1),
                          spectrum->vectors + nodes->nodes[row] * spectrum->width);
        status = embeddings_write_by_id(&table.rows, &table.host, file, VECTORS, status);
    }
    device_free(&table.host, &table.rows.values);
    return status;
}

static Status read_numbers(H5File *file, const char *name, int64_t count, double above,
                           double *values) {
    TRY(h5_read(file, name, H5_F64, H5_VECTOR(count), values));
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i]) || values[i] <= above)
            return FAIL_INPUT("%s: element %lld of %s cannot be %g; train the model again",
                              h5_path(file), (long long)i, name, values[i]);
    return STATUS_OK;
}

static Status read_vectors(const Spectrum *spectrum, const Embeddings *nodes, H5File *file) {
    Table table = {0};
    Schema trained = {0};
    int64_t unknown = 0;
    Status status = open_table(&table, spectrum, nodes);
    if (status == STATUS_OK)
        status = schema_read(file, &trained);
    if (status == STATUS_OK)
        status = embeddings_read_by_id(&table.rows, &table.host, file, VECTORS, &trained, &unknown);
    for (int64_t row = 0; status == STATUS_OK && row < table.rows.values.rows; row++)
        device_download(&table.host, spectrum->vectors + nodes->nodes[row] * spectrum->width,
                        tensor_rows(table.rows.values, row, 1));
    schema_free(&trained);
    device_free(&table.host, &table.rows.values);
    return status;
}

static Status read_all(Structure *structure, const Embeddings *nodes, H5File *file) {
    const Spectrum *spectrum = &structure->spectrum;
    TRY(read_numbers(file, MEAN, DEGREE_COLUMNS, -INFINITY, structure->degree_mean));
    TRY(read_numbers(file, DEVIATION, DEGREE_COLUMNS, 0, structure->degree_deviation));
    if (spectrum->width == 0)
        return STATUS_OK;
    TRY(h5_get_number(file, AGREEMENT, &structure->agreement));
    TRY(read_numbers(file, VALUES, spectrum->width, -INFINITY, spectrum->values));
    return read_vectors(spectrum, nodes, file);
}

Status structure_read(Structure *structure, const Embeddings *nodes, const char *path,
                      const H5Format *format) {
    H5File *file = NULL;
    Status status = h5_open(path, format, &file);
    if (status == STATUS_OK)
        status = read_all(structure, nodes, file);
    h5_close(file);
    return comm_agree(status);
}
