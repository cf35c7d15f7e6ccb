/* Who goes next: down the tree by standing, then between users by their usage, then by one user's
 * own priorities. Unallocated work takes turns instead. */
#ifndef ALLOT_POLICY_ORDER_H
#define ALLOT_POLICY_ORDER_H

#include "policy/pass.h"

/* True if it placed the job. */
typedef bool order_offer(struct pass *pass, const struct job *job);

/* False if no offer to any of the user's jobs would change the plan: policy/sieve.h. */
typedef bool order_sift(struct pass *pass, const struct account *user);

/* Offers the waiting jobs of one class a place, in order, ranking again after each that gets one.
 * `sift` may be NULL. */
void order_serve(struct pass *pass, bool allocated, order_offer *offer, order_sift *sift);

/* Whether one sibling is served before another. */
bool order_account_before(const struct tally *a, const struct tally *b, bool allocated);

/* Whether one of a user's jobs is served before another of the same class. */
bool order_job_before(const struct job *a, const struct job *b);

#endif
