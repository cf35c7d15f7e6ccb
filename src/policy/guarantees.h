/* Serves the owners of guarantees. An allocated job is *covered* if, with it, the allocated work
 * under one of its budgets is within that budget's guarantee. policy/keep.h sees that there is
 * room. */
#ifndef ALLOT_POLICY_GUARANTEES_H
#define ALLOT_POLICY_GUARANTEES_H

#include "policy/pass.h"

/* Places covered jobs, ahead of all others. True if it placed any, and the pass must then end,
 * since the queues still hold them. */
bool guarantees_serve(struct pass *pass);

/* One job, if it is covered. It may stop any job that is past its protection, outside that budget.
 */
bool guarantees_place(struct pass *pass, const struct job *job);

/* The deepest account, from this one up, that has a guarantee; or NULL. */
const struct account *guarantee_owner(const struct account *account);

/* The rate of the user's largest new job that would be covered, or 0. */
int64_t guarantees_most_covered(struct pass *pass, const struct account *user);

/* Whether the account's own guarantee shields all its allocated jobs from those outside it. */
bool guarantee_shields_all(struct pass *pass, const struct account *account);

/* Whether the victim is covered by a guarantee that the job is not under, so that neither standing
 * nor the debug lane is a ground to stop it. */
bool guarantee_shields(struct pass *pass, const struct job *job, const struct job *victim);

#endif
