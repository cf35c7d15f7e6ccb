/* Chooses the faults. Each schedule allows only some kinds, since a fault that is always there
 * hides the bugs that need its absence. */
#ifndef ALLOT_DST_NEMESIS_H
#define ALLOT_DST_NEMESIS_H

#include "tests/dst/world.h"

struct nemesis {
    uint64_t allowed; /* A bit for each kind. */
    int64_t gap_ms_max, length_ms_max;
    int64_t sync_ms[HOSTS_MAX]; /* Of each disk, when it has no fault. */
    int64_t due_ms;

    /* Raft's subtlest bugs need one leader after another to fail in its first moments. */
    int64_t ambush_percent;
    int64_t elections_seen;
    int64_t ambush_ms,
        ambush_after_index;      /* It is sprung at the first of these; 0 if none is laid. */
    VECTOR(struct fault) faults; /* In force. */
};

void nemesis_init(struct nemesis *nemesis, struct world *world);
void nemesis_step(struct nemesis *nemesis, struct world *world);

/* Ends every fault but the wrong clocks, and frees the nemesis. */
void nemesis_close(struct nemesis *nemesis, struct world *world);

#endif
