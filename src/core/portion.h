/* How one pool is divided among the budgets, with and without loans. A loan takes a part of the
 * lender's own share, which every budget below the lender gives up in proportion, and adds it to
 * the borrower's; nobody else's share changes. The scheduler knows only weights, so this also finds
 * the weights that give those shares. */
#ifndef ALLOT_CORE_PORTION_H
#define ALLOT_CORE_PORTION_H

#include "core/state.h"

/* With room to spare: a budget may divide its own share and the same again, lent from below it. */
#define WHOLE_POOL (INT64_C(1) << 60)

/* Shares are out of WHOLE_POOL. */
struct portion {
    int64_t plain_share; /* By the weights alone. */
    int64_t share;
    int64_t weight;
    int64_t lendable; /* Its plain share, less its part in the loans of those above it. */

    /* For portion.c. */
    int64_t plain_weight, children_weight;
    int64_t lent, borrowed;
    bool is_open; /* Each family above it has some weight, so a share can reach it. */
    bool moved;   /* A loan starts or ends here or below. */
};

/* By budget id. Release with free(). */
struct portion *portions_make(const struct state *state, const struct pool *pool);

/* The same, with only the loans that last until then. */
struct portion *portions_make_until(const struct state *state, const struct pool *pool,
                                    int64_t until_ms);

/* What the loan moves in the pool that these are of. */
int64_t portion_of_loan(const struct portion *portions, const struct budget *lender,
                        const struct loan *loan, int64_t pool);

static inline double portion_fraction(int64_t share)
{
    return (double)share / (double)WHOLE_POOL;
}

/* What loans add to its share, or if negative take from it, as a fraction of the pool. */
static inline double portion_on_loan(const struct portion *portion)
{
    /* Each division drops a remainder, so the two shares may differ a little with no loan. */
    int64_t difference = portion->share - portion->plain_share;
    return difference > MILLION || difference < -MILLION ? portion_fraction(difference) : 0;
}

#endif
