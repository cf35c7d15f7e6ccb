/* The budgets that a job outranks, and where their jobs that are past their protection run. With
 * these, a search for room need not look at the rest of the pool. */
#ifndef ALLOT_POLICY_RIVALS_H
#define ALLOT_POLICY_RIVALS_H

#include "policy/pass.h"

/* A sibling that has such jobs. A job's protection is its rate times its minimum runtime. */
struct rival {
    const struct account *account;
    /* The most protection with which a job outranks it: now, and before the plan wakes. */
    int64_t now, soon;
};

struct rivals {
    struct rival *items;
    size_t count;
    int64_t soon; /* The most of theirs, or 0. */

    size_t stamp; /* These two say what it is as of. */
    int64_t wake_ms;
};

/* Of a budget's account below the root. Those that it could not outrank at all are left out. */
const struct rivals *rivals_of(struct pass *pass, const struct account *side);

/* One member of such a job. */
struct foothold {
    struct room *room;
    struct resources share; /* A fraction counts as a whole GPU. */
};

struct footholds {
    struct foothold *items;
    size_t count;
    size_t stamp;
};

typedef void foothold_visitor(void *context, const struct footholds *footholds);

/* Visits, at least, the members of every allocated job that this one outranks. */
void rivals_visit(struct pass *pass, const struct job *job, foothold_visitor *visit, void *context);

/* Adds to a set of rooms those where it could stop any allocated job, on any ground but a guarantee
 * or a promise of its own. */
void rivals_mark_all(struct pass *pass, const struct job *job, uint64_t *set);

#endif
