#include "core/contract.h"

#include "core/rate.h"

int64_t contract_hold_ms(const struct state *state, const struct terms *terms)
{
    return terms_allocated(terms)
               ? state->cluster.settings.launch_deadline_ms + terms->min_runtime_ms
               : 0;
}

int64_t contract_gone_by_ms(const struct state *state, const struct job *job, int64_t now_ms)
{
    const struct attempt *attempt = job->attempt;
    if (attempt->outcome)
        return max_i64(attempt->stop_ms + job->terms.grace_ms, now_ms);
    int64_t begun_ms =
        attempt->launch_ms ? attempt->launch_ms : max_i64(attempt->room_by_ms, now_ms);
    int64_t stoppable_ms = attempt->protected_until_ms
                               ? attempt->protected_until_ms
                               : begun_ms + contract_hold_ms(state, &job->terms);
    return max_i64(stoppable_ms, now_ms) + job->terms.grace_ms;
}

int64_t contract_node_empty_by_ms(const struct state *state, const struct node *node,
                                  int64_t now_ms)
{
    int64_t by_ms = now_ms;
    for (size_t i = 0; i < node->members.count; i++)
        by_ms = max_i64(by_ms, contract_gone_by_ms(state, node->members.items[i]->job, now_ms));
    return by_ms;
}

int64_t contract_node_settled_by_ms(const struct node *node, int64_t now_ms)
{
    int64_t by_ms = now_ms;
    for (size_t i = 0; i < node->members.count && share_rate(node->leaving); i++) {
        const struct job *job = node->members.items[i]->job;
        if (job->attempt->outcome)
            by_ms = max_i64(by_ms, job->attempt->stop_ms + job->terms.grace_ms);
    }
    return by_ms;
}
