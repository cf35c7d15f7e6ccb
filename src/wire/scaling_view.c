#include "wire/scaling_view.h"

static const struct field scaling_view_fields[] = {
    FIELD(1, scaling_view, provider, .flags = NULL_IF_ZERO),
    FIELD(2, scaling_view, min_nodes),
    FIELD(3, scaling_view, max_nodes),
    FIELD(4, scaling_view, spare_nodes),
    FIELD(5, scaling_view, node_gpus),
    FIELD(6, scaling_view, node_cpus),
    FIELD(7, scaling_view, node_memory_mib),
    LIST(8, scaling_view, node_labels),
    FIELD(9, scaling_view, shrink_after_ms),
    FIELD(10, scaling_view, deadline_ms),
    FIELD(11, scaling_view, retry_after_ms),
    FIELD(12, scaling_view, grow_for, .flags = NULL_IF_ZERO),
    FIELD(13, scaling_view, rented),
    FIELD(14, scaling_view, coming),
    FIELD(15, scaling_view, leaving),
    FIELD(16, scaling_view, failures),
    FIELD(17, scaling_view, retry_at_ms, .flags = NULL_IF_ZERO),
    FIELD(18, scaling_view, trouble, .flags = NULL_IF_ZERO),
    FIELD(19, scaling_view, interruptible),
    FIELD(20, scaling_view, node_gpu_memory_mib),
};
SCHEMA(scaling_view);
