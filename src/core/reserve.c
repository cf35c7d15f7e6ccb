#include "core/reserve.h"

#include "core/booked_job.h"
#include "core/booking.h"
#include "core/ledger.h"
#include "core/mending.h"
#include "core/promise.h"
#include "core/role.h"

static void make_exchanges(struct state *state, const struct proposal *proposal)
{
    for (size_t i = 0; i < proposal->n_exchanges;) {
        struct booking *booking = booking_find(state, proposal->exchanges[i].booking);
        struct berth *berths =
            arena_copy(&state->scratch, booking->berths, booking->n_berths * sizeof *berths);
        for (; i < proposal->n_exchanges && proposal->exchanges[i].booking == booking->id; i++)
            for (size_t j = 0; j < booking->n_berths; j++)
                if (berths[j].node == proposal->exchanges[i].node)
                    berths[j] = (struct berth){.node = proposal->exchanges[i].stand_in,
                                               .from_ms = booking->from_ms};
        booking_move(state, booking, booking->from_ms, berths, booking->n_berths);
    }
}

bool reserve_apply(struct call *call, const void *body)
{
    struct state *state = call->state;
    int64_t now_ms = state->cluster.now_ms;
    struct proposal proposal;
    if (!reserve_propose(state, call->actor, body, now_ms, &state->scratch, &proposal, call->error))
        return false;
    if (proposal.obstacle)
        return REFUSE(call->error, "%s. The earliest that it can start is in %s, at %" PRId64,
                      proposal.obstacle,
                      show_rough_duration(proposal.booking.from_ms - now_ms).text,
                      proposal.booking.from_ms);

    bookings_make_room(state);
    make_exchanges(state, &proposal);
    struct booking *booking = booking_insert(state, &proposal.booking);
    call->receipt->id = state->cluster.last_booking = booking->id;
    call->receipt->at_ms = booking->from_ms;
    booking_touch(state, booking);
    booking_record(state, call->actor, booking, "made");
    bookings_settle(state);
    return true;
}

bool booking_cancel_apply(struct call *call, const void *body)
{
    struct state *state = call->state;
    struct booking *booking =
        booking_lookup(state, ((const struct booking_cancel *)body)->booking, call->error);
    if (!booking)
        return false;
    if ((booking->user != call->actor->id || booking->maintenance) &&
        !role_check_manages(call->actor, state_budget(state, booking->budget),
                            "cancel a booking that is not their own", call->error))
        return false;
    call->receipt->id = booking->id;
    if (booking_is_over(booking)) {
        call->receipt->note = "that booking was over already";
        return true;
    }
    if (booking->jobs)
        call->receipt->note =
            arena_printf(&state->scratch,
                         "its jobs (%" PRId64 ") go on as ordinary ones, charged to their budgets",
                         booking->jobs);
    booking_cancel(state, call->actor, booking);
    return true;
}

/* Its budget has been removed, or all the nodes that were to be maintained. */
static bool is_pointless(const struct state *state, const struct booking *booking)
{
    return booking->maintenance ? !booking->n_berths
                                : state_budget(state, booking->budget)->removed;
}

static struct job *overtaken_promise(const struct state *state, const struct pool *pool,
                                     int64_t now_ms)
{
    for (size_t i = 0; i < pool->n_promised; i++)
        if (promise_is_overtaken(state, pool->promised[i], now_ms))
            return pool->promised[i];
    return NULL;
}

bool bookings_need_tending(const struct state *state, const struct pool *pool, int64_t now_ms,
                           struct arena *arena)
{
    for (size_t i = 0; i < pool->bookings.count; i++) {
        const struct booking *booking = pool->bookings.items[i];
        int64_t due_ms = booking_due_ms(booking);
        if ((due_ms && due_ms <= now_ms) || is_pointless(state, booking) ||
            mending_rethink(&(struct opening_search){state, booking, now_ms, arena, false},
                            &(struct slot){0}))
            return true;
    }
    return overtaken_promise(state, pool, now_ms);
}

bool bookings_tend_apply(struct call *call, const void *body)
{
    struct state *state = call->state;
    int64_t id = ((const struct bookings_tend *)body)->pool, now_ms = state->cluster.now_ms;
    if (id < 1 || (size_t)id > state->pools.count)
        return FAIL(call->error, ERROR_NOT_FOUND, "there is no pool number %" PRId64, id);
    const struct pool *pool = state_pool(state, id);
    for (struct job *job; (job = overtaken_promise(state, pool, now_ms));) {
        ledger_begin(state, "promise_withdrawn", NULL);
        ledger_int(state, "job", job->id);
        ledger_text(state, "reason", "it came too late to be gone before a booking");
        ledger_end(state);
        promise_drop(state, job);
    }
    for (size_t i = 0; i < pool->bookings.count;) {
        struct booking *booking = pool->bookings.items[i];
        struct slot slot;
        if (is_pointless(state, booking)) {
            booking_cancel(state, NULL, booking);
            continue;
        }
        if (mending_rethink(
                &(struct opening_search){state, booking, now_ms, &state->scratch, false}, &slot))
            booking_move(state, booking, slot.from_ms, slot.berths, slot.n_berths);
        i++;
    }
    bookings_settle(state);
    return true;
}
