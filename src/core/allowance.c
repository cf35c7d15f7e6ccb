#include "core/allowance.h"

#include "core/account.h"
#include "core/budget.h"
#include "core/ledger.h"
#include "core/limit.h"
#include "core/rate.h"
#include "core/rehearsal.h"
#include "core/role.h"
#include "core/standing.h"

enum { DEFAULT_POOL_ID = 1 };

#define ALLOWANCE_MAX (100 * MILLION * WHOLE_GPU)

static bool check_amount(const char *what, const char *path, int64_t rate, struct error *error)
{
    return (rate >= -1 && rate <= ALLOWANCE_MAX) ||
           REFUSE(error, "the %s of \"%s\" is %s; it must be from 0 to %s", what, path,
                  show_decimal(rate, WHOLE_GPU).text, show_decimal(ALLOWANCE_MAX, WHOLE_GPU).text);
}

bool allowances_check(const struct budget_weight *row, struct error *error)
{
    if (row->guarantee > 0 && row->guarantee % WHOLE_GPU)
        return REFUSE(error, "the guarantee of \"%s\" is %s; it must be a whole number",
                      row->budget, show_decimal(row->guarantee, WHOLE_GPU).text);
    if (row->guarantee > POOL_GPUS_MAX * WHOLE_GPU)
        return REFUSE(error, "the guarantee of \"%s\" is more than any pool has", row->budget);
    return check_amount("guarantee", row->budget, row->guarantee, error) &&
           check_amount("limit", row->budget, row->limit, error);
}

static struct pool_weight guarantee_of(const struct pool *pool, const struct budget_weight *row)
{
    return (struct pool_weight){pool ? pool->id : DEFAULT_POOL_ID,
                                row->guarantee ? row->guarantee : -1};
}

static struct pool_weight limit_of(const struct pool *pool, const struct budget_weight *row)
{
    return (struct pool_weight){pool ? pool->id : EVERY_POOL, row->limit};
}

bool allowances_differ(const struct budget *budget, const struct pool *pool,
                       const struct budget_weight *row)
{
    struct pool_weight guarantee = guarantee_of(pool, row), limit = limit_of(pool, row);
    return (row->has_guarantee &&
            guarantee.weight !=
                pool_weight_get(budget->guarantees, budget->n_guarantees, guarantee.pool)) ||
           (row->has_limit &&
            limit.weight != pool_weight_get(budget->limits, budget->n_limits, limit.pool));
}

static void put(struct call *call, struct budget *budget, bool is_limit, struct pool_weight value)
{
    struct state *state = call->state;
    struct pool_weight **list = is_limit ? &budget->limits : &budget->guarantees;
    size_t *count = is_limit ? &budget->n_limits : &budget->n_guarantees;
    int64_t before = pool_weight_get(*list, *count, value.pool);
    if (before == value.weight)
        return;
    pool_weight_put(list, count, value.pool, value.weight);
    account_reweigh(budget);
    state_touch(state, RECORD_BUDGET, budget->id, &budget->changed);
    if (!budget_begin_line(state, is_limit ? "budget_limit" : "guarantee", call->actor, budget))
        return;
    if (value.pool != EVERY_POOL)
        ledger_text(state, "pool", state_pool(state, value.pool)->name);
    ledger_decimal(state, "before", before, WHOLE_GPU);
    ledger_decimal(state, "after", value.weight, WHOLE_GPU);
    ledger_end(state);
}

void allowances_set(struct call *call, struct budget *budget, const struct pool *pool,
                    const struct budget_weight *row)
{
    struct pool_weight guarantee = guarantee_of(pool, row), limit = limit_of(pool, row);
    if (row->has_guarantee)
        put(call, budget, false, guarantee);
    if (row->has_limit)
        put(call, budget, true, limit);
    if (row->has_guarantee && guarantee.weight > 0 &&
        !account_has_share(budget->accounts.items[guarantee.pool - 1]))
        call->receipt->note = "a budget whose share is 0 runs no allocated work, so its guarantee "
                              "keeps nothing until that changes";
    if (row->has_limit && limit.weight >= 0 &&
        limit_use(call->state, budget, limit.pool).staying > limit.weight)
        call->receipt->note = arena_printf(&call->state->scratch,
                                           "\"%s\" is over its new limit: jobs are requeued as "
                                           "their protection ends, until it is not",
                                           budget->path);
}

void allowances_clear(struct call *call, struct budget *budget)
{
    while (budget->n_guarantees)
        put(call, budget, false, (struct pool_weight){budget->guarantees[0].pool, -1});
    while (budget->n_limits)
        put(call, budget, true, (struct pool_weight){budget->limits[0].pool, -1});
}

void allowances_index(struct state *state)
{
    state->limited.count = 0;
    for (size_t id = 1; id < state->budgets.count; id++)
        if (state->budgets.items[id]->n_limits)
            VECTOR_PUSH(&state->limited, state->budgets.items[id]);
}

