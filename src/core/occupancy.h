/* Keeps the sums on nodes and accounts equal to what the live attempts hold. Every change to an
 * attempt goes between occupancy_remove and occupancy_add, so no way of ending can leak a share. */
#ifndef ALLOT_CORE_OCCUPANCY_H
#define ALLOT_CORE_OCCUPANCY_H

#include "core/state.h"

void occupancy_add(struct state *state, struct job *job);
void occupancy_remove(struct state *state, struct job *job);

/* Counts one member in (sign 1) or out (-1) of a node's sums. */
void occupancy_count(struct node *node, const struct member *member, int64_t sign);

/* Picks GPUs for a member: the lowest free ones, or the fullest that has room for a fraction. */
void occupancy_choose_devices(const struct node *node, struct member *member);

/* What a new job could have at once. It may be negative while a pinned job waits. */
static inline struct resources node_free_now(const struct node *node)
{
    return resources_minus(node->capacity, resources_plus(node->held, node->pinned));
}

/* What it could have once the attempts that are stopping have gone. */
static inline struct resources node_free_soon(const struct node *node)
{
    return resources_plus(node_free_now(node), node->leaving);
}

#endif
