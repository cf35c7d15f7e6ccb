/* The last hour of each pool, sampled more finely than the tallies keep it. It lives only in
 * memory. The state stands still between entries, so samples are taken as entries are applied, with
 * no timer, and every replica that has applied the same entries has the same ones. */
#ifndef ALLOT_SERVER_PULSE_H
#define ALLOT_SERVER_PULSE_H

#include "core/state.h"

#define PULSE_STEP_MS (2 * SECOND_MS)

enum { PULSE_SAMPLES = 1800 };

/* The first three are rates, as in core/rate.h. */
struct pulse_sample {
    int64_t capacity, allocated, unallocated, waiting_jobs;
};

/* Zero has no samples. Sample N is of the moment N * PULSE_STEP_MS. */
struct pulse {
    VECTOR(struct pulse_sample *) rings; /* By pool id - 1. */
    int64_t first, next;
};

void pulse_close(struct pulse *pulse);

/* Call before applying an entry with this stamp. */
void pulse_advance(struct pulse *pulse, const struct state *state, int64_t time_ms);

/* The earliest sample that pulse_at can give. */
int64_t pulse_first(const struct pulse *pulse, const struct state *state);

/* One that has yet to be taken is of the present state. */
struct pulse_sample pulse_at(const struct pulse *pulse, const struct pool *pool, int64_t number);

#endif
