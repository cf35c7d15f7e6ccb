#include "server/queries.h"

#include "wire/backup.h"
#include "wire/board_views.h"
#include "wire/upkeep.h"

#include "core/drill.h"
#include "server/chores.h"
#include "wire/booking_views.h"
#include "wire/role_views.h"
#include "wire/tokens.h"

static const struct query_rule rules[] = {
    [QUERY_JOBS] = {"list jobs", SENDER_USER, &jobs_query_schema, &jobs_page_schema, answer_jobs},
    [QUERY_JOB] = {"see a job", SENDER_USER, &job_query_schema, &job_view_schema, answer_job},
    [QUERY_BUDGETS] = {"see the budgets", SENDER_USER, &budgets_query_schema, &budgets_view_schema,
                       answer_budgets},
    [QUERY_POOLS] = {"list pools", SENDER_USER, &empty_schema, &pools_view_schema, answer_pools},
    [QUERY_NODES] = {"list nodes", SENDER_USER, &nodes_query_schema, &nodes_view_schema,
                     answer_nodes},
    [QUERY_CLUSTER] = {"see the replicas", SENDER_USER, &empty_schema, &cluster_view_schema, NULL},
    [QUERY_LEDGER] = {"read the ledger", SENDER_AUDITOR, &ledger_query_schema, &ledger_page_schema,
                      answer_ledger},
    [QUERY_DIGEST] = {"digest the records", SENDER_ADMINISTRATOR, &digest_query_schema,
                      &digest_page_schema, answer_digest},
    [QUERY_DRILL] = {"see the drill", SENDER_ADMINISTRATOR, &empty_schema, &drill_schema,
                     answer_drill},
    [QUERY_WHY] = {"ask about a job", SENDER_USER, &job_query_schema, &why_view_schema, answer_why},
    [QUERY_DRY_RUN] = {"try a job", SENDER_MEMBER, &submit_schema, &why_view_schema,
                       answer_dry_run},
    [QUERY_USERS] = {"list users", SENDER_USER, &users_query_schema, &users_page_schema,
                     answer_users},
    [QUERY_TOKENS] = {"list tokens", SENDER_USER, &tokens_query_schema, &tokens_view_schema,
                      answer_tokens},
    [QUERY_REHEARSAL] = {"try a change to the budgets", SENDER_MANAGER, &rehearsal_query_schema,
                         &rehearsal_view_schema, answer_rehearsal},
    [QUERY_ACTIVITY] = {"see a pool's activity", SENDER_USER, &activity_query_schema,
                        &activity_view_schema, answer_activity},
    [QUERY_TIMELINE] = {"see the timeline", SENDER_USER, &timeline_query_schema,
                        &timeline_view_schema, answer_timeline},
    [QUERY_USAGE] = {"see usage", SENDER_USER, &usage_query_schema, &usage_view_schema,
                     answer_usage},
    [QUERY_OWED] = {"see a report", SENDER_USER, &owed_query_schema, &owed_view_schema,
                    answer_owed},
    [QUERY_WINDOWS] = {"verify the ledger", SENDER_AUDITOR, &empty_schema, &windows_view_schema,
                       answer_windows},
    [QUERY_WORKLOAD] = {"replay jobs", SENDER_USER, &workload_query_schema, &workload_page_schema,
                        answer_workload},
    [QUERY_BACKUP] = {"save a backup", SENDER_ADMINISTRATOR, &backup_query_schema,
                      &backup_page_schema, answer_backup},
    [QUERY_UPKEEP] = {"see backups, upgrades and secrets", SENDER_AUDITOR, &empty_schema,
                      &upkeep_view_schema, answer_upkeep},
    [QUERY_BOOKINGS] = {"list bookings", SENDER_USER, &bookings_query_schema, &bookings_view_schema,
                        answer_bookings},
    [QUERY_OFFER] = {"try a booking", SENDER_MEMBER, &reserve_schema, &offer_view_schema,
                     answer_offer},
};

const struct query_rule *query_rule(int64_t kind)
{
    return kind >= 0 && (size_t)kind < COUNT_OF(rules) && rules[kind].name ? &rules[kind] : NULL;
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
    if (!filled.user || !sender_check(rule->sender, filled.user, rule->name, &error) ||
        !rule->answer(&filled, query, view))
        session_refuse(pending.session, pending.call, &error);
    else if (filled.chore)
        chore_begin(&filled, pending, rule);
    else
        session_reply(pending.session, pending.call, rule->view_schema, view);
}
