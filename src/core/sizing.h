/* What a job may ask for in GPUs or cores, and what that comes to in a given pool. */
#ifndef ALLOT_CORE_SIZING_H
#define ALLOT_CORE_SIZING_H

#include "core/admission.h"

/* What needs no pool: the GPUs, their memory, the nodes, the placement and the minimum runtime. */
bool sizing_check(const struct submit *submit, struct error *error);

/* Turns terms as submitted into terms for this pool: a GPU memory size into a part of its smallest
 * GPU that has so much, and no GPUs into cores. Or says why it takes no such job. */
bool sizing_adapt(const struct pool *pool, struct terms *terms, struct error *error);

/* Whether the pool counts in the unit of terms as submitted. */
bool sizing_has_unit(const struct pool *pool, const struct terms *terms);

/* What the job may use of each of its GPUs, if they have this much. */
int64_t terms_allowance_mib(const struct terms *terms, int64_t gpu_memory_mib);

static inline bool terms_have_gpu_memory(const struct terms *terms, int64_t gpu_memory_mib)
{
    return terms_allowance_mib(terms, gpu_memory_mib) >= terms->gpu_memory_mib;
}

/* A job gets no node on which its allowance would be less than it asked for. */
admission_rule gpu_memory_admits;

#endif
