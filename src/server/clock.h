/* Cluster time, which the leader stamps on each entry. It advances by the monotonic clock, slews
 * towards wall time and never goes back. It jumps forward only to a time that a majority of the
 * replicas' clocks agree on, as after an outage. Reads no clock itself: `mono_ms` is the caller's
 * monotonic one. */
#ifndef ALLOT_SERVER_CLOCK_H
#define ALLOT_SERVER_CLOCK_H

#include "raft/replica.h"

/* Set `replicas`, and zero the rest. */
struct cluster_clock {
    size_t replicas;
    int64_t time_ms, at_ms; /* Cluster time, as of that monotonic time. */
    int64_t slewed_at_ms;
    struct reading {
        int64_t replica, wall_ms, at_ms;
    } readings[REPLICAS_MAX]; /* The first is this replica's own. */
};

/* Another replica's wall clock, or with an id of 0 this one's. */
void clock_hear(struct cluster_clock *clock, int64_t replica, int64_t wall_ms, int64_t mono_ms);

/* Whether a majority's clocks have been heard lately, be they in agreement or not. */
bool clock_has_majority(const struct cluster_clock *clock, int64_t mono_ms);

/* On a replica that is not the leader: takes up the stamp of the entry just applied. */
void clock_follow(struct cluster_clock *clock, int64_t time_ms, int64_t mono_ms);

/* On the leader, after it has heard its own clock. */
int64_t clock_now(struct cluster_clock *clock, int64_t mono_ms);

#endif
