/* What is booked at any one moment stays within each limit over its budget, and leaves its pool
 * enough for all the guarantees. */
#ifndef ALLOT_CORE_CEILING_H
#define ALLOT_CORE_CEILING_H

#include "core/limit.h"

struct ceiling {
    struct limit limit; /* With no budget, it is what the guarantees leave of the pool. */
    int64_t booked;     /* The most at once, with the new booking. */
    int64_t next_ms;    /* No start before this would fit; 0 if none would. */
};

/* Finds one that a booking for jobs would pass, were it to start then. With a start of 0, no other
 * booking is counted, and nodes that are out of service are. */
bool ceiling_passed(const struct state *state, const struct booking *booking, int64_t from_ms,
                    struct ceiling *ceiling);

#endif
