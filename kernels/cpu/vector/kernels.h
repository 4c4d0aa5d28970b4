/* What the files of this folder share. Each is compiled once per instruction set, which ISA names,
 * so every external name takes that as a suffix.
 *
 * An operation sums a tile of rows in scratch memory that stays in cache, and finish_tile takes it
 * from there to the output. */
#ifndef KERNELS_CPU_VECTOR_KERNELS_H
#define KERNELS_CPU_VECTOR_KERNELS_H

#include "base/numbers.h"
#include "kernels/backend.h"
#include "kernels/cpu/team.h"
#include "kernels/cpu/vector/vec.h"
#include "kernels/host.h"

#define JOIN_EXPANDED(name, isa) name##_##isa
#define JOIN(name, isa) JOIN_EXPANDED(name, isa)
#define FOR_ISA(name) JOIN(name, ISA)

#define finish_tile FOR_ISA(finish_tile)
#define cpu_map FOR_ISA(cpu_map)
#define cpu_spmm FOR_ISA(cpu_spmm)
#define cpu_linear FOR_ISA(cpu_linear)
#define cpu_linear_backward FOR_ISA(cpu_linear_backward)
#define cpu_column_sum FOR_ISA(cpu_column_sum)
#define cpu_loss FOR_ISA(cpu_loss)
#define cpu_classify FOR_ISA(cpu_classify)
#define cpu_adam FOR_ISA(cpu_adam)

/* A tile in scratch memory, whose rows may be written in whole vectors. */
static inline Tensor tile_at(float *scratch, int64_t rows, int64_t columns) {
    return (Tensor){
        .data = scratch, .rows = rows, .columns = columns, .stride = round_up(columns, LANES)};
}

/* Rows [first, first + tile.rows) of out = finish(tile). */
void finish_tile(Tensor out, int64_t first, Tensor tile, const Finish *finish);

void cpu_map(Tensor out, Tensor input, const Finish *finish);
void cpu_spmm(Tensor out, const Sparse *matrix, Tensor input, const Finish *finish, Poll poll);
void cpu_linear(Tensor out, const Term *terms, int count, const Finish *finish);
void cpu_linear_backward(Tensor out, Tensor input, const GradientTerm *terms, int count,
                         const Finish *finish);
void cpu_column_sum(Tensor out, Tensor input);
void cpu_loss(const Loss *loss);
void cpu_classify(Tensor out, Tensor logits, Tensor picks);
void cpu_adam(const AdamStep *step);

#endif
