/* Promises: nodes set aside for one waiting job from a stated time. A node is promised to one job
 * at most, and a promise lasts until the job is placed or ends, or one of its nodes stops taking
 * work. */
#ifndef ALLOT_CORE_PROMISE_H
#define ALLOT_CORE_PROMISE_H

#include "core/admission.h"
#include "core/apply.h"

#define PROMISE_AHEAD_MAX_MS DAY_MS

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
