/* The history that a report needs and the ledger does not hold: each pool's GPUs, and each
 * budget's demand, weight and waits. It costs an entry one small record for each budget whose
 * demand it changed, however many jobs it submitted. */
#ifndef ALLOT_CORE_METER_H
#define ALLOT_CORE_METER_H

#include "core/tally.h"

/* The series of a RECORD_LEVEL_DAY. The first three are levels times milliseconds. A job is wanted
 * from when it may run until it ends, in thousandths of a GPU. */
enum level_series {
    WANTED_UNALLOCATED,
    WANTED_ALLOCATED,
    JOBS_WAITING,
    PREEMPTIONS,
    LEVELS = PREEMPTIONS,
    CAPACITY = 0, /* The only series of the root, which has no jobs of its own. */
};

/* The part of one budget's levels in one pool that is in no RECORD_LEVEL_DAY yet. */
struct meter {
    int64_t since_ms;
    int64_t *levels, *sums; /* From then on; and from the start of that quarter until then. */
    size_t n_levels, n_sums;
    int64_t weight, parent; /* As last recorded. */
};

/* A RECORD_WEIGHT. The weight counts loans. */
struct weighing {
    int64_t weight, parent;
};

/* Waits to the first start, of allocated jobs that became ready on one day. The chunk numbered 0 is
 * being filled, and says how many full ones come after it. */
struct wait_chunk {
    struct bytes packed;
    int64_t full;
};

struct wait_sample {
    int64_t quarter; /* Of the day. */
    int64_t wait_ms;
    bool debug; /* It fits one node, and asked for a debugging session's protection. */
};

extern const struct schema meter_schema, weighing_schema, wait_chunk_schema;

/* Takes the next sample off a chunk's bytes. */
bool wait_chunk_next(struct bytes *packed, struct wait_sample *sample);

/* Counts the job's demand in (sign 1) or out (-1). One in a booking has none: the booking has. */
void meter_count(struct state *state, const struct job *job, int64_t sign);
void meter_count_demand(struct state *state, struct account *account, bool allocated, int64_t rate);

/* Call when every member of an attempt has started. */
void meter_note_start(struct state *state, struct job *job);
void meter_note_preemption(struct state *state, const struct job *job);

/* For state_begin and state_commit. */
void meters_begin(struct state *state);
void meters_commit(struct state *state);

#endif
