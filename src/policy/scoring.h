/* The choice among the rooms that have a job's members free now. */
#ifndef ALLOT_POLICY_SCORING_H
#define ALLOT_POLICY_SCORING_H

#include "policy/rooms.h"

/* Whether the job, or failing that its pool, asks for the emptiest rooms. */
static inline bool job_spreads(const struct rooms *rooms, const struct job *job)
{
    return placement_of(job->terms.placement, rooms->placement) == PLACEMENT_SPREAD;
}

/* The rooms that have the job's members free now, or NULL: the emptiest if it spreads, and else the
 * fullest. Among the fullest few, a job of one node takes the most firmly anchored. A fraction
 * packs onto the fullest GPU in the pool. */
struct room **rooms_best_fit(struct rooms *rooms, const struct job *job);

#endif
