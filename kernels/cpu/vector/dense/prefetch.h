/* Rows that are needed next. Products bring them into cache at an even pace while they compute. */
#ifndef KERNELS_CPU_VECTOR_DENSE_PREFETCH_H
#define KERNELS_CPU_VECTOR_DENSE_PREFETCH_H

#include "kernels/cpu/vector/tiles.h"

/* Costs are estimates, and a prefetch had better be early. */
static const double PREFETCH_LEAD = 1.3;

typedef struct {
    Tensor rows[MAX_TERMS + 2];
    int count;
    double pace; /* bytes for each unit of a Factor's cost */
    int at;
    int64_t done; /* bytes of rows[at] */
} Prefetch;

/* Adds the rows of a later tile, which should have arrived after work of this cost for each row. */
static inline void prefetch_add(Prefetch *prefetch, Tensor tensor, int64_t first, int64_t rows,
                                double cost) {
    if (first >= tensor.rows)
        return;
    prefetch->rows[prefetch->count++] =
        tensor_rows(tensor, first, min_i64(rows, tensor.rows - first));
    prefetch->pace += PREFETCH_LEAD * (double)tensor_row_bytes(tensor) / cost;
}

/* The part of a prefetch that one loop takes on. It may run past the rows, which does no harm. */
typedef struct {
    uintptr_t next, pace;
} PrefetchCursor;

/* For a loop whose steps each have this cost. */
static inline PrefetchCursor prefetch_begin(const Prefetch *prefetch, double step_cost) {
    if (prefetch->at == prefetch->count)
        return (PrefetchCursor){(uintptr_t)prefetch, 0};
    return (PrefetchCursor){(uintptr_t)prefetch->rows[prefetch->at].data + prefetch->done,
                            (uintptr_t)fmin(ceil(prefetch->pace * step_cost), 64)};
}

INLINE void prefetch_step(PrefetchCursor *cursor) {
    __builtin_prefetch((const void *)cursor->next);
    cursor->next += cursor->pace;
}

static inline void prefetch_end(Prefetch *prefetch, PrefetchCursor cursor) {
    if (prefetch->at == prefetch->count)
        return;
    prefetch->done = (int64_t)(cursor.next - (uintptr_t)prefetch->rows[prefetch->at].data);
    if (prefetch->done >= tensor_bytes(prefetch->rows[prefetch->at])) {
        prefetch->at++;
        prefetch->done = 0;
    }
}

#endif
