#include "policy/placement.h"

#include <string.h>

#include "policy/debug_lane.h"
#include "policy/domains.h"
#include "policy/promises.h"
#include "policy/scoring.h"
#include "policy/search.h"
#include "policy/sieve.h"

/* One of a user's jobs for which this pass has found nobody to stop. */
struct blocked {
    const struct job *job;
    struct blocked *next;
};

bool placement_take_free(struct pass *pass, const struct job *job)
{
    struct site site = {.rooms = rooms_best_fit(&pass->rooms, job), .room_by_ms = pass->now_ms};
    if (!site.rooms)
        return false;
    /* A choice among domains looks at every room that fits, a few times over. */
    if (domains_matter(&pass->rooms, job))
        pass->effort += 2 * EFFORT_GLANCE * rooms_offering(&pass->rooms, &job->terms, REACH_FREE);
    pass_place(pass, job, &site);
    return true;
}

bool placement_preempt(struct pass *pass, const struct job *job, enum reach reach,
                       ground_finder *ground)
{
    struct site *site = search_site(pass, job, reach, ground);
    if (site)
        pass_place(pass, job, site);
    return site;
}

/* Whether, of two jobs of one user, the first has no chance that the second lacks. Whatever is not
 * compared by size must be the same. */
static bool asks_more(const struct job *job, const struct job *other)
{
    const struct terms *a = &job->terms, *b = &other->terms;
    struct terms rest = *a;
    rest.milli_gpus = b->milli_gpus;
    rest.nodes = b->nodes;
    rest.min_runtime_ms = b->min_runtime_ms;
    rest.grace_ms = b->grace_ms;
    rest.priority = b->priority;
    return !job->pledge && a->nodes >= b->nodes &&
           a->milli_gpus * b->nodes >= b->milli_gpus * a->nodes &&
           a->min_runtime_ms >= b->min_runtime_ms && a->grace_ms >= b->grace_ms &&
           a->priority <= b->priority && debug_lane_fits(job) <= debug_lane_fits(other) &&
           memcmp(&rest, b, sizeof rest) == 0;
}

static bool may_preempt_allocated(struct pass *pass, const struct job *job)
{
    if (rooms_offering(&pass->rooms, &job->terms, REACH_EXPOSED) < job->terms.nodes)
        return false;
    const struct blocked *blocked = pass_tally(pass, job->account)->blocked;
    while (blocked && !asks_more(job, blocked->job))
        blocked = blocked->next;
    return !blocked;
}

static void block(struct pass *pass, const struct job *job)
{
    struct tally *user = pass_tally(pass, job->account);
    struct blocked *blocked = ARENA_NEW(pass->arena, struct blocked, 1);
    *blocked = (struct blocked){job, user->blocked};
    user->blocked = blocked;
}

static bool preempt_allocated(struct pass *pass, const struct job *job)
{
    if (!may_preempt_allocated(pass, job))
        return false;
    if ((grounds_by_rank_exist(pass, job) &&
         placement_preempt(pass, job, REACH_EXPOSED, ground_by_rank)) ||
        (debug_lane_is_open(pass, job) &&
         placement_preempt(pass, job, REACH_EXPOSED, ground_by_debug_lane)))
        return true;
    block(pass, job);
    return false;
}

static bool preempt_unallocated(struct pass *pass, const struct job *job)
{
    return placement_preempt(pass, job, REACH_UNALLOCATED, ground_by_rank);
}

/* Each means in turn, for all of the job's options. */
static bool find_any(struct pass *pass, const struct job *const *options, size_t count)
{
    static bool (*const means[])(struct pass *, const struct job *) = {
        placement_take_free, preempt_unallocated, preempt_allocated};
    for (size_t i = 0; i < COUNT_OF(means); i++)
        for (size_t j = 0; j < count; j++)
            if (means[i](pass, options[j]))
                return true;
    return false;
}

/* The same for one, without the searches that the sieve knows will fail. */
static bool find_sifted(struct pass *pass, const struct job *job)
{
    enum reach least = sieve_least_reach(pass, job);
    if (least == REACH_FREE && (placement_take_free(pass, job) || preempt_unallocated(pass, job)))
        return true;
    bool may_preempt = may_preempt_allocated(pass, job);
    if (least == REACH_COUNT && may_preempt) {
        /* For when standings could next give it grounds. */
        grounds_by_rank_exist(pass, job);
        block(pass, job);
    } else if (least != REACH_COUNT) {
        if (preempt_allocated(pass, job))
            return true;
        sieve_note_failure(pass, job, may_preempt ? REACH_EXPOSED : REACH_UNALLOCATED);
    }
    return false;
}

bool placement_find(struct pass *pass, const struct job *job)
{
    return find_any(pass, &job, 1);
}

bool placement_try_any(struct pass *pass, const struct job **options, size_t count)
{
    size_t open = 0;
    for (size_t i = 0; i < count; i++)
        if (!debug_lane_keeps_from(pass, options[i]))
            options[open++] = options[i];
    if (open == 1 ? find_sifted(pass, options[0]) : find_any(pass, options, open))
        return true;
    if (open)
        promises_offer(pass, promises_soonest(pass, options, open));
    return false;
}

bool placement_try(struct pass *pass, const struct job *job)
{
    return placement_try_any(pass, &job, 1);
}
