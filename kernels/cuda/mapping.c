#include "kernels/cuda/mapping.h"

#include "base/memory.h"
#include "base/text.h"
#include "kernels/cuda/gpu.h"

/* CUDA refuses to register an array twice. */
typedef struct Mapping {
    void *array, *on_device;
    int64_t bytes;
    int users;
    struct Mapping *next;
} Mapping;

static Mapping *mappings;

static Status add_mapping(void *array, int64_t bytes) {
    cudaError_t status = cudaHostRegister(array, (size_t)bytes, cudaHostRegisterMapped);
    if (status != cudaSuccess) {
        (void)cudaGetLastError(); /* lest the next launch be blamed */
        return FAIL_RUN("cannot pin %s of the graph for GPU %d: %s", text_bytes(bytes).text,
                        gpu.ordinal, cudaGetErrorString(status));
    }
    Mapping *mapping = NEW_ARRAY(Mapping, 1);
    *mapping = (Mapping){.array = array, .bytes = bytes, .next = mappings};
    CUDA(cudaHostGetDevicePointer(&mapping->on_device, array, 0));
    mappings = mapping;
    return STATUS_OK;
}

Status mapping_take(const void *array, int64_t bytes, const void **on_device) {
    *on_device = NULL;
    if (array == NULL || bytes == 0)
        return STATUS_OK;
    Mapping *mapping = mappings;
    while (mapping != NULL && mapping->array != array)
        mapping = mapping->next;
    if (mapping == NULL) {
        TRY(add_mapping((void *)array, bytes));
        mapping = mappings;
    }
    REQUIRE(mapping != NULL && mapping->bytes == bytes);
    mapping->users++;
    *on_device = mapping->on_device;
    return STATUS_OK;
}

void mapping_release(const void *on_device) {
    if (on_device == NULL)
        return;
    Mapping **link = &mappings;
    while (*link != NULL && (*link)->on_device != on_device)
        link = &(*link)->next;
    Mapping *mapping = *link;
    REQUIRE(mapping != NULL);
    if (--mapping->users > 0)
        return;
    CUDA(cudaHostUnregister(mapping->array));
    *link = mapping->next;
    free(mapping);
}
