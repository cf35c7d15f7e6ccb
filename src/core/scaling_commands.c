#include "core/scaling_commands.h"

static const struct field scaling_fields[] = {
    FIELD(1, scaling, provider),
    FIELD(2, scaling, min_nodes),
    FIELD(3, scaling, max_nodes),
    FIELD(4, scaling, spare_nodes),
    FIELD(5, scaling, node, .schema = &resources_schema),
    FIELD(6, scaling, shrink_after_ms),
    FIELD(7, scaling, deadline_ms),
    FIELD(8, scaling, retry_ms),
    FIELD(9, scaling, allocated_only),
    LIST(10, scaling, labels),
    FIELD(11, scaling, interruptible),
    FIELD(12, scaling, gpu_memory_mib),
};
SCHEMA(scaling);

static const struct field supply_fields[] = {
    FIELD(1, supply, last_order),
    FIELD(2, supply, failures),
    FIELD(3, supply, refused_ms),
    FIELD(4, supply, refused_nodes),
    FIELD(5, supply, retry_at_ms),
    FIELD(6, supply, trouble),
    FIELD(7, supply, seen, .schema = &resources_schema),
    FIELD(8, supply, took_ms),
    FIELD(9, supply, gpu_memory_mib),
};
SCHEMA(supply);

static const struct field rental_fields[] = {
    FIELD(1, rental, stage),    FIELD(2, rental, order),  FIELD(3, rental, order_nodes),
    FIELD(4, rental, since_ms), FIELD(5, rental, due_ms), FIELD(6, rental, failures),
};
SCHEMA(rental);

static const struct field pool_scale_fields[] = {
    FIELD(1, pool_scale, pool),
    FIELD(2, pool_scale, fields),
    FIELD(3, pool_scale, values, .schema = &scaling_schema),
};
SCHEMA(pool_scale);

static const struct field rent_fields[] = {FIELD(1, rent, pool), FIELD(2, rent, nodes)};
SCHEMA(rent);

static const struct field rental_step_fields[] = {
    FIELD(1, rental_step, event), FIELD(2, rental_step, pool),    FIELD(3, rental_step, order),
    LIST(4, rental_step, nodes),  FIELD(5, rental_step, failure),
};
SCHEMA(rental_step);
