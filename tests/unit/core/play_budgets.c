/* The scenarios' commands that set weights, and show shares and usage. */
#include <string.h>

#include "core/budget.h"
#include "core/pool.h"
#include "core/rate.h"
#include "core/standing.h"
#include "tests/unit/core/play.h"

static void do_budgets(struct play *play)
{
    struct budget_weight rows[WORDS_MAX];
    struct budget_set set = {rows, 0, play_option(play, "in"), play_option(play, "prune")};
    for (size_t i = 1; i < play->n_words; i++) {
        const char *word = play->words[i], *equals = strchr(word, '=');
        if (equals && equals + 1 != set.pool)
            rows[set.n_budgets++] =
                (struct budget_weight){arena_copy(&play->arena, word, (size_t)(equals - word)),
                                       .weight = play_number(equals + 1, 0) * WEIGHT_ONE};
    }
    play_request(play, LAB_ADMIN, COMMAND_BUDGET_SET, &set);
}

static struct shown gpu_seconds(int64_t amount)
{
    return show_decimal(amount, WHOLE_GPU * SECOND_MS);
}

static void do_usage(struct play *play)
{
    const struct state *state = play->lab.state;
    const struct pool *pool = state_pool(state, play_number(play_option(play, "pool"), 1));
    int64_t now_ms = play->lab.now_ms;
    for (size_t i = 1; i < state->budgets.count; i++) {
        const struct account *account = state->budgets.items[i]->accounts.items[pool->id - 1];
        const char *unit = unit_noun(pool->unit);
        SAY("%s holds %s+%s %ss, used %s and was granted %s %s-s, stands at %s\n",
            state->budgets.items[i]->path, show_decimal(account->holdings.allocated, THOUSAND).text,
            show_decimal(account->holdings.unallocated, THOUSAND).text, unit,
            gpu_seconds(account_used(account, pool, now_ms)).text,
            gpu_seconds(account_granted(account, now_ms)).text, unit,
            show_standing(
                standing_of_load(account, pool, now_ms, account_load(account, pool, now_ms)))
                .text);
    }
}

static void do_shares(struct play *play)
{
    const struct state *state = play->lab.state;
    const struct pool *found = pool_lookup(state, play_text(play, "pool", ""), &(struct error){0});
    const char *separator = "";
    for (size_t id = 1; id < state->budgets.count; id++) {
        const struct budget *budget = state->budgets.items[id];
        if (budget->removed)
            continue;
        __int128 share = account_share_of(budget->accounts.items[found->id - 1], MILLION * MILLION);
        SAY("%s%s %.4g%%", separator, budget->path, (double)share / 1e10);
        separator = ", ";
    }
    SAY("\n");
}

static const struct verb verbs[] = {
    {"budgets", do_budgets},
    {"usage", do_usage},
    {"shares", do_shares},
};

const struct play_part play_budgets = {verbs, .n_verbs = COUNT_OF(verbs)};
