/* Guarantees. What a budget is guaranteed, less what its firm and its promised jobs take, is
 * *idle*. What could be had within a grace, on steady nodes that are promised to nobody, is
 * *loose*. No job is given protection that would leave less loose than is idle. */
#ifndef ALLOT_CORE_GUARANTEE_H
#define ALLOT_CORE_GUARANTEE_H

#include "core/admission.h"

/* Finds what is idle in a pool. */
struct idle_walk {
    const struct pool *pool;
    const struct job *newcomer; /* Counted as firm, unless it is NULL. */
    /* These are optional. The first adds to what is firm. The second is told of each guarantee's
     * own idle part, which leaves out those of the guarantees below it. */
    int64_t (*more_firm)(void *context, const struct account *account);
    void (*visit)(void *context, const struct account *account, int64_t idle);
    void *context;
};

int64_t guarantees_idle(const struct idle_walk *walk);

static inline bool pool_has_guarantees(const struct pool *pool)
{
    return pool->root->guaranteed_below;
}

/* What a fraction lacks of a whole GPU, or 0. */
static inline int64_t terms_rounding(const struct terms *terms)
{
    return is_fraction(terms->milli_gpus) ? WHOLE_GPU - terms->milli_gpus : 0;
}

/* The rate of the account's firm and promised jobs. */
int64_t guarantee_firm(const struct pool *pool, const struct account *account);

bool account_is_within(const struct account *account, const struct account *ancestor);

/* The longest that a new job may hold its room. A node is of no use to an owner for this long
 * before it is booked, and it takes as long again to have others loose in its place. */
int64_t guarantee_reach_ms(const struct state *state);

/* Whether the node can help to keep a guarantee until then, if it takes work and is promised to
 * nobody. */
bool node_backs_guarantees(const struct node *node, int64_t until_ms);

/* The rate of unallocated jobs that wait for their room there. They can be stopped once they have
 * it. */
int64_t node_pinned_unallocated(const struct node *node);

/* What is loose in the pool, in whole GPUs or cores. It stops counting at `enough`. */
int64_t guarantees_loose(const struct state *state, const struct pool *pool, int64_t enough);

/* Marks, by index in the pool, the loosest nodes that hold what is idle now. None of them may be
 * booked from less than twice guarantee_reach_ms ahead. */
void guarantees_mark_kept(const struct state *state, const struct pool *pool, bool *kept);

/* The rule itself. A job that takes no more than its own guarantees give up is never the cause of a
 * shortage, so owners are served as they come while nodes are missing. */
static inline bool guarantees_survive(int64_t loose, int64_t taken, int64_t idle_before,
                                      int64_t idle_after)
{
    return loose - taken >= idle_after || taken <= idle_before - idle_after;
}

admission_rule guarantees_admit;

#endif
