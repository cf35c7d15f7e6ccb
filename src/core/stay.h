/* Each node's past: one record for every member of an attempt that started there and has ended.
 * A node's records sort latest end first, and expire with their jobs. */
#ifndef ALLOT_CORE_STAY_H
#define ALLOT_CORE_STAY_H

#include "core/state.h"

/* It repeats what the attempt says of this member, so that a reader need not decode a gang. */
struct stay {
    int64_t job, attempt;
    int64_t budget; /* That paid; the job's may change later. */
    bool allocated;
    int64_t start_ms, protected_until_ms, end_ms;
    int64_t outcome;
    int64_t rate; /* As in core/rate.h. */
    int64_t *devices;
    size_t n_devices;
};

extern const struct schema stay_schema;

/* Of one member of the job's present attempt. Its devices are borrowed. */
struct stay stay_of(const struct job *job, const struct member *member);

/* Call when the job's present attempt has ended. */
void stays_add(struct state *state, const struct job *job);
void stays_remove(struct state *state, int64_t job, const struct attempt *attempt);

/* Whether each member of an attempt that has ended has its record. */
bool stays_are_kept(const struct state *state, int64_t job, const struct attempt *attempt,
                    struct arena *arena);

#endif
