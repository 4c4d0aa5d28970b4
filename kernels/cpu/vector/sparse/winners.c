/* Each thread takes some columns of all rows, so no two add to one sum, and the targets come in a
 * fixed order. */
#include "kernels/cpu/vector/sparse/winners.h"

#include <omp.h>

#include "kernels/cpu/team.h"

/* Of a vector, in the time that the pass over the transpose takes for one of an entry. */
enum { ROW_COST = 20, TIED_ENTRY_COST = 2 };
enum { SAMPLED_ROWS = 64, ROWS_AHEAD = 8, ENDED_ROWS = 16 };

typedef struct {
    Tensor out, input;
    const Sparse *matrix;
    const MaximaGradient *gradient;
    const Epilogue *epilogue;
} Scatter;

INLINE Vec shares_at(const MaximaGradient *gradient, int64_t row, int64_t column) {
    return vec_keep(vec_first_lanes(gradient->shares.columns - column),
                    vec_load(host_floats(gradient->shares, row) + column));
}

/* Whether any of these shares has no note. */
INLINE bool is_tied(Vec shares, Vec ties) {
    return vec_largest(vec_keep(shares != 0, ties)) > 0;
}

/* An estimate of how many of the entries' vectors still need a look. */
static double tied_share(const Sparse *matrix, const MaximaGradient *gradient) {
    int64_t samples = min_i64(matrix->rows, SAMPLED_ROWS), tied = 0, all = 0;
    for (int64_t sample = 0; sample < samples; sample++) {
        int64_t row = sample * matrix->rows / samples,
                entries = matrix->offsets[row + 1] - matrix->offsets[row];
        for (int64_t column = 0; column < gradient->shares.columns; column += LANES) {
            all += entries;
            tied += entries * is_tied(shares_at(gradient, row, column),
                                      vec_load(host_floats(gradient->maxima.ties, row) + column));
        }
    }
    return (double)tied / (double)max_i64(all, 1);
}

/* `sums` starts at this column. */
INLINE void scatter_vector(Tensor sums, const Scatter *job, int64_t row, int64_t column) {
    const Maxima *maxima = &job->gradient->maxima;
    const int32_t *sources = job->matrix->indices + job->matrix->offsets[row];
    const int64_t count = job->matrix->offsets[row + 1] - job->matrix->offsets[row];
    Vec shares = shares_at(job->gradient, row, column),
        ties = vec_load(host_floats(maxima->ties, row) + column);
    Vec winners = (float)first_note(maxima) - ties;
    Vec noted = vec_keep(winners >= 0, vec_keep(winners < (float)NOTED_SOURCES, shares));
    /* The other lanes add 0 to the first source. */
    Mask lane_winners = vec_to_integers(vec_keep(noted != 0, winners));
    const int32_t *winner = opaque(&lane_winners);
    const float *share = opaque(&noted);
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        host_floats(sums, winner[lane])[lane] += share[lane];
    if (!is_tied(shares, ties))
        return;
    Vec largest = vec_load(host_floats(maxima->values, row) + column);
    shares = vec_keep(ties > 0, shares);
    for (int64_t at = 0; at < count; at++) {
        Vec value = vec_load(host_floats(job->input, sources[at]) + column);
        float *sum = host_floats(sums, sources[at]);
        vec_store(sum, vec_load(sum) + vec_keep(value == largest, shares));
    }
}

static void scatter_columns(const Scatter *job, Tensor sums, int64_t first, Poll poll) {
    const Sparse *matrix = job->matrix;
    memset(sums.data, 0, (size_t)tensor_bytes(sums));
    for (int64_t turn = 0; turn < sparse_strips(matrix); turn++) {
        Strip strip = sparse_strip(matrix, turn);
        for (int64_t row = strip.first; row < strip.end; row++) {
            prefetch_columns(job->gradient->shares, row + ROWS_AHEAD, 1, first, sums.columns);
            prefetch_columns(job->gradient->maxima.ties, row + ROWS_AHEAD, 1, first, sums.columns);
            if (matrix->offsets[row] == matrix->offsets[row + 1])
                continue;
            for (int64_t column = 0; column < sums.columns; column += LANES)
                scatter_vector(tensor_columns(sums, column, LANES), job, row, first + column);
        }
        team_poll(poll);
    }
    for (int64_t row = 0; row < sums.rows; row += ENDED_ROWS) {
        const Tensor touched[] = {job->out, job->epilogue->addend, job->epilogue->gate};
        for (int i = 0; i < COUNT_OF(touched); i++)
            prefetch_columns(touched[i], row + ENDED_ROWS, ENDED_ROWS, first, sums.columns);
        tile_epilogue_columns(job->out, row, first,
                              tensor_rows(sums, row, min_i64(ENDED_ROWS, sums.rows - row)),
                              job->epilogue);
    }
}

bool winners_scatter(Tensor out, const Sparse *matrix, Tensor input, const MaximaGradient *gradient,
                     const Epilogue *epilogue, Poll poll) {
    if (!takes_notes(&gradient->maxima, matrix))
        return false;
    int64_t threads = omp_get_max_threads(), entries = sparse_entries(matrix);
    int64_t step = SCATTER_COLUMNS;
    int64_t tasks = divide_up(out.columns, step), busy = min_i64(tasks, threads);
    double cost = ROW_COST * (double)max_i64(matrix->rows, matrix->columns) +
                  TIED_ENTRY_COST * tied_share(matrix, gradient) * (double)entries;
    if (cost / (double)busy >= (double)entries / (double)threads)
        return false;

    Scatter job = {out, input, matrix, gradient, epilogue};
    Team team = team_gather_sharing(out.rows * out.columns * 2, 0, busy * out.rows * step);
#pragma omp parallel for num_threads(team.threads) schedule(static, 1)
    for (int64_t task = 0; task < tasks; task++) {
        Tensor sums = {.data = team.shared + omp_get_thread_num() * out.rows * step,
                       .rows = out.rows,
                       .columns = min_i64(step, out.columns - task * step),
                       .stride = step};
        scatter_columns(&job, sums, task * step, poll);
    }
    return true;
}
