/* Jobs that ask for all of each node, or for all of its memory. Those become plain amounts when the
 * job is submitted, so the policy and the charges need know nothing of them. */
#ifndef ALLOT_CORE_WHOLE_NODES_H
#define ALLOT_CORE_WHOLE_NODES_H

#include "core/state.h"

static inline bool whole_nodes_wanted(const struct submit *submit)
{
    return submit->exclusive || submit->all_memory;
}

/* The same submission with amounts in place of those wishes, in the pool and on the number of nodes
 * that `job` was given for what it states. */
struct submit whole_nodes_enlarge(const struct state *state, const struct submit *submit,
                                  const struct job *job);

#endif
