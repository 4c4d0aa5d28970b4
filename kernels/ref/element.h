/* Single elements of the reference back end's tensors. */
#ifndef KERNELS_REF_ELEMENT_H
#define KERNELS_REF_ELEMENT_H

#include "kernels/backend.h"
#include "kernels/half.h"
#include "kernels/host.h"

static inline double element(Tensor tensor, int64_t row, int64_t column) {
    if (type_is_half(tensor.type))
        return half_to_float(tensor.type, ((const uint16_t *)host_row(tensor, row))[column]);
    return host_floats(tensor, row)[column];
}

static inline void element_set(Tensor tensor, int64_t row, int64_t column, double value) {
    if (type_is_half(tensor.type))
        ((uint16_t *)host_row(tensor, row))[column] = half_from_float(tensor.type, (float)value);
    else
        host_floats(tensor, row)[column] = (float)value;
}

/* Sets the element to epilogue(sum). */
void element_epilogue(Tensor out, int64_t row, int64_t column, double sum,
                      const Epilogue *epilogue);

#endif
