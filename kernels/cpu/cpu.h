/* The tuned back end: the sources in vector/, compiled once for each instruction set. */
#ifndef KERNELS_CPU_CPU_H
#define KERNELS_CPU_CPU_H

#include "base/error.h"
#include "kernels/backend.h"

/* `kernels` names an instruction set; NULL takes the best that this processor runs. */
MUST_CHECK Status cpu_select(const char *kernels, const Backend **backend);

/* Whether bf16 products take two numbers a lane. cpu_select sets it where the processor can. */
extern bool cpu_multiplies_pairs;

#endif
