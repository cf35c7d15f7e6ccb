#include "http/routes.h"

#include "core/spot.h"
#include "http/events.h"
#include "http/health.h"
#include "http/job_routes.h"
#include "http/ledger_routes.h"
#include "http/openapi.h"
#include "http/output.h"
#include "http/session_routes.h"
#include "wire/board_views.h"
#include "wire/booking_views.h"
#include "wire/ledger_views.h"
#include "wire/role_views.h"
#include "wire/views.h"

#define SUMMING_MS MINUTE_MS

static const struct field done_fields[] = {
    FIELD(1, receipt, id, .flags = NULL_IF_ZERO),
    FIELD(2, receipt, at_ms, .flags = NULL_IF_ZERO),
    FIELD(3, receipt, note, .flags = NULL_IF_ZERO),
};
const struct schema done_schema = {"receipt", sizeof(struct receipt), done_fields,
                                   COUNT_OF(done_fields), NULL};

/* clang-format off */
#define COMMAND(type, body) .kind = COMMAND_##type, .schema = &body##_schema, .reply = &done_schema
#define QUERY(type, query, view)                                                                   \
    .kind = QUERY_##type, .schema = &query##_schema, .reply = &view##_schema
#define DRY_RUN(type, body) QUERY(REHEARSAL, body, rehearsal_view), .rehearsed = COMMAND_##type

