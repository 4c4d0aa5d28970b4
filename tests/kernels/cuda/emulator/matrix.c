/* Dense matrices of the three floating-point types. */
#include "kernels/half.h"
#include "tests/kernels/cuda/emulator/emulator.h"

size_t element_bytes(cudaDataType type) {
    EXPECT(type == CUDA_R_32F || type == CUDA_R_16BF || type == CUDA_R_16F,
           "data type %d is not supported", type);
    return type == CUDA_R_32F ? 4 : 2;
}

Region matrix_region(Matrix matrix) {
    size_t size = element_bytes(matrix.type);
    return (Region){matrix.data, matrix.columns * size, matrix.rows, matrix.stride * size};
}

static ElementType half_type(Matrix matrix) {
    return matrix.type == CUDA_R_16BF ? TYPE_BF16 : TYPE_F16;
}

float *matrix_read(Matrix matrix) {
    if (matrix.type == CUDA_R_32F)
        return (float *)region_pack(matrix_region(matrix));
    float *values = zeroed(matrix.rows * matrix.columns * sizeof *values);
    const uint16_t *halves = matrix.data;
    for (int64_t i = 0; i < matrix.rows; i++)
        for (int64_t j = 0; j < matrix.columns; j++)
            values[i * matrix.columns + j] =
                half_to_float(half_type(matrix), halves[i * matrix.stride + j]);
    return values;
}

void matrix_write(Matrix matrix, const float *values) {
    if (matrix.type == CUDA_R_32F) {
        region_unpack(matrix_region(matrix), (const char *)values);
        return;
    }
    uint16_t *halves = matrix.data;
    for (int64_t i = 0; i < matrix.rows; i++)
        for (int64_t j = 0; j < matrix.columns; j++)
            halves[i * matrix.stride + j] =
                half_from_float(half_type(matrix), values[i * matrix.columns + j]);
}
