/* The CUDA runtime's copies and fills. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "tests/kernels/cuda/emulator/emulator.h"

typedef struct {
    Region to, from;
    bool staged; /* pageable memory is read at the call, and is then the caller's again */
    char *packed;
} Copy;

static void begin_copy(void *state) {
    Copy *copy = state;
    if (!copy->staged)
        copy->packed = region_pack(copy->from);
    region_spoil(copy->to);
}

static bool end_copy(void *state) {
    Copy *copy = state;
    EXPECT(copy->staged || region_equals(copy->from, copy->packed),
           "a race: the source of a copy changed while it was under way");
    EXPECT(region_is_spoilt(copy->to),
           "a race: the target of a copy was written while it was under way");
    region_unpack(copy->to, copy->packed);
    free(copy->packed);
    return true;
}

/* Returns whether it is pageable. */
static bool expect_side(const char *what, Region region, bool on_device) {
    EXPECT(region.bytes <= region.pitch, "%s is wider than its pitch", what);
    MemoryKind host =
        memory_kind(region.start) == MEMORY_PAGEABLE ? MEMORY_PAGEABLE : MEMORY_PINNED;
    expect_memory(what, region, on_device ? MEMORY_DEVICE : host, 1);
    return !on_device && host == MEMORY_PAGEABLE;
}

static cudaError_t enqueue_copy(Region to, Region from, enum cudaMemcpyKind kind,
                                cudaStream_t stream) {
    EXCLUSIVE;
    EXPECT(kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToHost ||
               kind == cudaMemcpyDeviceToDevice,
           "a copy of kind %d", kind);
    bool staged = expect_side("the source of a copy", from, kind != cudaMemcpyHostToDevice);
    bool pageable = expect_side("the target of a copy", to, kind != cudaMemcpyDeviceToHost);
    EXPECT(!regions_overlap(to, from), "a copy overlaps itself");
    /* With pageable memory the call may block, and need not. */
    if (staged || pageable) {
        expect_main_thread("a copy with pageable memory");
        counts.host_waits++;
    }
    Copy *copy = zeroed(sizeof *copy);
    *copy = (Copy){to, from, staged, staged ? region_pack(from) : NULL};
    stream_enqueue("a copy", stream, (Task){begin_copy, end_copy, copy});
    if (on_main_thread())
        stream_share(stream);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return enqueue_copy(region_of(dst, count), region_of(src, count), kind, stream);
}

cudaError_t cudaMemcpy2DAsync(void *dst, size_t dpitch, const void *src, size_t spitch,
                              size_t width, size_t height, enum cudaMemcpyKind kind,
                              cudaStream_t stream) {
    EXPECT(dpitch <= INT_MAX && spitch <= INT_MAX, "a copy's pitch is too large");
    return enqueue_copy((Region){dst, width, height, dpitch},
                        (Region){(char *)src, width, height, spitch}, kind, stream);
}

typedef struct {
    Region region;
    int value;
} Fill;

static bool end_fill(void *state) {
    const Fill *fill = state;
    for (size_t i = 0; i < fill->region.lines && fill->region.bytes > 0; i++)
        memset(fill->region.start + i * fill->region.pitch, fill->value, fill->region.bytes);
    return true;
}

cudaError_t cudaMemset2DAsync(void *devPtr, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
    Fill *fill = zeroed(sizeof *fill);
    *fill = (Fill){{devPtr, width, height, pitch}, value};
    (void)expect_side("the target of a fill", fill->region, true);
    stream_enqueue("a fill", stream, (Task){NULL, end_fill, fill});
    return cudaSuccess;
}
