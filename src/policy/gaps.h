/* The unused parts of a pool's shared GPUs, indexed by size in thousandths. A pool that has none
 * pays nothing for this. */
#ifndef ALLOT_POLICY_GAPS_H
#define ALLOT_POLICY_GAPS_H

#include "policy/rooms.h"

struct gap {
    struct room *room;
    struct gap *prev, *next;
};

enum { GAPS_IN_BAND = 25 };

struct gaps {
    struct gap *by_size[WHOLE_GPU]; /* Those that are free now. */
    int64_t counts[WHOLE_GPU];      /* How many that is. */
    /* How many open rooms could offer no whole GPU, and just that much of one. */
    int64_t offering[REACH_COUNT][WHOLE_GPU];
    int64_t bands[REACH_COUNT][WHOLE_GPU / GAPS_IN_BAND]; /* Sums of those. */
};

/* Gives the room its own copy of its node's shared GPUs. */
void gaps_open_room(struct rooms *rooms, struct room *room);

/* Counts an open room's gaps in (sign 1) or out (-1). */
void gaps_index(struct rooms *rooms, struct room *room, int64_t sign);

int64_t room_widest_gap(const struct room *room, enum reach reach);

/* How many open rooms could offer a fraction a gap, and no whole GPU. */
int64_t gaps_offering(const struct rooms *rooms, int64_t part, enum reach reach);

/* The size of the widest that is free now, or 0. */
int64_t gaps_widest(const struct rooms *rooms);

/* These change the GPUs of a room that is out of the indexes. The first puts a new fraction where
 * the core will; the second counts a tenant as leaving (sign 1), or as staying after all (-1). */
void gaps_admit(struct rooms *rooms, struct room *room, struct resources share);
void gaps_count_leaving(struct room *room, const struct member *member, int64_t sign);

#endif
