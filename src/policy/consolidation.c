#include "policy/consolidation.h"

#include <string.h>

#include "base/hash.h"
#include "policy/gaps.h"
#include "policy/search.h"

#define DISPLACEABLE_AFTER_MS (10 * MINUTE_MS)

enum { HOPELESS_CHAINS = 128 };

/* Terms for which this pass has searched in vain. Who is asking makes no difference. */
struct hopeless {
    struct terms terms;
    struct hopeless *next;
};

static int ground_by_size(struct pass *pass, const struct job *job, const struct room *room,
                          const struct job *victim)
{
    (void)room;
    if (terms_rate(&victim->terms) >= terms_rate(&job->terms) || victim->no_resume ||
        victim->terms.booking)
        return NO_GROUND;
    int64_t displaceable_ms = victim->attempt->launch_ms + DISPLACEABLE_AFTER_MS;
    if (displaceable_ms <= pass->now_ms)
        return GROUND_CONSOLIDATION;
    pass_wake_at(pass, displaceable_ms);
    return NO_GROUND;
}

/* Puts a displaced job in the tightest gap that takes it, of those counted by size in `gaps`. */
static bool refill(int64_t *gaps, int64_t largest, const struct terms *terms)
{
    int64_t gpus = divide_up(terms_rate(terms), WHOLE_GPU);
    for (int64_t size = gpus; size <= largest && terms->nodes == 1 && !terms->constraint; size++) {
        if (!gaps[size])
            continue;
        gaps[size]--;
        gaps[size - gpus]++;
        return true;
    }
    return false;
}

/* The same for a fraction, which tries the shared GPUs, counted in `parts`, before a whole one. */
static bool refill_part(int64_t *parts, int64_t *gaps, int64_t largest, const struct terms *terms)
{
    int64_t size = terms->milli_gpus;
    while (size < WHOLE_GPU && !parts[size])
        size++;
    if (size < WHOLE_GPU)
        parts[size]--;
    else if (!refill(gaps, largest, terms))
        return false;
    parts[size - terms->milli_gpus]++;
    return true;
}

/* How many more GPUs would be busy, in thousandths, once the victims had refilled what gaps they
 * could. */
static int64_t gain_of(struct pass *pass, const struct job *job, const struct site *site)
{
    const struct rooms *rooms = &pass->rooms;
    int64_t *gaps = arena_copy(pass->arena, rooms->offering[REACH_FREE],
                               (size_t)(rooms->largest + 1) * sizeof *gaps);
    int64_t gain = terms_rate(&job->terms);
    /* Only a pool that has shared GPUs has fractions to move. */
    int64_t *parts = rooms->gaps
                         ? arena_copy(pass->arena, rooms->gaps->counts, sizeof rooms->gaps->counts)
                         : NULL;
    for (int64_t rank = 0; rank < job->terms.nodes; rank++)
        gaps[room_offer(site->rooms[rank], REACH_FREE) / WHOLE_GPU]--;
    for (size_t i = 0; i < site->n_victims; i++) {
        const struct job *victim = job_table_get(&pass->state->jobs, site->victims[i].job);
        if (!(parts && victim->attempt->members->shared
                  ? refill_part(parts, gaps, rooms->largest, &victim->terms)
                  : refill(gaps, rooms->largest, &victim->terms)))
            gain -= terms_rate(&victim->terms);
    }
    return gain;
}

/* Each stop must buy a GPU. With no stop at all, a large job claims room that is about to come
 * free. */
static bool is_worthwhile(struct pass *pass, const struct job *job, const struct site *site)
{
    if (!site->n_victims)
        return site->room_by_ms > pass->now_ms &&
               terms_rate(&job->terms) >= pass->rooms.largest * WHOLE_GPU;
    return gain_of(pass, job, site) >= WHOLE_GPU * (int64_t)site->n_victims;
}

static size_t chain_of(const struct terms *terms)
{
    return hash_bytes(terms, sizeof *terms, 0) % HOPELESS_CHAINS;
}

bool consolidation_is_hopeless(const struct pass *pass, const struct job *job)
{
    struct terms terms = job->terms;
    terms.priority = 0;
    const struct hopeless *tried = pass->hopeless ? pass->hopeless[chain_of(&terms)] : NULL;
    while (tried && memcmp(&tried->terms, &terms, sizeof terms) != 0)
        tried = tried->next;
    /* A fraction's own gain is less than the GPU that each stop must buy. */
    return tried || is_fraction(terms.milli_gpus);
}

bool consolidate(struct pass *pass, const struct job *job)
{
    if (consolidation_is_hopeless(pass, job))
        return false;
    struct site *site = search_site(pass, job, REACH_UNALLOCATED, ground_by_size);
    if (site && is_worthwhile(pass, job, site)) {
        pass_place(pass, job, site);
        return true;
    }
    if (site)
        search_abandon(pass, site);
    struct hopeless *tried = ARENA_NEW(pass->arena, struct hopeless, 1);
    tried->terms = job->terms;
    tried->terms.priority = 0;
    if (!pass->hopeless)
        pass->hopeless = ARENA_NEW(pass->arena, struct hopeless *, HOPELESS_CHAINS);
    struct hopeless **chain = &pass->hopeless[chain_of(&tried->terms)];
    tried->next = *chain;
    *chain = tried;
    return false;
}
