#include "core/limit.h"

#include <stdlib.h>

#include "core/allowance.h"
#include "core/booked_job.h"
#include "core/budget.h"
#include "core/contract.h"
#include "core/guarantee.h"
#include "core/rate.h"

bool limit_applies(int64_t limited, const struct pool *pool)
{
    return limited == EVERY_POOL ? pool->unit == UNIT_GPUS : limited == pool->id;
}

size_t limits_over(const struct state *state, int64_t budget, const struct pool *pool,
                   struct limit limits[LIMITS_ON_PATH_MAX])
{
    size_t count = 0;
    if (!state->limited.count)
        return 0;
    for (const struct budget *above = state_budget(state, budget); above; above = above->parent)
        for (size_t i = 0; i < above->n_limits; i++)
            if (limit_applies(above->limits[i].pool, pool))
                limits[count++] =
                    (struct limit){above, above->limits[i].pool, above->limits[i].weight};
    return count;
}

int64_t limit_in_pool(const struct budget *budget, const struct pool *pool)
{
    int64_t least = -1;
    for (size_t i = 0; i < budget->n_limits; i++)
        if (limit_applies(budget->limits[i].pool, pool) &&
            (least < 0 || budget->limits[i].weight < least))
            least = budget->limits[i].weight;
    return least;
}

struct limit_use limit_use(const struct state *state, const struct budget *budget, int64_t pool)
{
    struct limit_use use = {0};
    for (size_t i = 0; i < state->pools.count; i++) {
        const struct pool *counted = state->pools.items[i];
        const struct holdings *held = &budget->accounts.items[i]->holdings;
        if (!limit_applies(pool, counted))
            continue;
        use.staying += held->allocated + held->unallocated - held->leaving;
        use.leaving += held->leaving;
        for (size_t j = 0; j < counted->n_promised; j++)
            if (budget_is_within(state_budget(state, counted->promised[j]->budget), budget))
                use.promised += terms_rate(&counted->promised[j]->terms);
    }
    return use;
}

const struct booking *limit_booking_in_way(const struct state *state, struct limit limit,
                                           const struct job *job, int64_t room_by_ms,
                                           int64_t more_firm)
{
    if (job->terms.booking || !terms_allocated(&job->terms))
        return NULL;
    VECTOR(const struct booking *) near = {0};
    int64_t until_ms = room_by_ms + contract_hold_ms(state, &job->terms);
    int64_t firm = more_firm + terms_rate(&job->terms);
    for (size_t i = 0; i < state->pools.count; i++) {
        const struct pool *pool = state->pools.items[i];
        if (!limit_applies(limit.pool, pool))
            continue;
        firm += guarantee_firm(pool, limit.budget->accounts.items[i]);
        for (size_t j = 0; j < pool->bookings.count; j++) {
            const struct booking *booking = pool->bookings.items[j];
            if (booking->from_ms && booking->from_ms < until_ms &&
                budget_is_within(state_budget(state, booking->budget), limit.budget))
                VECTOR_PUSH(&near, booking);
        }
    }
    const struct booking *found = NULL;
    for (size_t i = 0; i < near.count && !found; i++) {
        int64_t at_ms = near.items[i]->from_ms, held = firm;
        for (size_t j = 0; j < near.count; j++)
            if (near.items[j]->from_ms <= at_ms && at_ms < near.items[j]->until_ms)
                held += booking_milli_gpus(near.items[j]);
        found = held > limit.rate ? near.items[i] : NULL;
    }
    free(near.items);
    return found;
}

const char *limit_describe(const struct state *state, struct limit limit, struct arena *arena)
{
    const struct pool *pool = limit.pool == EVERY_POOL ? NULL : state_pool(state, limit.pool);
    return arena_printf(arena, "%s has a limit of %s%s%s", limit.budget->path,
                        show_rate(limit.rate, pool ? pool->unit : UNIT_GPUS).text,
                        pool ? " in the pool " : "", pool ? pool->name : "");
}

bool limits_check_size(const struct state *state, int64_t budget, const struct pool *pool,
                       int64_t rate, struct error *error)
{
    struct limit limits[LIMITS_ON_PATH_MAX];
    for (size_t i = 0, count = limits_over(state, budget, pool, limits); i < count; i++) {
        if (rate <= limits[i].rate)
            continue;
        struct arena arena = {0};
        error_set(
            error, ERROR_REFUSED,
            "a job of %s could never start, since %s: ask for less, or have its manager raise that",
            show_rate(rate, pool->unit).text, limit_describe(state, limits[i], &arena));
        arena_close(&arena);
        return false;
    }
    return true;
}

bool limits_admit(const struct state *state, const struct admission *admission, struct error *error)
{
    const struct job *job = admission->job;
    struct limit limits[LIMITS_ON_PATH_MAX];
    size_t count =
        job->pledge ? 0 : limits_over(state, job->budget, state_pool(state, job->pool), limits);
    for (const struct limit *limit = limits; limit < limits + count; limit++) {
        if (limit_use_total(limit_use(state, limit->budget, limit->pool)) +
                terms_rate(&job->terms) >
            limit->rate)
            return REFUSE(error, "job %" PRId64 " would take \"%s\" over its limit", job->id,
                          limit->budget->path);
        const struct booking *booking = limit_booking_in_way(
            state, *limit, job,
            admission->is_promise ? admission->room_by_ms : state->cluster.now_ms, 0);
        if (booking)
            return REFUSE(error,
                          "job %" PRId64 " would leave booking %" PRId64 " too little of a limit",
                          job->id, booking->id);
    }
    return true;
}

bool limit_to_stop_for(const struct state *state, const struct job *job, const struct job *waiter,
                       struct limit *limit)
{
    struct limit limits[LIMITS_ON_PATH_MAX];
    for (size_t i = 0,
                count = limits_over(state, job->budget, state_pool(state, job->pool), limits);
         i < count; i++) {
        *limit = limits[i];
        if (waiter ? budget_is_within(state_budget(state, waiter->budget), limit->budget)
                   : limit_use(state, limit->budget, limit->pool).staying > limit->rate)
            return true;
    }
    return false;
}

void limits_note_release(struct state *state, const struct job *job)
{
    struct limit limits[LIMITS_ON_PATH_MAX];
    for (size_t i = 0,
                count = limits_over(state, job->budget, state_pool(state, job->pool), limits);
         i < count; i++)
        for (size_t j = 0; limits[i].pool == EVERY_POOL && j < state->pools.count; j++)
            state->pools.items[j]->revision +=
                jobs_queued(state->pools.items[j], limits[i].budget->accounts.items[j]) > 0;
}
