/* Promises: nodes set aside for one waiting job from a stated time. A node is promised to one job
 * at most, and a promise lasts until the job is placed or ends, or one of its nodes stops taking
 * work. */
#ifndef ALLOT_CORE_PROMISE_H
#define ALLOT_CORE_PROMISE_H

#include "core/admission.h"
#include "core/apply.h"

#define PROMISE_AHEAD_MAX_MS DAY_MS

/* A promise's nodes are clear a moment past the due time, a tenth of the launch deadline, so that
 * the policy can wait for the last confirmation and clear them all in one decision. The whole of
 * that deadline comes after it. */
enum { PROMISE_MOMENTS_PER_LAUNCH = 10 };

static inline int64_t promise_start_ms(const struct state *state, int64_t due_ms)
{
    int64_t launch_ms = state->cluster.settings.launch_deadline_ms;
    return due_ms + launch_ms / PROMISE_MOMENTS_PER_LAUNCH + launch_ms;
}

static inline int64_t pledge_clear_by_ms(const struct pledge *pledge)
{
    return pledge->due_ms + (pledge->start_ms - pledge->due_ms) / (PROMISE_MOMENTS_PER_LAUNCH + 1);
}

/* Adds the job's promise to its pool and its nodes. */
void promise_index(struct state *state, struct job *job);
void promise_drop(struct state *state, struct job *job);

/* Whether a job that has its room by `room_by_ms` can be gone again by `due_ms`. */
bool promise_admits(const struct state *state, int64_t due_ms, const struct terms *terms,
                    int64_t room_by_ms);

/* Whether that is so of every promise that another job has of the nodes. */
admission_rule promises_admit;

bool promise_apply(struct call *call, const void *body);

#endif
