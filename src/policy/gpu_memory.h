/* In a pool with GPUs of several sizes, a job that asked for GPU memory keeps off those too small.
 */
#ifndef ALLOT_POLICY_GPU_MEMORY_H
#define ALLOT_POLICY_GPU_MEMORY_H

#include "policy/filters.h"

extern const struct filter gpu_memory_filter;

#endif
