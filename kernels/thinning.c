#include "kernels/thinning.h"

#include "base/memory.h"
#include "kernels/ops_private.h"

static Sparse bare_copy(Sparse matrix) {
    matrix.row_scale = matrix.column_scale = NULL;
    matrix.resident = NULL;
    matrix.is_thinned = true;
    return matrix;
}

/* The offsets are always its own, since their address tells which matrices share entries. */
static Sparse thinned_make(const Sparse *full, bool on_host) {
    Sparse kept = bare_copy(*full);
    int64_t entries = sparse_entries(full);
    kept.offsets = memory_copy(full->offsets, (int64_t)full->rows + 1, sizeof *full->offsets);
    if (on_host)
        kept.indices = memory_copy(full->indices, entries, sizeof *full->indices);
    if (on_host && full->values != NULL)
        kept.values = memory_copy(full->values, entries, sizeof *full->values);
    kept.feature_rows = full->features != NULL ? NEW_ARRAY(int64_t, entries) : NULL;
    for (int64_t at = 0; kept.feature_rows != NULL && at < entries; at++)
        kept.feature_rows[at] = sparse_feature_row(full, at);
    return kept;
}

SparsePair thinned_pair_make(const SparsePair *full, bool has_one_order, bool on_host) {
    SparsePair pair = {.forward = thinned_make(&full->forward, on_host)};
    bool is_symmetric = full->backward.offsets == full->forward.offsets;
    if (is_symmetric && has_one_order)
        pair.backward = pair.forward;
    else if (full->backward.offsets != NULL)
        pair.backward = thinned_make(is_symmetric ? &full->forward : &full->backward, on_host);
    return pair;
}

static void thinned_free(Sparse *matrix, bool on_host) {
    if (!on_host)
        *matrix = (Sparse){.offsets = matrix->offsets, .feature_rows = matrix->feature_rows};
    sparse_free_entries(matrix);
}

void thinned_pair_free(SparsePair *pair, bool on_host) {
    if (pair->backward.offsets != pair->forward.offsets)
        thinned_free(&pair->backward, on_host);
    thinned_free(&pair->forward, on_host);
    *pair = (SparsePair){0};
}

/* The wrappers of kernels/ops.h */

void ops_thin(const Device *device, const Sparse *kept, const Thinning *thinning) {
    const Sparse *full = thinning->full;
    REQUIRE(kept->is_thinned && kept->rows == full->rows && kept->columns == full->columns);
    REQUIRE(thinning->row_nodes.rows >= full->rows);
    REQUIRE(!tensor_present(thinning->column_nodes) ||
            thinning->column_nodes.rows >= full->columns);
    REQUIRE(!tensor_present(thinning->values) || kept->values != NULL);
    if (runs(device, thinning->row_nodes) && sparse_entries(full) > 0)
        PERFORM(device, thin(kept, thinning), WORK_THIN, 0,
                (double)sparse_entries(full) * 3 * sizeof(int32_t));
}

void ops_add_degrees(const Device *device, Tensor degrees, const Sparse *matrix,
                     DegreePower power) {
    REQUIRE(degrees.type == TYPE_F32 && degrees.rows == 1 && degrees.columns >= matrix->rows);
    if (runs(device, degrees) && matrix->rows > 0)
        PERFORM(device, add_degrees(degrees, matrix, power), WORK_DEGREES, 0,
                (double)matrix->rows * (sizeof(int64_t) + 2 * sizeof(float)));
}

void ops_average_features(const Device *device, Tensor sums, const Sparse *matrix, bool is_own) {
    REQUIRE(sums.type == TYPE_F32 && has_shape(sums, matrix->rows, matrix->feature_count + 1));
    if (runs(device, sums))
        PERFORM(device, average_features(sums, matrix, is_own), WORK_LOOP_FEATURES, 0,
                bytes_of(sums) + (double)sparse_entries(matrix) * row_bytes(sums));
}
