#include "core/booking_audit.h"

#include "core/booked_job.h"
#include "core/booking.h"
#include "core/expect.h"

#define AUDIT_ERROR error

static bool audit_booking(const struct state *state, const struct booking *booking,
                          struct error *error)
{
    int64_t now_ms = state->cluster.now_ms, due_ms = booking_due_ms(booking), rate = 0;
    EXPECT(!booking->changed && booking->id <= state->cluster.last_booking, "booking", booking->id);
    EXPECT(!due_ms || (state->bookings_due_ms > now_ms && state->bookings_due_ms <= due_ms),
           "booking", booking->id);
    if (booking_is_over(booking)) {
        EXPECT(!booking->jobs && !booking->queues && !booking->rate, "booking", booking->id);
        return true;
    }
    EXPECT((booking->state == BOOKING_ACTIVE) == (booking->from_ms && booking->from_ms <= now_ms) &&
               (int64_t)booking->n_berths <= booking->nodes,
           "booking", booking->id);
    for (size_t i = 0; i < booking->n_berths; i++) {
        const struct berth *berth = &booking->berths[i];
        const struct node *node = state_node(state, berth->node);
        EXPECT(node->pool == booking->pool && berth_of(node, booking->id) == berth &&
                   berth->from_ms >= booking->from_ms && berth->from_ms < booking->until_ms,
               "booking", booking->id);
        rate += berth->from_ms <= now_ms ? booking->node_milli_gpus : 0;
    }
    EXPECT(booking->rate == rate, "booking", booking->id);
    return true;
}

static bool audit_berths(const struct node *node, struct error *error)
{
    int64_t maintenances = 0, free_ms = 0;
    for (size_t i = 0; i < node->berths.count; i++) {
        const struct berth *berth = node->berths.items[i];
        EXPECT(berth->node == node->id && berth->from_ms >= free_ms &&
                   !booking_is_over(berth->booking),
               "node", node->id);
        free_ms = berth->booking->until_ms;
        maintenances += berth->booking->maintenance && berth->booking->state == BOOKING_ACTIVE;
    }
    EXPECT(node->maintenances == maintenances, "node", node->id);
    return true;
}

bool bookings_audit(const struct state *state, struct error *error)
{
    int64_t jobs = 0, open = 0;
    for (size_t i = 0; i < state->bookings.count; i++) {
        if (!audit_booking(state, state->bookings.items[i], error))
            return false;
        jobs += state->bookings.items[i]->jobs;
        open += !booking_is_over(state->bookings.items[i]);
    }
    for (size_t i = 0; i < state->nodes.count; i++)
        if (!audit_berths(state->nodes.items[i], error))
            return false;
    for (size_t i = 0; i < state->pools.count; i++)
        open -= (int64_t)state->pools.items[i]->bookings.count;
    for (const struct job *job = job_table_next(&state->jobs, 0); job;
         job = job_table_next(&state->jobs, job->id))
        jobs -= job->terms.booking != 0;
    EXPECT(!jobs && !open, "bookings:", state->bookings.count);
    return true;
}
