#include "kernels/cpu/sgemm.h"

#include <dnnl.h>

#include "base/error.h"

void sgemm(Tensor out, Tensor a, Tensor b, bool accumulate) {
    dnnl_status_t status =
        dnnl_sgemm('N', 'N', out.rows, out.columns, a.columns, 1, a.data, a.stride, b.data,
                   b.stride, accumulate ? 1 : 0, out.data, out.stride);
    if (status != dnnl_success)
        error_fatal("oneDNN failed a matrix product with status %d%s", (int)status,
                    status == dnnl_out_of_memory ? ": out of memory" : "");
}
