/* The cheapest set of running jobs whose stop makes a whole job fit. Stopping any allocated job
 * costs more than stopping any number of unallocated ones; within a class, each job and each of its
 * GPUs adds to the cost. Exact covering is NP-hard, so this is a greedy choice with nothing in it
 * that could be spared. */
#ifndef ALLOT_POLICY_SEARCH_H
#define ALLOT_POLICY_SEARCH_H

#include "policy/grounds.h"

struct search_rules {
    enum reach reach; /* Below REACH_EXPOSED, no allocated job is considered. */
    ground_finder *ground;
    /* Optional: whether a room is worth having at the price of so many victims, with so many GPUs.
     */
    bool (*worthwhile)(struct pass *pass, const struct job *job, size_t victims,
                       int64_t milli_gpus);
};

/* Takes the victims from their rooms and returns the site, for pass_place; or NULL, with nothing
 * changed. */
struct site *search_site(struct pass *pass, const struct job *job,
                         const struct search_rules *rules);

/* How many rooms the search finds usable. It changes nothing. */
int64_t search_count_rooms(struct pass *pass, const struct job *job,
                           const struct search_rules *rules);

#endif
