/* What is booked at any one moment stays within each limit over its budget, beside the jobs that
 * will still be protected. It also leaves its pool enough nodes for all the guarantees. */
#ifndef ALLOT_CORE_CEILING_H
#define ALLOT_CORE_CEILING_H

#include "core/limit.h"
#include "core/opening.h"

struct ceiling {
    struct limit limit; /* With no budget, it is what the guarantees leave of the pool. */
    int64_t booked;     /* The most at once, with the new booking. */
    int64_t next_ms;    /* No start before this would fit; 0 if none would. */
    bool is_indirect;   /* `booked` has jobs in it, or bookings that are only near in time. */
};

/* Finds one that a booking for jobs would pass, were it to have that slot. With a start of 0, no
 * other booking is counted, and nodes that are out of service are. */
bool ceiling_passed(const struct opening_search *search, struct slot slot, struct ceiling *ceiling);

#endif
