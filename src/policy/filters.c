#include "policy/filters.h"

#include "policy/bookings.h"
#include "policy/constraints.h"
#include "policy/gpu_memory.h"
#include "policy/keep.h"
#include "policy/promises.h"
#include "policy/spot.h"

static const struct filter *const filters[] = {
    &constraint_filter, &spot_filter,       &promise_filter,
    &booking_filter,    &gpu_memory_filter, &guarantee_filter,
};

void filters_choose(struct rooms *rooms, const struct pool *pool)
{
    const struct filter **next = rooms->filters =
        ARENA_NEW(rooms->arena, const struct filter *, COUNT_OF(filters) + 1);
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        if (!filters[i]->in_use || filters[i]->in_use(rooms->state, pool))
            *next++ = filters[i];
}

const struct filter *room_barrier(const struct rooms *rooms, const struct room *room,
                                  const struct job *job)
{
    for (const struct filter *const *filter = rooms->filters; *filter; filter++)
        if ((*filter)->opens_ms(rooms, room, job, rooms->now_ms) == FILTER_NEVER)
            return *filter;
    return NULL;
}

int64_t room_opens_ms(const struct rooms *rooms, const struct room *room, const struct job *job,
                      int64_t room_by_ms)
{
    /* Waiting for one rule may run the job into another, but each is passed only once. */
    for (size_t round = 0; round < COUNT_OF(filters) && room_by_ms != FILTER_NEVER; round++) {
        const struct filter *filter = room_filter(rooms, room, job, room_by_ms);
        if (!filter)
            break;
        room_by_ms = filter->opens_ms(rooms, room, job, room_by_ms);
    }
    return room_by_ms;
}
