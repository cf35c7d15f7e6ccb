#include "policy/placement.h"

#include "policy/consolidation.h"
#include "policy/grounds.h"
#include "policy/promises.h"
#include "policy/search.h"

bool placement_take_free(struct pass *pass, const struct job *job)
{
    struct site site = {.rooms = rooms_best_fit(&pass->rooms, job), .room_by_ms = pass->now_ms};
    if (site.rooms)
        pass_place(pass, job, &site);
    return site.rooms;
}

static bool preempt(struct pass *pass, const struct job *job, enum reach reach,
                    ground_finder *ground)
{
    struct site *site =
        search_site(pass, job, &(struct search_rules){.reach = reach, .ground = ground});
    if (site)
        pass_place(pass, job, site);
    return site;
}

bool placement_find(struct pass *pass, const struct job *job)
{
    if (placement_take_free(pass, job))
        return true;
    if (!terms_allocated(&job->terms))
        return consolidate(pass, job);
    if (preempt(pass, job, REACH_UNALLOCATED, ground_by_rank))
        return true;
    if (rooms_offering(&pass->rooms, &job->terms, REACH_EXPOSED) < job->terms.nodes)
        return false;
    return (grounds_by_rank_exist(pass, job) &&
            preempt(pass, job, REACH_EXPOSED, ground_by_rank)) ||
           (debug_lane_is_open(pass, job) &&
            preempt(pass, job, REACH_EXPOSED, ground_by_debug_lane));
}

bool placement_try(struct pass *pass, const struct job *job)
{
    if (placement_find(pass, job))
        return true;
    if (terms_allocated(&job->terms))
        promises_offer(pass, job);
    return false;
}
