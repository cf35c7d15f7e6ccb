#include "policy/promises.h"

#include <stdlib.h>

#include "core/account.h"
#include "core/constraint.h"
#include "core/job.h"
#include "core/options.h"
#include "core/promise.h"
#include "core/standing.h"
#include "policy/bookings.h"
#include "policy/constraints.h"
#include "policy/domains.h"
#include "policy/grounds.h"
#include "policy/guarantees.h"
#include "policy/keep.h"
#include "policy/limits.h"
#include "policy/options.h"
#include "policy/placement.h"

static int64_t opens_ms(const struct rooms *rooms, const struct room *room, const struct job *job,
                        int64_t room_by_ms)
{
    if (!room->promised || room->promised->id == job->id ||
        promise_admits(rooms->state, room->due_ms, &job->terms, room_by_ms))
        return room_by_ms;
    const struct terms *promised = &room->promised->terms;
    return max_i64(room_by_ms + 1, room->due_ms + promised->min_runtime_ms + promised->grace_ms);
}

static void say(struct buffer *text, const struct state *state, const struct room *room,
                const struct job *job)
{
    (void)state, (void)job;
    buffer_printf(text,
                  "the room that it could have is promised to job %" PRId64
                  ", and it might not be gone in time",
                  room->promised->id);
}

const struct filter promise_filter = {"promised_to_another", NULL, opens_ms, say};

/* Whether the job would fit on all its nodes, were everything stopped that may be. */
static bool is_ripe(struct pass *pass, const struct job *job)
{
    for (size_t i = 0; i < job->pledge->n_nodes; i++) {
        const struct room *room = room_of(&pass->rooms, job->pledge->nodes[i]);
        if (room_offer(room, REACH_EXPOSED) <
            share_rate(terms_share(&job->terms, room->node->capacity, 0)))
            return false;
    }
    return true;
}

/* A job with a long grace needs its notice before the last protection on the nodes has ended. */
static void give_notices(struct pass *pass, const struct job *job)
{
    for (size_t i = 0; i < job->pledge->n_nodes; i++) {
        const struct room *room = room_of(&pass->rooms, job->pledge->nodes[i]);
        if (room_fits_now(room, terms_share(&job->terms, room->node->capacity, 0)))
            continue;
        for (size_t j = 0; j < room->node->members.count; j++) {
            const struct job *occupant = room->node->members.items[j]->job;
            int64_t notice_ms = pledge_clear_by_ms(job->pledge) - occupant->terms.grace_ms;
            if (!pass_may_stop(pass, occupant) || room_has_taken(room, occupant))
                continue;
            if (notice_ms > pass->now_ms) {
                pass_wake_at(pass, notice_ms);
                continue;
            }
            options_bid(pass, job, PROSPECT_NOTICE, 0);
            pass_stop(pass, occupant, OUTCOME_PREEMPTED, job->id);
        }
    }
}

void promises_keep(struct pass *pass)
{
    for (size_t i = 0; i < pass->pool->n_promised; i++) {
        const struct job *job = pass->pool->promised[i];
        if (plan_has_ceded(pass->plan, job))
            continue;
        if (!is_ripe(pass, job) || !placement_find(pass, job))
            give_notices(pass, job);
    }
}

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

static void make_promise(struct pass *pass, const struct job *job, const struct site *site)
{
    int64_t count = job->terms.nodes, due_ms = site->room_by_ms;
    struct room **rooms = site->rooms;
    for (int64_t i = 0; i < count; i++) {
        rooms[i]->promised = job;
        rooms[i]->due_ms = due_ms;
    }
    pass_tally(pass, account_top(job->account))->promised = true;
    pass->promises++;
    pass_count_added(pass, job);
    struct promise promise = {job->id, pass_node_ids(pass, rooms, count), (size_t)count, due_ms,
                              job->option};
    options_bid(pass, job, PROSPECT_PROMISE, due_ms);
    VECTOR_PUSH(&pass->plan->decisions, (struct decision){COMMAND_PROMISE, {.promise = promise}});
}

