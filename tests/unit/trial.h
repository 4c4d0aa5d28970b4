/* Seeded cases of operations: odd widths, padded strides, no rows, and NaN wherever nothing may be
 * read or written. trial_suite.h runs them on each back end against kernels/ref. */
#ifndef TESTS_UNIT_TRIAL_H
#define TESTS_UNIT_TRIAL_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/ops.h"

enum { MAX_TENSORS = 32, MAX_STAGES = 4 };

/* An output this large is stored past the caches. */
enum { STREAMED_BYTES = 16 << 20 };

typedef struct {
    ElementType type; /* of the rows, as --precision sets it */
    bool unfused;     /* the reference stays fused */
    bool pairs;       /* bf16 products take two numbers a lane, where a table emulates that */
    bool streamed;    /* an output's rows lie so far apart that it counts as large */
} Setting;

/* One run of a case on one device. The same seed draws the same case. */
typedef struct Trial {
    Device device;
    Setting setting;
    uint64_t key, drawn;
    Tensor blocks[MAX_TENSORS]; /* each tensor with the padding round it */
    int block_count;
    float tolerance; /* as a share of a tensor's largest value */

    const struct Trial *expected; /* NULL in the reference's own trial */
    float *stages[MAX_STAGES];    /* there, what `settle` found */
    int stage_count;
    bool strayed; /* from one of those */
} Trial;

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

/* What an upload or download of the tensor moves. */
static inline int64_t transfer_bytes(Tensor tensor) {
    return tensor.rows * tensor.columns * (tensor.type == TYPE_I8 ? 1 : 4);
}

static inline void *download(const Trial *trial, Tensor tensor) {
    void *values = memory_alloc(transfer_bytes(tensor), 1);
    device_download(&trial->device, values, tensor);
    return values;
}

/* Sets all bits, which is NaN, and has the block compared and freed at the end. */
static inline void adopt(Trial *trial, Tensor block) {
    void *bytes = memory_alloc(transfer_bytes(block), 1);
    memset(bytes, 0xff, (size_t)transfer_bytes(block));
    device_upload(&trial->device, block, bytes);
    free(bytes);
    assert_true(trial->block_count < MAX_TENSORS);
    trial->blocks[trial->block_count++] = block;
}

/* A tensor of NaN, inside a taller and perhaps wider block of the same. */
static inline Tensor blank(Trial *trial, ElementType type, int64_t rows, int64_t columns) {
    Tensor shape = tensor_packed(type, rows + 1, columns + 3 * draw(trial, 2));
    Tensor block = device_tensor(&trial->device, shape);
    adopt(trial, block);
    return tensor_columns(tensor_rows(block, 0, rows), 0, columns);
}

static inline Tensor output(Trial *trial, ElementType type, int64_t rows, int64_t columns) {
    if (!trial->setting.streamed || rows < 16)
        return blank(trial, type, rows, columns);
    int64_t stride = round_up(divide_up(STREAMED_BYTES, rows * type_size(type)), 64);
    stride += draw(trial, 8) == 0; /* which leaves most rows unaligned */
    Tensor block = device_tensor(&trial->device, tensor_packed(type, rows + 1, stride));
    adopt(trial, tensor_columns(block, 0, columns + 3));
    return tensor_columns(tensor_rows(block, 0, rows), draw(trial, 8) == 0, columns);
}

static inline Tensor any_output(Trial *trial) {
    ElementType type = draw_type(trial);
    int64_t rows = draw_rows(trial);
    return output(trial, type, rows, draw_width(trial));
}

/* With values in [low, high), of which the share `zeros` is 0. */
static inline Tensor fill(Trial *trial, Tensor tensor, float low, float high, float zeros) {
    float *values = memory_alloc(transfer_bytes(tensor), 1);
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

/* The distance between a 16-bit type's numbers at this size. */
static inline float last_place(ElementType type, float value) {
    if (type == TYPE_F32 || value == 0)
        return 0;
    return ldexpf(1, ilogbf(value) - (type == TYPE_BF16 ? 7 : 10));
}

/* Sums may differ by the tolerance, and may then round to neighbouring 16-bit numbers. */
static inline bool values_agree(const Trial *trial, Tensor tensor, const float *want,
                                const float *got) {
    if (memcmp(want, got, (size_t)transfer_bytes(tensor)) == 0)
        return true;
    if (tensor.type == TYPE_I32 || tensor.type == TYPE_I8)
        return false;
    int64_t count = tensor.rows * tensor.columns;
    float largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fabsf(want[i]) > largest ? fabsf(want[i]) : largest;
    float allowed = 1e-6F + trial->tolerance * largest;
    for (int64_t i = 0; i < count; i++) {
        float error = fabsf(want[i] - got[i]);
        if (isnan(want[i])
                ? !isnan(got[i])
                : !(error <= allowed || error <= allowed + last_place(tensor.type, want[i])))
            return false;
    }
    return true;
}

/* Compares a result that a later operation reads, and goes on from the reference's, so that a
 * difference in the last place does not spread. */
static inline void settle(Trial *trial, Tensor tensor) {
    assert_true(trial->stage_count < MAX_STAGES);
    float *values = trial->stages[trial->stage_count] = download(trial, tensor);
    if (trial->expected != NULL) {
        const float *want = trial->expected->stages[trial->stage_count];
        trial->strayed |= !values_agree(trial, tensor, want, values);
        device_upload(&trial->device, tensor, want);
    }
    trial->stage_count++;
}

/* Makes the gate a result of the finish's own steps. */
static inline void open_gate(Trial *trial, Finish *finish, Tensor gate) {
    Finish forward = {.activation = finish->activation, .dropout = finish->dropout};
    ops_map(&trial->device, gate, dense(trial, gate.rows, gate.columns), &forward);
    settle(trial, gate);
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
