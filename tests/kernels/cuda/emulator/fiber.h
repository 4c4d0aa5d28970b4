/* Threads of control that take turns on one thread: whichever holds the machine. */
#ifndef TESTS_KERNELS_CUDA_EMULATOR_FIBER_H
#define TESTS_KERNELS_CUDA_EMULATOR_FIBER_H

/* For the few functions that run at every switch. */
#define UNSANITIZED __attribute__((no_sanitize("address", "undefined")))

/* Fiber HOST_FIBER is the thread itself. */
enum { MOST_FIBERS = 256, HOST_FIBER = MOST_FIBERS };

/* Makes all fibers. Each will start in `body`, which must not return. */
void fibers_make(void (*body)(void));
/* Returns when another fiber switches back to `from`. */
void fiber_switch(int from, int to);

#endif
