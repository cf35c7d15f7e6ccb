#include "policy/scoring.h"

#include <utlist.h>

#include "core/job.h"
#include "policy/domains.h"
#include "policy/filters.h"
#include "policy/gaps.h"

enum { ROOMS_COMPARED_MAX = 32 };

static bool takes_now(const struct rooms *rooms, const struct room *room, const struct job *job)
{
    return room_fits_now(room, terms_share(&job->terms, room->node->capacity, 0)) &&
           room_allows(rooms, room, job, rooms->now_ms);
}

/* The size to try at each step from `least` to `most`, in the order that the job prefers. */
static int64_t size_at(bool spreads, int64_t least, int64_t most, int64_t step)
{
    return spreads ? most - step : least + step;
}

static bool choose_gap(const struct rooms *rooms, const struct job *job, struct room **chosen)
{
    int64_t least = job->terms.milli_gpus, most = WHOLE_GPU - 1;
    bool spreads = job_spreads(rooms, job);
    if (!is_fraction(least) || !rooms->idle_in_gaps)
        return false;
    for (int64_t step = 0; step <= most - least; step++) {
        const struct gap *gap;
        DL_FOREACH (rooms->gaps->by_size[size_at(spreads, least, most, step)], gap) {
            if (takes_now(rooms, gap->room, job)) {
                *chosen = gap->room;
                return true;
            }
        }
    }
    return false;
}

/* Returns how many it found, of those wanted. */
static int64_t choose_whole(const struct rooms *rooms, const struct job *job, struct room **chosen,
                            int64_t wanted)
{
    int64_t least = member_units(&job->terms), found = 0, compared = 0;
    bool spreads = job_spreads(rooms, job);
    for (int64_t step = 0; step <= rooms->largest - least; step++) {
        struct room *room;
        DL_FOREACH (rooms->by_free[size_at(spreads, least, rooms->largest, step)], room) {
            if (!takes_now(rooms, room, job))
                continue;
            if (found < wanted)
                chosen[found++] = room;
            else if (job->terms.nodes > 1 || spreads || ++compared > ROOMS_COMPARED_MAX)
                return found;
            else if (room->anchor_ms > chosen[0]->anchor_ms)
                chosen[0] = room;
        }
    }
    return found;
}

struct room **rooms_best_fit(struct rooms *rooms, const struct job *job)
{
    int64_t nodes = job->terms.nodes, offering = rooms_offering(rooms, &job->terms, REACH_FREE);
    if (offering < nodes)
        return NULL;
    /* A choice among domains needs every room that fits. */
    bool gather = domains_matter(rooms, job), spreads = job_spreads(rooms, job);
    struct room **chosen = ARENA_NEW(rooms->arena, struct room *, gather ? offering : nodes);
    if (!spreads && choose_gap(rooms, job, chosen))
        return chosen;
    int64_t found = choose_whole(rooms, job, chosen, gather ? offering : nodes);
    if (gather)
        return domains_gather(rooms, job, chosen, (size_t)found) ? chosen : NULL;
    return found == nodes || (spreads && choose_gap(rooms, job, chosen)) ? chosen : NULL;
}
