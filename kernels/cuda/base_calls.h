/* The plug-in's way to base/. */
#ifndef KERNELS_CUDA_BASE_CALLS_H
#define KERNELS_CUDA_BASE_CALLS_H

#include "kernels/plugin.h"

extern BaseCalls base_calls;

#endif
