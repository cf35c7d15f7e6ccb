/* Keeps the sums on nodes and accounts equal to what the live attempts hold. Every change to an
 * attempt goes between occupancy_remove and occupancy_add, so no way of ending can leak a share. */
#ifndef ALLOT_CORE_OCCUPANCY_H
#define ALLOT_CORE_OCCUPANCY_H

#include "core/rate.h"
#include "core/state.h"

void occupancy_add(struct state *state, struct job *job);
void occupancy_remove(struct state *state, struct job *job);

/* Counts one member in (sign 1) or out (-1) of a node's sums. */
void occupancy_count(struct node *node, const struct member *member, int64_t sign);

/* What the job's attempt gives its nodes' `held_until_ms`, or 0. */
int64_t occupancy_held_until_ms(const struct job *job);

/* Picks GPUs for a member: the lowest free ones, or the one that its fellow tenants are on. */
void occupancy_choose_devices(const struct node *node, struct member *member);

/* What a new job could have at once, in whole GPUs. It may be negative while a pinned job waits. */
static inline struct resources node_free_now(const struct node *node)
{
    struct resources room =
        resources_minus(node->capacity, resources_plus(node->held, node->pinned));
    room.milli_gpus -= node->slack_now;
    return room;
}

/* What it could have once the attempts that are stopping have gone. */
static inline struct resources node_free_soon(const struct node *node)
{
    struct resources room = resources_plus(node_free_now(node), node->leaving);
    room.milli_gpus += node->slack_now - node->slack_soon;
    return room;
}

static inline bool node_fits_now(const struct node *node, struct resources need)
{
    return sharing_fits(&node->sharing, TENURES, need, node_free_now(node));
}

static inline bool node_has_pinned(const struct node *node)
{
    return share_rate(node->pinned) > 0;
}

/* Whether a pinned member could be launched. Attempts that were pinned earlier keep their claim on
 * what is free. */
bool occupancy_has_room(const struct node *node, const struct member *member);

/* The time from which the job counts towards keeping allocated work together: policy/rooms.h. */
int64_t occupancy_anchor_ms(const struct job *job);

#endif
