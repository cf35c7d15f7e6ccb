#include "core/pool.h"

#include <stdlib.h>
#include <string.h>

#include "core/account.h"
#include "core/care.h"
#include "core/check.h"
#include "core/labels.h"
#include "core/ledger.h"
#include "core/loan.h"
#include "core/rate.h"
#include "core/scaling.h"
#include "core/unit.h"

struct pool *pool_insert(struct state *state, const struct pool *record)
{
    struct pool *pool = must_copy(record, sizeof *record);
    schema_adopt(&pool_schema, pool);
    VECTOR_PUSH(&state->pools, pool);
    ALLOT_ASSERT((size_t)pool->id == state->pools.count);
    for (size_t i = 0; i < state->budgets.count; i++)
        account_open(state, pool, state->budgets.items[i]);
    pool->root = state_budget(state, 0)->accounts.items[pool->id - 1];
    state->tree_changed = true;
    return pool;
}

void pools_close(struct state *state)
{
    for (size_t i = 0; i < state->pools.count; i++) {
        struct pool *pool = state->pools.items[i];
        schema_release(&pool_schema, pool);
        free(pool->nodes.items);
        free(pool->kinds.items);
        free(pool);
    }
    free(state->pools.items);
}

static struct pool *pool_find(const struct state *state, const char *name)
{
    for (size_t i = 0; i < state->pools.count; i++)
        if (strcmp(state->pools.items[i]->name, name) == 0)
            return state->pools.items[i];
    return NULL;
}

struct pool *pool_lookup(const struct state *state, const char *name, struct error *error)
{
    struct pool *pool = pool_find(state, *name ? name : DEFAULT_POOL);
    if (!pool) {
        struct nearest nearest = {.word = name};
        for (size_t i = 0; i < state->pools.count; i++)
            nearest_offer(&nearest, state->pools.items[i]->name);
        refuse_unknown("pool", &nearest, "allot pool list", error);
    }
    return pool;
}

void pools_revise(struct state *state)
{
    state->tree_changed = true;
    for (size_t i = 0; i < state->pools.count; i++)
        state->pools.items[i]->revision++;
}

void pool_settle_capacity(struct state *state, struct pool *pool)
{
    int64_t now_ms = state->cluster.now_ms;
    if (pool->rate)
        window_charge(&pool->capacity, pool->window_ms, now_ms,
                      (struct span){pool->capacity_ms, now_ms}, pool->rate);
    if (!pool->capacity.buckets)
        pool->first_capacity_ms = now_ms;
    pool->capacity_ms = now_ms;
    state_touch(state, RECORD_POOL, pool->id, &pool->changed);
}

void pool_count_node(struct pool *pool, const struct node *node, int64_t sign)
{
    if (!node->joined)
        return;
    pool->interruptible += sign * node_is_interruptible(node);
    if (!node->lost) {
        pool->milli_gpus += sign * node->capacity.milli_gpus;
        pool->rate += sign * resources_rate(node->capacity, pool->unit);
    }
    size_t i = 0;
    while (i < pool->kinds.count &&
           (!resources_equal(pool->kinds.items[i].capacity, node->capacity) ||
            pool->kinds.items[i].gpu_memory_mib != node->gpu_memory_mib))
        i++;
    if (i == pool->kinds.count)
        VECTOR_PUSH(&pool->kinds, (struct node_kind){.capacity = node->capacity,
                                                     .gpu_memory_mib = node->gpu_memory_mib});
    pool->kinds.items[i].count += sign;
    pool->kinds.items[i].interruptible += sign * node_is_interruptible(node);
    if (!pool->kinds.items[i].count)
        pool->kinds.items[i] = pool->kinds.items[--pool->kinds.count];
    pool->revision++;
}

int64_t pool_window_capacity(const struct pool *pool, int64_t now_ms)
{
    int64_t since_change_ms = min_i64(now_ms - pool->capacity_ms, pool->window_ms);
    int64_t before_first_ms = max_i64(pool->window_ms - (now_ms - pool->first_capacity_ms), 0);
    int64_t capacity = window_used(&pool->capacity, pool->window_ms, now_ms) +
                       pool->rate * (since_change_ms + before_first_ms);
    return capacity > 0 ? capacity : WHOLE_GPU * pool->window_ms;
}

int64_t pool_largest_node(const struct pool *pool)
{
    int64_t largest = 0;
    for (size_t i = 0; i < pool->kinds.count; i++)
        largest = max_i64(largest, resources_rate(pool->kinds.items[i].capacity, pool->unit));
    return largest;
}

