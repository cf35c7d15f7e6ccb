/* The queries about budgets: the tree with its loans, and what a change to it would do. */
#include "server/queries.h"

#include <stdlib.h>
#include <string.h>

#include "core/allowance.h"
#include "core/booked_job.h"
#include "core/budget.h"
#include "core/guarantee.h"
#include "core/limit.h"
#include "core/pool.h"
#include "core/portion.h"
#include "core/rehearsal.h"
#include "core/standing.h"
#include "wire/codec.h"
#include "wire/role_views.h"

/* With the longest paths, this many still fit in a reply. */
enum { CHANGES_MAX = BUDGETS_MAX };

static double hours_of(int64_t amount)
{
    return (double)amount / (double)(WHOLE_GPU * HOUR_MS);
}

static double gpu_hours_a_week(const struct pool *pool, double share)
{
    return share * hours_of(pool->milli_gpus * 7 * DAY_MS);
}

static double core_hours_a_week(const struct pool *pool, double share)
{
    return pool->unit == UNIT_CORES ? share * hours_of(pool->rate * 7 * DAY_MS) : 0;
}

static double share_of(const struct budget *budget, int64_t pool)
{
    const __int128 whole = (__int128)1 << 70;
    return (double)account_share_of(budget->accounts.items[pool - 1], whole) / (double)whole;
}

static int compare_budgets(const void *a, const void *b)
{
    return strcmp(((const struct budget_view *)a)->budget, ((const struct budget_view *)b)->budget);
}

static int compare_loans(const void *a, const void *b)
{
    return COMPARE(((const struct loan_view *)a)->id, ((const struct loan_view *)b)->id);
}

static int64_t guarantee_in(const struct budget *budget, const struct pool *pool)
{
    return pool_weight_get(budget->guarantees, budget->n_guarantees, pool->id);
}

static struct budget_view view_budget(const struct asking *asking, const struct pool *pool,
                                      const struct budget *budget, const struct portion *portion,
                                      bool is_named)
{
    const struct account *account = budget->accounts.items[pool->id - 1];
    int64_t now_ms = asking->outlook.now_ms;
    int64_t used[UNITS] = {0}, granted[UNITS] = {0}, allocated[UNITS] = {0},
            unallocated[UNITS] = {0};
    used[pool->unit] = account_used(account, pool, now_ms);
    granted[pool->unit] = account_granted(account, now_ms);
    allocated[pool->unit] = account->holdings.allocated;
    unallocated[pool->unit] = account->holdings.unallocated;
    const char **pools = ARENA_NEW(asking->arena, const char *, budget->n_overrides);
    for (size_t i = 0; i < budget->n_overrides; i++)
        pools[i] = state_pool(asking->state, budget->overrides[i].pool)->name;
    return (struct budget_view){
        .budget = budget->path,
        .weight = portion->plain_weight,
        .share = share_of(budget, pool->id),
        .standing =
            (double)standing_of_load(account, pool, now_ms, account_load(account, pool, now_ms)) /
            (double)STANDING_ONE,
        .pool = pool->name,
        .used_gpu_hours = hours_of(used[UNIT_GPUS]),
        .granted_gpu_hours = hours_of(granted[UNIT_GPUS]),
        .milli_gpus_allocated = allocated[UNIT_GPUS],
        .milli_gpus_unallocated = unallocated[UNIT_GPUS],
        .unit = pool->unit,
        .used_core_hours = hours_of(used[UNIT_CORES]),
        .granted_core_hours = hours_of(granted[UNIT_CORES]),
        .milli_cores_allocated = allocated[UNIT_CORES],
        .milli_cores_unallocated = unallocated[UNIT_CORES],
        .queued = jobs_queued(pool, account),
        .leaf = !budget->children,
        .share_on_loan = portion_on_loan(portion),
        .milli_guarantee = guarantee_in(budget, pool),
        .milli_limit =
            pool_weight_get(budget->limits, budget->n_limits, is_named ? pool->id : EVERY_POOL),
        .milli_limit_in_force = limit_in_pool(budget, pool),
        .usual_weight = budget->weight,
        .overridden_in = pools,
        .n_overridden_in = budget->n_overrides,
    };
}

static void view_loans(const struct asking *asking, const struct pool *pool,
                       const struct portion *portions, struct budgets_view *view)
{
    const struct state *state = asking->state;
    size_t count = 0;
    for (size_t id = 1; id < state->budgets.count; id++)
        count += state->budgets.items[id]->n_loans;
    struct loan_view *rows = ARENA_NEW(asking->arena, struct loan_view, count);
    view->loans = rows;
    for (size_t id = 1; id < state->budgets.count; id++) {
        const struct budget *lender = state->budgets.items[id];
        for (size_t i = 0; i < lender->n_loans; i++) {
            const struct loan *loan = &lender->loans[i];
            const struct pool *own = loan->pool ? state_pool(state, loan->pool) : pool;
            double share = portion_fraction(portion_of_loan(portions, lender, loan, pool->id));
            rows[view->n_loans++] = (struct loan_view){
                .id = loan->id,
                .from = lender->path,
                .to = state_budget(state, loan->to)->path,
                .share = loan->share,
                .only_in = loan->pool ? own->name : "",
                .pool = pool->name,
                .pool_share = share,
                .gpu_hours_a_week = gpu_hours_a_week(pool, share),
                .core_hours_a_week = core_hours_a_week(pool, share),
                .start_ms = loan->start_ms,
                .until_ms = loan->until_ms,
                .by = state_identity(state, loan->by)->name,
            };
        }
    }
    qsort(rows, count, sizeof *rows, compare_loans);
}

