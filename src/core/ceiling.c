#include "core/ceiling.h"

#include <stdlib.h>

#include "core/allowance.h"
#include "core/budget.h"
#include "core/contract.h"
#include "core/guarantee.h"
#include "core/node.h"
#include "core/rate.h"

struct step {
    int64_t at_ms, rate;
};

static int compare_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    return a->at_ms != b->at_ms ? COMPARE(a->at_ms, b->at_ms) : COMPARE(a->rate, b->rate);
}

static bool is_steady(const struct node *node, bool in_service)
{
    return (in_service ? node_is_sound(node) : node->joined) && !node_is_interruptible(node);
}

/* What else is under a ceiling at some time in a span. */
struct profile {
    struct span span;
    VECTOR(struct step) steps;
};

static bool add(struct profile *profile, int64_t from_ms, int64_t until_ms, int64_t rate)
{
    if (!rate || until_ms <= profile->span.from_ms || from_ms >= profile->span.to_ms)
        return false;
    VECTOR_PUSH(&profile->steps, (struct step){from_ms, rate});
    VECTOR_PUSH(&profile->steps, (struct step){until_ms, -rate});
    return true;
}

/* Adds the profile's peak to `booked`, and releases it. Returns when the first excess ends. */
static int64_t climb(struct profile *profile, struct ceiling *ceiling)
{
    int64_t booked = ceiling->booked, over_ms = 0;
    if (profile->steps.count)
        qsort(profile->steps.items, profile->steps.count, sizeof(struct step), compare_steps);
    for (size_t i = 0; i < profile->steps.count; i++) {
        ceiling->booked = max_i64(ceiling->booked, booked += profile->steps.items[i].rate);
        if (!over_ms && ceiling->booked > ceiling->limit.rate && booked <= ceiling->limit.rate)
            over_ms = profile->steps.items[i].at_ms;
    }
    free(profile->steps.items);
    return over_ms;
}

static bool add_job(struct profile *profile, const struct state *state, struct limit limit,
                    const struct job *job, int64_t protected_until_ms)
{
    return !job->terms.booking && terms_allocated(&job->terms) &&
           budget_is_within(state_budget(state, job->budget), limit.budget) &&
           add(profile, 0, protected_until_ms, terms_rate(&job->terms));
}

static bool add_jobs(struct profile *profile, const struct opening_search *search,
                     struct limit limit, const struct pool *pool)
{
    const struct state *state = search->state;
    bool any = false;
    for (size_t i = 0; i < pool->n_promised; i++) {
        const struct job *job = pool->promised[i];
        any |= add_job(profile, state, limit, job,
                       max_i64(job->pledge->due_ms, search->now_ms) +
                           contract_hold_ms(state, &job->terms));
    }
    for (size_t i = 0;
         limit.budget->accounts.items[pool->id - 1]->holdings.firm && i < pool->nodes.count; i++)
        for (size_t j = 0; j < pool->nodes.items[i]->members.count; j++) {
            const struct member *member = pool->nodes.items[i]->members.items[j];
            const struct job *job = member->job;
            if (member == job->attempt->members)
                any |=
                    add_job(profile, state, limit, job,
                            contract_gone_by_ms(state, job, search->now_ms) - job->terms.grace_ms);
        }
    return any;
}

static bool passes_limit(const struct opening_search *search, int64_t from_ms,
                         struct ceiling *ceiling)
{
    const struct state *state = search->state;
    struct profile profile = {{from_ms, from_ms + search->booking->length_ms}, {0}};
    for (size_t i = 0; from_ms && i < state->pools.count; i++) {
        const struct pool *pool = state->pools.items[i];
        if (!limit_applies(ceiling->limit.pool, pool))
            continue;
        ceiling->is_indirect |= add_jobs(&profile, search, ceiling->limit, pool);
        for (size_t j = 0; j < pool->bookings.count; j++) {
            const struct booking *other = pool->bookings.items[j];
            if (other->id != search->booking->id &&
                budget_is_within(state_budget(state, other->budget), ceiling->limit.budget))
                add(&profile, other->from_ms, other->until_ms, booking_milli_gpus(other));
        }
    }
    ceiling->next_ms = climb(&profile, ceiling);
    return ceiling->booked > ceiling->limit.rate;
}

