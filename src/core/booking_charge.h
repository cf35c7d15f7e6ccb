/* A booking is charged to its budget, under the user who made it, for every node that it has while
 * it is active. The jobs inside it are charged nothing. */
#ifndef ALLOT_CORE_BOOKING_CHARGE_H
#define ALLOT_CORE_BOOKING_CHARGE_H

#include "core/state.h"

/* Counts the booking in (sign 1) or out (-1) of one account's sums, as it is now. */
void booking_holdings_count(struct holdings *holdings, const struct booking *booking, int64_t sign);

/* The same for all its accounts, and for its budget's demand. */
void booking_count(struct state *state, const struct booking *booking, int64_t sign);

/* Charges an active booking, which is counted out, up to that time; and sets its rate from then. */
void booking_charge(struct state *state, struct booking *booking, int64_t until_ms);

/* Up to when the job's live attempt is paid for by a booking; 0 if none of it is. */
static inline int64_t attempt_booked_until_ms(const struct job *job)
{
    return job->terms.booking ? INT64_MAX : job->attempt->booked_until_ms;
}

#endif
