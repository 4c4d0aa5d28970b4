/* Subspace iteration with Chebyshev filters.
 *
 * Eigenvectors of close eigenvalues turn with the slightest rounding, so they are never solved for.
 * The columns are only made orthonormal in order, by Cholesky QR, for a fixed number of rounds. The
 * result is then a smooth function of the start, signs included, and the start is keyed by node. */
#include "train/input/spectral.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "train/comm/comm.h"
#include "train/input/lapack.h"
#include "train/input/spectral_matrix.h"

/* Of each round's polynomial. A high one would make the columns of a random start alike. */
static const int FILTER_DEGREES[] = {2, 3, 5, 8, 8, 8, 8};
/* A filter spares this much below the least eigenvalue so far: a share of their range, and more. */
static const double MARGIN_SHARE = 0.15, LEAST_MARGIN = 0.005;
/* Added to the unit diagonal of a Gram matrix, against its rounding. */
static const double LEAST_SHIFT = 1e-5;
/* Columns fade between this eigenvalue and 0. */
static const double FADING_VALUE = 0.05;
/* The usual length is 1. */
static const double SHORT_ROW = 1e-3;
static const float LEAST_ENTRY = 1e-20F;
enum { MOST_HOPS = 8 };

/* Finding */

typedef struct {
    SpectralMatrix matrix;
    const Spectrum *spectrum;
    Lapack lapack;  /* on rank 0 */
    int used;       /* the leading columns that are not zero */
    Tensor square;  /* [width, width] */
    float *entries; /* the same on the host */
} Iteration;

static void swap_rows(SpectralMatrix *matrix) {
    Tensor rows = matrix->rows;
    matrix->rows = matrix->spare;
    matrix->spare = rows;
}

/* spare = spare * spare_share + rows * rows_share */
static void blend(const SpectralMatrix *matrix, double spare_share, double rows_share) {
    Tensor spare = tensor_packed(TYPE_F32, 1, matrix->rows.rows * matrix->rows.columns);
    Tensor rows = spare;
    spare.data = matrix->spare.data;
    rows.data = matrix->rows.data;
    if (tensor_present(spare))
        ops_blend(&matrix->engine->device, spare, (float)spare_share, rows, (float)rows_share);
}

/* The sums over the ranks of a tensor within `square`, which the caller frees. */
static double *sum_over_ranks(const Iteration *iteration, Tensor tensor) {
    int64_t count = tensor.rows * tensor.columns;
    device_download(&iteration->matrix.engine->device, iteration->entries, tensor);
    double *sums = NEW_ARRAY(double, count);
    for (int64_t i = 0; i < count; i++)
        sums[i] = iteration->entries[i];
    comm_sum_numbers(sums, count);
    return sums;
}

/* Sets the entries to the inverse of the Gram matrix's Cholesky factor. Any triangular matrix keeps
 * the span of each run of leading columns, so the shift changes nothing that lasts. */
static void invert_factor(const Iteration *iteration, const double *gram) {
    int64_t width = iteration->square.columns, used = iteration->used;
    double *factor = NEW_ARRAY(double, used *used), *scales = NEW_ARRAY(double, used);
    for (int64_t i = 0; i < used; i++)
        scales[i] = gram[i * width + i] > 0 ? 1 / sqrt(gram[i * width + i]) : 0;
    double shift = LEAST_SHIFT;
    do {
        for (int64_t i = 0; i < used; i++)
            for (int64_t j = 0; j <= i; j++)
                factor[i * used + j] =
                    i == j ? 1 + shift : gram[i * width + j] * scales[i] * scales[j];
        shift *= 10;
        REQUIRE(isfinite(shift));
    } while (!lapack_invert_cholesky(&iteration->lapack, factor, iteration->used));
    memset(iteration->entries, 0, (size_t)tensor_bytes(iteration->square));
    for (int64_t i = 0; i < used; i++)
        for (int64_t j = 0; j <= i; j++)
            iteration->entries[i * width + j] = (float)(factor[i * used + j] * scales[j]);
    free(factor);
    free(scales);
}

static void orthonormalise(Iteration *iteration) {
    SpectralMatrix *matrix = &iteration->matrix;
    const Device *device = &matrix->engine->device;
    Tensor square = iteration->square;
    ops_linear_backward(device, NO_TENSOR, matrix->rows,
                        &(GradientTerm){matrix->rows, square, square, NO_TENSOR}, 1, NULL);
    if (!device->tracing) {
        double *gram = sum_over_ranks(iteration, square);
        if (comm_rank() == 0)
            invert_factor(iteration, gram);
        free(gram);
        comm_broadcast(iteration->entries, tensor_bytes(square));
        device_upload(device, square, iteration->entries);
    }
    ops_linear(device, matrix->spare, &(Term){.input = matrix->rows, .weight = square}, 1, NULL);
    swap_rows(matrix);
}

