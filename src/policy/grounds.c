#include "policy/grounds.h"

#include "core/standing.h"
#include "policy/guarantees.h"

/* Standings drift all the time; following them more closely than this gains nothing. */
enum { DRIFT_MIN_MS = 100 };

/* How far the side, counting the job's own protection, is from outranking: 0 or less if it does. */
static __int128 outrank_gap(struct pass *pass, const struct terms *terms,
                            const struct account *side, const struct account *other)
{
    __int128 load = pass_tally(pass, side)->load + terms_rate(terms) * terms->min_runtime_ms;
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
                           outrank_gap(pass, &job->terms, side, other) <= 0;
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

int64_t time_to_outrank_ms(struct pass *pass, const struct terms *terms, const struct account *side,
                           const struct account *other, int64_t more_milli_gpus)
{
    __int128 gap = outrank_gap(pass, terms, side, other);
    if (gap <= 0)
        return 0;
    /* A protected attempt's load is paid in advance, so only those past their protection add to it.
     */
    __int128 closing = (__int128)OUTRANK_TENTHS *
                           spending(pass, other, other->holdings.exposed + more_milli_gpus) *
                           side->weight -
                       (__int128)10 * spending(pass, side, side->holdings.exposed) * other->weight;
    return closing > 0 && gap / closing < WINDOW_MAX_MS ? (int64_t)((gap + closing - 1) / closing)
                                                        : -1;
}

void wake_when_window_slides(struct pass *pass)
{
    pass_wake_at(pass, window_next_slide_ms(pass->pool->window_ms, pass->now_ms + DRIFT_MIN_MS));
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
    int64_t standing =
        standing_of_load(account, pass->pool, pass->now_ms, pass_tally(pass, account)->load);
    return standing >= 0 && standing < STANDING_ONE;
}
