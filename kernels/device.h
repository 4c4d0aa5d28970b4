/* A back end in use, and its memory. */
#ifndef KERNELS_DEVICE_H
#define KERNELS_DEVICE_H

#include "base/error.h"
#include "kernels/backend.h"
#include "kernels/counter.h"
#include "kernels/work.h"

/* Hears of each operation as it ends, with its start on timer_now's clock. */
typedef struct {
    void (*call)(void *context, Work work, double start);
    void *context;
} Observer;

typedef struct {
    const Backend *backend;
    /* While set, by device_trace, operations check their shapes and compute nothing: a pass can
     * be walked through before its memory exists. */
    bool tracing;
    /* Each term of a sum and each step of an epilogue is then a pass of its own over memory. A gate
     * must not be the output. */
    bool unfused;
    Observer observer; /* optional */
    /* Set on a device that only counts. It always traces, and its tensors have no memory. */
    MemoryCounter *counter;
} Device;

/* `kernels` is ref, portable, avx2 or avx512; NULL takes the best that this processor runs. */
MUST_CHECK Status device_open(const char *kernels, Device *device);

Device device_that_counts(MemoryCounter *counter);

/* Whether it computes on the host's processor, or counts for such a device. */
bool device_is_host(const Device *device);

void device_trace(Device *device, bool on);

/* Gives a shape memory of its own, uninitialised. */
Tensor device_tensor(const Device *device, Tensor shape);
/* The same for a tensor that grows with the graph: where that would end the process, this gives
 * STATUS_NO_MEMORY and NO_TENSOR. One in the host's memory serves ops_map, ops_copy_rows,
 * ops_raise_maximum and ops_sparse_adam, and as logits. */
MUST_CHECK Status device_try_tensor(const Device *device, Tensor shape, bool on_host,
                                    Tensor *tensor);
/* As device_tensor, filled from packed rows on the host. */
Tensor device_tensor_from(const Device *device, Tensor shape, const void *rows);
/* Accepts an absent tensor, and leaves one. */
void device_free(const Device *device, Tensor *tensor);

/* An uninitialised array on the host, for free(). A device that only counts gives NULL. */
void *device_host_array(const Device *device, int64_t count, size_t size);

void device_upload(const Device *device, Tensor to, const void *from);
void device_download(const Device *device, void *to, Tensor from);
void device_upload_rows(const Device *device, Tensor to, const int32_t *rows, int64_t count,
                        const float *from);

/* The rest does nothing on the host's own back ends. */

/* Operations take a matrix only between these two calls, during which it does not change. */
void device_place(const Device *device, SparsePair *pair);
void device_unplace(const Device *device, SparsePair *pair);
/* On while batches come and go, so that they take each other's memory. */
void device_recycle(const Device *device, bool on);
/* Starts the operations that a recording has held back. */
void device_flush(const Device *device);
/* For all operations so far. */
void device_wait(const Device *device);

#endif
