/* The query about pools. */
#include "server/queries.h"

#include "core/booked_job.h"
#include "core/labels.h"
#include "server/scaling_views.h"

#include <stdlib.h>
#include <string.h>

bool answer_pools(struct asking *asking, const void *query, void *view)
{
    (void)query;
    const struct state *state = asking->state;
    struct pool_view *rows = ARENA_NEW(asking->arena, struct pool_view, state->pools.count);
    for (size_t i = 0; i < state->pools.count; i++) {
        const struct pool *pool = state->pools.items[i];
        rows[i] = (struct pool_view){
            .name = pool->name,
            .site = pool->site,
            .topology = (const char **)pool_topology(pool).items,
            .n_topology = pool_topology(pool).count,
            .window_ms = pool->window_ms,
            .grace_ms = pool->grace_ms,
            .auto_drain = pool->auto_drain,
            .probation_ms = pool->probation_ms,
            .idle_after_ms = pool->idle_after_ms,
            .milli_gpus = pool->milli_gpus,
            .unit = pool->unit,
            .placement = placement_of(PLACEMENT_USUAL, pool->placement),
            .milli_cores = pool->unit == UNIT_CORES ? pool->rate : 0,
            .shell_runtime_ms = max_i64(pool->shell_runtime_ms, MIN_RUNTIME_MAX_MS),
            .scaling = view_scaling(asking, pool),
            .queued = jobs_queued(pool, pool->root),
        };
        for (size_t j = 0; j < pool->nodes.count; j++) {
            rows[i].nodes += !pool->nodes.items[j]->removed;
            rows[i].milli_gpus_used += pool->nodes.items[j]->held.milli_gpus;
            rows[i].milli_cores_used +=
                pool->unit == UNIT_CORES ? pool->nodes.items[j]->held.milli_cpus : 0;
        }
    }
    *(struct pools_view *)view = (struct pools_view){rows, state->pools.count};
    return true;
}