static bool claim_nodes(struct pass *pass, const struct job *job, struct site *site)
{
    bool under_served[BUDGET_DEPTH_MAX + 1] = {0};
    for (const struct account *account = job->account->parent; account->parent;
         account = account->parent)
        under_served[account->depth] = is_under_served(pass, account);
    struct claim *claims = must_resize(NULL, pass->rooms.count * sizeof *claims);
    int64_t count = 0, spared = 0;
    keep_choose(pass, KEEP_NOTHING);
    for (size_t i = 0; i < pass->rooms.count; i++) {
        claims[count].room = &pass->rooms.all[i];
        count += weigh_claim(pass, job, under_served, &claims[count]);
    }
    qsort(claims, (size_t)count, sizeof *claims, compare_claims);
    for (int64_t i = 0; i < count; i++)
        if (keep_spares(pass, job, claims[i].room))
            claims[spared++] = claims[i];
    *site = (struct site){.rooms = ARENA_NEW(pass->arena, struct room *, job->terms.nodes)};
    bool enough = choose_claims(pass, job, claims, (size_t)spared, site);
    keep_choose(pass, KEEP_ALL);
    free(claims);
    return enough;
}

static bool suitable_nodes_are_enough(struct pass *pass, const struct job *job)
{
    return constraint_most_nodes(job->constraint, pass->pool, node_could_hold, &job->terms) >=
           job->terms.nodes;
}

/* PROMISE_MADE if nothing stands in its way but finding the nodes. */
static enum promise_verdict check_turn(struct pass *pass, const struct job *job)
{
    if (job_principal(job)->pledge)
        return PROMISE_HELD;
    if (job->terms.nodes == 1 && !rooms_have_size(&pass->rooms, terms_rate(&job->terms)))
        return PROMISE_TOO_SMALL;
    /* One that the nodes in service could not hold must not use up its team's turn. */
    if (rooms_large_enough(&pass->rooms, &job->terms) < job->terms.nodes)
        return PROMISE_NO_NODES;
    struct tally *top = pass_tally(pass, account_top(job->account));
    if (top->promised)
        return PROMISE_BUDGET_HAS_ONE;
    if (top->unpromised)
        return top->unpromised->id == job->id ? PROMISE_NO_NODES : PROMISE_NOT_ITS_TURN;
    return pass->promises < POOL_PROMISES_MAX ? PROMISE_MADE : PROMISE_POOL_IS_FULL;
}

const struct job *promises_soonest(struct pass *pass, const struct job *const *options,
                                   size_t count)
{
    const struct job *soonest = options[0];
    int64_t soonest_ms = INT64_MAX;
    for (size_t i = 0; count > 1 && i < count; i++) {
        struct site site;
        if (check_turn(pass, options[i]) == PROMISE_MADE && claim_nodes(pass, options[i], &site) &&
            site.room_by_ms < soonest_ms) {
            soonest = options[i];
            soonest_ms = site.room_by_ms;
        }
    }
    return soonest;
}

enum promise_verdict promises_offer(struct pass *pass, const struct job *job)
{
    enum promise_verdict verdict = check_turn(pass, job);
    if (verdict != PROMISE_MADE)
        return verdict;
    struct site site;
    if (claim_nodes(pass, job, &site)) {
        if (!limits_spare_bookings(pass, job, site.room_by_ms))
            return PROMISE_NO_NODES;
        make_promise(pass, job, &site);
        return PROMISE_MADE;
    }
    if (job_constraint(job) && !suitable_nodes_are_enough(pass, job))
        return PROMISE_NO_NODES;
    pass_tally(pass, account_top(job->account))->unpromised =
        bookings_keep_out(pass, job) ? NULL : job;
    wake_when_window_slides(pass);
    return PROMISE_NO_NODES;
}