/* Of orthonormal rows. Leaves their product with the matrix in `spare`. */
static void find_values(const Iteration *iteration) {
    const SpectralMatrix *matrix = &iteration->matrix;
    const Device *device = &matrix->engine->device;
    int64_t width = matrix->rows.columns;
    spectral_matrix_multiply(matrix, false);
    Tensor moments = tensor_rows(iteration->square, 0, 2);
    ops_moments(device, moments,
                &(Moments){.input = matrix->rows, .factor = matrix->spare, .scale = 1});
    if (device->tracing)
        return;
    double *sums = sum_over_ranks(iteration, moments);
    memcpy(iteration->spectrum->values, sums + width, (size_t)width * sizeof *sums);
    comm_broadcast(iteration->spectrum->values, width * (int64_t)sizeof *sums);
    free(sums);
}

/* The filter damps the eigenvalues from -1 to this. */
static double find_cut(const Iteration *iteration) {
    double least = 1, most = -1;
    for (int i = 0; i < iteration->used; i++) {
        least = fmin(least, iteration->spectrum->values[i]);
        most = fmax(most, iteration->spectrum->values[i]);
    }
    return fmax(least - MARGIN_SHARE * (most - least) - LEAST_MARGIN, 0);
}

/* After find_values. The polynomials are the monic ones, whose recurrence needs no factor on the
 * product. */
static void filter(Iteration *iteration, int degree) {
    SpectralMatrix *matrix = &iteration->matrix;
    double cut = find_cut(iteration), centre = (cut - 1) / 2, radius = (cut + 1) / 2;
    blend(matrix, 1, -centre);
    swap_rows(matrix);
    for (int step = 2; step <= degree; step++) {
        blend(matrix, -radius * radius / (step == 2 ? 2 : 4), -centre);
        spectral_matrix_multiply(matrix, true);
        swap_rows(matrix);
    }
}

static void iterate(void *context) {
    Iteration *iteration = context;
    Tensor start = iteration->matrix.rows, spare = iteration->matrix.spare;
    orthonormalise(iteration);
    find_values(iteration);
    for (int round = 0; round < COUNT_OF(FILTER_DEGREES); round++) {
        filter(iteration, FILTER_DEGREES[round]);
        /* The second mends the rounding of the first. */
        orthonormalise(iteration);
        orthonormalise(iteration);
        find_values(iteration);
    }
    if (iteration->matrix.engine->device.tracing) {
        iteration->matrix.rows = start;
        iteration->matrix.spare = spare;
    }
}

static void set_start(const Iteration *iteration) {
    const SpectralMatrix *matrix = &iteration->matrix;
    const Shard *shard = &matrix->graph->shard;
    int64_t width = matrix->rows.columns;
    float *rows = iteration->spectrum->vectors;
#pragma omp parallel for if (shard->nodes > 1024)
    for (int32_t node = 0; node < shard->nodes; node++) {
        uint64_t key = random_at(0, (uint64_t)shard->dataset_index[node]);
        int64_t used = matrix->has_edges[node] ? iteration->used : 0;
        for (int64_t column = 0; column < width; column++) {
            /* The leading eigenvector is positive, and so is the column that turns into it. */
            double unit = random_unit(random_at(key, column));
            rows[node * width + column] =
                column >= used ? 0 : (float)(column == 0 ? unit : 2 * unit - 1);
        }
    }
    device_upload(&matrix->engine->device, matrix->rows, rows);
}

static void take_vectors(const Iteration *iteration) {
    const SpectralMatrix *matrix = &iteration->matrix;
    const Spectrum *spectrum = iteration->spectrum;
    int64_t width = spectrum->width;
    device_download(&matrix->engine->device, spectrum->vectors, matrix->rows);
    float *scales = iteration->entries;
    for (int64_t column = 0; column < width; column++) {
        double share = fmin(fmax(spectrum->values[column] / FADING_VALUE, 0), 1);
        scales[column] = (float)(share * share * sqrt((double)matrix->connected / (double)width));
    }
    for (int64_t row = 0; row < matrix->rows.rows; row++) {
        float *vector = spectrum->vectors + row * width;
        for (int64_t column = 0; column < width; column++)
            vector[column] *= scales[column];
        /* In a component that the filters have damped away, a node must still count as known. */
        if (matrix->has_edges[row] && fabsf(vector[0]) < LEAST_ENTRY)
            vector[0] = LEAST_ENTRY;
    }
}

static Status open_and_iterate(Iteration *iteration, Engine *engine, const RankGraph *graph) {
    int64_t width = iteration->spectrum->width;
    bool is_counted = rank_graph_is_counted(graph);
    TRY(spectral_matrix_open(&iteration->matrix, engine, graph, width));
    iteration->used = (int)min_i64(width, iteration->matrix.connected);
    TRY(comm_agree(comm_rank() == 0 && !is_counted ? lapack_open(&iteration->lapack) : STATUS_OK));
    iteration->square = device_tensor(&engine->device, tensor_packed(TYPE_F32, width, width));
    iteration->entries = NEW_ARRAY(float, width *width);
    if (is_counted)
        return engine_run_once(iteration->matrix.engine, iterate, iteration);
    set_start(iteration);
    if (iteration->used > 0)
        TRY(engine_run_once(iteration->matrix.engine, iterate, iteration));
    take_vectors(iteration);
    return STATUS_OK;
}