/* The first that fits is taken. One with no name is left out of OpenAPI. */
const struct route routes[] = {
    {"GET", "/v1/jobs", "listJobs", "List or search jobs; pass `next` as `after` for the next page",
     QUERY(JOBS, jobs_query, jobs_page), .handle = serve_jobs},
    {"POST", "/v1/jobs", "submitJob", "Queue a job, or an array of them",
     COMMAND_SUBMIT, &submit_schema, &submitted_schema, serve_submit, .status = MHD_HTTP_CREATED},
    {"POST", "/v1/jobs/dry-run", "tryJob", "Say what would happen to a job, and queue nothing",
     QUERY(DRY_RUN, submit, why_view), .handle = serve_submit},
    {"GET", "/v1/jobs/{job}", "getJob", "Show a job and its attempts",
     QUERY(JOB, job_query, job_view)},
    {"PATCH", "/v1/jobs/{job}", "updateJob", "Change a job that is waiting",
     COMMAND(UPDATE, update), .handle = serve_update},
    {"GET", "/v1/jobs/{job}/why", "explainJob", "Say why a job is where it is",
     QUERY(WHY, job_query, why_view)},
    {"GET", "/v1/jobs/{job}/wait", "awaitJob", "Show a job once it has ended, or at the timeout",
     QUERY(JOB, wait_query, job_view), .handle = serve_wait},
    {"GET", "/v1/jobs/{job}/output", "getOutput", "One rank's output, by default of the last attempt",
     .schema = &output_query_schema, .handle = serve_output, .type = TYPE_TEXT},
    {"GET", "/v1/jobs/{job}/output/events", "followOutput",
     "The same live: `output` events (output_event), and then `end` or `failure` (problem)",
     .schema = &output_query_schema, .handle = serve_output, .type = TYPE_EVENTS},
    {"POST", "/v1/jobs/{jobs}/cancel", "cancelJobs", "Cancel jobs: all of them, or none",
     COMMAND(CANCEL, cancel)},
    {"POST", "/v1/jobs/{jobs}/hold", "holdJobs", "Keep jobs out of the queue",
     COMMAND(HOLD, cancel)},
    {"POST", "/v1/jobs/{jobs}/release", "releaseJobs", "Let held jobs back into the queue",
     COMMAND(RELEASE, cancel)},
    {"POST", "/v1/jobs/{jobs}/requeue", "requeueJobs", "Stop running jobs, and queue them again",
     COMMAND(REQUEUE, cancel)},
    {"POST", "/v1/jobs/{job}/refund", "refundJob", "Give back what a job was charged",
     COMMAND(REFUND, refund)},

    {"GET", "/v1/budgets", "listBudgets", "The tree of budgets in a pool, and the loans",
     QUERY(BUDGETS, budgets_query, budgets_view)},
    {"POST", "/v1/budgets", "setBudgets", "Create budgets or set their weights: all, or none",
     COMMAND(BUDGET_SET, budget_set)},
    {"POST", "/v1/budgets/dry-run", "trySetBudgets", "Show the effect of setting weights",
     DRY_RUN(BUDGET_SET, budget_set)},
    {"POST", "/v1/budgets/move", "moveBudget", "Move or rename a budget",
     COMMAND(BUDGET_MOVE, budget_move)},
    {"POST", "/v1/budgets/move/dry-run", "tryMoveBudget", "Show the effect of moving a budget",
     DRY_RUN(BUDGET_MOVE, budget_move)},
    {"POST", "/v1/budgets/remove", "removeBudget", "Remove a budget",
     COMMAND(BUDGET_REMOVE, budget_remove)},
    {"POST", "/v1/budgets/remove/dry-run", "tryRemoveBudget", "Show the effect of removing a budget",
     DRY_RUN(BUDGET_REMOVE, budget_remove)},
    {"POST", "/v1/loans", "startLoan", "Lend a part, from 0 to 1, of a budget's share",
     COMMAND(LOAN_START, loan_start), .status = MHD_HTTP_CREATED},
    {"POST", "/v1/loans/dry-run", "tryStartLoan", "Show the effect of a loan",
     DRY_RUN(LOAN_START, loan_start)},
    {"POST", "/v1/loans/{loan}/recall", "recallLoan", "End a loan early",
     COMMAND(LOAN_END, loan_end)},
    {"POST", "/v1/loans/{loan}/recall/dry-run", "tryRecallLoan", "Show the effect of ending a loan",
     DRY_RUN(LOAN_END, loan_end)},

    {"GET", "/v1/bookings", "listBookings", "List the bookings",
     QUERY(BOOKINGS, bookings_query, bookings_view)},
    {"POST", "/v1/bookings", "makeBooking", "Book whole nodes for a budget, or for maintenance",
     COMMAND(RESERVE, reserve), .status = MHD_HTTP_CREATED},
    {"POST", "/v1/bookings/dry-run", "tryBooking", "Say if a booking fits, or when it first would",
     QUERY(OFFER, reserve, offer_view)},
    {"POST", "/v1/bookings/{booking}/cancel", "cancelBooking", "Cancel a booking, or end it early",
     COMMAND(BOOKING_CANCEL, booking_cancel)},

    {"GET", "/v1/nodes", "listNodes", "List nodes by name; pass `next` as `after` for the next page",
     QUERY(NODES, node_listing, nodes_view), .handle = serve_nodes},
    {"GET", "/v1/nodes/{name}", "getNode", "Show a node and its GPUs",
     QUERY(NODES, node_naming, node_view), .handle = serve_node},
    {"DELETE", "/v1/nodes/{name}", "removeNode", "Remove a node", COMMAND(NODE_REMOVE, node_remove)},
    {"POST", "/v1/nodes/{name}/drain", "drainNode", "Empty a node, by `at_ms` at the latest",
     COMMAND(NODE_DRAIN, node_drain)},
    {"POST", "/v1/nodes/{name}/resume", "resumeNode", "Let a node take work again",
     COMMAND(NODE_RESUME, node_drain)},
    {"POST", "/v1/nodes/{names}/give-up", "giveUpNodes", "Vouch that nothing runs on silent nodes",
     COMMAND(NODE_GIVE_UP, node_give_up)},
    {"POST", "/v1/nodes/{names}/label", "labelNodes", "Set labels, each KEY=VALUE, or unset keys",
     COMMAND(NODE_LABEL, node_label)},
    {"POST", "/v1/nodes/{name}/mark", "markNode", "Say whether a node may be taken away",
     COMMAND(NODE_MARK, node_mark)},
    {"POST", "/v1/nodes/{name}/evict", "evictNode", "Give notice that a node is being taken away",
     COMMAND(NODE_EVICT, node_evict)},
    {"GET", "/v1/pools", "listPools", "List the pools", QUERY(POOLS, empty, pools_view)},
    {"PATCH", "/v1/pools/{name}", "setPool", "Create or change a pool", COMMAND(POOL_SET, pool_set)},
    {"GET", "/v1/cluster", "getCluster", "The replicas and their leader",
     QUERY(CLUSTER, empty, cluster_view)},

    {"GET", "/v1/usage", "getUsage", "Add up the ledger's GPU time",
     QUERY(USAGE, usage_query, usage_view), .timeout_ms = SUMMING_MS},
    {"GET", "/v1/reports/owed", "getOwedReport", "What each budget was owed, and what it got",
     QUERY(OWED, owed_query, owed_view), .timeout_ms = SUMMING_MS},
    {"GET", "/v1/activity", "getActivity", "A pool's occupancy, queue and waits over time",
     QUERY(ACTIVITY, activity_query, activity_view), .timeout_ms = SUMMING_MS},
    {"GET", "/v1/timeline", "getTimeline", "What each node ran, runs and is promised to",
     QUERY(TIMELINE, timeline_query, timeline_view), .timeout_ms = SUMMING_MS},
    {"GET", "/v1/ledger", "listLedger", "A page of the ledger; pass `next` as `after` for the next",
     QUERY(LEDGER, lines_query, lines_page), .handle = serve_ledger},
    {"GET", "/v1/ledger/export", "exportLedger", "The ledger's exact bytes, as JSON Lines",
     QUERY_LEDGER, &export_query_schema, .handle = serve_export, .type = TYPE_LINES},
    {"GET", "/v1/ledger/verify", "verifyLedger", "Check the chain; repeat until it is `complete`",
     QUERY(LEDGER, inspection_query, inspection_view), .handle = serve_verify},

    {"GET", "/v1/events", "followEvents",
     "What changes: `job`, `node`, `budget`, `pool` and `change` (event), `status` (status_event), "
     "`reset` and `failure` (problem)",
     .schema = &events_query_schema, .handle = serve_events, .type = TYPE_EVENTS},
    {"GET", "/v1/session", "getSession", "Whom this token stands for, and where the replicas are",
     QUERY(USERS, empty, session_view), .handle = serve_session},
    {"DELETE", "/v1/session", "endSession", "Sign out, or revoke this token",
     COMMAND(TOKEN_REVOKE, empty), .handle = serve_sign_out, .is_sessions = true},
    {"POST", "/v1/session/standby", "makeStandby",
     "A code that signs this browser in at another replica, once", COMMAND_TOKEN_CREATE,
     &empty_schema, &standby_view_schema, serve_standby, .is_sessions = true},
    {"GET", "/v1/openapi.json", "getOpenApi", "This document", .handle = serve_openapi},

    {"GET", "/signin", .handle = serve_sign_in, .is_public = true, .is_sessions = true},
    {"GET", "/healthz", "getHealth", "Whether this replica's loop is running",
     .handle = serve_health, .type = TYPE_TEXT, .is_public = true},
    {"GET", "/readyz", "getReadiness", "Whether it follows a leader, or leads, and has caught up",
     .handle = serve_readiness, .type = TYPE_TEXT, .is_public = true},
    {"GET", "/metrics", "getMetrics", "Metrics, for Prometheus",
     .handle = serve_metrics, .type = TYPE_METRICS, .is_public = true},
    {0},
};
/* clang-format on */
