#include "kernels/cuda/gpu.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "base/activity.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/timer.h"
#include "kernels/cuda/storage.h"

enum {
    LEAST_CAPABILITY = 75,
    BF16_CAPABILITY = 80, /* and tf32's */
    SPARE_MARKS = 64,
    PROBE_BYTES = 64 << 20, /* more than it holds at once, so that no allocation fails within it */
};

/* A wait that polls spins this long before it starts to sleep. */
static const double SPIN_SECONDS = 0.1;

Gpu gpu;

static cudaEvent_t stopwatch[2];
static cudaEvent_t *marks;
static int64_t mark_count;

void gpu_fail(const char *call, const char *reason) {
    if (queue_is_capturing()) {
        queue_refuse(call, reason);
        return;
    }
    int length = (int)strcspn(call, "(");
    if (!gpu.keeps_failure)
        error_fatal("%.*s failed on GPU %d (%s): %s", length, call, gpu.ordinal, gpu.name, reason);
    if (gpu_failure() == NULL)
        (void)snprintf(gpu.failure, sizeof gpu.failure, "%.*s failed on GPU %d: %s", length, call,
                       gpu.ordinal, reason);
    gpu.tracing = true;
}

const char *gpu_failure(void) {
    return gpu.failure[0] != '\0' ? gpu.failure : NULL;
}

static void fail_with(cudaError_t status, const char *call) {
    char reason[256];
    bool lacks_code =
        status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion;
    if (lacks_code)
        (void)snprintf(reason, sizeof reason, "%s (this GPU needs a build with CUDA_ARCHS=%d)",
                       cudaGetErrorString(status), gpu.capability);
    gpu_fail(call, lacks_code ? reason : cudaGetErrorString(status));
}

/* The probe waits after each call. So an error is put down to the call that caused it, and no call
 * that may block meets work that never ends. */
static void wait_in_probe(cudaStream_t stream, const char *call) {
    if (gpu.settings.probe_seconds == 0 || gpu_failure() != NULL || queue_is_capturing())
        return;
    double start = timer_now(), waited = 0;
    cudaError_t status = cudaSuccess;
    while ((status = cudaStreamQuery(stream)) == cudaErrorNotReady &&
           waited <= gpu.settings.probe_seconds) {
        waited = timer_now() - start;
        gpu_pause(waited);
    }
    gpu.hangs = status == cudaErrorNotReady;
    if (gpu.hangs) {
        char reason[64];
        (void)snprintf(reason, sizeof reason, "it has not ended after %g s",
                       gpu.settings.probe_seconds);
        gpu_fail(call, reason);
    } else if (status != cudaSuccess) {
        fail_with(status, call);
    }
    (void)cudaGetLastError(); /* lest the next launch be blamed for "not ready" */
}

void gpu_check(cudaError_t status, const char *call) {
    if (status != cudaSuccess)
        fail_with(status, call);
    wait_in_probe(gpu.stream, call);
}

void gpu_check_blas(cublasStatus_t status, const char *call) {
    if (status != CUBLAS_STATUS_SUCCESS)
        gpu_fail(call, cublasLtGetStatusString(status));
    wait_in_probe(gpu.stream, call);
}

void gpu_check_sparse(cusparseStatus_t status, const char *call) {
    if (status != CUSPARSE_STATUS_SUCCESS)
        gpu_fail(call, cusparseGetErrorString(status));
    wait_in_probe(gpu.stream, call);
}

static Status count_gpus(int *count) {
    int driver = 0, runtime = 0;
    cudaError_t status = cudaGetDeviceCount(count);
    if (status == cudaSuccess && *count > 0)
        return STATUS_OK;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
        return FAIL_INPUT("no NVIDIA driver is installed; install one for CUDA %d or later, or use "
                          "--device cpu",
                          CUDART_VERSION / 1000);
    if (cudaRuntimeGetVersion(&runtime) != cudaSuccess)
        runtime = CUDART_VERSION;
    if (status == cudaErrorInsufficientDriver)
        return FAIL_INPUT(
            "the NVIDIA driver is too old: it supports CUDA %d.%d, and this build needs "
            "%d.%d; update the driver, or build with an older CUDA toolkit",
            driver / 1000, driver % 1000 / 10, runtime / 1000, runtime % 1000 / 10);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return FAIL_INPUT("no GPU is visible (%s%s%s); ask the scheduler for one, or use --device cpu",
                      cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status),
                      visible != NULL ? ", with CUDA_VISIBLE_DEVICES=" : "",
                      visible != NULL ? visible : "");
}

