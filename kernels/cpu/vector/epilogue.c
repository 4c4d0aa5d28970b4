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

static bool streams(Tensor out, const Epilogue *epilogue) {
    return tensor_bytes(out) >= STREAM_BYTES && out.columns * type_size(out.type) % 64 == 0 &&
           tensor_row_bytes(out) % 64 == 0 && (uintptr_t)out.data % 64 == 0 &&
           out.data != epilogue->addend.data && out.data != epilogue->gate.data &&
           epilogue->norm == NULL;
}

bool tile_may_be_output(Tensor out, const Epilogue *epilogue) {
    return out.type == TYPE_F32 && out.columns % LANES == 0 && !streams(out, epilogue) &&
           !tensor_present(epilogue->addend) && !tensor_present(epilogue->bias) &&
           epilogue->activation == ACTIVATION_NONE && epilogue->dropout.rate == 0 &&
           epilogue->norm == NULL;
}

/* The steps that a variant of the loop takes. Where it is `uniform`, the tile is F32 and the other
 * tensors have `type`. */
typedef struct {
    Activation activation;
    bool gated, masked, uniform;
    ElementType type;
} Variant;

INLINE Vec load_from(Tensor tensor, const void *row, int64_t column, Variant variant) {
    return vec_load_as(variant.uniform ? variant.type : tensor.type, row, column);
}

/* What belongs to one row of the output. */
typedef struct {
    const void *addend, *gate;
    uint64_t key;
} Row;

INLINE Vec finish_vector(const Row *row, int64_t column, Vec value, const Epilogue *epilogue,
                         float scale, Variant variant) {
    if (row->addend != NULL)
        value += load_from(epilogue->addend, row->addend, column, variant);
    if (epilogue->bias.data != NULL)
        value += vec_load(host_floats(epilogue->bias, 0) + column);
    value = variant.gated
                ? times_slope(variant.activation, value,
                              load_from(epilogue->gate, row->gate, column, variant), 1 / scale)
                : activate(variant.activation, value);
    if (variant.gated || variant.masked)
        value *= scale;
    if (variant.masked)
        value = vec_keep(kept_lanes(row->key, epilogue->dropout.first_column + column,
                                    epilogue->dropout.threshold),
                         value);
    return value;
}

INLINE void apply_epilogue(Tensor out, int64_t first, int64_t start, Tensor tile,
                           const Epilogue *given, Variant variant) {
    const Epilogue epilogue = *given;
    const float scale = dropout_scale(&epilogue.dropout);
    const bool stream = streams(out, given) && tile.data != tensor_address(out, first, 0);
    const ElementType type = variant.uniform ? variant.type : out.type,
                      tile_type = variant.uniform ? TYPE_F32 : tile.type;
    const int64_t end = start + tile.columns, whole_end = end - tile.columns % LANES;
    const char *sums = tile.data;
    char *to = host_row(out, first);
    for (int64_t at = first; at < first + tile.rows; at++) {
        Row row = {.addend = at < epilogue.addend.rows ? host_row(epilogue.addend, at) : NULL,
                   .gate = variant.gated ? host_row(epilogue.gate, at) : NULL};
        if (variant.masked)
            row.key = random_at(epilogue.dropout.key, *host_integers(epilogue.dropout.nodes, at));
        int64_t column = start;
        for (; column < whole_end; column += LANES) {
            Vec value = finish_vector(&row, column, vec_load_as(tile_type, sums, column - start),
                                      &epilogue, scale, variant);
            if (stream)
                vec_stream_as(type, to, column, value);
            else
                vec_store_as(type, to, column, value, LANES);
        }
        if (column < end)
            vec_store_as(type, to, column,
                         finish_vector(&row, column, vec_load_as(tile_type, sums, column - start),
                                       &epilogue, scale, variant),
                         end - column);
        sums += tile.stride * type_size(tile_type);
        to += out.stride * type_size(type);
    }
    if (stream)
        vec_stream_end();
}

INLINE void finish_uniform(Tensor out, int64_t first, int64_t start, Tensor tile,
                           const Epilogue *epilogue, ElementType type) {
    Activation activation = epilogue->activation;
    bool gated = tensor_present(epilogue->gate), masked = epilogue->dropout.rate > 0;
    if (activation == ACTIVATION_RELU && gated) /* a dropped element's result is 0 already */
        apply_epilogue(out, first, start, tile, epilogue,
                       (Variant){ACTIVATION_RELU, true, false, true, type});
    else if (activation == ACTIVATION_RELU && masked)
        apply_epilogue(out, first, start, tile, epilogue,
                       (Variant){ACTIVATION_RELU, false, true, true, type});
    else if (activation == ACTIVATION_NONE && !masked)
        apply_epilogue(out, first, start, tile, epilogue,
                       (Variant){ACTIVATION_NONE, false, false, true, type});
    else
        apply_epilogue(out, first, start, tile, epilogue,
                       (Variant){activation, gated, masked, true, type});
}

static bool absent_or_of(Tensor tensor, ElementType type) {
    return !tensor_present(tensor) || tensor.type == type;
}

void tile_epilogue_columns(Tensor out, int64_t first, int64_t start, Tensor tile,
                           const Epilogue *epilogue) {
    if (tile.type == TYPE_F32 && absent_or_of(epilogue->addend, out.type) &&
        absent_or_of(epilogue->gate, out.type))
        WITH_CONSTANT_TYPE(out.type, finish_uniform(out, first, start, tile, epilogue, TYPE));
    else
        apply_epilogue(out, first, start, tile, epilogue,
                       (Variant){.activation = epilogue->activation,
                                 .gated = tensor_present(epilogue->gate),
                                 .masked = epilogue->dropout.rate > 0});
}

void cpu_map(Tensor out, Tensor input, const Epilogue *epilogue) {
    Team team = team_gather(out.rows * out.columns, out.columns);
    if (!tensor_present(input)) {
        memset(team.scratch, 0, (size_t)out.columns * sizeof(float));
        input = (Tensor){.data = team.scratch, .columns = out.columns, .stride = 0};
    }
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        int64_t first = team_share(&team, share, out.rows);
        int64_t count = team_share(&team, share + 1, out.rows) - first;
        tile_epilogue(out, first, tensor_rows(input, first, count), epilogue);
    }
}
