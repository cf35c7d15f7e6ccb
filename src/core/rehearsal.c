#include "core/rehearsal.h"

#include "core/allowance.h"
#include "core/budget.h"
#include "core/pool.h"

bool rehearsal_takes(int64_t type)
{
    return type == COMMAND_BUDGET_SET || type == COMMAND_BUDGET_MOVE ||
           type == COMMAND_BUDGET_REMOVE || type == COMMAND_LOAN_START || type == COMMAND_LOAN_END;
}

static void copy_tree(const struct state *state, struct state *copy)
{
    state_init(copy, NULL);
    copy->cluster.last_loan = state->cluster.last_loan;
    for (size_t i = 0; i < state->pools.count; i++) {
        const struct pool *pool = state->pools.items[i];
        pool_insert(copy, &(struct pool){.id = pool->id, .name = pool->name});
    }
    for (size_t id = 1; id < state->budgets.count; id++)
        budget_insert(copy, state->budgets.items[id])->jobs = state->budgets.items[id]->jobs;
}

bool rehearse(const struct state *state, const struct identity *user, int64_t type,
              const void *body, int64_t now_ms, struct state *copy, struct error *error)
{
    ALLOT_ASSERT(rehearsal_takes(type));
    const struct command_rule *rule = command_rule(type);
    struct identity actor = *user;
    struct call call = {
        .state = copy, .actor = &actor, .receipt = &(struct receipt){0}, .error = error};
    copy_tree(state, copy);
    copy->cluster.now_ms = now_ms;
    return sender_check(rule->sender, user, rule->name, error) &&
           (!rule->check || rule->check(body, error)) && rule->apply(&call, body) &&
           allowances_check_change(state, copy, user, error);
}
