/* One run: a new cluster, some seconds of work under faults, calm until all is done, a verdict. */
#ifndef ALLOT_DST_SCHEDULE_H
#define ALLOT_DST_SCHEDULE_H

#include "tests/dst/world.h"

/* Overwrites the world, and leaves only its counts, time and fingerprint. An anomaly aborts. */
void schedule_run(struct world *world, uint64_t seed, bool is_traced);

#endif
