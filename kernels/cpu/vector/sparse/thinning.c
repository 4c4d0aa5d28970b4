/* Threads thin runs of entries side by side, each in its scratch, and then take turns to learn
 * where their run goes. The hashes have a loop of their own, so that they run in vectors. */
#include <omp.h>

#include "kernels/cpu/scratch.h"
#include "kernels/cpu/vector/kernels.h"

enum { HASHED_TOGETHER = 1024 };

typedef struct {
    int64_t begin, end;         /* of the full matrix's entries */
    int64_t first_row, end_row; /* those that end in the run */
    int32_t count;
    int32_t *places; /* of the kept entries, counted from `begin` */
} Run;

/* The first row that ends after this entry begins. */
static int64_t row_of(const Sparse *matrix, int64_t entry) {
    int64_t row = 0;
    for (int64_t after = (int64_t)matrix->rows + 1; after - row > 1;) {
        int64_t middle = (row + after) / 2;
        *(matrix->offsets[middle] <= entry ? &row : &after) = middle;
    }
    return row;
}

/* Adds some entries to the run, and sets the ends of their rows, counted from the run's start. */
static void take_entries(Run *run, const Sparse *kept, const Thinning *thinning, int64_t begin) {
    const int64_t *ends = thinning->full->offsets + 1;
    const int32_t *indices = thinning->full->indices + begin;
    const int64_t count = min_i64(HASHED_TOGETHER, run->end - begin), rows = kept->rows;
    const Tensor row_nodes = thinning->row_nodes, column_nodes = thinning->column_nodes;
    const EdgeDropout dropout = thinning->dropout;
    int32_t own[HASHED_TOGETHER + LANES], other[HASHED_TOGETHER + LANES],
        counts[HASHED_TOGETHER + LANES];

    for (int64_t row = run->end_row, i = 0; i < count; row++) {
        const Mask node = *host_integers(row_nodes, row) + (Mask){0};
        const int64_t end = min_i64(ends[row] - begin, count);
        for (; i < end; i += LANES)
            memcpy(own + i, &node, sizeof node);
        i = end;
    }
    for (int64_t i = 0; i < count; i++)
        other[i] = (int32_t)listed_row(column_nodes, indices[i]);
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        other[i] = edge_dropout_keeps(dropout, own[i], other[i]);

    int32_t taken = counts[0] = run->count, *places = run->places;
    for (int32_t i = 0, first = (int32_t)(begin - run->begin); i < count; i++) {
        places[taken] = first + i;
        counts[i + 1] = taken += other[i];
    }
    run->count = taken;
    int64_t row = run->end_row;
    for (; row < rows && ends[row] <= begin + count; row++)
        kept->offsets[row + 1] = counts[ends[row] - begin];
    run->end_row = row;
}

static void store_run(const Run *run, const Sparse *kept, const Thinning *thinning, int64_t to) {
    const Sparse *full = thinning->full;
    const int32_t *places = run->places;
    const int64_t count = run->count, begin = run->begin;
    for (int64_t row = run->first_row; row < run->end_row; row++)
        kept->offsets[row + 1] += to;
    for (int64_t i = 0; i < count; i++)
        kept->indices[to + i] = full->indices[begin + places[i]];
    for (int64_t i = 0; kept->feature_rows != NULL && i < count; i++)
        kept->feature_rows[to + i] = sparse_feature_row(full, begin + places[i]);
    if (!tensor_present(thinning->values)) {
        for (int64_t i = 0; full->values != NULL && i < count; i++)
            kept->values[to + i] = full->values[begin + places[i]];
        return;
    }
    for (int64_t i = 0, row = run->first_row; i < count; i++) {
        while (full->offsets[row + 1] <= begin + places[i])
            row++;
        kept->values[to + i] = thinning_value(thinning, row, kept->indices[to + i]);
    }
}

void cpu_thin(const Sparse *kept, const Thinning *thinning) {
    const Sparse *full = thinning->full;
    const int64_t entries = sparse_entries(full);
    Team team = team_gather(entries * 4, min_i64(THINNED_RUN, entries));
    const int64_t length = min_i64(THINNED_RUN, divide_up(entries, team.threads));
    int64_t stored = 0;
#pragma omp parallel for ordered schedule(static, 1) num_threads(team.threads)
    for (int64_t begin = 0; begin < entries; begin += length) {
        int64_t row = begin > 0 ? row_of(full, begin) : 0, to = 0;
        Run run = {.begin = begin,
                   .end = min_i64(begin + length, entries),
                   .first_row = row,
                   .end_row = row,
                   .places = (int32_t *)team_scratch(&team, omp_get_thread_num())};
        for (int64_t first = begin; first < run.end; first += HASHED_TOGETHER)
            take_entries(&run, kept, thinning, first);
#pragma omp ordered
        {
            to = stored;
            stored += run.count;
        }
        store_run(&run, kept, thinning, to);
    }
}

/* For sums of so many numbers of each entry. */
static int threads_for(const Sparse *matrix, int64_t width) {
    return team_gather(8 * (int64_t)matrix->rows + sparse_entries(matrix) * width, 0).threads;
}

void cpu_add_degrees(Tensor degrees, const Sparse *matrix, DegreePower power) {
    const int64_t *offsets = matrix->offsets;
    const float *values = matrix->values;
    float *sums = host_floats(degrees, 0);
#pragma omp parallel for schedule(dynamic, 4096) num_threads(threads_for(matrix, values != NULL))
    for (int64_t row = 0; row < matrix->rows; row++) {
        double sum = values == NULL ? (double)(offsets[row + 1] - offsets[row]) : 0;
        for (int64_t at = offsets[row]; values != NULL && at < offsets[row + 1]; at++)
            sum += values[at];
        sums[row] = degree_power(sums[row] + sum, power);
    }
}

void cpu_average_features(Tensor sums, const Sparse *matrix, bool is_own) {
    const Sparse edges = *matrix;
    const int64_t width = edges.feature_count;
#pragma omp parallel for schedule(dynamic, 1024) num_threads(threads_for(matrix, width))
    for (int64_t row = 0; row < edges.rows; row++) {
        const int64_t begin = edges.offsets[row] + is_own, end = edges.offsets[row + 1];
        float *remote = host_floats(sums, row);
        float count = (float)(end - begin) + (is_own ? remote[width] : 0);
        float *out = is_own ? sparse_features(&edges, begin - 1) : remote;
        for (int64_t i = 0; i < width; i += LANES) {
            Vec sum = is_own ? vec_load(remote + i) : (Vec){0};
            for (int64_t at = begin; at < end; at++)
                sum += vec_load(sparse_features(&edges, at) + i);
            vec_store_first(out + i, is_own && count > 1 ? sum / count : sum, width - i);
        }
        if (!is_own)
            remote[width] = count;
    }
}