static Status choose_gpu(GpuId *id) {
    int count = 0;
    TRY(count_gpus(&count));
    gpu.ordinal = gpu.settings.host_rank % count;
    struct cudaDeviceProp properties;
    cudaError_t status = cudaGetDeviceProperties(&properties, gpu.ordinal);
    if (status != cudaSuccess)
        return FAIL_INPUT("GPU %d does not answer: %s; see nvidia-smi", gpu.ordinal,
                          cudaGetErrorString(status));
    (void)snprintf(gpu.name, sizeof gpu.name, "%s", properties.name);
    memcpy(id->uuid, properties.uuid.bytes, sizeof id->uuid);
    /* The runtime has no attribute for it, but calls one "NVIDIA A100-SXM4-40GB MIG 1g.5gb". */
    id->is_mig = strstr(properties.name, " MIG ") != NULL;

    int capability = gpu.capability = 10 * properties.major + properties.minor;
    if (capability < LEAST_CAPABILITY)
        return FAIL(STATUS_UNSUPPORTED,
                    "GPU %d (%s) has compute capability %d.%d, and halograph needs 7.5; use "
                    "--device cpu",
                    gpu.ordinal, gpu.name, properties.major, properties.minor);
    if (capability < BF16_CAPABILITY && (gpu.settings.tf32 || gpu.settings.rows_type == TYPE_BF16))
        return FAIL(STATUS_UNSUPPORTED,
                    "GPU %d (%s) has compute capability %d.%d, and %s needs 8.0; use "
                    "--precision fp16 or fp32",
                    gpu.ordinal, gpu.name, properties.major, properties.minor,
                    gpu.settings.tf32 ? "tf32" : "bf16");
    return STATUS_OK;
}

bool gpu_has_bf16(void) {
    return gpu.capability >= BF16_CAPABILITY;
}

bool gpu_sees(const GpuId *id) {
    int count = 0;
    CUDA(cudaGetDeviceCount(&count));
    for (int ordinal = 0; ordinal < count; ordinal++) {
        struct cudaDeviceProp properties;
        if (cudaGetDeviceProperties(&properties, ordinal) != cudaSuccess)
            (void)cudaGetLastError(); /* lest the next launch be blamed */
        else if (memcmp(id->uuid, properties.uuid.bytes, sizeof id->uuid) == 0)
            return true;
    }
    return false;
}

/* A GPU that is full, or held by another process, fails here. */
static Status start_libraries(void) {
    cudaError_t status = cudaSetDevice(gpu.ordinal);
    if (status == cudaSuccess)
        status = cudaStreamCreateWithFlags(&gpu.stream, cudaStreamNonBlocking);
    const char *fault = status != cudaSuccess ? cudaGetErrorString(status) : NULL;
    cublasStatus_t of_blas = fault == NULL ? cublasLtCreate(&gpu.blas) : CUBLAS_STATUS_SUCCESS;
    if (of_blas != CUBLAS_STATUS_SUCCESS)
        fault = cublasLtGetStatusString(of_blas);
    cusparseStatus_t of_sparse =
        fault == NULL ? cusparseCreate(&gpu.sparse) : CUSPARSE_STATUS_SUCCESS;
    if (of_sparse != CUSPARSE_STATUS_SUCCESS)
        fault = cusparseGetErrorString(of_sparse);
    if (fault == NULL)
        return STATUS_OK;
    return FAIL_INPUT(
        "GPU %d (%s) cannot be used: %s; see in nvidia-smi whether another job holds it",
        gpu.ordinal, gpu.name, fault);
}

static Status take_memory(void) {
    bool probes = gpu.settings.probe_seconds > 0;
    size_t available = 0, total = 0;
    CUDA(cudaMemGetInfo(&available, &total));
    TRY(storage_open(probes));
    gpu.blas_workspace = storage_try_allocate(BLAS_WORKSPACE_BYTES);
    if (gpu.blas_workspace != NULL && (!probes || storage_reserve(PROBE_BYTES)))
        return STATUS_OK;
    return FAIL_INPUT("GPU %d (%s) has too little memory: halograph needs %s to start, but only %s "
                      "of %s are free; see in nvidia-smi whether another job holds it",
                      gpu.ordinal, gpu.name,
                      text_bytes(BLAS_WORKSPACE_BYTES + (probes ? PROBE_BYTES : 0)).text,
                      text_bytes((int64_t)available).text, text_bytes((int64_t)total).text);
}

static Status set_up(void) {
    TRY(start_libraries());
    TRY(take_memory());
    CUSPARSE(cusparseSetStream(gpu.sparse, gpu.stream));
    for (int i = 0; i < COUNT_OF(stopwatch); i++)
        CUDA(cudaEventCreateWithFlags(&stopwatch[i], cudaEventDefault));
    return STATUS_OK;
}

