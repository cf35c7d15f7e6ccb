/* Whom to stop in one room, so that one member fits there. */
#ifndef ALLOT_POLICY_VICTIMS_H
#define ALLOT_POLICY_VICTIMS_H

#include "policy/rooms.h"

struct candidate {
    const struct member *member;
    int ground;
    double cost;

    /* The choice's own. */
    struct resources gives;
    bool for_all; /* It stands for every tenant of its shared GPU. */
    bool tried, chosen;
};

struct victims {
    size_t count;
    int64_t spare; /* The rate that would be left over; for a fraction, on its own GPU. */
};

/* Moves the victims to the front of the candidates, which have room for as many again. False if
 * they cannot make `need` fit. */
bool victims_choose(const struct room *room, struct resources need, struct candidate *candidates,
                    size_t count, struct victims *victims);

#endif
