/* Addend, bias, activation and dropout, or their derivative, in the one pass that stores a tile. */
#include <omp.h>

#include "kernels/cpu/vector/kernels.h"

/* An output this large has left the caches before it is read again. */
enum { STREAM_BYTES = 16 << 20 };

INLINE Mask kept_lanes(uint64_t row_key, int64_t column, uint32_t threshold) {
    Bits bits = (Bits)vec_lane_numbers() * DROPOUT_COLUMN_STEP +
                ((uint32_t)row_key + (uint32_t)column * DROPOUT_COLUMN_STEP);
    bits = ((bits ^ (bits >> 16)) * DROPOUT_MULTIPLIER_1) ^ (uint32_t)(row_key >> 32);
    bits = (bits ^ (bits >> 15)) * DROPOUT_MULTIPLIER_2;
    return bits >= threshold;
}

INLINE Vec activate(Activation activation, Vec value) {
    if (activation == ACTIVATION_RELU)
        return vec_max((Vec){0}, value);
    if (activation == ACTIVATION_ELU)
        return vec_select(value < 0, vec_expm1(-vec_abs(value)), value);
    return value;
}

INLINE Vec times_slope(Activation activation, Vec value, Vec result, float keep_rate) {
    if (activation == ACTIVATION_RELU)
        return vec_keep(result > 0, value);
    if (activation == ACTIVATION_ELU)
        return vec_select(result > 0, value, value * (result * keep_rate + 1.0F));
    return value;
}

static bool streams(Tensor out, const Finish *finish) {
    return tensor_bytes(out) >= STREAM_BYTES && out.columns % 16 == 0 && out.stride % 16 == 0 &&
           (uintptr_t)out.data % 64 == 0 && out.data != finish->addend.data &&
           out.data != finish->gate.data;
}

INLINE void finish_rows(Tensor out, int64_t first, Tensor tile, const Finish *finish,
                        Activation activation, bool gated, bool masked) {
    const float *bias = finish->bias.data;
    const Dropout dropout = finish->dropout;
    const float scale = dropout_scale(&dropout), keep_rate = 1 / scale;
    const bool stream = streams(out, finish) && tile.data != tensor_address(out, first, 0);
    for (int64_t row = first; row < first + tile.rows; row++) {
        const float *sums = host_floats(tile, row - first);
        const float *addend = row < finish->addend.rows ? host_floats(finish->addend, row) : NULL;
        const float *gate = gated ? host_floats(finish->gate, row) : NULL;
        float *to = host_floats(out, row);
        uint64_t row_key = masked ? random_at(dropout.key, *host_integers(dropout.nodes, row)) : 0;
        for (int64_t column = 0; column < out.columns; column += LANES) {
            Vec value = vec_load(sums + column);
            if (addend != NULL)
                value += vec_load(addend + column);
            if (bias != NULL)
                value += vec_load(bias + column);
            value = gated ? times_slope(activation, value, vec_load(gate + column), keep_rate)
                          : activate(activation, value);
            value *= scale;
            if (masked)
                value = vec_keep(kept_lanes(row_key, column, dropout.threshold), value);
            if (stream)
                vec_stream(to + column, value);
            else
                vec_store_first(to + column, value, out.columns - column);
        }
    }
    if (stream)
        vec_stream_end();
}

void finish_tile(Tensor out, int64_t first, Tensor tile, const Finish *finish) {
    Activation activation = finish->activation;
    bool gated = tensor_present(finish->gate), masked = finish->dropout.rate > 0;
    if (activation == ACTIVATION_RELU && gated) /* a dropped element's result is 0 already */
        finish_rows(out, first, tile, finish, ACTIVATION_RELU, true, false);
    else if (activation == ACTIVATION_RELU && masked)
        finish_rows(out, first, tile, finish, ACTIVATION_RELU, false, true);
    else if (activation == ACTIVATION_NONE && !masked)
        finish_rows(out, first, tile, finish, ACTIVATION_NONE, false, false);
    else
        finish_rows(out, first, tile, finish, activation, gated, masked);
}

void cpu_map(Tensor out, Tensor input, const Finish *finish) {
    Team team = team_gather(out.rows * out.columns, out.columns);
    if (!tensor_present(input)) {
        memset(team.scratch, 0, (size_t)out.columns * sizeof(float));
        input = (Tensor){.data = team.scratch, .columns = out.columns, .stride = 0};
    }
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        int64_t first = team_share(&team, share, out.rows);
        int64_t count = team_share(&team, share + 1, out.rows) - first;
        finish_tile(out, first, tensor_rows(input, first, count), finish);
    }
}
