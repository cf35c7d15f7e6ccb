/* Walks a set of rooms, and has the processor fetch the jobs of those that are coming. Each is five
 * pointers away, and in a large pool none of those is in its cache. */
#ifndef ALLOT_POLICY_FORESIGHT_H
#define ALLOT_POLICY_FORESIGHT_H

#include "policy/rooms.h"

enum { FORESIGHT_ROOMS = 16 };

struct foresight {
    const struct rooms *rooms;
    const uint64_t *set;
    struct room *coming[FORESIGHT_ROOMS]; /* A ring. */
    size_t taken, index;
};

void foresight_begin(struct foresight *foresight, const struct rooms *rooms, const uint64_t *set);

/* In order of index, and then NULL. */
struct room *foresight_next(struct foresight *foresight);

#endif
