/* What each ended attempt was charged. It outlives the job, so that it can always be refunded. As
 * it grows with the ledger, first attempts, which are most, are packed many to a record. */
#ifndef ALLOT_CORE_CHARGE_INDEX_H
#define ALLOT_CORE_CHARGE_INDEX_H

#include "core/state.h"

struct charge {
    int64_t pool, budget, user;
    int64_t rate, from_ms, to_ms;
    bool refunded;
    int64_t previous; /* The job's attempt that was charged before this one, or 0. */
};

extern const struct schema charge_schema;

/* Adds the charge, or replaces it. */
void charge_store(struct state *state, int64_t job, int64_t attempt, const struct charge *charge);
bool charge_load(struct state *state, int64_t job, int64_t attempt, struct charge *charge);

#endif
