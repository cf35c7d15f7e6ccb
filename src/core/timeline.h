/* Jobs in order of a time, and then of id: a heap from which any can be taken. */
#ifndef ALLOT_CORE_TIMELINE_H
#define ALLOT_CORE_TIMELINE_H

#include "core/model.h"

struct timeline_entry {
    int64_t at_ms;
    struct job *job;
};

/* Zero is empty. The first entry is the earliest, and entry i comes before 2i + 1 and 2i + 2. */
struct timeline {
    VECTOR(struct timeline_entry) entries;
};

/* A job is on one timeline at most. */
void timeline_add(struct timeline *timeline, struct job *job, int64_t at_ms);
void timeline_remove(struct job *job);

/* 0 if it is empty. */
static inline int64_t timeline_first_ms(const struct timeline *timeline)
{
    return timeline->entries.count ? timeline->entries.items[0].at_ms : 0;
}

#endif
