/* Ended jobs and attempts, which live only in the archive until they expire. */
#ifndef ALLOT_CORE_HISTORY_H
#define ALLOT_CORE_HISTORY_H

#include "base/error.h"
#include "core/state.h"

void history_add_job(struct state *state, const struct job *job);
void history_add_attempt(struct state *state, const struct job *job);

/* The live job, or the stored members of an ended one in the arena. */
const struct job *history_job(const struct state *state, int64_t id, struct arena *arena,
                              struct error *error);

/* Likewise for an attempt that has been launched; NULL if there is none of that number. */
const struct attempt *history_attempt(const struct state *state, const struct job *job,
                                      int64_t number, struct arena *arena);

/* When the oldest ended job expires, or 0 if there is none. */
int64_t history_next_expiry_ms(const struct state *state);

/* Removes up to `most` jobs that ended longer ago than the retention. */
void history_expire(struct state *state, int most);

#endif
