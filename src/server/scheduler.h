/* Runs the policy on a pool when something that it depends on has changed, or a time that it named
 * has come, and proposes its decisions. One round of decisions is in flight at a time, so none is
 * counted twice, and planning takes only a part of the leader's time. */
#ifndef ALLOT_SERVER_SCHEDULER_H
#define ALLOT_SERVER_SCHEDULER_H

#include "policy/round.h"

struct leader;

/* Zero is a scheduler that will look at every pool. */
struct scheduler {
    struct round round;
    size_t undecided;  /* Decisions proposed and not yet applied. */
    int64_t rested_ms; /* When the time spent planning will all have been made up for. */
    struct planned {
        bool current;
        uint64_t revision;
        int64_t wake_ms;
    } pools[POOLS_MAX]; /* By id - 1. */
};

void scheduler_close(struct scheduler *scheduler);

/* Something changed that is not in the replicated state. */
void scheduler_reconsider(struct scheduler *scheduler, int64_t pool);

/* Returns the cluster time at which to call it again, or 0. */
int64_t scheduler_work(struct leader *leader);

#endif
