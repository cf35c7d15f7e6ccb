#include "core/account.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "core/budget.h"
#include "core/guarantee.h"
#include "core/rate.h"

enum { ACCOUNT_KEY_BYTES = 3 * sizeof(int64_t) };

static struct account *add_account(struct state *state, struct account *parent,
                                   struct account fields)
{
    struct account *account = must_copy(&fields, sizeof fields);
    account->index = state->accounts.count;
    account->parent = parent;
    VECTOR_PUSH(&state->accounts, account);
    if (parent) {
        account->depth = parent->depth + 1;
        VECTOR_PUSH(&parent->children, account);
    }
    return account;
}

static void set_guarantee(struct account *account, int64_t guarantee)
{
    int64_t before = account_guaranteed(account);
    account->guarantee = guarantee;
    for (; account->parent; account = account->parent) {
        int64_t change = account_guaranteed(account) - before;
        before = account_guaranteed(account->parent);
        account->parent->guaranteed_below += change;
    }
}

static void reweigh(struct account *account, const struct budget *budget)
{
    int64_t weight = budget_weight(budget, account->pool);
    if (account->parent)
        account->parent->children_weight += weight - account->weight;
    account->weight = weight;
    set_guarantee(
        account,
        max_i64(pool_weight_get(budget->guarantees, budget->n_guarantees, account->pool), 0));
}

void account_open(struct state *state, const struct pool *pool, struct budget *budget)
{
    if (budget->accounts.count >= (size_t)pool->id)
        return;
    if (budget->parent)
        account_open(state, pool, budget->parent);
    struct account *parent = budget->parent ? budget->parent->accounts.items[pool->id - 1] : NULL;
    struct account *account =
        add_account(state, parent, (struct account){.pool = pool->id, .budget = budget->id});
    VECTOR_PUSH(&budget->accounts, account);
    reweigh(account, budget);
}

void accounts_close(struct state *state)
{
    HASH_CLEAR(hh, state->user_accounts);
    for (size_t i = 0; i < state->accounts.count; i++) {
        struct account *account = state->accounts.items[i];
        window_close(&account->usage);
        free(account->children.items);
        free(account);
    }
    free(state->accounts.items);
}

struct account *account_find_user(const struct state *state, int64_t pool, int64_t budget,
                                  int64_t user)
{
    const int64_t key[] = {pool, budget, user};
    struct account *account;
    HASH_FIND(hh, state->user_accounts, key, ACCOUNT_KEY_BYTES, account);
    return account;
}

struct account *account_of_user(struct state *state, int64_t pool, int64_t budget, int64_t user)
{
    struct account *account = account_find_user(state, pool, budget, user);
    if (!account) {
        account = add_account(state, state_budget(state, budget)->accounts.items[pool - 1],
                              (struct account){pool, budget, user, .weight = WEIGHT_ONE});
        HASH_ADD_KEYPTR(hh, state->user_accounts, account, ACCOUNT_KEY_BYTES, account);
    }
    return account;
}

void account_restore(struct state *state, const struct account *record)
{
    struct account *account = account_of_user(state, record->pool, record->budget, record->user);
    for (; account; account = account->parent) {
        window_add(&account->usage, &record->usage);
        account->turn = max_i64(account->turn, record->turn);
    }
}

void account_reweigh(struct budget *budget)
{
    for (size_t i = 0; i < budget->accounts.count; i++)
        reweigh(budget->accounts.items[i], budget);
}

static void holdings_add(struct holdings *sum, const struct holdings *more)
{
    sum->allocated += more->allocated;
    sum->unallocated += more->unallocated;
    sum->firm += more->firm;
    sum->leaving += more->leaving;
    sum->debug += more->debug;
    sum->exposed += more->exposed;
    sum->firm_rounding += more->firm_rounding;
    sum->unstarted += more->unstarted;
    sum->running += more->running;
    sum->protected += more->protected;
    sum->charged_until += more->charged_until;
    sum->protected_until += more->protected_until;
}

