/* Finding one waiting job a place, by each means that it is entitled to, the gentlest first. */
#ifndef ALLOT_POLICY_PLACEMENT_H
#define ALLOT_POLICY_PLACEMENT_H

#include "policy/grounds.h"

/* On GPUs that are free now. */
bool placement_take_free(struct pass *pass, const struct job *job);

/* By stopping jobs that are within the reach, on these grounds. */
bool placement_preempt(struct pass *pass, const struct job *job, enum reach reach,
                       ground_finder *ground);

/* An allocated job, by any means. */
bool placement_find(struct pass *pass, const struct job *job);

/* The same, and failing that a promise if it is due one. True only if it was placed. */
bool placement_try(struct pass *pass, const struct job *job);

/* The same for one job's options in this pool, in order of preference. It may change the list. */
bool placement_try_any(struct pass *pass, const struct job **options, size_t count);

#endif
