/* The life of a booking: booked, active, and over. One that is over is remembered for a window,
 * since it still counts against what its budget earns. */
#ifndef ALLOT_CORE_BOOKING_H
#define ALLOT_CORE_BOOKING_H

#include "core/apply.h"

/* Adds a copy of the stored members to every index. */
struct booking *booking_insert(struct state *state, const struct booking *record);
void bookings_close(struct state *state);

/* NULL if there is none, or it has been forgotten. */
struct booking *booking_find(const struct state *state, int64_t id);

/* By its id or its name, as people give it. Of several with a name, the newest. */
struct booking *booking_lookup(const struct state *state, const char *word, struct error *error);

void booking_touch(struct state *state, struct booking *booking);

/* Writes a ledger line about the booking as it is now. */
void booking_record(struct state *state, const struct identity *actor,
                    const struct booking *booking, const char *event);

/* Gives it other nodes, and if it has not begun, another start: 0 makes it wait. */
void booking_move(struct state *state, struct booking *booking, int64_t from_ms,
                  const struct berth *berths, size_t n_berths);

/* Ends it now. Its jobs go on as ordinary ones. */
void booking_cancel(struct state *state, const struct identity *actor, struct booking *booking);

/* When time alone next changes it, or 0. */
int64_t booking_due_ms(const struct booking *booking);

/* Begins, charges, ends and forgets those that are due. Every entry does this first, so the core
 * never sees a booking that is behind the time. */
void bookings_settle(struct state *state);

/* Forgets those that are due. */
void bookings_forget(struct state *state);

/* If too many are over, forgets the one that counts for least, so that a flood of small ones wipes
 * out no large one. */
void bookings_make_room(struct state *state);

static inline struct constraint booking_constraint(const struct booking *booking)
{
    return (struct constraint){booking->require, booking->n_require, booking->within};
}

/* Its domain, were it to have these berths. */
const char *booking_domain(const struct state *state, const struct booking *booking,
                           const struct berth *berths, size_t n_berths);

/* Whether a booking that is not over has the node, now or later. */
static inline bool bookings_need_node(const struct node *node)
{
    return node->berths.count > 0;
}

#endif
