#include "client/cli/recount.h"

#include <string.h>

#include "core/charge.h"
#include "core/rate.h"

struct counted_pool {
    const char *name;
    int64_t window_ms, unit;
    UT_hash_handle hh;
};

struct account_name {
    struct counted_pool *pool;
    int64_t budget;
    char user[NAME_BYTES_MAX + 1];
};

struct counted_account {
    struct account_name name;
    struct window window;
    const struct window_row *claimed;
    UT_hash_handle hh;
};

void recount_close(struct recount *recount)
{
    for (struct counted_account *account = recount->accounts; account; account = account->hh.next)
        window_close(&account->window);
    HASH_CLEAR(hh, recount->accounts);
    HASH_CLEAR(hh, recount->pools);
    arena_close(&recount->arena);
}

static struct counted_pool *pool_of(struct recount *recount, struct bytes name)
{
    struct counted_pool *pool = recount->last_pool;
    if (!pool || bytes_compare(name, bytes_of_text(pool->name)) != 0)
        HASH_FIND(hh, recount->pools, name.data, name.size, pool);
    if (!pool) {
        pool = ARENA_NEW(&recount->arena, struct counted_pool, 1);
        pool->name = arena_copy(&recount->arena, name.data, name.size);
        pool->window_ms = WINDOW_DEFAULT_MS;
        HASH_ADD_KEYPTR(hh, recount->pools, pool->name, name.size, pool);
    }
    return recount->last_pool = pool;
}

static struct counted_account *account_of(struct recount *recount, struct counted_pool *pool,
                                          int64_t budget, struct bytes user)
{
    struct account_name name = {pool, budget, ""};
    size_t user_size = user.size < NAME_BYTES_MAX ? user.size : NAME_BYTES_MAX;
    size_t size = offsetof(struct account_name, user) + user_size;
    if (user_size)
        memcpy(name.user, user.data, user_size);
    struct counted_account *account;
    HASH_FIND(hh, recount->accounts, &name, size, account);
    if (!account) {
        account = ARENA_NEW(&recount->arena, struct counted_account, 1);
        account->name = name;
        HASH_ADD(hh, recount->accounts, name, size, account);
    }
    return account;
}

static void resize(struct recount *recount, struct counted_pool *pool, int64_t window_ms,
                   int64_t now_ms)
{
    if (window_ms == pool->window_ms || window_ms < WINDOW_MIN_MS || window_ms > WINDOW_MAX_MS)
        return;
    for (struct counted_account *account = recount->accounts; account; account = account->hh.next)
        if (account->name.pool == pool)
            window_resize(&account->window, pool->window_ms, window_ms, now_ms);
    pool->window_ms = window_ms;
}

static int64_t number_in(const struct line *line, enum line_key key)
{
    int64_t number;
    line_number(line, key, &number);
    return number;
}

void recount_add(struct recount *recount, const struct line *line)
{
    struct bytes name, user;
    enum usage_series series;
    bool counts = charge_series_of(line, &series), usage = series != USED_REFUNDED;
    if (!line_text(line, LINE_POOL, &name))
        return;
    int64_t now_ms = number_in(line, LINE_TIME_MS);
    if (!counts && line_is_kind(line, "pool"))
        resize(recount, pool_of(recount, name), number_in(line, LINE_WINDOW_MS), now_ms);
    if (!counts)
        return;

    struct span span = {number_in(line, LINE_FROM_MS), number_in(line, LINE_TO_MS)};
    int unit = line->values[LINE_MILLI_CPUS].size ? UNIT_CORES : UNIT_GPUS;
    int64_t rate = number_in(line, unit == UNIT_CORES ? LINE_MILLI_CPUS : LINE_MILLI_GPUS);
    struct span summed = {recount->usage->since_ms, CLUSTER_TIME_MAX_MS};
    if (number_in(line, LINE_SEQ) <= recount->usage->seq)
        recount->totals[unit][series] = add_saturating(
            recount->totals[unit][series], (__int128)rate * span_ms(span_overlap(span, summed)));
    if (series == USED_UNALLOCATED || series == USED_IN_BOOKING)
        return;

    struct counted_pool *pool = pool_of(recount, name);
    struct window credit = {0};
    pool->unit = unit;
    line_text(line, LINE_USER, &user);
    struct window *window =
        &account_of(recount, pool, number_in(line, LINE_BUDGET_ID), user)->window;
    window_charge(usage ? window : &credit, pool->window_ms, now_ms, span, rate);
    if (!usage)
        window_take(window, &credit);
    window_close(&credit);
}

static bool compare_account(struct recount *recount, const struct counted_account *account,
                            struct error *error)
{
    const struct window_row *row = account->claimed;
    int64_t claimed = row ? row->milli_gpu_ms : 0;
    int64_t counted =
        window_used(&account->window, account->name.pool->window_ms, recount->windows->now_ms);
    return claimed == counted ||
           FAIL(error, ERROR_MALFORMED,
                "the window of the pool %s has %s %s-ms for %s in the budget %s, and the ledger's "
                "lines add up to %s",
                account->name.pool->name, show_decimal(claimed, WHOLE_GPU).text,
                unit_noun(account->name.pool->unit), account->name.user,
                row ? row->budget
                    : arena_printf(&recount->arena, "whose id is %" PRId64, account->name.budget),
                show_decimal(counted, WHOLE_GPU).text);
}

static bool compare_totals(const struct recount *recount, int unit,
                           const int64_t claimed[USAGE_SERIES], struct error *error)
{
    static const char *const labels[] = {"unallocated", "allocated", "refunded", "booked",
                                         "in bookings"};
    for (int series = 0; series < USAGE_SERIES; series++)
        if (claimed[series] != recount->totals[unit][series])
            return FAIL(error, ERROR_MALFORMED,
                        "`allot usage` has %s %s-ms %s, and the ledger's lines add up to %s",
                        show_decimal(claimed[series], THOUSAND).text, unit_noun(unit),
                        labels[series], show_decimal(recount->totals[unit][series], THOUSAND).text);
    return true;
}

bool recount_compare(struct recount *recount, struct error *error)
{
    for (size_t i = 0; i < recount->windows->n_rows; i++) {
        const struct window_row *row = &recount->windows->rows[i];
        account_of(recount, pool_of(recount, bytes_of_text(row->pool)), row->budget_id,
                   bytes_of_text(row->user))
            ->claimed = row;
    }
    for (struct counted_account *account = recount->accounts; account; account = account->hh.next)
        if (!compare_account(recount, account, error))
            return false;

    const struct usage_row *total = &recount->usage->total;
    const int64_t gpus[USAGE_SERIES] = {
        total->unallocated_milli_gpu_ms, total->allocated_milli_gpu_ms,
        total->refunded_milli_gpu_ms, total->booked_milli_gpu_ms, total->in_bookings_milli_gpu_ms};
    const int64_t cores[USAGE_SERIES] = {total->unallocated_milli_core_ms,
                                         total->allocated_milli_core_ms,
                                         total->refunded_milli_core_ms};
    return compare_totals(recount, UNIT_GPUS, gpus, error) &&
           compare_totals(recount, UNIT_CORES, cores, error);
}
