#include "policy/consolidation.h"

#include <string.h>

#include "policy/search.h"

#define DISPLACEABLE_AFTER_MS (10 * MINUTE_MS)

/* Terms for which this pass has searched in vain. Who is asking makes no difference. */
struct hopeless {
    struct terms terms;
    struct hopeless *next;
};

static int ground_by_size(struct pass *pass, const struct job *job, const struct room *room,
                          const struct job *victim)
{
    (void)room;
    if (victim->terms.milli_gpus >= job->terms.milli_gpus || victim->no_resume)
        return NO_GROUND;
    int64_t displaceable_ms = victim->attempt->launch_ms + DISPLACEABLE_AFTER_MS;
    if (displaceable_ms <= pass->now_ms)
        return GROUND_CONSOLIDATION;
    pass_wake_at(pass, displaceable_ms);
    return NO_GROUND;
}

static bool gains_enough(struct pass *pass, const struct job *job, size_t victims,
                         int64_t milli_gpus)
{
    (void)pass;
    (void)victims;
    return milli_gpus < job->terms.milli_gpus / job->terms.nodes;
}

bool consolidate(struct pass *pass, const struct job *job)
{
    static const struct search_rules rules = {REACH_UNALLOCATED, ground_by_size, gains_enough};
    struct terms terms = job->terms;
    terms.priority = 0;
    for (const struct hopeless *tried = pass->hopeless; tried; tried = tried->next)
        if (memcmp(&tried->terms, &terms, sizeof terms) == 0)
            return false;
    struct site *site = search_site(pass, job, &rules);
    if (site) {
        pass_place(pass, job, site);
        return true;
    }
    struct hopeless *tried = ARENA_NEW(pass->arena, struct hopeless, 1);
    *tried = (struct hopeless){terms, pass->hopeless};
    pass->hopeless = tried;
    return false;
}
