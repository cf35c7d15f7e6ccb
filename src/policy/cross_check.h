/* Holds the policy's shortcuts to what it decides without them. For tests and benchmarks. */
#ifndef ALLOT_POLICY_CROSS_CHECK_H
#define ALLOT_POLICY_CROSS_CHECK_H

#include "base/error.h"
#include "policy/policy.h"

/* Takes what policy_plan has just made. Fails if the other plan differs, but for being longer than
 * one that was cut short. */
bool policy_cross_check(const struct plan *plan, const struct state *state, const struct pool *pool,
                        const struct outlook *outlook, struct error *error);

#endif
