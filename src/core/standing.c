#include "core/standing.h"

#include "core/pool.h"

/* Extra precision for the share of a small pool. */
enum { SHARE_SCALE = 1024 };

static int64_t clamp(__int128 value, int64_t high)
{
    return value < 0 ? 0 : value > high ? high : (int64_t)value;
}

int64_t account_used(const struct account *account, const struct pool *pool, int64_t now_ms)
{
    const struct holdings *held = &account->holdings;
    __int128 uncharged = (__int128)held->running * now_ms - held->charged_until;
    return window_used(&account->usage, pool->window_ms, now_ms) +
           clamp(uncharged, held->running * pool->window_ms);
}

int64_t account_granted(const struct account *account, int64_t now_ms)
{
    const struct holdings *held = &account->holdings;
    return held->unstarted +
           clamp(held->protected_until - (__int128)held->protected * now_ms, INT64_MAX / 8);
}

int64_t account_load(const struct account *account, const struct pool *pool, int64_t now_ms)
{
    return max_i64(account_used(account, pool, now_ms) + account_granted(account, now_ms),
                   account_least_load(account, pool));
}

bool account_has_share(const struct account *account)
{
    while (account && account->weight)
        account = account->parent;
    return !account;
}

__int128 account_share_of(const struct account *account, __int128 whole)
{
    for (; account->parent; account = account->parent) {
        if (!account->weight)
            return 0;
        if (!account->user)
            whole = whole * account->weight / account->parent->children_weight;
    }
    return whole;
}

int64_t standing_of_load(const struct account *account, const struct pool *pool, int64_t now_ms,
                         int64_t load)
{
    if (!account_has_share(account))
        return -1;
    __int128 due =
        account_share_of(account, (__int128)pool_window_capacity(pool, now_ms) * SHARE_SCALE);
    return clamp((__int128)load * SHARE_SCALE * STANDING_ONE / (due ? due : 1), INT64_MAX / 2);
}

int load_compare(int64_t load_a, int64_t weight_a, int64_t load_b, int64_t weight_b)
{
    if (!weight_a || !weight_b)
        return !weight_a - !weight_b;
    return COMPARE((__int128)load_a * weight_b, (__int128)load_b * weight_a);
}

bool accounts_part(const struct account **a, const struct account **b)
{
    if ((*a)->budget == (*b)->budget)
        return false;
    while ((*a)->parent != (*b)->parent) {
        const struct account **deeper = (*a)->depth > (*b)->depth ? a : b;
        *deeper = (*deeper)->parent;
    }
    return true;
}

struct shown show_standing(int64_t standing)
{
    if (standing < 0)
        return (struct shown){"no share"};
    int64_t unit = 1;
    while (standing / unit >= 1000)
        unit *= 10;
    return show_decimal((standing + unit / 2) / unit * unit, STANDING_ONE);
}
