/* The cheapest set of running jobs whose stop makes a whole job fit. Stopping any allocated job
 * costs more than stopping any number of unallocated ones; within a class, each job and each of its
 * GPUs adds to the cost. Exact covering is NP-hard, so this is a greedy choice with nothing in it
 * that could be spared. */
#ifndef ALLOT_POLICY_SEARCH_H
#define ALLOT_POLICY_SEARCH_H

#include "policy/grounds.h"

/* Takes the victims from their rooms and returns the site, for pass_place; or NULL, with nothing
 * changed. Below REACH_EXPOSED, no allocated job is considered. */
struct site *search_site(struct pass *pass, const struct job *job, enum reach reach,
                         ground_finder *ground);

/* Gives the victims of the last search their rooms back. */
void search_abandon(struct pass *pass, const struct site *site);

#endif
