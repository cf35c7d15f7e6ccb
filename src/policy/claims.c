#include "policy/claims.h"

#include <stdlib.h>

#include "core/account.h"
#include "core/constraint.h"
#include "core/job.h"
#include "core/promise.h"
#include "core/standing.h"
#include "policy/domains.h"
#include "policy/grounds.h"
#include "policy/guarantees.h"
#include "policy/keep.h"

/* Rooms are weighed only as far ahead as it takes to find enough: first this far, and then so many
 * times further. */
enum { HORIZON_FIRST_MS = 90000, HORIZON_GROWTH = 3 };

/* What a room's holder (core/model.h) says of it, without a look at its jobs. */
struct tenancy {
    struct room *room;
    const struct account *top; /* The holder's, or NULL. */
    int64_t until_ms;
};

/* Standing is judged where the two paths part, so dividing a budget gains nothing. A job that has
 * run before may claim only from smaller jobs on a side that stands no lower: otherwise it would
 * take back at once what it was preempted from, and the two would swap places at the end of every
 * protection. */
static bool may_claim_from(struct pass *pass, const struct job *job, const struct job *occupant,
                           const bool *under_served)
{
    if (!terms_allocated(&occupant->terms) || occupant->attempt->outcome ||
        outranks(pass, job, occupant) != NO_GROUND)
        return true;
    if (guarantee_shields(pass, job, occupant))
        return false;
    const struct account *side = job->account->parent, *other = occupant->account->parent;
    accounts_part(&side, &other);
    if (!under_served[side->depth] || !job->attempts)
        return under_served[side->depth];
    if (side == other)
        return terms_rate(&occupant->terms) < terms_rate(&job->terms) &&
               occupant->terms.priority <= job->terms.priority;
    return terms_rate(&occupant->terms) < terms_rate(&job->terms) &&
           load_compare(pass_tally(pass, side)->load, side->weight, pass_tally(pass, other)->load,
                        other->weight) <= 0;
}

struct claim {
    struct room *room;
    int64_t empty_ms;
    int64_t allocated; /* Thousandths of a GPU that would have to give way. */
};

static bool weigh_claim(struct pass *pass, const struct job *job, const bool *under_served,
                        struct claim *claim)
{
    const struct room *room = claim->room;
    const struct node *node = room->node;
    if (!room->open || room->promised || (room->newly_allocated && !under_served[1]) ||
        !resources_fit(terms_share(&job->terms, node->capacity, 0), node->capacity))
        return false;
    pass->effort += EFFORT_ROOM;
    for (size_t i = 0; i < node->members.count; i++)
        if (!may_claim_from(pass, job, node->members.items[i]->job, under_served))
            return false;
    claim->empty_ms = room_empty_ms(&pass->rooms, room);
    claim->allocated = room_size(room) - room_offer(room, REACH_UNALLOCATED);
    /* A long-lived shell may keep its node for longer than a promise can look ahead. */
    return claim->empty_ms <= pass->now_ms + PROMISE_AHEAD_MAX_MS &&
           room_allows(&pass->rooms, room, job, claim->empty_ms);
}

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    if (a->empty_ms != b->empty_ms)
        return COMPARE(a->empty_ms, b->empty_ms);
    return a->allocated != b->allocated ? COMPARE(a->allocated, b->allocated)
                                        : COMPARE(a->room->node->id, b->room->node->id);
}

/* The places of the claims that can be had together soonest, and of those, in the fewest domains.
 */
static bool pick_claims(struct pass *pass, const struct job *job, const struct claim *claims,
                        size_t count, size_t *chosen)
{
    if (!domains_matter(&pass->rooms, job)) {
        for (int64_t rank = 0; rank < job->terms.nodes; rank++)
            chosen[rank] = (size_t)rank;
        return count >= (size_t)job->terms.nodes;
    }
    struct spot *spots = must_alloc(count * sizeof *spots);
    for (size_t i = 0; i < count; i++)
        spots[i] =
            (struct spot){claims[i].room, (double)claims[i].empty_ms, (double)claims[i].allocated};
    bool enough = domains_choose(&pass->rooms, job, spots, count, PRICE_HIGHEST, chosen);
    free(spots);
    return enough;
}

/* A gang has each of its rooms from when the slowest is empty, which some filter may not allow. */
static bool choose_claims(struct pass *pass, const struct job *job, struct claim *claims,
                          size_t count, struct site *site)
{
    size_t *chosen = ARENA_NEW(pass->arena, size_t, job->terms.nodes);
    while (pick_claims(pass, job, claims, count, chosen)) {
        bool allowed = true;
        for (int64_t rank = 0; rank < job->terms.nodes; rank++) {
            site->rooms[rank] = claims[chosen[rank]].room;
            site->room_by_ms = max_i64(site->room_by_ms, claims[chosen[rank]].empty_ms);
        }
        for (int64_t rank = 0; rank < job->terms.nodes; rank++)
            allowed &= room_allows(&pass->rooms, site->rooms[rank], job, site->room_by_ms);
        if (allowed)
            return true;
        size_t kept = 0;
        for (size_t i = 0; i < count; i++)
            if (claims[i].empty_ms > site->room_by_ms ||
                room_allows(&pass->rooms, claims[i].room, job, site->room_by_ms))
                claims[kept++] = claims[i];
        count = kept;
    }
    return false;
}