Status spectral_find(const Spectrum *spectrum, Engine *engine, const RankGraph *graph) {
    Iteration iteration = {.spectrum = spectrum};
    Status status = open_and_iterate(&iteration, engine, graph);
    spectral_matrix_close(&iteration.matrix);
    lapack_close(&iteration.lapack);
    device_free(&engine->device, &iteration.square);
    free(iteration.entries);
    return status;
}

/* Extending */

static double dot(const float *a, const float *b, int64_t width) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < width; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

double spectral_row_scale(const float *row, int64_t width) {
    return 1 / sqrt(dot(row, row, width) + SHORT_ROW * SHORT_ROW);
}

static void multiply(void *context) {
    spectral_matrix_multiply(context, false);
}

/* Gives offered[the shard's nodes][width] the rows that each node's neighbours would give it. */
static Status find_offers(SpectralMatrix *matrix, const Spectrum *spectrum, const float *vectors,
                          float *offered) {
    int64_t width = spectrum->width;
    device_upload(&matrix->engine->device, matrix->rows, vectors);
    TRY(engine_run_once(matrix->engine, multiply, matrix));
    device_download(&matrix->engine->device, offered, matrix->spare);
    float *scales = NEW_ARRAY(float, width);
    for (int64_t column = 0; column < width; column++)
        scales[column] = (float)(1 / fmax(spectrum->values[column], FADING_VALUE));
    for (int64_t row = 0; row < matrix->rows.rows; row++)
        for (int64_t column = 0; column < width; column++)
            offered[row * width + column] *= scales[column];
    free(scales);
    return STATUS_OK;
}

/* The first column is positive on any graph, so it tells nothing. */
static void measure_fit(const SpectralMatrix *matrix, const float *vectors, const float *offered,
                        SpectralFit *fit) {
    enum { COMPARED, UNREACHED, COSINES, WEIGHTS, SUM_COUNT };
    int64_t width = matrix->rows.columns;
    double sums[SUM_COUNT] = {0};
    for (int64_t row = 0; row < matrix->rows.rows; row++) {
        const float *own = vectors + row * width, *offer = offered + row * width;
        bool is_known = dot(own, own, width) > 0;
        sums[UNREACHED] += !is_known && matrix->has_edges[row];
        if (!is_known || dot(offer, offer, width) == 0)
            continue;
        sums[COMPARED]++;
        double scale = spectral_row_scale(own + 1, width - 1);
        sums[COSINES] +=
            dot(own + 1, offer + 1, width - 1) * scale * spectral_row_scale(offer + 1, width - 1);
        sums[WEIGHTS] += dot(own + 1, own + 1, width - 1) * scale * scale;
    }
    comm_sum_numbers(sums, SUM_COUNT);
    comm_broadcast(sums, sizeof sums);
    *fit = (SpectralFit){.compared = (int64_t)sums[COMPARED],
                         .unreached = (int64_t)sums[UNREACHED],
                         .agreement = sums[WEIGHTS] >= 1 ? sums[COSINES] / sums[WEIGHTS] : 0};
}

/* Returns how many nodes of all ranks took one. */
static int64_t take_offers(Tensor shape, float *vectors, const float *offered) {
    int64_t width = shape.columns, taken = 0;
    for (int64_t row = 0; row < shape.rows; row++) {
        float *own = vectors + row * width;
        const float *offer = offered + row * width;
        if (dot(own, own, width) == 0 && dot(offer, offer, width) > 0) {
            memcpy(own, offer, (size_t)width * sizeof *own);
            taken++;
        }
    }
    comm_sum_integers(&taken, 1);
    return taken;
}

static Status spread(SpectralMatrix *matrix, const Spectrum *spectrum, float *vectors,
                     float *offered, SpectralFit *fit) {
    memcpy(vectors, spectrum->vectors, (size_t)tensor_bytes(matrix->rows));
    TRY(find_offers(matrix, spectrum, vectors, offered));
    measure_fit(matrix, vectors, offered, fit);
    for (int hop = 1; fit->unreached > 0; hop++) {
        int64_t taken = take_offers(matrix->rows, vectors, offered);
        fit->extended += taken;
        fit->unreached -= taken;
        if (taken == 0 || fit->unreached == 0 || hop == MOST_HOPS)
            break;
        TRY(find_offers(matrix, spectrum, vectors, offered));
    }
    return STATUS_OK;
}

Status spectral_extend(const Spectrum *spectrum, Engine *engine, const RankGraph *graph,
                       float *vectors, SpectralFit *fit) {
    SpectralMatrix matrix;
    float *offered = NULL;
    Status status = spectral_matrix_open(&matrix, engine, graph, spectrum->width);
    if (status == STATUS_OK)
        status = comm_agree(memory_try_alloc((void *)&offered, matrix.rows.rows * spectrum->width,
                                             sizeof *offered));
    if (status == STATUS_OK)
        status = spread(&matrix, spectrum, vectors, offered, fit);
    free(offered);
    spectral_matrix_close(&matrix);
    return status;
}