/* Works out a budget's account again from its children, and likewise those above it. */
static void sum_again(struct account *account)
{
    for (; account; account = account->parent) {
        window_close(&account->usage);
        account->holdings = (struct holdings){0};
        account->guaranteed_below = 0;
        account->turn = account->children_weight = account->waiting[0] = account->waiting[1] = 0;
        for (size_t i = 0; i < account->children.count; i++) {
            const struct account *child = account->children.items[i];
            window_add(&account->usage, &child->usage);
            holdings_add(&account->holdings, &child->holdings);
            account->turn = max_i64(account->turn, child->turn);
            account->children_weight += child->user ? 0 : child->weight;
            account->guaranteed_below += account_guaranteed(child);
            account->waiting[0] += child->waiting[0];
            account->waiting[1] += child->waiting[1];
        }
    }
}

static void set_depth(struct account *account)
{
    account->depth = account->parent->depth + 1;
    for (size_t i = 0; i < account->children.count; i++)
        set_depth(account->children.items[i]);
}

void account_move(struct account *account, struct account *parent)
{
    struct account *former = account->parent;
    size_t at = 0;
    while (former->children.items[at] != account)
        at++;
    memmove(&former->children.items[at], &former->children.items[at + 1],
            (--former->children.count - at) * sizeof(struct account *));
    VECTOR_PUSH(&parent->children, account);
    account->parent = parent;
    set_depth(account);
    sum_again(former);
    sum_again(parent);
}

static void touch(struct state *state, struct account *account)
{
    state_touch(state, RECORD_ACCOUNT, (int64_t)account->index, &account->changed);
}

void account_charge(struct state *state, struct account *account, struct span span,
                    int64_t milli_gpus)
{
    int64_t window_ms = state_pool(state, account->pool)->window_ms;
    touch(state, account);
    for (; account; account = account->parent)
        window_charge(&account->usage, window_ms, state->cluster.now_ms, span, milli_gpus);
}

void account_refund(struct state *state, struct account *account, struct span span,
                    int64_t milli_gpus)
{
    struct window credit = {0};
    window_charge(&credit, state_pool(state, account->pool)->window_ms, state->cluster.now_ms, span,
                  milli_gpus);
    touch(state, account);
    for (; account; account = account->parent)
        window_take(&account->usage, &credit);
    window_close(&credit);
}

void account_take_turn(struct state *state, struct account *account, int64_t turn)
{
    touch(state, account);
    for (; account; account = account->parent)
        account->turn = turn;
}

void account_resize_windows(struct state *state, struct account *account, int64_t old_ms,
                            int64_t new_ms)
{
    if (account->user) {
        /* An account with nothing in it is not stored, so a restarted replica may not have it. */
        if (account->usage.buckets)
            touch(state, account);
        window_resize(&account->usage, old_ms, new_ms, state->cluster.now_ms);
        return;
    }
    window_close(&account->usage);
    for (size_t i = 0; i < account->children.count; i++) {
        account_resize_windows(state, account->children.items[i], old_ms, new_ms);
        window_add(&account->usage, &account->children.items[i]->usage);
    }
}

void holdings_count(struct holdings *holdings, const struct job *job, int64_t sign)
{
    const struct attempt *attempt = job->attempt;
    int64_t rate = sign * terms_rate(&job->terms);
    holdings->leaving += attempt->outcome ? rate : 0;
    if (!terms_allocated(&job->terms)) {
        holdings->unallocated += rate;
        return;
    }
    holdings->allocated += rate;
    if (job->terms.booking)
        return;
    holdings->firm += attempt->outcome || attempt->exposed ? 0 : rate;
    holdings->firm_rounding +=
        attempt->outcome || attempt->exposed ? 0 : sign * terms_rounding(&job->terms);
    if (attempt->debug && !attempt->outcome)
        holdings->debug += rate;
    if (!attempt->protected_until_ms) {
        holdings->unstarted += attempt->outcome ? 0 : rate * job->terms.min_runtime_ms;
        return;
    }
    holdings->running += rate;
    holdings->charged_until +=
        (__int128)rate * max_i64(attempt->charged_until_ms, attempt->booked_until_ms);
    if (attempt->outcome)
        return;
    if (attempt->exposed) {
        holdings->exposed += rate;
    } else {
        holdings->protected += rate;
        holdings->protected_until += (__int128)rate * attempt->protected_until_ms;
    }
}

const struct account *account_top(const struct account *account)
{
    while (account->depth > 1)
        account = account->parent;
    return account;
}
