#include "core/budget_move.h"

#include <string.h>

#include "core/account.h"
#include "core/allowance.h"
#include "core/budget.h"
#include "core/ledger.h"
#include "core/role.h"

bool budget_move_check(const void *body, struct error *error)
{
    const struct budget_move *move = body;
    return budget_check_path(move->to, error) && budget_check_weight(move->to, move->weight, error);
}

static struct budget *find_new_parent(struct call *call, const struct budget *budget,
                                      const char *to)
{
    struct state *state = call->state;
    const struct budget *there = budget_find(state, bytes_of_text(to));
    if (there) {
        error_set(call->error, ERROR_REFUSED,
                  there->removed
                      ? "\"%s\" was a budget, and its history stays under that path: choose another"
                      : "\"%s\" is a budget already: give the whole new path, as in %s/NAME",
                  to, to);
        return NULL;
    }
    struct bytes above = budget_parent_path(to);
    struct budget *parent =
        above.size ? budget_lookup(state, arena_copy(&state->scratch, to, above.size), call->error)
                   : state_budget(state, 0);
    if (parent && budget_is_within(parent, budget)) {
        error_set(call->error, ERROR_REFUSED, "\"%s\" cannot be moved below itself", budget->path);
        return NULL;
    }
    return parent;
}

static const char *new_path(struct state *state, const struct budget *below, size_t old_size,
                            const char *to)
{
    return arena_printf(&state->scratch, "%s%s", to, below->path + old_size);
}

static bool check_move(struct call *call, const struct budget *budget, const struct budget *parent,
                       const char *to)
{
    struct state *state = call->state;
    /* Its usage goes with it, which changes the standing of every budget on the way. */
    const struct budget *common = budget->parent;
    while (!budget_is_within(parent, common))
        common = common->parent;
    if (!role_check_manages(call->actor, common,
                            arena_printf(&state->scratch, "move \"%s\" there", budget->path),
                            call->error) ||
        !budget_check_divisible(parent, call->error))
        return false;
    for (size_t id = 1; id < state->budgets.count; id++) {
        const struct budget *below = state->budgets.items[id];
        if (budget_is_within(below, budget) &&
            !budget_check_path(new_path(state, below, strlen(budget->path), to), call->error))
            return false;
    }
    return true;
}

static void count_under_parent(const struct budget *budget, int64_t sign)
{
    budget->parent->children += sign;
    for (struct budget *above = budget->parent; above; above = above->parent)
        above->jobs += sign * budget->jobs;
}

bool budget_move_apply(struct call *call, const void *body)
{
    const struct budget_move *move = body;
    struct state *state = call->state;
    struct budget *budget = budget_lookup(state, move->budget, call->error);
    struct budget *parent = budget ? find_new_parent(call, budget, move->to) : NULL;
    if (!parent || !check_move(call, budget, parent, move->to) ||
        !allowances_vet(call, COMMAND_BUDGET_MOVE, move))
        return false;

    if (budget_begin_line(state, "budget_move", call->actor, budget)) {
        ledger_text(state, "to", move->to);
        ledger_end(state);
    }
    for (size_t id = 1; id < state->budgets.count; id++) {
        struct budget *below = state->budgets.items[id];
        if (budget_is_within(below, budget))
            budget_rename(state, below, new_path(state, below, strlen(move->budget), move->to));
    }
    count_under_parent(budget, -1);
    budget->parent = parent;
    count_under_parent(budget, 1);
    for (size_t i = 0; i < budget->accounts.count; i++)
        account_move(budget->accounts.items[i], parent->accounts.items[i]);
    if (move->has_weight)
        budget_set_weight(call, budget, NULL, move->weight);
    budget_tree_changed(state);
    return true;
}
