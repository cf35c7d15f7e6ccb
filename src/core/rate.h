/* What a pool shares out and charges for: GPUs, or cores in a CPU pool. A rate is thousandths of
 * that unit. Rates of different pools may be in different units, so they are never added. */
#ifndef ALLOT_CORE_RATE_H
#define ALLOT_CORE_RATE_H

#include "core/model.h"

/* Every job of a GPU pool has some of a GPU, and no job or node of a CPU pool has any. */
static inline bool terms_count_cores(const struct terms *terms)
{
    return !terms->milli_gpus;
}

/* What the whole job is charged for. */
static inline int64_t terms_rate(const struct terms *terms)
{
    return terms_count_cores(terms) ? terms->milli_cpus * terms->nodes : terms->milli_gpus;
}

/* One member's part of that. */
static inline int64_t share_rate(struct resources share)
{
    return share.milli_gpus ? share.milli_gpus : share.milli_cpus;
}

/* Of any amount of a node, in a pool with this enum unit. */
static inline int64_t resources_rate(struct resources amount, int64_t unit)
{
    return unit == UNIT_CORES ? amount.milli_cpus : amount.milli_gpus;
}

/* "1 GPU", "0.5 GPUs", "16 cores". */
struct shown show_rate(int64_t rate, int64_t unit);

/* "GPU" or "core". */
const char *unit_noun(int64_t unit);

/* "GPU" or "CORE". */
const char *unit_heading(int64_t unit);

static inline int64_t terms_unit(const struct terms *terms)
{
    return terms_count_cores(terms) ? UNIT_CORES : UNIT_GPUS;
}

#endif