static int64_t most_booked(const struct pool *pool)
{
    int64_t most = 0;
    for (size_t i = 0; i < pool->bookings.count; i++) {
        int64_t at_ms = pool->bookings.items[i]->from_ms, booked = 0;
        for (size_t j = 0; j < pool->bookings.count; j++) {
            const struct booking *booking = pool->bookings.items[j];
            if (!booking->maintenance && booking->from_ms <= at_ms && at_ms < booking->until_ms)
                booked += booking_milli_gpus(booking);
        }
        most = max_i64(most, booked);
    }
    return most;
}

/* Nodes that are lost or drained count, since they may come back. */
static int64_t steady_rate(const struct pool *pool)
{
    int64_t rate = -most_booked(pool);
    for (size_t i = 0; i < pool->kinds.count; i++) {
        const struct node_kind *kind = &pool->kinds.items[i];
        rate += (kind->count - kind->interruptible) * resources_rate(kind->capacity, pool->unit);
    }
    return max_i64(rate, 0);
}

/* One budget in one pool, on one side of a change. */
struct side {
    int64_t own, below, limit; /* The root's own is its pool. The limit is -1 for none. */
};

static struct side side_of(const struct state *state, size_t id, const struct pool *pool)
{
    if (id >= state->budgets.count)
        return (struct side){.limit = -1};
    const struct budget *budget = state->budgets.items[id];
    const struct account *account = budget->accounts.items[pool->id - 1];
    return (struct side){id ? account->guarantee : steady_rate(pool), account->guaranteed_below,
                         limit_in_pool(budget, pool)};
}

static int64_t beyond_limit(struct side side)
{
    return side.limit < 0 ? 0 : max_i64(max_i64(side.own, side.below) - side.limit, 0);
}

static bool check_budget(const struct budget *budget, const struct pool *pool, struct side before,
                         struct side after, const struct identity *user, struct error *error)
{
    struct shown below = show_rate(after.below, pool->unit), own = show_rate(after.own, pool->unit);
    if (beyond_limit(after) > beyond_limit(before))
        return REFUSE(error,
                      "\"%s\" would be guaranteed %s in the pool %s, and limited to %s: a "
                      "guarantee cannot be more than the limit",
                      budget->path, show_rate(max_i64(after.own, after.below), pool->unit).text,
                      pool->name, show_decimal(after.limit, WHOLE_GPU).text);
    /* The guarantees below a budget that has none are part of the next one up. */
    if (budget->id && !before.own && !after.own)
        return true;
    bool overdrawn = after.below - after.own >
                     (before.own || !budget->id ? max_i64(before.below - before.own, 0) : 0);
    if (overdrawn && budget->id)
        return REFUSE(error,
                      "the guarantees below \"%s\" in the pool %s would add up to %s, and its own "
                      "would be %s: they cannot be more than their parent's",
                      budget->path, pool->name, below.text, own.text);
    if (overdrawn)
        return REFUSE(error,
                      "the guarantees in the pool %s would add up to %s, and it has %s%s: they "
                      "cannot be more than the pool",
                      pool->name, below.text, own.text,
                      pool->interruptible || pool->bookings.count
                          ? " that are neither interruptible nor booked"
                          : "");
    return after.below <= before.below ||
           role_check_manages(user, budget,
                              budget->id
                                  ? "hand out more of its guarantee"
                                  : "guarantee GPUs that are not part of a parent's guarantee",
                              error);
}

bool allowances_check_change(const struct state *state, const struct state *after,
                             const struct identity *user, struct error *error)
{
    for (size_t i = 0; i < state->pools.count; i++) {
        const struct pool *pool = state->pools.items[i];
        for (size_t id = after->budgets.count;
             after->pools.items[i]->root->guaranteed_below && id-- > 0;)
            if (!check_budget(after->budgets.items[id], pool, side_of(state, id, pool),
                              side_of(after, id, pool), user, error))
                return false;
    }
    return true;
}

static bool could_overdraw(const struct state *state, enum command_type type, const void *body)
{
    const struct budget_set *set = body;
    for (size_t i = 0; type == COMMAND_BUDGET_SET && i < set->n_budgets; i++)
        if (set->budgets[i].has_guarantee || set->budgets[i].has_limit)
            return true;
    for (size_t i = 0; type == COMMAND_BUDGET_MOVE && i < state->pools.count; i++)
        if (state->pools.items[i]->root->guaranteed_below)
            return true;
    return false;
}

bool allowances_vet(struct call *call, enum command_type type, const void *body)
{
    const struct state *state = call->state;
    /* A state with no archive is the rehearsal itself. */
    if (!state->archive || !could_overdraw(state, type, body))
        return true;
    struct state copy;
    bool ok = rehearse(state, call->actor, type, body, state->cluster.now_ms, &copy, call->error);
    state_close(&copy);
    return ok;
}
