#include "server/queries.h"

static const struct query_rule rules[] = {
    [0] = {"list jobs", SENDER_USER, &jobs_query_schema, &jobs_page_schema, answer_jobs},
    [QUERY_JOB -
        QUERY_JOBS] = {"see a job", SENDER_USER, &job_query_schema, &job_view_schema, answer_job},
    [QUERY_BUDGETS - QUERY_JOBS] = {"see the budgets", SENDER_USER, &budgets_query_schema,
                                    &budgets_view_schema, answer_budgets},
    [QUERY_POOLS -
        QUERY_JOBS] = {"list pools", SENDER_USER, &empty_schema, &pools_view_schema, answer_pools},
    [QUERY_NODES -
        QUERY_JOBS] = {"list nodes", SENDER_USER, &empty_schema, &nodes_view_schema, answer_nodes},
    [QUERY_CLUSTER -
        QUERY_JOBS] = {"see the replicas", SENDER_USER, &empty_schema, &cluster_view_schema, NULL},
    [QUERY_LEDGER - QUERY_JOBS] = {"read the ledger", SENDER_ADMINISTRATOR, &ledger_query_schema,
                                   &ledger_page_schema, answer_ledger},
    [QUERY_DIGEST - QUERY_JOBS] = {"digest the records", SENDER_ADMINISTRATOR, &digest_query_schema,
                                   &digest_page_schema, answer_digest},
};

const struct query_rule *query_rule(int64_t kind)
{
    return kind >= QUERY_JOBS && (size_t)(kind - QUERY_JOBS) < COUNT_OF(rules)
               ? &rules[kind - QUERY_JOBS]
               : NULL;
}

void query_answer(const struct asking *asking, struct pending pending, int64_t kind,
                  const void *query)
{
    const struct query_rule *rule = query_rule(kind);
    void *view = arena_alloc(asking->arena, rule->view_schema->size);
    struct error error;
    struct asking filled = *asking;
    filled.state = &asking->machine->state;
    filled.error = &error;
    filled.user = session_identity(pending.session, filled.state, &error);
    if (filled.user && sender_check(rule->sender, filled.user, rule->name, &error) &&
        rule->answer(&filled, query, view))
        session_reply(pending.session, pending.call, rule->view_schema, view);
    else
        session_refuse(pending.session, pending.call, &error);
}
