/* Limits on what a subtree of budgets holds at any moment. A job counts from when it is promised
 * nodes or has its room pinned until its last process has gone, so keeping a promise passes none.
 */
#ifndef ALLOT_CORE_LIMIT_H
#define ALLOT_CORE_LIMIT_H

#include "core/admission.h"

/* One limit of one budget. */
struct limit {
    const struct budget *budget;
    int64_t pool; /* Or EVERY_POOL. */
    int64_t rate;
};

enum { LIMITS_ON_PATH_MAX = 2 * BUDGET_DEPTH_MAX };

/* Whether a limit for that pool, which may be EVERY_POOL, binds in this one. */
bool limit_applies(int64_t limited, const struct pool *pool);

/* Those that bind a job of this budget in this pool, the deepest first. Returns how many. */
size_t limits_over(const struct state *state, int64_t budget, const struct pool *pool,
                   struct limit limits[LIMITS_ON_PATH_MAX]);

/* The tighter of a budget's own limits that apply in the pool, or -1. */
int64_t limit_in_pool(const struct budget *budget, const struct pool *pool);

struct limit_use {
    int64_t staying, leaving, promised;
};

/* What counts against a limit of this budget for this pool, which may be EVERY_POOL. */
struct limit_use limit_use(const struct state *state, const struct budget *budget, int64_t pool);

static inline int64_t limit_use_total(struct limit_use use)
{
    return use.staying + use.leaving + use.promised;
}

/* A booking's part of a limit is lent only to work that can be stopped at once. This finds one
 * that the job would leave too little of the limit, were its room free at `room_by_ms`
 * and `more_firm` protected as well; or NULL. */
const struct booking *limit_booking_in_way(const struct state *state, struct limit limit,
                                           const struct job *job, int64_t room_by_ms,
                                           int64_t more_firm);

/* As in "nlp has a limit of 8 GPUs in the pool h100". */
const char *limit_describe(const struct state *state, struct limit limit, struct arena *arena);

/* Refuses a job that is larger than a limit, and so could never start. */
bool limits_check_size(const struct state *state, int64_t budget, const struct pool *pool,
                       int64_t rate, struct error *error);

admission_rule limits_admit;

/* The limit that the running job may be stopped for, since its budget is over it, or since
 * `waiter`, if not NULL, is under it too. False if there is none. */
bool limit_to_stop_for(const struct state *state, const struct job *job, const struct job *waiter,
                       struct limit *limit);

/* The job counts no longer, which may let others start in any pool. */
void limits_note_release(struct state *state, const struct job *job);

#endif
