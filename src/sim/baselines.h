/* Allot's policy, and the usual alternatives to compare it with. Those preempt nothing and pack by
 * best fit, and a job that does not fit blocks no other. */
#ifndef ALLOT_SIM_BASELINES_H
#define ALLOT_SIM_BASELINES_H

#include "policy/policy.h"

enum discipline {
    DISCIPLINE_ALLOT,
    DISCIPLINE_FIFO,
    DISCIPLINE_PRIORITY,      /* Highest first; of equals, allocated before unallocated. */
    DISCIPLINE_ROUND_ROBIN,   /* Top-level budgets take turns, a job each. */
    DISCIPLINE_LONGEST_FIRST, /* By minimum runtime, which is all that a scheduler is told. */
    DISCIPLINE_COUNT,
};
extern const char *const discipline_labels[];

/* As policy_plan. */
void discipline_plan(enum discipline discipline, struct plan *plan, const struct state *state,
                     const struct pool *pool, const struct outlook *outlook);

#endif
