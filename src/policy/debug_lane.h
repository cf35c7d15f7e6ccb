/* The debug lane: a short first attempt on one node may preempt any single-node job that is past
 * its protection. A top-level budget holds at most one node's GPUs this way. */
#ifndef ALLOT_POLICY_DEBUG_LANE_H
#define ALLOT_POLICY_DEBUG_LANE_H

#include "policy/grounds.h"

/* Whether the job is of the kind. */
bool debug_lane_fits(const struct job *job);

/* And its top-level budget has room for it in the lane. */
bool debug_lane_is_open(struct pass *pass, const struct job *job);

/* The second half of that. */
bool debug_lane_has_room(struct pass *pass, const struct account *top, int64_t rate);

/* As ground_by_rank, or else the victim is on a single node. */
ground_finder ground_by_debug_lane;

/* Whether the job must leave the last nodes that are free of allocated work, so that the lane has
 * somewhere to lead when everything else is protected. Only a long job of an over-served top-level
 * budget must, and only while there is unallocated work to keep those nodes busy. */
bool debug_lane_keeps_from(struct pass *pass, const struct job *job);

/* As much of that as does not depend on whose job it is. */
bool debug_lane_might_keep_from(struct pass *pass, const struct terms *terms);

#endif
