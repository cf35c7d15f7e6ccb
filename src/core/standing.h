/* Standing: an account's use of the window, over its share of it. Amounts are thousandths of a GPU
 * times milliseconds, and `now_ms` is no earlier than the state's time. */
#ifndef ALLOT_CORE_STANDING_H
#define ALLOT_CORE_STANDING_H

#include "core/model.h"

#define STANDING_ONE (MILLION * MILLION)

/* What has been charged in the window, and what running attempts have used since their last charge.
 */
int64_t account_used(const struct account *account, const struct pool *pool, int64_t now_ms);

/* Protected time that has been granted and not yet used. */
int64_t account_granted(const struct account *account, int64_t now_ms);

/* The two together, or account_least_load if that is more: the top of the fraction. */
int64_t account_load(const struct account *account, const struct pool *pool, int64_t now_ms);

/* Whether it, and every budget above it, has a weight. */
bool account_has_share(const struct account *account);

/* The account's share of `whole`. A user's share is their budget's. */
__int128 account_share_of(const struct account *account, __int128 whole);

/* The standing, in units of 1/STANDING_ONE, that `load` gives the account; -1 if it has no share.
 * For people and for the test against 1: siblings are compared exactly, with load_compare. */
int64_t standing_of_load(const struct account *account, const struct pool *pool, int64_t now_ms,
                         int64_t load);

/* Orders two siblings by standing. One of weight 0 comes last. */
int load_compare(int64_t load_a, int64_t weight_a, int64_t load_b, int64_t weight_b);

/* Moves two accounts up to the siblings where their paths part. False if they are in the same
 * budget. */
bool accounts_part(const struct account **a, const struct account **b);

/* To three significant digits. */
struct shown show_standing(int64_t standing);

#endif
