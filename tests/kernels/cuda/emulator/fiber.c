#include "tests/kernels/cuda/emulator/fiber.h"

#include <sanitizer/common_interface_defs.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/kernels/cuda/emulator/emulator.h"

enum { STACK_BYTES = 128 << 10, GUARD_BYTES = 64 << 10 };

typedef struct {
    const void *bottom;
    size_t bytes;
} Stack;

/* To ASan all fibers' stacks are one, so it hears only of switches to and from the host. */
static Stack fiber_stacks;
static void (*fiber_body)(void);

#ifdef __SANITIZE_ADDRESS__

static Stack host_stack;
static void *fake_stacks[2]; /* the fibers', and the host's */
static bool on_the_way;

UNSANITIZED static void leave(int from, int to) {
    on_the_way = from == HOST_FIBER || to == HOST_FIBER;
    Stack next = to == HOST_FIBER ? host_stack : fiber_stacks;
    if (on_the_way)
        __sanitizer_start_switch_fiber(&fake_stacks[from == HOST_FIBER], next.bottom, next.bytes);
}

UNSANITIZED static void arrive(bool at_host) {
    if (on_the_way)
        __sanitizer_finish_switch_fiber(fake_stacks[at_host], at_host ? NULL : &host_stack.bottom,
                                        at_host ? NULL : &host_stack.bytes);
}

#else
#define leave(from, to) ((void)0)
#define arrive(at_host) ((void)0)
#endif

static void start(void) {
    arrive(false);
    fiber_body();
}

#if defined(__x86_64__) && !defined(PORTABLE_FIBERS)

/* swapcontext makes a system call each time, and a training switches millions of times. */
static void *tops[MOST_FIBERS + 1];

void fiber_swap_stacks(void **save, void *load) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
        ".globl fiber_swap_stacks\n"
        ".hidden fiber_swap_stacks\n"
        "fiber_swap_stacks:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi)\n"
        "mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n"
        ".popsection");

static void prepare(int fiber, char *bottom, size_t bytes) {
    /* Six registers, where to go on, and the return address that `start` never uses. */
    void (*frame[8])(void) = {[6] = start};
    tops[fiber] = memcpy(bottom + bytes - sizeof frame, frame, sizeof frame);
}

UNSANITIZED static void swap(int from, int to) {
    fiber_swap_stacks(&tops[from], tops[to]);
}

#else

static ucontext_t contexts[MOST_FIBERS + 1];

static void prepare(int fiber, char *bottom, size_t bytes) {
    EXPECT(getcontext(&contexts[fiber]) == 0, "getcontext failed");
    contexts[fiber].uc_stack = (stack_t){.ss_sp = bottom, .ss_size = bytes};
    makecontext(&contexts[fiber], start, 0);
}

UNSANITIZED static void swap(int from, int to) {
    EXPECT(swapcontext(&contexts[from], &contexts[to]) == 0, "swapcontext failed");
}

#endif

void fibers_make(void (*body)(void)) {
    size_t each = GUARD_BYTES + STACK_BYTES;
    char *all = mmap(NULL, MOST_FIBERS * each, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(all != MAP_FAILED, "no room for the fibers");
    fiber_stacks = (Stack){all, MOST_FIBERS * each};
    fiber_body = body;
    for (int fiber = 0; fiber < MOST_FIBERS; fiber++) {
        char *bottom = all + fiber * each + GUARD_BYTES;
        EXPECT(mprotect(bottom, STACK_BYTES, PROT_READ | PROT_WRITE) == 0, "mprotect failed");
        /* Staggered, or the tops would all compete for the same lines of the cache. */
        prepare(fiber, bottom, STACK_BYTES - (size_t)(fiber % 64) * 320);
    }
}

UNSANITIZED void fiber_switch(int from, int to) {
    leave(from, to);
    swap(from, to);
    arrive(from == HOST_FIBER);
}
