/* An amount of a node. */
#ifndef ALLOT_CORE_RESOURCES_H
#define ALLOT_CORE_RESOURCES_H

#include "base/schema.h"

struct resources {
    int64_t milli_gpus, milli_cpus, memory_mib;
};

extern const struct schema resources_schema;

static inline struct resources resources_plus(struct resources a, struct resources b)
{
    return (struct resources){a.milli_gpus + b.milli_gpus, a.milli_cpus + b.milli_cpus,
                              a.memory_mib + b.memory_mib};
}

static inline struct resources resources_times(struct resources a, int64_t factor)
{
    return (struct resources){a.milli_gpus * factor, a.milli_cpus * factor, a.memory_mib * factor};
}

static inline struct resources resources_minus(struct resources a, struct resources b)
{
    return resources_plus(a, resources_times(b, -1));
}

static inline bool resources_fit(struct resources need, struct resources room)
{
    return need.milli_gpus <= room.milli_gpus && need.milli_cpus <= room.milli_cpus &&
           need.memory_mib <= room.memory_mib;
}

static inline bool resources_equal(struct resources a, struct resources b)
{
    return resources_fit(a, b) && resources_fit(b, a);
}

#endif
