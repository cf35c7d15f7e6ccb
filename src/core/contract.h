/* The contract, and the bounds that follow from it: launch, protection and grace all end by a known
 * time. Each of these takes a job that has a live attempt. */
#ifndef ALLOT_CORE_CONTRACT_H
#define ALLOT_CORE_CONTRACT_H

#include "core/state.h"

/* Whether the scheduler may preempt or drain the attempt now. For an allocated one, every member's
 * executor must have confirmed the minimum runtime by its own clock, and cluster time must agree.
 */
static inline bool contract_allows_stop(const struct job *job, int64_t now_ms)
{
    const struct attempt *attempt = job->attempt;
    if (!attempt->launch_ms || attempt->outcome)
        return false;
    return !terms_allocated(&job->terms) ||
           (attempt->exposed && now_ms >= attempt->protected_until_ms);
}

/* How long after its room is free a job with these terms may still be impossible to stop. */
int64_t contract_hold_ms(const struct state *state, const struct terms *terms);

/* The latest time that the attempt would have gone, were it stopped as soon as it may be. */
int64_t contract_gone_by_ms(const struct state *state, const struct job *job, int64_t now_ms);

/* The same for everything on a node. */
int64_t contract_node_empty_by_ms(const struct state *state, const struct node *node,
                                  int64_t now_ms);

/* The latest time that the node's attempts that are already stopping will have gone. */
int64_t contract_node_settled_by_ms(const struct node *node, int64_t now_ms);

#endif
