#include "policy/rivals.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "policy/grounds.h"
#include "policy/guarantees.h"

/* An account's children that have jobs past their protection, the highest standing first. */
struct ladder {
    struct rung {
        const struct account *account;
        double standing; /* No less than its load over its weight will be when the plan wakes. */
    } * rungs;
    size_t count;
    size_t stamp;
    int64_t wake_ms;
};

static int compare_rungs(const void *a, const void *b)
{
    return COMPARE(((const struct rung *)b)->standing, ((const struct rung *)a)->standing);
}

static int64_t horizon_ms(const struct pass *pass)
{
    int64_t ahead_ms = pass->plan->wake_ms - pass->now_ms;
    return ahead_ms > DRIFT_MIN_MS ? ahead_ms - 1 : 0;
}

static const struct ladder *ladder_of(struct pass *pass, const struct account *parent)
{
    struct tally *tally = pass_tally(pass, parent);
    struct ladder *ladder = tally->ladder;
    if (!ladder) {
        ladder = tally->ladder = ARENA_NEW(pass->arena, struct ladder, 1);
        ladder->rungs = ARENA_NEW(pass->arena, struct rung, parent->children.count);
    }
    if (ladder->stamp == pass_stamp(pass) && ladder->wake_ms == pass->plan->wake_ms)
        return ladder;
    *ladder = (struct ladder){ladder->rungs, 0, pass_stamp(pass), pass->plan->wake_ms};
    for (size_t i = 0; i < parent->children.count; i++) {
        const struct account *child = parent->children.items[i];
        if (!child->holdings.exposed)
            continue;
        double load = (double)pass_tally(pass, child)->load +
                      (double)child->holdings.exposed * (double)horizon_ms(pass);
        ladder->rungs[ladder->count++] = (struct rung){
            child, child->weight ? load / (double)child->weight * 1.000001 : INFINITY};
    }
    qsort(ladder->rungs, ladder->count, sizeof *ladder->rungs, compare_rungs);
    return ladder;
}

const struct rivals *rivals_of(struct pass *pass, const struct account *side)
{
    struct tally *tally = pass_tally(pass, side);
    struct rivals *rivals = tally->rivals;
    if (!rivals)
        rivals = tally->rivals = ARENA_NEW(pass->arena, struct rivals, 1);
    if (rivals->stamp == pass_stamp(pass) && rivals->wake_ms == pass->plan->wake_ms)
        return rivals;
    const struct ladder *ladder = ladder_of(pass, side->parent);
    double least = (double)tally->load / (double)side->weight * 10 / OUTRANK_TENTHS;
    size_t count = 0;
    while (count < ladder->count && ladder->rungs[count].standing >= least)
        count++;
    *rivals = (struct rivals){ARENA_NEW(pass->arena, struct rival, count),
                              .stamp = pass_stamp(pass), .wake_ms = pass->plan->wake_ms};
    for (size_t i = 0; i < count; i++) {
        const struct account *other = ladder->rungs[i].account;
        if (other == side)
            continue;
        struct rival rival = {other, most_protection(pass, side, other, 0),
                              most_protection(pass, side, other, horizon_ms(pass))};
        rivals->items[rivals->count++] = rival;
        rivals->soon = max_i64(rivals->soon, rival.soon);
    }
    return rivals;
}

static void add_job(struct pass *pass, struct footholds *footholds, const struct job *job)
{
    for (size_t rank = 0; rank < job->attempt->n_members; rank++) {
        const struct member *member = &job->attempt->members[rank];
        struct foothold *foothold = &footholds->items[footholds->count++];
        *foothold = (struct foothold){room_of(&pass->rooms, member->node), member->share};
        foothold->share.milli_gpus = member->shared ? WHOLE_GPU : member->share.milli_gpus;
    }
}

/* Those under the account that no guarantee shields from a job outside it, at least. This pass may
 * have taken some. */
static const struct footholds *footholds_of(struct pass *pass, const struct account *account)
{
    static const struct footholds none;
    if (!account->holdings.exposed || guarantee_shields_all(pass, account))
        return &none;
    struct tally *tally = pass_tally(pass, account);
    struct footholds *all = tally->footholds;
    /* A placement may take a budget beyond its guarantee. */
    if (all && (!account->guaranteed_below || all->stamp == pass_stamp(pass)))
        return all;
    size_t count = 0;
    for (size_t i = 0; i < account->children.count; i++)
        count += footholds_of(pass, account->children.items[i])->count;
    for (const struct job *job = account->stoppable[true]; job; job = job->next)
        count += (size_t)job->terms.nodes;
    if (all && all->count == count) {
        all->stamp = pass_stamp(pass);
        return all;
    }
    all = tally->footholds = ARENA_NEW(pass->arena, struct footholds, 1);
    *all = (struct footholds){ARENA_NEW(pass->arena, struct foothold, count), 0, pass_stamp(pass)};
    for (size_t i = 0; i < account->children.count; i++) {
        const struct footholds *part = footholds_of(pass, account->children.items[i]);
        if (part->count)
            memcpy(all->items + all->count, part->items, part->count * sizeof *part->items);
        all->count += part->count;
    }
    for (const struct job *job = account->stoppable[true]; job; job = job->next)
        add_job(pass, all, job);
    return all;
}

void rivals_visit(struct pass *pass, const struct job *job, foothold_visitor *visit, void *context)
{
    const struct job *least = job->account->stoppable[true];
    if (least && least->terms.priority < job->terms.priority)
        visit(context, footholds_of(pass, job->account));
    for (const struct account *side = job->account->parent; side->parent; side = side->parent) {
        const struct rivals *rivals = rivals_of(pass, side);
        for (size_t i = 0; i < rivals->count; i++)
            if (terms_protection(&job->terms) <= rivals->items[i].now)
                visit(context, footholds_of(pass, rivals->items[i].account));
    }
}

static void mark(struct pass *pass, const struct footholds *footholds, uint64_t *set)
{
    for (size_t i = 0; i < footholds->count; i++)
        room_set_add(&pass->rooms, set, footholds->items[i].room);
}

void rivals_mark_all(struct pass *pass, const struct job *job, uint64_t *set)
{
    const struct rooms *rooms = &pass->rooms;
    if (rooms->keep && pass->unshielded_stamp != pass_stamp(pass)) {
        pass->unshielded = ARENA_NEW(pass->arena, uint64_t, room_set_words(rooms));
        pass->unshielded_stamp = pass_stamp(pass);
        mark(pass, footholds_of(pass, pass->pool->root), pass->unshielded);
    }
    const uint64_t *others = rooms->keep ? pass->unshielded : rooms->some[REACH_EXPOSED];
    for (size_t i = 0; i < room_set_words(rooms); i++)
        set[i] |= others[i];
    const struct account *owner = rooms->keep ? guarantee_owner(job->account) : NULL;
    for (size_t i = 0; owner && guarantee_shields_all(pass, owner) && i < owner->children.count;
         i++)
        mark(pass, footholds_of(pass, owner->children.items[i]), set);
}
