/* What kinds of allocated job a user has waiting, in few enough bytes that a pass can mostly rule
 * the user out without reading the lanes. It may claim more than there is, and never less. */
#ifndef ALLOT_CORE_LANE_SUMMARY_H
#define ALLOT_CORE_LANE_SUMMARY_H

#include "base/common.h"

/* The first outlines of allocated jobs (core/form.h) each have a tag. Tag 0 stands for the rest. */
enum { TAGS = 256, TAG_WORDS = TAGS / 64 };

struct tags {
    uint64_t words[TAG_WORDS];
};

static inline bool tags_have(const struct tags *tags, unsigned tag)
{
    return tags->words[tag / 64] >> tag % 64 & 1;
}

static inline void tags_add(struct tags *tags, unsigned tag)
{
    tags->words[tag / 64] |= UINT64_C(1) << tag % 64;
}

static inline void tags_remove(struct tags *tags, unsigned tag)
{
    tags->words[tag / 64] &= ~(UINT64_C(1) << tag % 64);
}

static inline bool tags_are_among(const struct tags *some, const struct tags *all)
{
    uint64_t others = 0;
    for (size_t i = 0; i < TAG_WORDS; i++)
        others |= some->words[i] & ~all->words[i];
    return !others;
}

struct lane_summary {
    struct tags plain, special; /* Of the lanes whose form is its own outline, and of the others. */
    int32_t priority;           /* The highest. */
    uint32_t departures;        /* Of lanes, since it was exact. */
};

#endif
