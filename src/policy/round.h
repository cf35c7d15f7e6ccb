/* One round of plans, one for each pool that needs it, all made from the same state. Where two
 * pools would each start a job with several options, or stop others or promise nodes for it, the
 * one that starts it sooner has it, and the other plans again without it. So all the decisions of a
 * round can be applied, pool after pool. */
#ifndef ALLOT_POLICY_ROUND_H
#define ALLOT_POLICY_ROUND_H

#include "policy/policy.h"

/* Zero is empty. One can be used again and again. Both members are by pool id - 1. */
struct round {
    bool due[POOLS_MAX];
    struct plan plans[POOLS_MAX];
    /* As policy_plan, which is used if this is NULL. */
    void (*planner)(const void *context, struct plan *plan, const struct state *state,
                    const struct pool *pool, const struct outlook *outlook);
    const void *context;
};

/* Replaces the plans of the pools that are due. */
void round_plan(struct round *round, const struct state *state, const struct outlook *outlook);
void round_close(struct round *round);

#endif
