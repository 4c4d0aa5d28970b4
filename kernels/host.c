#include "kernels/host.h"

#include <string.h>

#include "base/memory.h"
#include "kernels/confusion.h"
#include "kernels/half.h"

void *host_allocate(int64_t bytes) {
    void *data = NULL;
    return memory_try_aligned((void *)&data, bytes + HOST_SLACK_BYTES) == STATUS_OK ? data : NULL;
}

void host_upload(Tensor to, const void *from) {
    int64_t bytes = to.columns * type_size(to.type);
    for (int64_t row = 0; row < to.rows; row++) {
        if (!type_is_half(to.type))
            memcpy(host_row(to, row), (const char *)from + row * bytes, (size_t)bytes);
        for (int64_t i = 0; type_is_half(to.type) && i < to.columns; i++)
            ((uint16_t *)host_row(to, row))[i] =
                half_from_float(to.type, ((const float *)from)[row * to.columns + i]);
    }
}

void host_download(void *to, Tensor from) {
    int64_t bytes = from.columns * type_size(from.type);
    for (int64_t row = 0; row < from.rows; row++) {
        if (!type_is_half(from.type))
            memcpy((char *)to + row * bytes, host_row(from, row), (size_t)bytes);
        for (int64_t i = 0; type_is_half(from.type) && i < from.columns; i++)
            ((float *)to)[row * from.columns + i] =
                half_to_float(from.type, ((const uint16_t *)host_row(from, row))[i]);
    }
}

void host_upload_rows(Tensor to, const int32_t *rows, int64_t count, const float *from) {
    for (int64_t i = 0; i < count; i++)
        host_upload(tensor_rows(to, rows[i], 1), from + i * to.columns);
}

void host_count_confusion(Tensor counts, const ConfusionCounts *confusion) {
    for (int64_t group = 0; group < counts.rows; group++)
        memset(host_row(counts, group), 0, (size_t)counts.columns * sizeof(int32_t));
    for (int64_t node = 0; node < confusion->groups.rows; node++)
        confusion_add_node(counts, confusion, node);
}
