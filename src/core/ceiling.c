#include "core/ceiling.h"

#include <stdlib.h>

#include "core/allowance.h"
#include "core/budget.h"
#include "core/guarantee.h"
#include "core/node.h"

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

/* What the other booking takes of the ceiling. */
static int64_t rate_under(const struct state *state, struct limit limit,
                          const struct booking *other)
{
    if (limit.pool != EVERY_POOL && other->pool != limit.pool)
        return 0;
    if (limit.budget && !budget_is_within(state_budget(state, other->budget), limit.budget))
        return 0;
    int64_t rate = booking_milli_gpus(other);
    for (size_t i = 0; other->maintenance && i < other->n_berths; i++) {
        const struct node *node = state_node(state, other->berths[i].node);
        rate += is_steady(node, true) ? node->capacity.milli_gpus : 0;
    }
    return rate;
}

static bool passes(const struct state *state, const struct booking *booking, int64_t from_ms,
                   struct ceiling *ceiling)
{
    VECTOR(struct step) steps = {0};
    for (size_t i = 0; from_ms && i < state->bookings.count; i++) {
        const struct booking *other = state->bookings.items[i];
        if (other->id == booking->id || booking_is_over(other) || other->until_ms <= from_ms ||
            other->from_ms >= from_ms + booking->length_ms)
            continue;
        int64_t rate = rate_under(state, ceiling->limit, other);
        if (!rate)
            continue;
        VECTOR_PUSH(&steps, (struct step){other->from_ms, rate});
        VECTOR_PUSH(&steps, (struct step){other->until_ms, -rate});
        ceiling->next_ms = earlier_ms(ceiling->next_ms, other->until_ms);
    }
    if (steps.count)
        qsort(steps.items, steps.count, sizeof *steps.items, compare_steps);
    int64_t booked = ceiling->booked = booking_milli_gpus(booking);
    for (size_t i = 0; i < steps.count; i++)
        ceiling->booked = max_i64(ceiling->booked, booked += steps.items[i].rate);
    free(steps.items);
    return ceiling->booked > ceiling->limit.rate;
}

bool ceiling_passed(const struct state *state, const struct booking *booking, int64_t from_ms,
                    struct ceiling *ceiling)
{
    const struct pool *pool = state_pool(state, booking->pool);
    struct limit limits[LIMITS_ON_PATH_MAX + 1];
    if (booking->maintenance)
        return false;
    size_t count = limits_over(state, booking->budget, pool, limits);
    if (pool_has_guarantees(pool)) {
        int64_t left = -pool->root->guaranteed_below;
        for (size_t i = 0; i < pool->nodes.count; i++)
            if (is_steady(pool->nodes.items[i], from_ms))
                left += pool->nodes.items[i]->capacity.milli_gpus;
        limits[count++] = (struct limit){NULL, pool->id, max_i64(left, 0)};
    }
    for (size_t i = 0; i < count; i++) {
        *ceiling = (struct ceiling){.limit = limits[i]};
        if (passes(state, booking, from_ms, ceiling))
            return true;
    }
    return false;
}