static const struct tenancy *tenancies_of(struct pass *pass)
{
    if (pass->tenancies)
        return pass->tenancies;
    pass->tenancies = ARENA_NEW(pass->arena, struct tenancy, pass->rooms.count);
    for (size_t i = 0; i < pass->rooms.count; i++) {
        struct room *room = &pass->rooms.all[i];
        pass->tenancies[i] = (struct tenancy){room, room->holder ? account_top(room->holder) : NULL,
                                              room->held_until_ms};
    }
    return pass->tenancies;
}

/* False if may_claim_from would refuse every job of the holder's. */
static bool might_claim_from(struct pass *pass, const struct job *job, const struct account *holder,
                             const bool *under_served)
{
    const struct account *side = job->account->parent, *other = holder->parent;
    return !accounts_part(&side, &other) || under_served[side->depth] ||
           !time_to_outrank_ms(pass, &job->terms, side, other, 0);
}

/* Fills `open` with the rooms whose holders do not rule them out, and returns how many. */
static size_t gather_tenancies(struct pass *pass, const struct job *job, const bool *under_served,
                               struct tenancy *open)
{
    const struct tenancy *all = tenancies_of(pass);
    const struct account *own = account_top(job->account), *root = own->parent;
    bool *is_barred = must_alloc(pass->state->accounts.count * sizeof *is_barred);
    for (size_t i = 0; !under_served[1] && i < root->children.count; i++) {
        const struct account *top = root->children.items[i];
        is_barred[top->index] = top != own && time_to_outrank_ms(pass, &job->terms, own, top, 0);
    }
    size_t count = 0;
    for (size_t i = 0; i < pass->rooms.count; i++)
        if (!all[i].top || pass->plan->is_exhaustive ||
            (all[i].top == own ? might_claim_from(pass, job, all[i].room->holder, under_served)
                               : !is_barred[all[i].top->index]))
            open[count++] = all[i];
    free(is_barred);
    pass->effort += (int64_t)(count / 2) * EFFORT_GLANCE;
    return count;
}

/* From the claims that are empty by then. */
static bool choose_by(struct pass *pass, const struct job *job, const struct claim *claims,
                      size_t count, int64_t by_ms, struct site *site)
{
    struct claim *soon = must_resize(NULL, (count + 1) * sizeof *soon);
    size_t n_soon = 0, spared = 0;
    for (size_t i = 0; i < count; i++)
        if (claims[i].empty_ms <= by_ms)
            soon[n_soon++] = claims[i];
    qsort(soon, n_soon, sizeof *soon, compare_claims);
    keep_choose(pass, KEEP_NOTHING);
    for (size_t i = 0; i < n_soon; i++)
        if (keep_spares(pass, job, soon[i].room))
            soon[spared++] = soon[i];
    site->room_by_ms = 0;
    bool enough = choose_claims(pass, job, soon, spared, site);
    free(soon);
    return enough;
}

bool claims_find(struct pass *pass, const struct job *job, struct site *site)
{
    bool under_served[BUDGET_DEPTH_MAX + 1] = {0}, enough = false;
    for (const struct account *account = job->account->parent; account->parent;
         account = account->parent)
        under_served[account->depth] = is_under_served(pass, account);
    struct tenancy *open = must_resize(NULL, pass->rooms.count * sizeof *open);
    size_t n_open = gather_tenancies(pass, job, under_served, open), count = 0;
    struct claim *claims = must_resize(NULL, (n_open + 1) * sizeof *claims);
    *site = (struct site){.rooms = ARENA_NEW(pass->arena, struct room *, job->terms.nodes)};
    keep_choose(pass, KEEP_NOTHING);
    /* Of two domains that are as good, the choice goes by all that each has. */
    int64_t ahead_ms =
        job_within(job) || pass->plan->is_exhaustive ? PROMISE_AHEAD_MAX_MS : HORIZON_FIRST_MS;
    for (int64_t by_ms = 0; !enough && by_ms != INT64_MAX; ahead_ms *= HORIZON_GROWTH) {
        by_ms = ahead_ms < PROMISE_AHEAD_MAX_MS ? pass->now_ms + ahead_ms : INT64_MAX;
        size_t later = 0;
        for (size_t i = 0; i < n_open; i++) {
            claims[count].room = open[i].room;
            if (open[i].until_ms > by_ms)
                open[later++] = open[i];
            else
                count += weigh_claim(pass, job, under_served, &claims[count]);
        }
        n_open = later;
        by_ms = n_open ? by_ms : INT64_MAX;
        enough =
            count >= (size_t)job->terms.nodes && choose_by(pass, job, claims, count, by_ms, site);
    }
    keep_choose(pass, KEEP_ALL);
    free(open);
    free(claims);
    return enough;
}