Status gpu_open(const GpuSettings *settings, GpuId *id) {
    if (gpu.hangs)
        return FAIL_RUN("earlier in this process, %s; start a new one, or use --device cpu",
                        gpu.failure);
    gpu = (Gpu){.settings = *settings, .keeps_failure = true};
    TRY(choose_gpu(id));
    Status status = set_up();
    if (gpu_failure() != NULL)
        status = FAIL_RUN("%s; see nvidia-smi, or use --device cpu", gpu.failure);
    if (status != STATUS_OK)
        gpu_close();
    else
        gpu.keeps_failure = settings->probe_seconds > 0;
    return status;
}

/* The device is never reset, since the library's caller may be using it too. */
void gpu_close(void) {
    if (gpu.stream != NULL)
        gpu_wait();
    if (gpu.hangs)
        return;
    gpu.settings.probe_seconds = 0; /* the stream is about to go */
    queue_close();
    for (int64_t i = 0; i < mark_count; i++)
        CUDA(cudaEventDestroy(marks[i]));
    free(marks);
    marks = NULL;
    mark_count = 0;
    if (gpu.sparse != NULL)
        CUSPARSE(cusparseDestroy(gpu.sparse));
    if (gpu.blas != NULL)
        CUBLAS(cublasLtDestroy(gpu.blas));
    storage_release(gpu.blas_workspace);
    for (int i = 0; i < COUNT_OF(stopwatch) && stopwatch[i] != NULL; i++)
        CUDA(cudaEventDestroy(stopwatch[i]));
    memset(stopwatch, 0, sizeof stopwatch);
    storage_close();
    if (gpu.stream != NULL)
        CUDA(cudaStreamDestroy(gpu.stream));
    gpu = (Gpu){0};
}

void gpu_pause(double waited) {
    if (gpu.settings.progress != NULL)
        gpu.settings.progress();
    if (waited > SPIN_SECONDS)
        timer_sleep(waited / 1000);
    else
        (void)sched_yield(); /* NCCL's threads may share this core */
}

void gpu_wait_for(cudaStream_t stream) {
    if (gpu.settings.probe_seconds > 0 || gpu_failure() != NULL) {
        wait_in_probe(stream, "cudaStreamQuery");
        return;
    }
    if (gpu.watchdog == NULL && gpu.settings.progress == NULL) {
        CUDA(cudaStreamSynchronize(stream));
        return;
    }
    /* Without NCCL the work is this rank's own, and so is the fault if it never ends. */
    bool needs_others = gpu.watchdog != NULL;
    double start = timer_now();
    cudaError_t status = cudaSuccess;
    if (needs_others)
        activity_wait_begin();
    while ((status = cudaStreamQuery(stream)) == cudaErrorNotReady) {
        double waited = timer_now() - start;
        if (needs_others)
            gpu.watchdog(waited);
        gpu_pause(waited);
    }
    gpu_check(status, "cudaStreamQuery");
    (void)cudaGetLastError(); /* lest the next launch be blamed for "not ready" */
    if (needs_others) {
        activity_wait_end();
        gpu.watchdog(0);
    }
}

void gpu_wait(void) {
    queue_flush();
    gpu_wait_for(gpu.stream);
}

/* In a graph, only an external event gets a time. */
static void record_mark(const void *event) {
    CUDA(cudaEventRecordWithFlags(*(const cudaEvent_t *)event, gpu.stream,
                                  queue_is_capturing() ? cudaEventRecordExternal
                                                       : cudaEventRecordDefault));
}

void gpu_mark(int64_t index) {
    /* A trace leaves some to spare, for the marks between two steps. It makes twice as many,
     * since a later trace may come after such marks. */
    int64_t spare = gpu.tracing ? SPARE_MARKS : 0, needed = index + 1 + spare;
    if (needed > mark_count) {
        needed += spare;
        marks = memory_resize(marks, needed, sizeof(cudaEvent_t));
    }
    for (; mark_count < needed; mark_count++)
        CUDA(cudaEventCreateWithFlags(&marks[mark_count], cudaEventDefault));
    queue_call(record_mark, (const void *)&marks[index], sizeof(cudaEvent_t));
}

double gpu_seconds_to_next_mark(int64_t index) {
    float milliseconds = 0;
    CUDA(cudaEventElapsedTime(&milliseconds, marks[index], marks[index + 1]));
    return milliseconds / 1e3;
}

void gpu_stopwatch_start(void) {
    queue_flush();
    CUDA(cudaEventRecord(stopwatch[0], gpu.stream));
}

double gpu_stopwatch_read(void) {
    queue_flush();
    CUDA(cudaEventRecord(stopwatch[1], gpu.stream));
    gpu_wait();
    float milliseconds = 0;
    CUDA(cudaEventElapsedTime(&milliseconds, stopwatch[0], stopwatch[1]));
    return milliseconds / 1e3;
}

cudaDataType gpu_data_type(ElementType type) {
    return type == TYPE_BF16 ? CUDA_R_16BF : type == TYPE_F16 ? CUDA_R_16F : CUDA_R_32F;
}
