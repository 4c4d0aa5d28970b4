/* The GPU of this process: its stream, library handles and memory.
 *
 * A failure is fatal, except while the GPU opens and in the probe. There the first one is kept, and
 * the back end goes on as in a trace: it makes and frees its objects, but queues no more work.
 * One during the capture of a graph only ends the use of graphs. */
#ifndef KERNELS_CUDA_GPU_H
#define KERNELS_CUDA_GPU_H

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cusparse.h>

#include "kernels/cuda/queue.h"
#include "kernels/plugin.h"

#ifndef BLAS_WORKSPACE_BYTES
#define BLAS_WORKSPACE_BYTES (32 << 20)
#endif

typedef struct {
    GpuSettings settings;
    int ordinal, capability; /* the second as 75 */
    char name[256];
    cudaStream_t stream; /* of all operations, which reach it through queue.h */
    cublasLtHandle_t blas;
    void *blas_workspace;
    cusparseHandle_t sparse;
    bool tracing;
    bool keeps_failure;
    bool hangs; /* its work never ended, so nothing that waits for it may be called again */
    char failure[512];
    /* Where set, waits poll and call this with their length so far, in place of blocking. */
    void (*watchdog)(double seconds);
} Gpu;

extern Gpu gpu;

MUST_CHECK Status gpu_open(const GpuSettings *settings, GpuId *id);
void gpu_close(void);
bool gpu_sees(const GpuId *id);
bool gpu_has_bf16(void);

/* For a failure that no status shows. It returns where the failure is kept. */
void gpu_fail(const char *call, const char *reason);
const char *gpu_failure(void); /* the one kept, or NULL */

void gpu_check(cudaError_t status, const char *call);
void gpu_check_blas(cublasStatus_t status, const char *call);
void gpu_check_sparse(cusparseStatus_t status, const char *call);
#define CUDA(call) gpu_check(call, #call)
#define CUBLAS(call) gpu_check_blas(call, #call)
#define CUSPARSE(call) gpu_check_sparse(call, #call)

/* Calls a function of launch.h with a job, except in a trace. */
#define RUN_KERNEL(launch, ...)                                                                    \
    do {                                                                                           \
        if (!gpu.tracing) {                                                                        \
            launch(__VA_ARGS__, gpu.stream);                                                       \
            gpu_check(cudaGetLastError(), #launch);                                                \
        }                                                                                          \
    } while (0)

/* In a job of several ranks, the main thread must wait for the GPU through these two alone. */
void gpu_wait(void); /* for all operations so far */
void gpu_wait_for(cudaStream_t stream);
/* Between two looks of a wait that has lasted so many seconds. */
void gpu_pause(double waited);
void gpu_mark(int64_t index);
double gpu_seconds_to_next_mark(int64_t index);

/* Times the operations between the two calls. The second waits for them. */
void gpu_stopwatch_start(void);
double gpu_stopwatch_read(void);

cudaDataType gpu_data_type(ElementType type);

#endif
