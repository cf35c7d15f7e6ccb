#include "policy/scoring.h"

#include <utlist.h>

#include "core/job.h"
#include "policy/domains.h"
#include "policy/filters.h"

enum { ROOMS_COMPARED_MAX = 32 };

int64_t room_anchor_ms(const struct rooms *rooms, const struct room *room)
{
    int64_t anchor_ms = 0;
    for (size_t i = 0; i < room->node->members.count; i++) {
        const struct job *job = room->node->members.items[i]->job;
        if (terms_allocated(&job->terms) && !job->attempt->outcome)
            anchor_ms += rooms->now_ms - job->submit_ms + job->terms.min_runtime_ms;
    }
    return anchor_ms;
}

static bool is_firmer(const struct rooms *rooms, const struct room *a, const struct room *b)
{
    return room_anchor_ms(rooms, a) > room_anchor_ms(rooms, b);
}

struct room **rooms_best_fit(struct rooms *rooms, const struct job *job)
{
    const struct terms *terms = &job->terms;
    if (rooms_offering(rooms, terms, REACH_FREE) < terms->nodes)
        return NULL;
    /* A choice among domains needs every room that fits. */
    bool gather = domains_matter(rooms, job);
    int64_t wanted = gather ? rooms_offering(rooms, terms, REACH_FREE) : terms->nodes;
    struct room **chosen = ARENA_NEW(rooms->arena, struct room *, wanted), *room;
    int64_t found = 0, compared = 0;
    for (int64_t gpus = member_units(terms); gpus <= rooms->largest; gpus++) {
        DL_FOREACH (rooms->by_free[gpus], room) {
            if (!resources_fit(terms_share(terms, room->node->capacity, 0), room->now) ||
                !room_allows(rooms, room, job, rooms->now_ms))
                continue;
            if (found < wanted)
                chosen[found++] = room;
            else if (terms->nodes > 1 || ++compared > ROOMS_COMPARED_MAX)
                return chosen;
            else if (is_firmer(rooms, room, chosen[0]))
                chosen[0] = room;
        }
    }
    if (gather)
        return domains_gather(rooms, job, chosen, (size_t)found) ? chosen : NULL;
    return found == terms->nodes ? chosen : NULL;
}
