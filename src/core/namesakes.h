/* The live jobs by user and name, so that --singleton reads only those that it waits for. */
#ifndef ALLOT_CORE_NAMESAKES_H
#define ALLOT_CORE_NAMESAKES_H

#include "core/state.h"

/* Begins to fetch the memory that adding the job will read, to hide that wait behind other work. */
void namesakes_expect(const struct state *state, const struct job *job);

/* A job must be out while its name changes. */
void namesakes_add(struct state *state, struct job *job);
void namesakes_remove(struct state *state, struct job *job);

/* One of the live jobs with the record's user and name, or NULL. `next_namesake` leads to the
 * others, in an order that differs between replicas. */
const struct job *namesakes_find(const struct state *state, const struct job *record,
                                 size_t *count);

/* Forgets every job. */
void namesakes_close(struct state *state);

#endif
