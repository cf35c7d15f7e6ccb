/* What the sieve has found to hold for whole subtrees. Whether a job is worth an offer depends on
 * its budget only through the rivals that it could outrank at each depth (policy/rivals.h). So an
 * outline that is ruled out for one user is out for all below the deepest budget where it has any.
 */
#ifndef ALLOT_POLICY_RULINGS_H
#define ALLOT_POLICY_RULINGS_H

#include "core/queue.h"
#include "policy/limits.h"
#include "policy/rivals.h"

/* All else that a ruling depends on. */
struct circumstances {
    size_t stamp;
    int64_t wake_ms;
    const struct account *owner;
    struct leeway leeway;
    bool is_due_promise, would_wake;
};

/* Zero at first. */
struct rulings {
    struct circumstances circumstances;
    struct ruling {
        const struct account *side;
        int64_t soon;           /* Of its rivals. */
        struct tags plain, any; /* The outline itself is out; and so is every form of it. */
    } by_depth[BUDGET_DEPTH_MAX + 1];
    int depth; /* Of the budget in hand. */
    int64_t protections[TAGS];
};

/* Takes a budget in hand. `rivals` is by depth. */
void rulings_turn_to(struct rulings *rulings, const struct circumstances *circumstances,
                     const struct account *budget, const struct rivals *const *rivals);

/* These three are for jobs that outrank none of their user's own. */
static inline bool rulings_cover_user(const struct rulings *rulings, const struct account *user)
{
    const struct ruling *ruling = &rulings->by_depth[rulings->depth];
    return tags_are_among(&user->summary.plain, &ruling->plain) &&
           tags_are_among(&user->summary.special, &ruling->any);
}

static inline bool rulings_cover_lane(const struct rulings *rulings, const struct lane *lane)
{
    const struct ruling *ruling = &rulings->by_depth[rulings->depth];
    return tags_have(lane_is_plain(lane) ? &ruling->plain : &ruling->any, lane->tag);
}

void rulings_add(struct rulings *rulings, const struct lane *lane, int64_t protection,
                 bool for_any_form);

#endif
