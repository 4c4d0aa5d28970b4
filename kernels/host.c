#include "kernels/host.h"

#include <string.h>

#include "base/memory.h"

void *host_allocate(int64_t bytes) {
    return memory_aligned(bytes + HOST_SLACK_BYTES);
}

void host_release(void *data) {
    free(data);
}

void host_upload(Tensor to, const void *from) {
    int64_t bytes = to.columns * type_size(to.type);
    for (int64_t row = 0; row < to.rows; row++)
        memcpy((char *)to.data + row * tensor_row_bytes(to), (const char *)from + row * bytes,
               (size_t)bytes);
}

void host_download(void *to, Tensor from) {
    int64_t bytes = from.columns * type_size(from.type);
    for (int64_t row = 0; row < from.rows; row++)
        memcpy((char *)to + row * bytes, (const char *)from.data + row * tensor_row_bytes(from),
               (size_t)bytes);
}
