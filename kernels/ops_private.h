/* What the wrappers of kernels/ops.h are written with. */
#ifndef KERNELS_OPS_PRIVATE_H
#define KERNELS_OPS_PRIVATE_H

#include "base/numbers.h"
#include "base/timer.h"
#include "kernels/ops.h"

static inline bool has_shape(Tensor tensor, int64_t rows, int64_t columns) {
    return tensor.rows == rows && tensor.columns == columns;
}

static inline bool absent_or_shaped(Tensor tensor, int64_t rows, int64_t columns) {
    return !tensor_present(tensor) || has_shape(tensor, rows, columns);
}

static inline bool runs(const Device *device, Tensor out) {
    return out.rows > 0 && (!device->tracing || device->backend->accelerator != NULL);
}

static inline const Epilogue *checked_dense_epilogue(const Epilogue *epilogue, Tensor out) {
    static const Epilogue PLAIN = {.activation = ACTIVATION_NONE};
    if (epilogue == NULL)
        return &PLAIN;
    REQUIRE(epilogue->norm == NULL ||
            absent_or_shaped(epilogue->norm->sums, out.rows, out.columns));
    REQUIRE(
        absent_or_shaped(epilogue->addend, min_i64(epilogue->addend.rows, out.rows), out.columns));
    REQUIRE(absent_or_shaped(epilogue->bias, 1, out.columns));
    REQUIRE(absent_or_shaped(epilogue->gate, out.rows, out.columns));
    REQUIRE(epilogue->dropout.rate == 0 || epilogue->dropout.nodes.rows >= out.rows);
    return epilogue;
}

static inline const Epilogue *checked_epilogue(const Epilogue *epilogue, Tensor out) {
    REQUIRE(epilogue == NULL || epilogue->norm == NULL);
    return checked_dense_epilogue(epilogue, out);
}

/* An observer gets each operation's time alone, so an accelerator has to catch up around it. */
static inline double observed_start(const Device *device) {
    if (device->observer.call == NULL)
        return 0;
    device_wait(device);
    return timer_now();
}

static inline void observed_end(const Device *device, Work work, double start) {
    if (device->observer.call == NULL)
        return;
    device_wait(device);
    device->observer.call(device->observer.context, work, start);
}

/* Calls the back end. The last arguments make the Work. */
#define PERFORM(device, operation, ...)                                                            \
    do {                                                                                           \
        double start = observed_start(device);                                                     \
        (device)->backend->operation;                                                              \
        observed_end(device, (Work){__VA_ARGS__}, start);                                          \
    } while (0)

static inline double row_bytes(Tensor tensor) {
    return (double)(tensor.columns * type_size(tensor.type));
}

static inline double bytes_of(Tensor tensor) {
    return (double)tensor.rows * row_bytes(tensor);
}

static inline double epilogue_bytes(Tensor out, const Epilogue *epilogue) {
    return bytes_of(out) + bytes_of(epilogue->addend) + bytes_of(epilogue->gate) +
           (epilogue->norm != NULL ? bytes_of(epilogue->norm->sums) : 0);
}

static inline double product_flops(int64_t rows, Tensor weight) {
    return 2 * (double)rows * (double)(weight.rows * weight.columns);
}

static inline double gather_flops(const Sparse *matrix, Tensor rows) {
    return 2 * (double)sparse_entries(matrix) * (double)rows.columns;
}

static inline double gather_bytes(const Sparse *matrix, Tensor rows) {
    return (double)sparse_entries(matrix) * (row_bytes(rows) + sizeof(int32_t));
}

static inline void map_once(const Device *device, Tensor out, Tensor input,
                            const Epilogue *epilogue) {
    PERFORM(device, map(out, input, epilogue), WORK_MAP, 0,
            bytes_of(input) + epilogue_bytes(out, epilogue));
}

/* What an operation does itself. Without fusion that is the addend, which any product can take. */
static inline Epilogue fused_steps(const Device *device, const Epilogue *epilogue) {
    return device->unfused ? (Epilogue){.addend = epilogue->addend, .activation = ACTIVATION_NONE}
                           : *epilogue;
}

static inline void unfused_steps(const Device *device, Tensor out, const Epilogue *epilogue) {
    if (!device->unfused)
        return;
    Activation activation = epilogue->activation;
    if (tensor_present(epilogue->bias))
        map_once(device, out, out,
                 &(Epilogue){.bias = epilogue->bias, .activation = ACTIVATION_NONE});
    if (tensor_present(epilogue->gate)) {
        REQUIRE(device->tracing || epilogue->gate.data != out.data);
        map_once(device, out, out,
                 &(Epilogue){.activation = activation,
                             .dropout = epilogue->dropout,
                             .gate = epilogue->gate});
        return;
    }
    if (activation != ACTIVATION_NONE)
        map_once(device, out, out, &(Epilogue){.activation = activation});
    if (epilogue->dropout.rate > 0)
        map_once(device, out, out,
                 &(Epilogue){.activation = ACTIVATION_NONE, .dropout = epilogue->dropout});
}

#endif
