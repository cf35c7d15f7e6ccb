/* The index of waiting jobs, by user and terms, so that a pass never walks the jobs themselves. */
#ifndef ALLOT_CORE_QUEUE_H
#define ALLOT_CORE_QUEUE_H

#include "core/state.h"

/* Enough of a queue to pass it by, without a look at it. */
struct lane {
    struct queue *queue;
    /* The numbers of its form and of that one's outline; 0 if it has several options in the pool.
     */
    uint32_t form, outline;
    int32_t priority;
    uint8_t tag; /* The outline's. */
};

static inline bool lane_is_plain(const struct lane *lane)
{
    return lane->form == lane->outline;
}

void queue_add(struct state *state, struct job *job);
void queue_remove(struct state *state, struct job *job);

/* Gives a job the proxies of core/options.h that it should have now, and no others. */
void queue_match_proxies(struct state *state, struct job *job);

void queues_close(struct state *state);

#endif
