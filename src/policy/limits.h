/* Limits: core/limit.h. A job that would pass one waits. An allocated one has those stopped, under
 * the same limit, that it could have preempted for their GPUs. */
#ifndef ALLOT_POLICY_LIMITS_H
#define ALLOT_POLICY_LIMITS_H

#include "policy/gates.h"

extern const struct gate limit_gate;

/* What a user's limits leave for a new job: rates, which are INT64_MAX if there is no limit. */
struct leeway {
    int64_t now, soon;              /* The second is once the jobs that are stopping have gone. */
    const struct account *tightest; /* The budget's that leaves only that, or NULL. */
    bool awaits_bookings;           /* The gate may also wait for a booking in another pool. */
};

static inline bool leeways_equal(struct leeway a, struct leeway b)
{
    return a.now == b.now && a.soon == b.soon && a.tightest == b.tightest;
}

struct leeway limits_leeway(struct pass *pass, const struct account *user);

/* Stops jobs of budgets that are over a limit, as far as the contract lets it. */
void limits_enforce(struct pass *pass);

/* Plans that were made from one state may each have used the same part of a limit on all pools. So
 * a plan stops short of the first decision under such a limit that an earlier one has touched.
 * `touched` is by budget id: the pool that has, or 0. */
void limits_cut_plan(const struct state *state, struct plan *plan, int64_t pool, int64_t *touched,
                     int64_t now_ms);

/* Whether the job, given its room by then, leaves bookings their part of every limit over it. */
bool limits_spare_bookings(struct pass *pass, const struct job *job, int64_t room_by_ms);

#endif
