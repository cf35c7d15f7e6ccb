#include "core/earnings.h"

#include <stdlib.h>

#include "core/booked_job.h"
#include "core/budget.h"
#include "core/portion.h"
#include "core/standing.h"
#include "core/tally.h"

enum { STEPS_MAX = 2 * WINDOW_BUCKETS };

int64_t earnings_least_ms(const struct pool *pool)
{
    return min_i64(MIN_RUNTIME_MAX_MS, pool->window_ms / (WINDOW_DEFAULT_MS / MIN_RUNTIME_MAX_MS));
}

static struct span at_least(int64_t from_ms, int64_t until_ms, int64_t least_ms)
{
    return (struct span){min_i64(from_ms, until_ms - least_ms), until_ms};
}

struct span earnings_counted(const struct state *state, const struct booking *booking,
                             int64_t end_ms)
{
    int64_t least_ms = earnings_least_ms(state_pool(state, booking->pool));
    if (!booking->from_ms || booking->maintenance || end_ms <= booking->from_ms - least_ms)
        return (struct span){0};
    /* From then on, jobs may have been stopped for it. */
    if (end_ms >= booking->from_ms - booking_margin_ms(state) - GRACE_MAX_MS)
        return at_least(booking->from_ms, end_ms, least_ms);
    return (struct span){max_i64(booking->made_ms, booking->from_ms - least_ms), end_ms};
}

/* Where the time booked within a sliding window starts to rise or fall at another rate. */
struct bend {
    int64_t at_ms, rate;
};

struct bends {
    VECTOR(struct bend) list;
};

/* Times are those of the window's end. */
static void add_block(struct bends *bends, struct span span, int64_t rate, int64_t window_ms)
{
    VECTOR_PUSH(&bends->list, (struct bend){span.from_ms, rate});
    VECTOR_PUSH(&bends->list, (struct bend){span.to_ms, -rate});
    VECTOR_PUSH(&bends->list, (struct bend){span.from_ms + window_ms, -rate});
    VECTOR_PUSH(&bends->list, (struct bend){span.to_ms + window_ms, rate});
}

static int compare_bends(const void *a, const void *b)
{
    return COMPARE(((const struct bend *)a)->at_ms, ((const struct bend *)b)->at_ms);
}

/* The most that the budget would have booked within any window that has some of the new booking. */
static int64_t peak_booked(const struct state *state, const struct booking *booking,
                           int64_t from_ms, bool alone, const struct budget *budget)
{
    const struct pool *pool = state_pool(state, booking->pool);
    int64_t window_ms = pool->window_ms;
    struct span span = at_least(from_ms, from_ms + booking->length_ms, earnings_least_ms(pool));
    struct span near = {span.from_ms - window_ms, span.to_ms + window_ms};
    struct bends bends = {0};
    add_block(&bends, span, booking_milli_gpus(booking), window_ms);
    for (size_t i = 0; !alone && i < state->bookings.count; i++) {
        const struct booking *other = state->bookings.items[i];
        struct span part = span_overlap(
            booking_is_over(other) ? (struct span){other->counted_from_ms, other->counted_until_ms}
                                   : earnings_counted(state, other, other->until_ms),
            near);
        if (other->id != booking->id && other->pool == booking->pool && span_ms(part) &&
            budget_is_within(state_budget(state, other->budget), budget))
            add_block(&bends, part, booking_milli_gpus(other), window_ms);
    }
    qsort(bends.list.items, bends.list.count, sizeof *bends.list.items, compare_bends);
    __int128 booked = 0, peak = 0, rate = 0;
    for (size_t i = 1; i < bends.list.count; i++) {
        const struct bend *bend = &bends.list.items[i];
        rate += bend[-1].rate;
        booked += rate * (bend->at_ms - bend[-1].at_ms);
        if (bend->at_ms >= span.from_ms && bend->at_ms <= near.to_ms && booked > peak)
            peak = booked;
    }
    free(bends.list.items);
    return add_saturating(0, peak);
}

static struct overdraft overdraft_of(const struct state *state, const struct booking *booking,
                                     int64_t from_ms, bool alone)
{
    const struct pool *pool = state_pool(state, booking->pool);
    __int128 whole = (__int128)pool->milli_gpus * pool->window_ms;
    int64_t until_ms = from_ms + booking->length_ms;
    struct portion *later = state->loans_due_ms && state->loans_due_ms < until_ms
                                ? portions_make_until(state, pool, until_ms)
                                : NULL;
    struct overdraft worst = {0};
    for (const struct budget *budget = state_budget(state, booking->budget); budget->parent;
         budget = budget->parent) {
        int64_t booked = peak_booked(state, booking, from_ms, alone, budget);
        int64_t earned = (int64_t)account_share_of(budget->accounts.items[pool->id - 1], whole);
        if (later)
            earned = min_i64(earned, (int64_t)(whole * later[budget->id].share / WHOLE_POOL));
        /* Each level's division rounds down, which must not cost a budget a block of just its
         * share. */
        if (booked - earned > max_i64(worst.booked - worst.earned, BUDGET_DEPTH_MAX))
            worst = (struct overdraft){budget, booked, earned};
    }
    free(later);
    return worst;
}

struct overdraft earnings_overdraft(const struct state *state, const struct booking *booking,
                                    int64_t from_ms)
{
    return overdraft_of(state, booking, from_ms ? from_ms : booking->not_before_ms, !from_ms);
}

int64_t earnings_open_ms(const struct state *state, const struct booking *booking, int64_t from_ms)
{
    int64_t window_ms = state_pool(state, booking->pool)->window_ms;
    if (overdraft_of(state, booking, from_ms, true).budget)
        return 0;
    for (int step = 0; step < STEPS_MAX; step++) {
        struct overdraft overdraft = earnings_overdraft(state, booking, from_ms);
        if (!overdraft.budget)
            return from_ms;
        /* Moving it takes time out of the worst window no faster than its own rate. */
        from_ms += max_i64(
            min_i64(divide_up(overdraft.booked - overdraft.earned, booking_milli_gpus(booking)),
                    window_ms),
            window_ms / WINDOW_BUCKETS);
    }
    for (size_t i = 0; i < state->bookings.count; i++) {
        const struct booking *other = state->bookings.items[i];
        if (other->id != booking->id && other->pool == booking->pool)
            from_ms = max_i64(from_ms, other->until_ms + window_ms);
    }
    return from_ms;
}
