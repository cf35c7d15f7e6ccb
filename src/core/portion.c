#include "core/portion.h"

#include "core/budget.h"

/* What a family's weights add up to when its plain ones are too coarse or too far out to adjust. */
#define RESCALED_WEIGHT (MILLION * WEIGHT_ONE)

struct division {
    const struct state *state;
    int64_t pool;
    struct portion *portions;
    int64_t until_ms; /* Loans that end sooner are left out. */
};

static int64_t scale(int64_t amount, int64_t part, int64_t whole)
{
    return whole ? (int64_t)((__int128)amount * part / whole) : 0;
}

/* The accounts below a budget's are its children's and its users'. NULL for a user's. */
static struct portion *child_portion(const struct division *division, const struct account *account,
                                     size_t index)
{
    const struct account *child = account->children.items[index];
    return child->user ? NULL : &division->portions[child->budget];
}

static void divide_plainly(const struct division *division, const struct account *account)
{
    const struct portion *own = &division->portions[account->budget];
    for (size_t i = 0; i < account->children.count; i++) {
        struct portion *child = child_portion(division, account, i);
        if (!child)
            continue;
        child->is_open = own->is_open && own->children_weight;
        child->plain_share = scale(own->plain_share, child->plain_weight, own->children_weight);
        divide_plainly(division, account->children.items[i]);
    }
}

int64_t portion_of_loan(const struct portion *portions, const struct budget *lender,
                        const struct loan *loan, int64_t pool)
{
    if ((loan->pool && loan->pool != pool) || !portions[loan->to].is_open)
        return 0;
    return scale(portions[lender->id].lendable, loan->share, MILLION);
}

static void lend(const struct division *division, const struct account *account)
{
    const struct budget *budget = state_budget(division->state, account->budget);
    struct portion *own = &division->portions[budget->id];
    int64_t millionths = 0;
    for (size_t i = 0; i < budget->n_loans; i++) {
        const struct loan *loan = &budget->loans[i];
        if (loan->until_ms < division->until_ms)
            continue;
        int64_t amount = portion_of_loan(division->portions, budget, loan, division->pool);
        division->portions[loan->to].borrowed += amount;
        millionths += amount ? loan->share : 0;
    }
    /* From the sum, so that lending everything leaves exactly nothing. */
    own->lent = scale(own->lendable, millionths, MILLION);
    for (size_t i = 0; i < account->children.count; i++) {
        struct portion *child = child_portion(division, account, i);
        if (!child)
            continue;
        child->lendable =
            scale(own->lendable - own->lent, child->plain_weight, own->children_weight);
        lend(division, account->children.items[i]);
    }
}

static __int128 weight_for(int64_t share, int64_t weights, int64_t shares)
{
    __int128 weight = ((__int128)share * weights + shares / 2) / shares;
    return weight ? weight : share > 0;
}

/* `divided` is what the children's plain weights stand for. Where it can, this changes only the
 * weights of those that loans have moved. */
static void weigh_children(const struct division *division, const struct account *account,
                           int64_t divided)
{
    const struct portion *own = &division->portions[account->budget];
    bool adjust = divided && own->children_weight >= WEIGHT_ONE;
    for (size_t i = 0; adjust && i < account->children.count; i++) {
        const struct portion *child = child_portion(division, account, i);
        adjust = !child || !child->moved ||
                 weight_for(child->share, own->children_weight, divided) <= WEIGHT_MAX;
    }
    for (size_t i = 0; i < account->children.count; i++) {
        struct portion *child = child_portion(division, account, i);
        if (child && adjust && child->moved)
            child->weight = (int64_t)weight_for(child->share, own->children_weight, divided);
        else if (child && !adjust && own->share)
            child->weight = (int64_t)weight_for(child->share, RESCALED_WEIGHT, own->share);
    }
}

/* `inherited` is its part of what those above it have borrowed. */
static void settle(const struct division *division, const struct account *account,
                   int64_t inherited)
{
    struct portion *own = &division->portions[account->budget];
    int64_t borrowed = own->borrowed + inherited, divided = own->lendable - own->lent + borrowed;
    bool moved_below = false;
    own->share = own->children_weight ? 0 : divided;
    for (size_t i = 0; i < account->children.count; i++) {
        const struct portion *child = child_portion(division, account, i);
        if (!child)
            continue;
        settle(division, account->children.items[i],
               scale(borrowed, child->plain_weight, own->children_weight));
        own->share += child->share;
        moved_below |= child->moved;
    }
    own->moved = moved_below || own->lent || own->borrowed;
    if (moved_below)
        weigh_children(division, account, divided);
}

struct portion *portions_make(const struct state *state, const struct pool *pool)
{
    return portions_make_until(state, pool, 0);
}

struct portion *portions_make_until(const struct state *state, const struct pool *pool,
                                    int64_t until_ms)
{
    struct portion *portions = must_alloc(state->budgets.count * sizeof *portions);
    struct division division = {state, pool->id, portions, until_ms};
    for (size_t id = 0; id < state->budgets.count; id++) {
        const struct budget *budget = state->budgets.items[id];
        portions[id].weight = portions[id].plain_weight = budget_plain_weight(budget, pool->id);
        if (budget->parent)
            portions[budget->parent->id].children_weight += portions[id].plain_weight;
    }
    portions[0].plain_share = portions[0].lendable = WHOLE_POOL;
    portions[0].is_open = true;
    divide_plainly(&division, pool->root);
    lend(&division, pool->root);
    settle(&division, pool->root, 0);
    return portions;
}
