/* What keeps a job out of a room that is large enough for it. Free placement, preemption, promises,
 * consolidation, forecasts and `why` all ask here. Each rule is a row in filters.c, and has a twin
 * in core/admission.c that holds the leader to it. */
#ifndef ALLOT_POLICY_FILTERS_H
#define ALLOT_POLICY_FILTERS_H

#include "policy/rooms.h"

#define FILTER_NEVER INT64_MAX

struct filter {
    const char *cause; /* For `why`: one word, from docs/policy.md. */

    /* Asked once a pass; a rule that the pool does not use costs nothing more. NULL for always. */
    bool (*in_use)(const struct state *state, const struct pool *pool);

    /* `room_by_ms` if the job may have the room from then on. If not, a later time from which this
     * rule expects to let it in, or FILTER_NEVER. A job that it keeps out from one time it
     * must keep out from any later, short of the time that it names. It must answer alike for jobs
     * of one outline (core/form.h) under the same guarantees, unless one has a promise.
     */
    int64_t (*opens_ms)(const struct rooms *rooms, const struct room *room, const struct job *job,
                        int64_t room_by_ms);

    /* Completes "is waiting for 8 GPUs on 1 node: ", given a room that it keeps the job out of. */
    void (*say)(struct buffer *text, const struct state *state, const struct room *room,
                const struct job *job);
};

/* Notes in the rooms which rules the pool uses. */
void filters_choose(struct rooms *rooms, const struct pool *pool);

/* The first rule that keeps out a job that would have its room by then, or NULL. */
static inline const struct filter *room_filter(const struct rooms *rooms, const struct room *room,
                                               const struct job *job, int64_t room_by_ms)
{
    for (const struct filter *const *filter = rooms->filters; *filter; filter++)
        if ((*filter)->opens_ms(rooms, room, job, room_by_ms) != room_by_ms)
            return *filter;
    return NULL;
}

static inline bool room_allows(const struct rooms *rooms, const struct room *room,
                               const struct job *job, int64_t room_by_ms)
{
    return !room_filter(rooms, room, job, room_by_ms);
}

/* The first rule that keeps the job out however long it waits, or NULL. */
const struct filter *room_barrier(const struct rooms *rooms, const struct room *room,
                                  const struct job *job);

/* When every rule is expected to let it in, from `room_by_ms` on; or FILTER_NEVER. */
int64_t room_opens_ms(const struct rooms *rooms, const struct room *room, const struct job *job,
                      int64_t room_by_ms);

#endif
