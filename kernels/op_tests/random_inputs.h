/* Sizes, tensors and finishes, drawn from a trial's seed. */
#ifndef KERNELS_OP_TESTS_RANDOM_INPUTS_H
#define KERNELS_OP_TESTS_RANDOM_INPUTS_H

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/op_tests/op_test.h"

/* An output this large is stored past the caches. */
enum { STREAMED_BYTES = 16 << 20 };

static inline int64_t draw(Trial *trial, int64_t bound) {
    return (int64_t)random_below(random_at(trial->key, trial->drawn++), bound);
}

#define DRAW_FROM(trial, choices) ((choices)[draw(trial, COUNT_OF(choices))])

static inline float draw_value(Trial *trial) {
    return (float)(2 * random_unit(random_at(trial->key, trial->drawn++)) - 1);
}

static inline int64_t draw_width(Trial *trial) {
    static const int64_t WIDTHS[] = {1, 2, 7, 16, 17, 32, 41, 64, 100, 128, 200, 256, 300};
    return DRAW_FROM(trial, WIDTHS);
}

static inline int64_t draw_rows(Trial *trial) {
    static const int64_t ROWS[] = {0, 1, 5, 33, 97, 130, 420};
    return DRAW_FROM(trial, ROWS);
}

/* Mostly that of the rows, but logits are F32 at any precision. */
static inline ElementType draw_type(Trial *trial) {
    return draw(trial, 4) == 0 ? TYPE_F32 : trial->setting.type;
}

/* A tensor of NaN, inside a taller and perhaps wider block of the same. */
static inline Tensor blank(Trial *trial, ElementType type, int64_t rows, int64_t columns) {
    int64_t stride =
        trial->padded ? tensor_padded(type, rows, columns).stride : columns + 3 * draw(trial, 2);
    Tensor block = device_tensor(&trial->device, tensor_packed(type, rows + 1, stride));
    trial_adopt(trial, block);
    return tensor_columns(tensor_rows(block, 0, rows), 0, columns);
}

static inline Tensor output(Trial *trial, ElementType type, int64_t rows, int64_t columns) {
    if (!trial->setting.streamed || rows < 16)
        return blank(trial, type, rows, columns);
    int64_t stride = round_up(divide_up(STREAMED_BYTES, rows * type_size(type)), 64);
    stride += draw(trial, 8) == 0; /* which leaves most rows unaligned */
    Tensor block = device_tensor(&trial->device, tensor_packed(type, rows + 1, stride));
    trial_adopt(trial, tensor_columns(block, 0, columns + 3));
    return tensor_columns(tensor_rows(block, 0, rows), draw(trial, 8) == 0, columns);
}

static inline Tensor any_output(Trial *trial) {
    ElementType type = draw_type(trial);
    int64_t rows = draw_rows(trial);
    return output(trial, type, rows, draw_width(trial));
}

/* With values in [low, high), of which the share `zeros` is 0. */
static inline Tensor fill(Trial *trial, Tensor tensor, float low, float high, float zeros) {
    float *values = memory_alloc(trial_transfer_bytes(tensor), 1);
    for (int64_t i = 0; i < tensor.rows * tensor.columns; i++)
        values[i] = zeros > 0 && fabsf(draw_value(trial)) < zeros
                        ? 0
                        : low + (high - low) * fabsf(draw_value(trial));
    device_upload(&trial->device, tensor, values);
    free(values);
    return tensor;
}

static inline Tensor floats(Trial *trial, int64_t rows, int64_t columns, float low, float high,
                            float zeros) {
    return fill(trial, blank(trial, TYPE_F32, rows, columns), low, high, zeros);
}

static inline Tensor dense(Trial *trial, int64_t rows, int64_t columns) {
    return floats(trial, rows, columns, -1, 1, 0);
}

static inline Tensor maybe_dense(Trial *trial, int64_t rows, int64_t columns) {
    return draw(trial, 2) ? dense(trial, rows, columns) : NO_TENSOR;
}

/* A tensor with a row for each node. */
static inline Tensor node_rows(Trial *trial, int64_t rows, int64_t columns) {
    return fill(trial, blank(trial, draw_type(trial), rows, columns), -1, 1, 0);
}

static inline Tensor maybe_node_rows(Trial *trial, int64_t rows, int64_t columns) {
    return draw(trial, 2) ? node_rows(trial, rows, columns) : NO_TENSOR;
}

static inline Tensor integers(Trial *trial, ElementType type, int64_t rows, int64_t columns,
                              int64_t low, int64_t end) {
    Tensor tensor = blank(trial, type, rows, columns);
    void *values = memory_alloc(rows * columns, sizeof(int32_t));
    for (int64_t i = 0; i < rows * columns; i++) {
        int64_t value = low + draw(trial, end - low);
        if (type == TYPE_I32)
            ((int32_t *)values)[i] = (int32_t)value;
        else
            ((int8_t *)values)[i] = (int8_t)value;
    }
    device_upload(&trial->device, tensor, values);
    free(values);
    return tensor;
}

static inline Tensor node_indices(Trial *trial, int64_t rows) {
    return integers(trial, TYPE_I32, rows, 1, 0, 1 << 30);
}

/* Makes the gate a result of the finish's own steps. */
static inline void open_gate(Trial *trial, Finish *finish, Tensor gate) {
    Finish forward = {.activation = finish->activation, .dropout = finish->dropout};
    ops_map(&trial->device, gate, dense(trial, gate.rows, gate.columns), &forward);
    trial_settle(trial, gate);
    finish->gate = gate;
}

/* Any mix of steps. The addend or the gate may be `out`, which then gets values to start with. */
static inline Finish draw_finish(Trial *trial, Tensor out) {
    Finish finish = {.activation = (Activation)draw(trial, 3)};
    if (draw(trial, 2))
        finish.dropout = dropout_make(0.3, 99, node_indices(trial, out.rows));
    int64_t in_place = draw(trial, 4);
    if (draw(trial, 2))
        finish.bias = maybe_dense(trial, 1, out.columns);
    else if (in_place == 0 && !trial->setting.unfused)
        open_gate(trial, &finish, out);
    else
        open_gate(trial, &finish, blank(trial, draw_type(trial), out.rows, out.columns));
    int64_t added_rows = draw(trial, out.rows + 1);
    finish.addend = in_place == 1 ? fill(trial, tensor_rows(out, 0, added_rows), -1, 1, 0)
                                  : maybe_node_rows(trial, added_rows, out.columns);
    return finish;
}

#endif
