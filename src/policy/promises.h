/* Promised start times for jobs of a node or more, which smaller jobs would otherwise starve. */
#ifndef ALLOT_POLICY_PROMISES_H
#define ALLOT_POLICY_PROMISES_H

#include "policy/filters.h"
#include "policy/pass.h"

/* A promised room takes only work that can be gone in time. */
extern const struct filter promise_filter;

/* Places the promised jobs whose nodes can be cleared now, and gives notice to whatever must have
 * it now for the others to start on time. */
void promises_keep(struct pass *pass);

enum promise_verdict {
    PROMISE_MADE,
    PROMISE_HELD,      /* It has one already. */
    PROMISE_TOO_SMALL, /* It would not fill any node. */
    PROMISE_BUDGET_HAS_ONE,
    PROMISE_NOT_ITS_TURN, /* A job ahead of it is waiting for that one. */
    PROMISE_POOL_IS_FULL,
    PROMISE_NO_NODES, /* Too few that it may claim. */
};

/* Both hold of a job that is due one: the first of its size, and the second of its top-level
 * budget. */
bool promises_suit(const struct pass *pass, const struct terms *terms);
bool promises_turn_is_open(struct pass *pass, const struct account *top);

/* Promises a blocked allocated job the nodes that come free soonest, if it is due a promise. */
enum promise_verdict promises_offer(struct pass *pass, const struct job *job);

/* Of one job's options, the one that would be promised the soonest start; failing that, the first.
 */
const struct job *promises_soonest(struct pass *pass, const struct job *const *options,
                                   size_t count);

#endif
