/* Host memory that is registered for kernels to read. A GPU may see it at another address, so here
 * it sees a copy in pinned memory, with that memory's margins. The host's address is no more use to
 * a kernel than before, and neither side may write. */
#include <stdlib.h>
#include <string.h>

#include "tests/kernels/cuda/emulator/emulator.h"

typedef struct Range {
    Region host;
    void *mapped;
    struct Range *next;
} Range;

static Range *ranges;

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned int flags) {
    EXCLUSIVE;
    expect_main_thread("registering memory");
    EXPECT(flags == cudaHostRegisterMapped, "only mapped registration is emulated");
    EXPECT(ptr != NULL && size > 0, "an empty range is registered");
    Region host = region_of(ptr, size);
    expect_memory("a range to register", host, MEMORY_PAGEABLE, 1);
    size_t total = size;
    for (const Range *range = ranges; range != NULL; range = range->next) {
        EXPECT(!regions_overlap(range->host, host), "memory is registered twice");
        total += range->host.bytes;
    }
    void *mapped = NULL;
    if ((int64_t)total > setting("EMULATED_REGISTRABLE", 1 << 30) ||
        cudaMallocHost(&mapped, size) != cudaSuccess)
        return runtime_error(cudaErrorMemoryAllocation);
    Range *range = zeroed(sizeof *range);
    *range = (Range){host, memcpy(mapped, ptr, size), ranges};
    ranges = range;
    counts.registered_bytes += (int64_t)size;
    return cudaSuccess;
}

static Range **link_to(const void *start) {
    Range **link = &ranges;
    while (*link != NULL && (*link)->host.start != start)
        link = &(*link)->next;
    EXPECT(*link != NULL, "%p is not the start of registered memory", start);
    return link;
}

cudaError_t cudaHostGetDevicePointer(void **pDevice, void *pHost, unsigned int flags) {
    EXCLUSIVE;
    EXPECT(flags == 0, "unknown flags for a device pointer");
    *pDevice = (*link_to(pHost))->mapped;
    return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *ptr) {
    EXCLUSIVE;
    streams_synchronize();
    Range **link = link_to(ptr), *range = *link;
    EXPECT(region_equals(range->host, range->mapped), "registered memory was changed or freed");
    cudaError_t error = cudaFreeHost(range->mapped);
    *link = range->next;
    free(range);
    return error;
}

bool is_mapped(const void *address) {
    for (const Range *range = ranges; range != NULL; range = range->next)
        if ((uintptr_t)address - (uintptr_t)range->mapped < range->host.bytes)
            return true;
    return false;
}
