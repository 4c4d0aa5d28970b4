#include "kernels/cpu/vector/kernels.h"

#define QUOTE_EXPANDED(name) #name
#define QUOTE(name) QUOTE_EXPANDED(name)

const Backend FOR_ISA(CPU_BACKEND) = {
    .device = "cpu",
    .kernels = QUOTE(ISA),
    .allocate = host_allocate,
    .release = host_release,
    .upload = host_upload,
    .download = host_download,
    .map = cpu_map,
    .spmm = cpu_spmm,
    .linear = cpu_linear,
    .linear_backward = cpu_linear_backward,
    .column_sum = cpu_column_sum,
    .loss = cpu_loss,
    .classify = cpu_classify,
    .adam = cpu_adam,
};
