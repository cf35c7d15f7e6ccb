/* The checks at the end of a schedule: the cluster's records against what the clients were told and
 * what the nodes did. */
#ifndef ALLOT_DST_VERDICT_H
#define ALLOT_DST_VERDICT_H

#include "tests/dst/world.h"

/* Every job has ended, and every replica has caught up. */
void verdict_check(struct world *world);

#endif