/* A node is of no use to an owner for a while before its booking, when no long job can start there,
 * and after it, when the booking's last job may still be protected. So what counts is how many
 * different nodes are booked near one time. */
static bool passes_guarantees(const struct opening_search *search, struct slot slot,
                              struct ceiling *ceiling)
{
    const struct state *state = search->state;
    const struct pool *pool = state_pool(state, search->booking->pool);
    int64_t reach_ms = guarantee_reach_ms(state),
            until_ms = slot.from_ms + search->booking->length_ms;
    struct profile profile = {{slot.from_ms - reach_ms, until_ms + reach_ms}, {0}};
    bool *own = must_alloc(pool->nodes.count * sizeof *own);
    for (size_t i = 0; i < slot.n_berths; i++)
        own[state_node(state, slot.berths[i].node)->index] = true;
    for (size_t i = 0; slot.from_ms && i < pool->nodes.count; i++) {
        const struct node *node = pool->nodes.items[i];
        int64_t counted_ms = INT64_MIN;
        for (size_t j = 0; !own[i] && is_steady(node, true) && j < node->berths.count; j++) {
            const struct booking *other = node->berths.items[j]->booking;
            int64_t end_ms = other->until_ms + (other->maintenance ? 0 : reach_ms);
            if (other->id == search->booking->id || end_ms <= counted_ms ||
                !add(&profile, max_i64(other->from_ms - reach_ms, counted_ms), end_ms,
                     node->capacity.milli_gpus))
                continue;
            counted_ms = end_ms;
            ceiling->is_indirect |= other->until_ms <= slot.from_ms || other->from_ms >= until_ms;
            /* At its end, this one could have the same nodes. */
            ceiling->next_ms =
                earlier_ms(ceiling->next_ms,
                           other->until_ms > slot.from_ms ? other->until_ms : end_ms + reach_ms);
        }
    }
    free(own);
    for (size_t i = 0; slot.from_ms && i < pool->bookings.count; i++) {
        const struct booking *other = pool->bookings.items[i];
        int64_t missing = (other->nodes - (int64_t)other->n_berths) * other->node_milli_gpus;
        if (other->id != search->booking->id && other->until_ms > slot.from_ms &&
            add(&profile, other->from_ms, other->until_ms, missing))
            ceiling->next_ms = earlier_ms(ceiling->next_ms, other->until_ms);
    }
    climb(&profile, ceiling);
    return ceiling->booked > ceiling->limit.rate;
}

bool ceiling_passed(const struct opening_search *search, struct slot slot, struct ceiling *ceiling)
{
    const struct booking *booking = search->booking;
    const struct pool *pool = state_pool(search->state, booking->pool);
    struct limit limits[LIMITS_ON_PATH_MAX];
    if (booking->maintenance)
        return false;
    for (size_t i = 0, count = limits_over(search->state, booking->budget, pool, limits); i < count;
         i++) {
        *ceiling = (struct ceiling){limits[i], .booked = booking_milli_gpus(booking)};
        if (passes_limit(search, slot.from_ms, ceiling))
            return true;
    }
    if (!pool_has_guarantees(pool))
        return false;
    int64_t left = -pool->root->guaranteed_below;
    for (size_t i = 0; i < pool->nodes.count; i++)
        if (is_steady(pool->nodes.items[i], slot.from_ms))
            left += pool->nodes.items[i]->capacity.milli_gpus;
    *ceiling =
        (struct ceiling){{NULL, pool->id, max_i64(left, 0)}, .booked = booking_milli_gpus(booking)};
    return passes_guarantees(search, slot, ceiling);
}
