/* Seeded pseudo-random numbers (SplitMix64), for runs that must replay exactly. Not for keys. */
#ifndef ALLOT_BASE_DICE_H
#define ALLOT_BASE_DICE_H

#include "base/common.h"

struct dice {
    uint64_t state; /* Starts as the seed. */
};

static inline uint64_t dice_roll(struct dice *dice)
{
    uint64_t bits = dice->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* From low to high, both included. */
static inline int64_t dice_between(struct dice *dice, int64_t low, int64_t high)
{
    return low + (int64_t)(dice_roll(dice) % (uint64_t)(high - low + 1));
}

static inline bool dice_chance(struct dice *dice, int percent)
{
    return dice_between(dice, 0, 99) < percent;
}

#endif
