/* cuBLAS. Its matrices are column-major, so each Matrix here has a row for each of their columns.
 */
#include <cublas_v2.h>
#include <stdlib.h>

#include "kernels/half.h"
#include "tests/kernels/cuda/emulator/emulator.h"

struct cublasContext {
    cudaStream_t stream;
    Region workspace;
    cublasMath_t mode;
};

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    *handle = handle_new(sizeof **handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    streams_synchronize();
    handle_free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId) {
    expect_stream("cuBLAS", streamId);
    handle->stream = streamId;
    handle->workspace = (Region){0};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace,
                                  size_t workspaceSizeInBytes) {
    handle->workspace = region_of(workspace, workspaceSizeInBytes);
    expect_memory("cuBLAS's workspace", handle->workspace, MEMORY_DEVICE, 256);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    unsigned math = mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    EXPECT(math == CUBLAS_DEFAULT_MATH || math == CUBLAS_TF32_TENSOR_OP_MATH, "math mode %d", mode);
    handle->mode = mode;
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(cublasStatus_t status) {
    return status == CUBLAS_STATUS_SUCCESS ? "success" : "an internal operation failed";
}

/* C(m, n) = alpha * op(A)(m, k) * op(B)(k, n) + beta * C */
typedef struct {
    Matrix a, b, c;
    bool a_transposed, b_transposed, tf32;
    int64_t k;
    float alpha, beta;
} Gemm;

/* Keeps 10 bits of each mantissa. */
static void round_to_tf32(float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if ((float_bits(values[i]) & INT32_MAX) < 0x7f800000)
            values[i] = float_from_bits((float_bits(values[i]) + 0x1000) & ~0x1fffU);
}

static bool multiply(void *state) {
    const Gemm *gemm = state;
    int64_t m = gemm->c.columns, n = gemm->c.rows, k = gemm->k;
    float *a = matrix_read(gemm->a), *b = matrix_read(gemm->b), *c = matrix_read(gemm->c);
    if (gemm->tf32) {
        round_to_tf32(a, m * k);
        round_to_tf32(b, k * n);
    }
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = 0; i < m; i++) {
            float sum = 0;
            for (int64_t l = 0; l < k; l++)
                sum += a[gemm->a_transposed ? l + i * k : i + l * m] *
                       b[gemm->b_transposed ? j + l * n : l + j * k];
            /* The manual promises that C is not read where beta is 0. */
            c[i + j * m] = gemm->alpha * sum + (gemm->beta != 0 ? gemm->beta * c[i + j * m] : 0);
        }
    }
    matrix_write(gemm->c, c);
    free(a);
    free(b);
    free(c);
    return true;
}

/* An operand that is `rows` by `columns` after the operation. */
static Matrix operand(const char *what, const void *data, cudaDataType type,
                      cublasOperation_t operation, int rows, int columns, int leading) {
    EXPECT(operation == CUBLAS_OP_N || operation == CUBLAS_OP_T, "%s has operation %d", what,
           operation);
    bool plain = operation == CUBLAS_OP_N;
    Matrix matrix = {(void *)data, type, plain ? columns : rows, plain ? rows : columns, leading};
    EXPECT(leading >= matrix.columns, "%s has %ld rows, and a leading dimension of %d", what,
           matrix.columns, leading);
    expect_memory(what, matrix_region(matrix), MEMORY_DEVICE, element_bytes(type));
    return matrix;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa,
                            cublasOperation_t transb, int m, int n, int k, const void *alpha,
                            const void *A, cudaDataType Atype, int lda, const void *B,
                            cudaDataType Btype, int ldb, const void *beta, void *C,
                            cudaDataType Ctype, int ldc, cublasComputeType_t computeType,
                            cublasGemmAlgo_t algo) {
    EXPECT(m > 0 && n > 0 && k > 0, "GEMM of %d by %d by %d", m, n, k);
    EXPECT(algo == CUBLAS_GEMM_DEFAULT, "GEMM with algorithm %d", algo);
    bool fast = computeType == CUBLAS_COMPUTE_32F_FAST_TF32;
    EXPECT(Atype == Btype && (Ctype == Atype || Ctype == CUDA_R_32F) &&
               (computeType == CUBLAS_COMPUTE_32F || (fast && Atype == CUDA_R_32F)),
           "GEMM does not support types %d, %d and %d with compute type %d", Atype, Btype, Ctype,
           computeType);
    EXPECT(Atype != CUDA_R_16BF || capability() >= 80, "GEMM in bf16 needs sm_80");
    EXPECT(Ctype == CUDA_R_32F || (handle->mode & CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
           "GEMM is free to add its partial sums in 16 bits");
    EXPECT(handle->workspace.bytes > 0, "GEMM has no workspace, and would allocate one");
    expect_memory("cuBLAS's workspace", handle->workspace, MEMORY_DEVICE, 256);
    fast |= (handle->mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) ==
            CUBLAS_TF32_TENSOR_OP_MATH;

    Gemm *gemm = zeroed(sizeof *gemm);
    *gemm = (Gemm){.a = operand("GEMM's A", A, Atype, transa, m, k, lda),
                   .b = operand("GEMM's B", B, Btype, transb, k, n, ldb),
                   .c = operand("GEMM's C", C, Ctype, CUBLAS_OP_N, m, n, ldc),
                   .a_transposed = transa == CUBLAS_OP_T,
                   .b_transposed = transb == CUBLAS_OP_T,
                   .tf32 = fast && Atype == CUDA_R_32F && capability() >= 80,
                   .k = k,
                   .alpha = *(const float *)alpha,
                   .beta = *(const float *)beta};
    Region a = matrix_region(gemm->a), b = matrix_region(gemm->b), c = matrix_region(gemm->c);
    EXPECT(!regions_overlap(c, a) && !regions_overlap(c, b), "GEMM's C overlaps A or B");
    EXPECT(!regions_overlap(handle->workspace, a) && !regions_overlap(handle->workspace, b) &&
               !regions_overlap(handle->workspace, c),
           "GEMM's operands lie in its workspace");
    stream_enqueue("GEMM", handle->stream, (Task){NULL, multiply, gemm});
    return CUBLAS_STATUS_SUCCESS;
}
