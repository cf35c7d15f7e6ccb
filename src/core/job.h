/* The life of a job. */
#ifndef ALLOT_CORE_JOB_H
#define ALLOT_CORE_JOB_H

#include "core/state.h"

/* Adds a copy of the stored members, with its attempt and its promise, to every index. */
struct job *job_insert(struct state *state, const struct job *record);
void jobs_close(struct state *state);

void job_touch(struct state *state, struct job *job);

/* Moves to a state that may follow the present one. */
void job_move(struct state *state, struct job *job, enum job_state next);

/* Moves a job with no attempt to a final state and into the archive, and frees it. */
void job_end(struct state *state, struct job *job, enum job_state final, const char *reason);

/* What one member takes of a node with this capacity. Rank 0 takes the most. */
struct resources terms_share(const struct terms *terms, struct resources capacity, int64_t rank);

#endif
