#include "policy/grounds.h"

#include "core/standing.h"
#include "policy/guarantees.h"

/* How far the side, counting the job's own protection, is from outranking: 0 or less if it does. */
static __int128 outrank_gap(struct pass *pass, int64_t protection, const struct account *side,
                            const struct account *other)
{
    __int128 load = pass_tally(pass, side)->load + protection;
    return 10 * load * other->weight -
           (__int128)OUTRANK_TENTHS * pass_tally(pass, other)->load * side->weight;
}

int outranks(struct pass *pass, const struct job *job, const struct job *victim)
{
    const struct account *side = job->account, *other = victim->account;
    if (side == other)
        return victim->terms.priority < job->terms.priority ? GROUND_PRIORITY : NO_GROUND;
    struct tally *owner = pass_tally(pass, other);
    if (owner->judged != job || owner->judged_turn != pass->turn) {
        owner->judged = job;
        owner->judged_turn = pass->turn;
        owner->outranked = accounts_part(&side, &other) && side->weight &&
                           !guarantee_shields(pass, job, victim) &&
                           outrank_gap(pass, terms_protection(&job->terms), side, other) <= 0;
    }
    return owner->outranked ? GROUND_STANDING : NO_GROUND;
}

int ground_by_rank(struct pass *pass, const struct job *job, const struct room *room,
                   const struct job *victim)
{
    if (!terms_allocated(&victim->terms))
        return GROUND_UNALLOCATED;
    int ground = outranks(pass, job, victim);
    return ground == NO_GROUND && room->promised == job ? GROUND_PROMISE : ground;
}

/* How fast its load rises, which it does not while its guarantees have paid for more than it used.
 */
static int64_t spending(struct pass *pass, const struct account *account, int64_t rate)
{
    return account_guaranteed(account) && account_load(account, pass->pool, pass->now_ms) ==
                                              account_least_load(account, pass->pool)
               ? 0
               : rate;
}

/* How fast that gap closes. A protected attempt's load is paid in advance, so only those past their
 * protection add to it. */
static __int128 closing_of(struct pass *pass, const struct account *side,
                           const struct account *other, int64_t more_milli_gpus)
{
    return (__int128)OUTRANK_TENTHS *
               spending(pass, other, other->holdings.exposed + more_milli_gpus) * side->weight -
           (__int128)10 * spending(pass, side, side->holdings.exposed) * other->weight;
}

int64_t time_to_outrank_ms(struct pass *pass, const struct terms *terms, const struct account *side,
                           const struct account *other, int64_t more_milli_gpus)
{
    __int128 gap = outrank_gap(pass, terms_protection(terms), side, other);
    if (gap <= 0)
        return 0;
    __int128 closing = closing_of(pass, side, other, more_milli_gpus);
    return closing > 0 && gap / closing < WINDOW_MAX_MS ? (int64_t)((gap + closing - 1) / closing)
                                                        : -1;
}

int64_t most_protection(struct pass *pass, const struct account *side, const struct account *other,
                        int64_t within_ms)
{
    if (!other->weight)
        return INT64_MAX;
    __int128 closing = within_ms ? closing_of(pass, side, other, 0) : 0;
    __int128 most = ((closing > 0 ? closing * min_i64(within_ms, WINDOW_MAX_MS) : 0) -
                     outrank_gap(pass, 0, side, other)) /
                    ((__int128)10 * other->weight);
    return most > INT64_MAX ? INT64_MAX : most < 0 ? 0 : (int64_t)most;
}

void wake_when_window_slides(struct pass *pass)
{
    pass_wake_at(pass, pass->slide_ms);
}

bool wakes_when_window_slides(const struct pass *pass)
{
    return pass->plan->wake_ms && pass->plan->wake_ms <= pass->slide_ms;
}

bool grounds_by_rank_exist(struct pass *pass, const struct job *job)
{
    bool exist = job->pledge || job->account->holdings.exposed;
    for (const struct account *side = job->account->parent; side->parent; side = side->parent) {
        if (side->parent->holdings.exposed == side->holdings.exposed)
            continue;
        wake_when_window_slides(pass);
        for (size_t i = 0; i < side->parent->children.count; i++) {
            const struct account *other = side->parent->children.items[i];
            if (other == side || !other->holdings.exposed)
                continue;
            int64_t wait_ms = time_to_outrank_ms(pass, &job->terms, side, other, 0);
            exist |= wait_ms == 0;
            if (wait_ms > 0)
                pass_wake_at(pass, pass->now_ms + max_i64(wait_ms, DRIFT_MIN_MS));
        }
    }
    return exist;
}

bool is_under_served(struct pass *pass, const struct account *account)
{
    struct tally *tally = pass_tally(pass, account);
    if (tally->served_stamp != pass_stamp(pass) || pass->survey) {
        int64_t standing = standing_of_load(account, pass->pool, pass->now_ms, tally->load);
        tally->served_stamp = pass_stamp(pass);
        tally->is_under_served = standing >= 0 && standing < STANDING_ONE;
    }
    return tally->is_under_served;
}
