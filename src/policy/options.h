/* A job with several options, within one pool's pass. policy/round.h settles it between pools. */
#ifndef ALLOT_POLICY_OPTIONS_H
#define ALLOT_POLICY_OPTIONS_H

#include "policy/order.h"

/* Whether the pass must pass over a job in its queues, or its proxy: another pool has it in this
 * round, or it keeps to its promise. */
bool options_are_settled(const struct pass *pass, const struct job *job);

/* A plan's `ceded` must be sorted before it is asked. */
void plan_sort_ceded(struct plan *plan);
bool plan_has_ceded(const struct plan *plan, const struct job *job);

/* Fills `views` with the job under each of its options in the pool that the gates let by. */
size_t options_in_pool(struct pass *pass, const struct job *job, const struct job **views);

/* Offers a place to those. True if one was placed. */
bool options_offer(struct pass *pass, const struct job *job, order_offer *offer);

/* Notes what the decision that is about to be made does for a job, if it has options. */
void options_bid(struct pass *pass, const struct job *job, enum prospect prospect, int64_t due_ms);

/* How soon a placement lets its job start. */
enum prospect prospect_of(const struct pass *pass, const struct site *site);

bool bid_is_better(const struct bid *a, const struct bid *b);

#endif
