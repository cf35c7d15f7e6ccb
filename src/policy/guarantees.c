#include "policy/guarantees.h"

#include "core/guarantee.h"
#include "core/standing.h"
#include "policy/keep.h"
#include "policy/order.h"
#include "policy/placement.h"
#include "policy/search.h"
#include "policy/sieve.h"

const struct account *guarantee_owner(const struct account *account)
{
    while (account && !account->guarantee)
        account = account->parent;
    return account;
}

/* What its allocated work leaves of the owner's guarantee. */
static int64_t cover_left(struct pass *pass, const struct account *owner)
{
    return owner->guarantee - guarantee_firm(pass->pool, owner) - owner->holdings.exposed -
           pass_tally(pass, owner)->added_firm;
}

/* The deepest account, from this one up, whose guarantee holds its allocated work and `more`. */
static const struct account *cover_of(struct pass *pass, const struct account *account,
                                      int64_t more)
{
    account = guarantee_owner(account);
    while (account && cover_left(pass, account) < more)
        account = guarantee_owner(account->parent);
    return account;
}

int64_t guarantees_most_covered(struct pass *pass, const struct account *user)
{
    int64_t most = 0;
    for (const struct account *owner = guarantee_owner(user); owner;
         owner = guarantee_owner(owner->parent))
        most = max_i64(most, cover_left(pass, owner));
    return most;
}

static const struct account *cover_for(struct pass *pass, const struct job *job)
{
    return cover_of(pass, job->account, job->pledge ? 0 : terms_rate(&job->terms));
}

bool guarantee_shields_all(struct pass *pass, const struct account *account)
{
    /* A guarantee below it, in a budget that has no share, would be the cover and shield nothing.
     */
    return account->guarantee && !account->guaranteed_below && cover_left(pass, account) >= 0 &&
           account_has_share(account);
}

bool guarantee_shields(struct pass *pass, const struct job *job, const struct job *victim)
{
    if (!pass->rooms.keep || !terms_allocated(&victim->terms))
        return false;
    const struct account *cover = cover_of(pass, victim->account, 0);
    return cover && account_has_share(cover) && !account_is_within(job->account, cover);
}

static int ground_by_any_guarantee(struct pass *pass, const struct job *job,
                                   const struct room *room, const struct job *victim)
{
    if (!terms_allocated(&victim->terms) ||
        account_is_within(victim->account, cover_for(pass, job)))
        return ground_by_rank(pass, job, room, victim);
    return GROUND_GUARANTEE;
}

static int ground_by_guarantee(struct pass *pass, const struct job *job, const struct room *room,
                               const struct job *victim)
{
    return guarantee_shields(pass, job, victim) ? NO_GROUND
                                                : ground_by_any_guarantee(pass, job, room, victim);
}

bool guarantees_place(struct pass *pass, const struct job *job)
{
    /* The last is for when another owner is on the only rooms that would do, and can move. */
    static const struct {
        enum reach reach;
        ground_finder *ground;
    } means[] = {
        {REACH_FREE, NULL},
        {REACH_UNALLOCATED, ground_by_guarantee},
        {REACH_EXPOSED, ground_by_guarantee},
        {REACH_EXPOSED, ground_by_any_guarantee},
    };
    if (!pass->rooms.keep || !cover_for(pass, job))
        return false;
    bool placed = false;
    for (size_t i = 0; i < COUNT_OF(means) && !placed; i++)
        for (enum keep_mode mode = KEEP_ALL; mode <= KEEP_OTHERS && !placed; mode++) {
            keep_choose(pass, mode);
            placed = means[i].ground ? placement_preempt(pass, job, means[i].reach, means[i].ground)
                                     : placement_take_free(pass, job);
        }
    keep_choose(pass, KEEP_ALL);
    return placed;
}

static bool has_unserved_owner(const struct account *account)
{
    if (account->guarantee > account->holdings.firm + account->holdings.exposed)
        return true;
    for (size_t i = 0; account->guaranteed_below && i < account->children.count; i++)
        if (account->children.items[i]->waiting[true] &&
            has_unserved_owner(account->children.items[i]))
            return true;
    return false;
}

bool guarantees_serve(struct pass *pass)
{
    int64_t turn = pass->turn;
    if (has_unserved_owner(pass->pool->root))
        order_serve(pass, true, guarantees_place, sieve_admits_owner);
    return pass->turn != turn;
}
