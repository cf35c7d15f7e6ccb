/* The part of a pool's view that is about autoscaling. */
#ifndef ALLOT_WIRE_SCALING_VIEW_H
#define ALLOT_WIRE_SCALING_VIEW_H

#include "base/schema.h"

/* Zero for a pool that does not scale. */
struct scaling_view {
    const char *provider;
    int64_t min_nodes, max_nodes, spare_nodes;
    int64_t node_gpus, node_cpus, node_memory_mib;
    const char **node_labels;
    size_t n_node_labels;
    int64_t shrink_after_ms, deadline_ms, retry_after_ms;
    const char *grow_for;            /* "all" or "allocated". */
    int64_t rented, coming, leaving; /* Nodes; the first includes the others. */
    int64_t failures;                /* Of orders, in a row. */
    int64_t retry_at_ms;             /* While it backs off. */
    const char *trouble; /* The last failure. Only administrators and auditors see it. */
    bool interruptible;
    int64_t node_gpu_memory_mib;
};

extern const struct schema scaling_view_schema;

#endif
