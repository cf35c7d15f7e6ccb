/* The query that sums usage by budget, user, pool or time. */
#include <stdlib.h>
#include <string.h>

#include "core/budget.h"
#include "core/identity.h"
#include "core/pool.h"
#include "core/rate.h"
#include "core/role.h"
#include "server/chores.h"
#include "server/usage_sweep.h"

struct sums {
    int64_t of[UNITS][USAGE_SERIES];
};

struct group {
    struct group_key {
        int64_t cut, budget, user, pool; /* 0 for what the rows are not divided by. */
    } key;
    struct sums sums;
    UT_hash_handle hh;
};

struct summing {
    struct chore chore;
    struct usage_sweep sweep;
    struct usage_query query; /* Without its text. */
    struct tally_name only;   /* 0 for any. */
    struct group *groups;
    bool too_many;
    struct arena arena;
};

/* How many cuts there are up to the moment. */
static size_t cuts_until(const struct usage_query *query, int64_t at_ms)
{
    size_t low = 0, high = query->n_cuts_ms;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (query->cuts_ms[middle] <= at_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int64_t next_cut_ms(const struct usage_sweep *sweep, int64_t at_ms)
{
    const struct usage_query *query = &CONTAINER_OF(sweep, struct summing, sweep)->query;
    size_t next = cuts_until(query, at_ms);
    return next < query->n_cuts_ms ? query->cuts_ms[next] : INT64_MAX;
}

static bool sees_everything(const struct identity *user)
{
    return user->administrator || user->auditor;
}

static bool is_wanted(const struct summing *summing, struct tally_name name)
{
    const struct asking *asking = summing->sweep.asking;
    const struct budget *budget = state_budget(asking->state, name.budget);
    struct tally_name only = summing->only;
    return (!only.pool || only.pool == name.pool) && (!only.user || only.user == name.user) &&
           budget_is_within(budget, state_budget(asking->state, only.budget)) &&
           (sees_everything(asking->user) || name.user == asking->user->id ||
            role_manages(asking->user, budget));
}

static void add_amounts(int64_t *sums, const int64_t *amounts)
{
    for (int series = 0; series < USAGE_SERIES; series++)
        sums[series] = add_saturating(sums[series], amounts[series]);
}

static void add(struct usage_sweep *sweep, const struct usage_piece *piece)
{
    struct summing *summing = CONTAINER_OF(sweep, struct summing, sweep);
    const struct usage_query *query = &summing->query;
    if (!is_wanted(summing, piece->name))
        return;
    struct group_key key = {(int64_t)cuts_until(query, piece->at_ms),
                            piece->name.budget * query->by_budget,
                            piece->name.user * query->by_user, piece->name.pool * query->by_pool};
    struct group *group;
    HASH_FIND(hh, summing->groups, &key, sizeof key, group);
    if (!group) {
        summing->too_many |= HASH_COUNT(summing->groups) == USAGE_ROWS_MAX;
        if (summing->too_many)
            return;
        group = ARENA_NEW(&summing->arena, struct group, 1);
        group->key = key;
        HASH_ADD(hh, summing->groups, key, sizeof key, group);
    }
    add_amounts(group->sums.of[state_pool(sweep->asking->state, piece->name.pool)->unit],
                piece->amounts);
}

static struct usage_row row_of(const struct sums *sums)
{
    const int64_t *amounts = sums->of[UNIT_GPUS], *cores = sums->of[UNIT_CORES];
    return (struct usage_row){
        .budget = "",
        .user = "",
        .pool = "",
        .allocated_milli_gpu_ms = amounts[USED_ALLOCATED],
        .unallocated_milli_gpu_ms = amounts[USED_UNALLOCATED],
        .refunded_milli_gpu_ms = amounts[USED_REFUNDED],
        .charged_gpu_hours = (double)(amounts[USED_ALLOCATED] - amounts[USED_REFUNDED]) / GPU_HOUR +
                             (double)amounts[USED_BOOKED] / GPU_HOUR,
        .unallocated_gpu_hours = (double)amounts[USED_UNALLOCATED] / GPU_HOUR,
        .refunded_gpu_hours = (double)amounts[USED_REFUNDED] / GPU_HOUR,
        .booked_milli_gpu_ms = amounts[USED_BOOKED],
        .in_bookings_milli_gpu_ms = amounts[USED_IN_BOOKING],
        .booked_gpu_hours = (double)amounts[USED_BOOKED] / GPU_HOUR,
        .in_bookings_gpu_hours = (double)amounts[USED_IN_BOOKING] / GPU_HOUR,
        .allocated_milli_core_ms = cores[USED_ALLOCATED],
        .unallocated_milli_core_ms = cores[USED_UNALLOCATED],
        .refunded_milli_core_ms = cores[USED_REFUNDED],
        .charged_core_hours = (double)(cores[USED_ALLOCATED] - cores[USED_REFUNDED]) / GPU_HOUR,
        .unallocated_core_hours = (double)cores[USED_UNALLOCATED] / GPU_HOUR,
        .refunded_core_hours = (double)cores[USED_REFUNDED] / GPU_HOUR,
    };
}

static struct usage_row view_group(const struct state *state, const struct usage_query *query,
                                   const struct group *group)
{
    struct usage_row row = row_of(&group->sums);
    size_t cut = (size_t)group->key.cut;
    if (query->n_cuts_ms) {
        row.from_ms = cut ? query->cuts_ms[cut - 1] : query->since_ms;
        row.to_ms = cut < query->n_cuts_ms ? query->cuts_ms[cut] : query->until_ms;
    }
    row.budget_id = group->key.budget;
    row.budget = state_budget(state, group->key.budget)->path;
    if (group->key.user)
        row.user = state_identity(state, group->key.user)->name;
    if (group->key.pool)
        row.pool = state_pool(state, group->key.pool)->name;
    return row;
}

static int compare_rows(const void *left, const void *right)
{
    const struct usage_row *a = left, *b = right;
    int order = COMPARE(a->from_ms, b->from_ms);
    order = order ? order : strcmp(a->budget, b->budget);
    order = order ? order : strcmp(a->user, b->user);
    return order ? order : strcmp(a->pool, b->pool);
}

static bool fill_view(const struct summing *summing, struct asking *asking, struct usage_view *view)
{
    struct sums total = {0};
    *view = (struct usage_view){
        .since_ms = summing->query.since_ms,
        .until_ms = summing->query.until_ms,
        .now_ms = asking->state->cluster.now_ms,
        .seq = summing->sweep.seq,
        .limited = !sees_everything(asking->user),
        .rows = ARENA_NEW(asking->arena, struct usage_row, HASH_COUNT(summing->groups)),
    };
    for (const struct group *group = summing->groups; group; group = group->hh.next) {
        view->rows[view->n_rows++] = view_group(asking->state, &summing->query, group);
        for (int unit = 0; unit < UNITS; unit++)
            add_amounts(total.of[unit], group->sums.of[unit]);
    }
    qsort(view->rows, view->n_rows, sizeof *view->rows, compare_rows);
    view->total = row_of(&total);
    for (int unit = 0; unit < UNITS; unit++)
        if (total.of[unit][USED_ALLOCATED] == INT64_MAX ||
            total.of[unit][USED_UNALLOCATED] == INT64_MAX)
            return REFUSE(asking->error,
                          "the total is over 2.5 billion %s-hours, which cannot be given exactly: "
                          "ask for a shorter period",
                          unit_noun(unit));
    return true;
}

static enum progress slice(struct chore *chore, struct asking *asking, void *view)
{
    struct summing *summing = CONTAINER_OF(chore, struct summing, chore);
    bool done = usage_sweep_step(&summing->sweep, asking);
    if (summing->too_many) {
        error_set(asking->error, ERROR_REFUSED,
                  "that is over the limit of %d rows: ask for a shorter period, or for one budget",
                  USAGE_ROWS_MAX);
        return PROGRESS_FAILED;
    }
    if (!done)
        return PROGRESS_MORE;
    return fill_view(summing, asking, view) ? PROGRESS_DONE : PROGRESS_FAILED;
}

static void close_summing(struct chore *chore)
{
    struct summing *summing = CONTAINER_OF(chore, struct summing, chore);
    HASH_CLEAR(hh, summing->groups);
    arena_close(&summing->arena);
    free(summing);
}

static bool check_cuts(const struct usage_query *query, struct span period, struct error *error)
{
    if (query->n_cuts_ms > USAGE_CUTS_MAX)
        return REFUSE(error, "a period is cut into at most %d days: ask for a shorter one",
                      USAGE_CUTS_MAX);
    for (size_t i = 0; i < query->n_cuts_ms; i++) {
        int64_t cut_ms = query->cuts_ms[i];
        if (cut_ms % QUARTER_MS || cut_ms <= (i ? query->cuts_ms[i - 1] : period.from_ms) ||
            cut_ms >= period.to_ms)
            return REFUSE(error, "days must rise, lie within the period and begin on a quarter of "
                                 "an hour, as every time zone's do");
    }
    return true;
}

/* The history of a budget that has been removed can still be asked for. */
static bool find_filters(struct asking *asking, const struct usage_query *query,
                         struct tally_name *only)
{
    const struct state *state = asking->state;
    const struct budget *budget;
    HASH_FIND_STR(state->budget_paths, query->budget, budget);
    if (!budget && !(budget = budget_lookup(state, query->budget, asking->error)))
        return false;
    const struct pool *pool = pool_lookup(state, query->pool, asking->error);
    if (!pool)
        return false;
    const struct identity *user = identity_find(state, IDENTITY_USER, query->user);
    if (*query->user && !user)
        return FAIL(asking->error, ERROR_NOT_FOUND, "there is no user \"%.256s\"", query->user);
    *only = (struct tally_name){RECORD_USAGE_DAY, *query->pool ? pool->id : 0, budget->id,
                                user ? user->id : 0};
    return true;
}

bool answer_usage(struct asking *asking, const void *query, void *view)
{
    (void)view;
    const struct usage_query *asked = query;
    struct tally_name only;
    struct span period;
    if (!period_of(asked->since_ms, asked->until_ms, &period, asking->error) ||
        !check_cuts(asked, period, asking->error) || !find_filters(asking, asked, &only))
        return false;
    struct summing *summing = must_alloc(sizeof *summing);
    *summing = (struct summing){.chore = {.slice = slice, .close = close_summing},
                                .sweep = {.next_cut_ms = next_cut_ms, .add = add},
                                .query = *asked,
                                .only = only};
    summing->query.cuts_ms =
        arena_copy(&summing->arena, asked->cuts_ms, asked->n_cuts_ms * sizeof *asked->cuts_ms);
    summing->query.since_ms = max_i64(asked->since_ms, ledger_time_ms(asking, 1));
    usage_sweep_begin(&summing->sweep, asking, period);
    asking->chore = &summing->chore;
    return true;
}
