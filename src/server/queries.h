/* Queries: each turns the state into a view, and changes nothing. */
#ifndef ALLOT_SERVER_QUERIES_H
#define ALLOT_SERVER_QUERIES_H

#include "policy/policy.h"
#include "server/machine.h"
#include "server/session.h"
#include "wire/ledger_views.h"
#include "wire/views.h"

struct asking {
    const struct machine *machine;
    struct outlook outlook;
    struct arena *arena;   /* For the view. */
    struct chores *chores; /* With none, a long query is answered at once. */
    struct upkeep *upkeep;
    /* query_answer fills in the rest. */
    const struct state *state;
    const struct identity *user;
    struct error *error;
    struct chore *chore; /* An answer that is long work sets this, in place of the view. */
};

/* What the leader knows of the executors; NULL in a stale answer. */
static inline const struct fleet *asking_fleet(const struct asking *asking)
{
    return asking->outlook.context;
}

struct query_rule {
    const char *name;
    enum sender sender;
    const struct schema *schema, *view_schema;
    /* NULL for QUERY_CLUSTER, which is about the replicas and not about their state. */
    bool (*answer)(struct asking *asking, const void *query, void *view);
};

/* NULL if the kind is not a query. */
const struct query_rule *query_rule(int64_t kind);

/* Checks who is asking, and sends the view or the refusal. */
void query_answer(const struct asking *asking, struct pending pending, int64_t kind,
                  const void *query);

/* In job_listing.c. */
bool answer_jobs(struct asking *asking, const void *query, void *view);

/* In job_views.c. */
struct job_summary job_summarise(const struct asking *asking, const struct job *job);
bool answer_job(struct asking *asking, const void *query, void *view);
bool answer_why(struct asking *asking, const void *query, void *view);
bool answer_dry_run(struct asking *asking, const void *query, void *view);

/* In node_views.c. */
enum node_status node_status_of(const struct outlook *outlook, const struct node *node);
bool answer_nodes(struct asking *asking, const void *query, void *view);

/* In budget_views.c. */
bool answer_budgets(struct asking *asking, const void *query, void *view);
bool answer_rehearsal(struct asking *asking, const void *query, void *view);

/* In booking_views.c. */
bool answer_bookings(struct asking *asking, const void *query, void *view);
bool answer_offer(struct asking *asking, const void *query, void *view);

/* In user_views.c and token_views.c. */
bool answer_tokens(struct asking *asking, const void *query, void *view);
bool answer_users(struct asking *asking, const void *query, void *view);

/* In cluster_views.c. */
bool answer_pools(struct asking *asking, const void *query, void *view);

/* In ledger_views.c, usage_view.c and owed_view.c. */
bool answer_ledger(struct asking *asking, const void *query, void *view);
bool answer_windows(struct asking *asking, const void *query, void *view);
bool answer_workload(struct asking *asking, const void *query, void *view);
bool answer_usage(struct asking *asking, const void *query, void *view);
bool answer_owed(struct asking *asking, const void *query, void *view);

/* In activity_view.c and timeline_view.c. */
bool answer_activity(struct asking *asking, const void *query, void *view);
bool answer_timeline(struct asking *asking, const void *query, void *view);

/* In drill_view.c. */
bool answer_drill(struct asking *asking, const void *query, void *view);

/* In snapshots.c and upkeep.c. */
bool answer_backup(struct asking *asking, const void *query, void *view);
bool answer_upkeep(struct asking *asking, const void *query, void *answer);

/* In digest_view.c. */
bool answer_digest(struct asking *asking, const void *query, void *view);

#endif
