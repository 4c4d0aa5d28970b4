/* How a device's tensors travel between ranks. Every call is collective, and made from the main
 * thread. Tensors are packed. Each `starts` is [ranks + 1]: rank r's rows are [starts[r],
 * starts[r + 1]). On an accelerator the calls take effect in the order of its operations. */
#ifndef KERNELS_TRANSPORT_H
#define KERNELS_TRANSPORT_H

#include "kernels/tensor.h"

typedef struct {
    Tensor send, receive;
    const int64_t *send_starts, *receive_starts;
} Exchange;

typedef struct {
    const char *name;
    /* One exchange is under way at a time. Its tensors are the transport's until it finishes. */
    void (*exchange_start)(void *state, const Exchange *exchange);
    void (*exchange_poll)(void *state); /* local */
    void (*exchange_finish)(void *state);
    /* Sums [1, count] floats in place, to the same bits everywhere. Returns the bytes sent. */
    int64_t (*all_reduce)(void *state, Tensor values);
    void (*all_gather)(void *state, Tensor mine, const int64_t *starts, Tensor all);
    void (*close)(void *state);
    void *state;
} Transport;

#endif
