/* What has happened in each pool since it was made. Being in the state, these never go back, and
 * are the same on every replica. */
#ifndef ALLOT_CORE_TOTALS_H
#define ALLOT_CORE_TOTALS_H

#include "core/state.h"

enum { WAIT_CLASSES = 10 };

/* The longest wait of each class but the last, which has no bound. Stored counts depend on them. */
extern const int64_t wait_class_ms[WAIT_CLASSES - 1];

/* A RECORD_TOTALS. Its waits are those of a wait_chunk: core/meter.h. */
struct totals {
    int64_t preemptions;
    int64_t waited_ms;
    int64_t *waits; /* How many of each class. */
    size_t n_waits;
};

/* It has WAIT_CLASSES counts. */
struct totals totals_read(const struct state *state, int64_t pool, struct arena *arena);

void totals_add_wait(struct state *state, int64_t pool, int64_t wait_ms);
void totals_add_preemption(struct state *state, int64_t pool);

#endif