bool answer_budgets(struct asking *asking, const void *query, void *view)
{
    const struct state *state = asking->state;
    const struct pool *pool =
        pool_lookup(state, ((const struct budgets_query *)query)->pool, asking->error);
    if (!pool)
        return false;
    struct portion *portions = portions_make(state, pool);
    struct budget_view *rows = ARENA_NEW(asking->arena, struct budget_view, state->budgets.count);
    struct budgets_view *tree = view;
    *tree = (struct budgets_view){
        .budgets = rows, .window_ms = pool->window_ms, .now_ms = asking->outlook.now_ms};
    for (size_t id = 1; id < state->budgets.count; id++)
        if (!state->budgets.items[id]->removed)
            rows[tree->n_budgets++] =
                view_budget(asking, pool, state->budgets.items[id], &portions[id],
                            *((const struct budgets_query *)query)->pool);
    qsort(rows, tree->n_budgets, sizeof *rows, compare_budgets);
    view_loans(asking, pool, portions, tree);
    int64_t idle = guarantees_idle(&(struct idle_walk){.pool = pool});
    tree->guarantees_short =
        max_i64(idle - idle % WHOLE_GPU - guarantees_loose(state, pool, idle), 0);
    free(portions);
    return true;
}

static int compare_changes(const void *a, const void *b)
{
    const struct share_change *left = a, *right = b;
    int order = strcmp(left->pool, right->pool);
    return order ? order : strcmp(left->budget, right->budget);
}

/* Whether anything about it differs. Its path is still the copy's. */
static bool describe_change(const struct state *state, const struct pool *pool,
                            const struct budget *after, struct share_change *change)
{
    const struct budget *before =
        (size_t)after->id < state->budgets.count ? state_budget(state, after->id) : NULL;
    bool existed = before && !before->removed;
    *change = (struct share_change){
        .pool = pool->name,
        .budget = after->path,
        .budget_before = existed ? before->path : "",
        .weight_before = existed ? budget_plain_weight(before, pool->id) : -1,
        .weight = after->removed ? -1 : budget_plain_weight(after, pool->id),
        .share_before = existed ? share_of(before, pool->id) : 0,
        .share = share_of(after, pool->id),
        .milli_guarantee_before = existed ? guarantee_in(before, pool) : -1,
        .milli_guarantee = guarantee_in(after, pool),
        .milli_limit_before = existed ? limit_in_pool(before, pool) : -1,
        .milli_limit = limit_in_pool(after, pool),
    };
    change->gpu_hours_a_week_before = gpu_hours_a_week(pool, change->share_before);
    change->gpu_hours_a_week = gpu_hours_a_week(pool, change->share);
    change->core_hours_a_week_before = core_hours_a_week(pool, change->share_before);
    change->core_hours_a_week = core_hours_a_week(pool, change->share);
    /* A loan's weights are whole millionths, so it moves others' shares by a rounding. */
    double moved = change->share - change->share_before, noise = change->share * 2e-6;
    return change->weight != change->weight_before ||
           change->milli_guarantee != change->milli_guarantee_before ||
           change->milli_limit != change->milli_limit_before || moved > noise || -moved > noise ||
           (existed && strcmp(before->path, after->path) != 0);
}

static void list_changes(const struct asking *asking, const struct state *copy,
                         struct rehearsal_view *view)
{
    const struct state *state = asking->state;
    size_t room = (size_t)min_i64((int64_t)(state->pools.count * copy->budgets.count), CHANGES_MAX);
    struct share_change *rows = ARENA_NEW(asking->arena, struct share_change, room), change;
    view->changes = rows;
    for (size_t i = 0; i < state->pools.count; i++)
        for (size_t id = 1; id < copy->budgets.count; id++) {
            if (!describe_change(state, state->pools.items[i], copy->budgets.items[id], &change))
                continue;
            if (view->n_changes == room) {
                view->left_out++;
                continue;
            }
            change.budget = arena_copy_text(asking->arena, change.budget);
            rows[view->n_changes++] = change;
        }
    qsort(rows, view->n_changes, sizeof *rows, compare_changes);
}

bool answer_rehearsal(struct asking *asking, const void *query, void *view)
{
    const struct rehearsal_query *wanted = query;
    if (!rehearsal_takes(wanted->type))
        return FAIL(asking->error, ERROR_MALFORMED, "only a change to the budgets has a dry run");
    const struct schema *schema = command_rule(wanted->type)->schema;
    void *body = arena_alloc(asking->arena, schema->size);
    if (!codec_decode(wanted->body, schema, CODEC_STRICT, body, asking->arena, asking->error))
        return false;
    struct state copy;
    bool ok = rehearse(asking->state, asking->user, wanted->type, body, asking->outlook.now_ms,
                       &copy, asking->error);
    if (ok)
        list_changes(asking, &copy, view);
    state_close(&copy);
    return ok;
}