bool pool_set_check(const void *body, struct error *error)
{
    const struct pool_set *set = body;
    return check_name("a pool's name", set->name, error) &&
           topology_check(LABELS_OF(set, topology), error) &&
           (!*set->site || check_name("a site's name", set->site, error)) &&
           (!set->window_ms ||
            check_duration("a window", set->window_ms, WINDOW_MIN_MS, WINDOW_MAX_MS, error)) &&
           check_range("the millionths of a pool that may be drained", set->auto_drain, 0, MILLION,
                       error) &&
           check_duration("a probation", set->probation_ms, 0, PROBATION_MAX_MS, error) &&
           check_duration("an idle time", set->idle_after_ms, 0, DURATION_MAX_MS, error) &&
           check_range("the unit", set->unit, 0, UNIT_CORES, error) &&
           check_range("the placement", set->placement, 0, PLACEMENT_SPREAD, error) &&
           (!set->shell_runtime_ms ||
            check_duration("a shell's longest minimum runtime", set->shell_runtime_ms,
                           MIN_RUNTIME_MAX_MS, SHELL_RUNTIME_MAX_MS, error)) &&
           check_duration("a grace", set->grace_ms, 0, GRACE_MAX_MS, error);
}

bool pool_set_apply(struct call *call, const void *body)
{
    const struct pool_set *set = body;
    struct state *state = call->state;
    struct pool *pool = pool_find(state, set->name);
    if (!pool && state->pools.count >= POOLS_MAX)
        return REFUSE(call->error, "the cluster has its limit of %d pools", POOLS_MAX);
    if (pool && pool_scales(pool) && set->has_unit && set->unit != pool->unit)
        return REFUSE(call->error, "the pool %s scales, so its unit is fixed: make another pool",
                      pool->name);
    if (!unit_check(state, pool, set, call->error))
        return false;
    if (!pool)
        pool = pool_insert(state, &(struct pool){.id = (int64_t)state->pools.count + 1,
                                                 .name = (char *)set->name,
                                                 .window_ms = WINDOW_DEFAULT_MS,
                                                 .grace_ms = GRACE_DEFAULT_MS,
                                                 .auto_drain = AUTO_DRAIN_DEFAULT,
                                                 .probation_ms = PROBATION_DEFAULT_MS,
                                                 .idle_after_ms = IDLE_AFTER_DEFAULT_MS});
    if (set->has_unit)
        unit_change(state, pool, set->unit);
    if (set->placement)
        pool->placement = set->placement;
    if (set->shell_runtime_ms)
        pool->shell_runtime_ms = set->shell_runtime_ms;
    if (*set->site)
        replace_text(&pool->site, set->site);
    if (set->n_topology)
        labels_replace(&pool->topology, &pool->n_topology, LABELS_OF(set, topology));
    if (set->grace_ms)
        pool->grace_ms = set->grace_ms;
    if (set->has_auto_drain)
        pool->auto_drain = set->auto_drain;
    if (set->probation_ms)
        pool->probation_ms = set->probation_ms;
    if (set->idle_after_ms)
        pool->idle_after_ms = set->idle_after_ms;
    if (set->window_ms && set->window_ms != pool->window_ms) {
        window_resize(&pool->capacity, pool->window_ms, set->window_ms, state->cluster.now_ms);
        account_resize_windows(state, pool->root, pool->window_ms, set->window_ms);
        pool->window_ms = set->window_ms;
    }
    pool->revision++;
    state_touch(state, RECORD_POOL, pool->id, &pool->changed);

    ledger_begin(state, "pool", call->actor);
    ledger_text(state, "pool", pool->name);
    ledger_text(state, "site", pool->site);
    ledger_int(state, "window_ms", pool->window_ms);
    ledger_int(state, "grace_ms", pool->grace_ms);
    ledger_decimal(state, "auto_drain", pool->auto_drain, MILLION);
    ledger_int(state, "probation_ms", pool->probation_ms);
    ledger_int(state, "idle_after_ms", pool->idle_after_ms);
    if (pool->n_topology)
        ledger_text(state, "topology", labels_text(LABELS_OF(pool, topology), &state->scratch));
    if (pool->unit != UNIT_GPUS || set->has_unit)
        ledger_text(state, "unit", unit_labels[pool->unit]);
    if (pool->placement)
        ledger_text(state, "placement", placement_labels[pool->placement]);
    if (pool->shell_runtime_ms)
        ledger_int(state, "shell_runtime_ms", pool->shell_runtime_ms);
    ledger_end(state);
    loans_settle(state);
    return true;
}
