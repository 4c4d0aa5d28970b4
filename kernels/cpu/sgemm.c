#include "kernels/cpu/sgemm.h"

#include <dnnl.h>

#include "base/error.h"

void sgemm_limit(bool allow_avx2) {
    /* A refusal only leaves the products faster than was asked for. */
    (void)dnnl_set_max_cpu_isa(allow_avx2 ? dnnl_cpu_isa_avx2 : dnnl_cpu_isa_sse41);
}

void sgemm(Tensor out, const char form[2], Tensor a, Tensor b, bool accumulate) {
    int64_t depth = form[0] == 'T' ? a.rows : a.columns;
    dnnl_status_t status =
        dnnl_sgemm(form[0], form[1], out.rows, out.columns, depth, 1, a.data, a.stride, b.data,
                   b.stride, accumulate ? 1 : 0, out.data, out.stride);
    if (status != dnnl_success)
        error_fatal("oneDNN failed a matrix product with status %d%s", (int)status,
                    status == dnnl_out_of_memory ? ": out of memory" : "");
}
