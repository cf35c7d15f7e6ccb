#include "server/scaling_views.h"

#include "core/rental.h"
#include "core/scaling.h"

struct scaling_view view_scaling(const struct asking *asking, const struct pool *pool)
{
    const struct scaling *scaling = &pool->scaling;
    const struct supply *supply = &pool->supply;
    if (!pool_scales(pool))
        return (struct scaling_view){0};
    struct headcount count = scaling_headcount(pool);
    return (struct scaling_view){
        .provider = scaling->provider,
        .min_nodes = scaling->min_nodes,
        .max_nodes = scaling->max_nodes,
        .spare_nodes = scaling->spare_nodes,
        .node_gpus = scaling->node.milli_gpus / WHOLE_GPU,
        .node_cpus = scaling->node.milli_cpus / THOUSAND,
        .node_memory_mib = scaling->node.memory_mib,
        .node_gpu_memory_mib = scaling->gpu_memory_mib,
        .node_labels = (const char **)scaling->labels,
        .n_node_labels = scaling->n_labels,
        .shrink_after_ms = scaling->shrink_after_ms,
        .deadline_ms = scaling->deadline_ms,
        .retry_after_ms = scaling->retry_ms,
        .grow_for = scaling->allocated_only ? "allocated" : "all",
        .interruptible = scaling->interruptible,
        .rented = count.rented,
        .coming = count.coming,
        .leaving = count.leaving,
        .failures = supply->failures,
        .retry_at_ms =
            supply_is_backing_off(supply, asking->outlook.now_ms) ? supply->retry_at_ms : 0,
        .trouble = asking->user->administrator || asking->user->auditor ? supply->trouble : "",
    };
}

const char *tell_rental(const struct asking *asking, const struct node *node)
{
    const struct pool *pool = state_pool(asking->state, node->pool);
    const struct rental *rental = &node->rental;
    int64_t now_ms = asking->outlook.now_ms;
    if (rental->stage == RENTAL_COMING)
        return arena_printf(asking->arena, "ordered from %s; it must join within %s",
                            pool->scaling.provider,
                            show_rough_duration(max_i64(rental->due_ms - now_ms, 0)).text);
    if (rental->stage != RENTAL_SERVING || node->members.count)
        return "";
    const char *hindrance = rental_hindrance(asking->state, node);
    int64_t left_ms = rental->since_ms + pool->scaling.shrink_after_ms - now_ms;
    if (hindrance)
        return arena_printf(asking->arena, "rented, and kept since %s", hindrance);
    return left_ms > 0 ? arena_printf(asking->arena, "rented, and may be given back in %s",
                                      show_rough_duration(left_ms).text)
                       : "rented, and kept as a spare, for the minimum or for waiting jobs";
}
