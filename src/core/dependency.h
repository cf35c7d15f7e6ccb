/* Jobs that wait for others to start or end: by --after, or under an array's limit. A job can name
 * only older ones, so there are no cycles. */
#ifndef ALLOT_CORE_DEPENDENCY_H
#define ALLOT_CORE_DEPENDENCY_H

#include "base/error.h"
#include "core/state.h"

/* A job whose dependency can no longer be met. The reason lasts as long as the entry. */
struct doom {
    int64_t job;
    const char *reason;
};

struct doomed_jobs {
    VECTOR(struct doom) list;
};

bool dependencies_check(const struct submit *submit, struct error *error);

/* Gives the record those of the submission's that are not yet met. One that never can be is
 * refused. */
bool dependencies_find_unmet(const struct state *state, const struct submit *submit,
                             struct job *record, struct arena *arena, struct error *error);

/* Notes the job with those that it waits for. */
void dependencies_index(struct state *state, const struct job *job);

/* Queues those that waited only for its start. */
void dependencies_note_start(struct state *state, const struct job *started);

/* The job has ended: queues those that waited only for that, and adds to `doomed` those that it has
 * failed. */
void dependencies_resolve(struct state *state, const struct job *ended, struct doomed_jobs *doomed);

#endif
