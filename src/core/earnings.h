/* Bookings cannot exceed what a share earns: within any one window's length of time, those of a
 * budget and of the budgets below it take at most its share of the pool's GPU time. That holds for
 * each budget above it too. Shares and the pool's size count as they are now, less any loan
 * that ends before the booking does. */
#ifndef ALLOT_CORE_EARNINGS_H
#define ALLOT_CORE_EARNINGS_H

#include "core/state.h"

/* However short a booking is, it keeps long jobs off its nodes beforehand and then has them
 * cleared. So it counts as lasting at least this long. */
int64_t earnings_least_ms(const struct pool *pool);

/* What it counts for, were it to end or be cancelled then. */
struct span earnings_counted(const struct state *state, const struct booking *booking,
                             int64_t end_ms);

/* Amounts are thousandths of a GPU times milliseconds. */
struct overdraft {
    const struct budget *budget; /* NULL if there is none. */
    int64_t booked, earned;      /* In the worst window, with the new booking. */
};

/* The largest, were the booking to start then. With a start of 0, no other booking is counted. */
struct overdraft earnings_overdraft(const struct state *state, const struct booking *booking,
                                    int64_t from_ms);

/* The first start from then on with no overdraft, to within a bucket of the window; 0 for never. */
int64_t earnings_open_ms(const struct state *state, const struct booking *booking, int64_t from_ms);

#endif
