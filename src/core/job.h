/* The life of a job. */
#ifndef ALLOT_CORE_JOB_H
#define ALLOT_CORE_JOB_H

#include "core/state.h"

/* Adds a copy of the stored members, with its attempt and its promise, to every index. */
struct job *job_insert(struct state *state, const struct job *record);
void jobs_close(struct state *state);

/* Counts the job in (1) or out (-1) of its budgets, and finds its account. */
void job_count(struct state *state, struct job *job, int64_t change);

/* Puts the job in its queue, unless it is there, has an attempt or is parked. */
void job_enqueue(struct state *state, struct job *job);

/* Takes it out, and gives up any room that is pinned or promised for it. */
void job_dequeue(struct state *state, struct job *job);

void job_touch(struct state *state, struct job *job);

/* Moves to a state that may follow the present one. */
void job_move(struct state *state, struct job *job, enum job_state next);

/* Moves a job with no launched attempt to a final state and into the archive, and frees it. Jobs
 * that waited for it are queued, or ended and freed too. */
void job_end(struct state *state, struct job *job, enum job_state final, const char *reason);

/* What one member takes of a node with this capacity. Rank 0 takes the most. */
struct resources terms_share(const struct terms *terms, struct resources capacity, int64_t rank);

#endif
