#include "core/unit.h"

#include "core/pool.h"
#include "core/rate.h"

/* Of every node that has joined, lost or not. */
static int64_t joined_rate(const struct pool *pool, int64_t unit)
{
    int64_t rate = 0;
    for (size_t i = 0; i < pool->kinds.count; i++)
        rate += pool->kinds.items[i].count * resources_rate(pool->kinds.items[i].capacity, unit);
    return rate;
}

static bool check_total(const struct pool *pool, int64_t rate, int64_t unit, struct error *error)
{
    if (rate > POOL_GPUS_MAX * THOUSAND)
        return REFUSE(error, "the pool %s would pass its limit of %d %ss", pool->name,
                      POOL_GPUS_MAX, unit_noun(unit));
    return true;
}

static bool check_cores(const struct node *node, struct resources capacity, struct error *error)
{
    if (capacity.milli_gpus)
        return REFUSE(error,
                      "the node %s has %s, and its pool counts cores: add it to a GPU pool, or "
                      "hide them with `pretend_gpus: true` and `gpus: 0` in its configuration",
                      node->name, show_rate(capacity.milli_gpus, UNIT_GPUS).text);
    if (capacity.milli_cpus > NODE_CORES_MAX * THOUSAND)
        return REFUSE(error, "the node %s has more than the %d cores that a node of a CPU pool may",
                      node->name, NODE_CORES_MAX);
    return true;
}

bool unit_check_node(const struct pool *pool, const struct node *node, struct resources capacity,
                     struct error *error)
{
    int64_t more = resources_rate(resources_minus(capacity, node->capacity), pool->unit);
    return (pool->unit == UNIT_GPUS || check_cores(node, capacity, error)) &&
           check_total(pool, joined_rate(pool, pool->unit) + more, pool->unit, error);
}

static bool has_jobs(const struct state *state, const struct pool *pool)
{
    const struct job *job = job_table_next(&state->jobs, 0);
    while (job && job->pool != pool->id)
        job = job_table_next(&state->jobs, job->id);
    return job;
}

static bool check_change(const struct state *state, const struct pool *pool, int64_t unit,
                         struct error *error)
{
    if (pool->capacity.buckets || joined_rate(pool, pool->unit) || has_jobs(state, pool))
        return REFUSE(error,
                      "the pool %s has counted %ss already, and its records cannot mix the two: "
                      "make another pool",
                      pool->name, unit_noun(pool->unit));
    for (size_t i = 0; unit == UNIT_CORES && i < pool->nodes.count; i++)
        if (!pool->nodes.items[i]->removed &&
            !check_cores(pool->nodes.items[i], pool->nodes.items[i]->capacity, error))
            return false;
    return check_total(pool, joined_rate(pool, unit), unit, error);
}

bool unit_check(const struct state *state, const struct pool *pool, const struct pool_set *set,
                struct error *error)
{
    int64_t unit = set->has_unit ? set->unit : pool ? pool->unit : UNIT_GPUS;
    if (set->shell_runtime_ms && unit != UNIT_CORES)
        return REFUSE(error,
                      "only a CPU pool allows long-lived shells, since nothing may hold a GPU for "
                      "more than %s: make one with --unit cores",
                      show_duration(MIN_RUNTIME_MAX_MS).text);
    return !pool || unit == pool->unit || check_change(state, pool, unit, error);
}

void unit_change(struct state *state, struct pool *pool, int64_t unit)
{
    if (unit == pool->unit)
        return;
    pool_settle_capacity(state, pool);
    for (size_t i = 0; i < pool->nodes.count; i++)
        pool_count_node(pool, pool->nodes.items[i], -1);
    pool->unit = unit;
    pool->shell_runtime_ms = 0;
    for (size_t i = 0; i < pool->nodes.count; i++)
        pool_count_node(pool, pool->nodes.items[i], 1);
}
