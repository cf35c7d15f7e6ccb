/* The queries that sum or check the ledger, and their answers. As in views.h, a view's members are
 * also its JSON fields. A period runs from `since_ms` up to `until_ms`, where 0 is no end. */
#ifndef ALLOT_WIRE_LEDGER_VIEWS_H
#define ALLOT_WIRE_LEDGER_VIEWS_H

#include "core/commands.h"

enum { USAGE_ROWS_MAX = 65536, USAGE_CUTS_MAX = 4000, TIMELINE_POINTS_MAX = 4000 };

struct usage_query {
    int64_t since_ms, until_ms;
    bool by_budget, by_user, by_pool;
    /* Where one row's time ends and the next one's begins, such as the asker's midnights. They
     * rise, lie within the period, and fall on quarters of an hour. */
    const int64_t *cuts_ms;
    size_t n_cuts_ms;
    const char *budget; /* This budget and below. */
    const char *user, *pool;
};

struct usage_row {
    const char *day; /* For whoever chose the cuts to fill in. */
    int64_t from_ms, to_ms;
    const char *budget; /* Its path today. */
    int64_t budget_id;
    const char *user, *pool;
    /* Exact. What was refunded is also in the first. */
    int64_t allocated_milli_gpu_ms, unallocated_milli_gpu_ms, refunded_milli_gpu_ms;
    double charged_gpu_hours; /* Allocated, less refunded. */
    double unallocated_gpu_hours, refunded_gpu_hours;
    /* What bookings were charged, which is part of the charge; and what jobs used of that. */
    int64_t booked_milli_gpu_ms, in_bookings_milli_gpu_ms;
    double booked_gpu_hours, in_bookings_gpu_hours;
    /* Of CPU pools, which are in none of the above. */
    int64_t allocated_milli_core_ms, unallocated_milli_core_ms, refunded_milli_core_ms;
    double charged_core_hours, unallocated_core_hours, refunded_core_hours;
};

struct usage_view {
    int64_t since_ms, until_ms; /* The first is no earlier than the ledger's first line. */
    const char *timezone;       /* For whoever chose the cuts to fill in. */
    int64_t seq;                /* It sums the ledger up to this line. */
    bool limited;               /* To the asker's own jobs, and the budgets that they manage. */
    struct usage_row total;
    struct usage_row *rows; /* By time, then budget, user and pool. */
    size_t n_rows;
    int64_t now_ms;
};

struct owed_query {
    const char *pool; /* "" is the default pool. */
    int64_t since_ms, until_ms;
    int64_t step_ms; /* Of the timeline, in whole quarters of an hour; 0 for none. */
};

/* To the first start, of allocated jobs that became ready in the period. With no jobs, -1. */
struct waits_view {
    int64_t jobs;
    int64_t p50_ms, p90_ms, max_ms;
};

/* Of a budget and all below it. A percentage with nothing to measure is negative, null in JSON. */
struct owed_row {
    const char *budget;
    int64_t budget_id;
    double share; /* At the end of the period. */
    double owed_gpu_hours;
    double delivered_gpu_hours; /* Allocated, less refunds, and not cut off at what was owed. */
    double owed_delivered_pct;
    double unallocated_gpu_hours;
    struct waits_view waits;
    int64_t preemptions;
    double owed_core_hours, delivered_core_hours, unallocated_core_hours;
};

/* Means over a step of the timeline. */
struct timeline_point {
    int64_t from_ms, to_ms;
    double gpus, wanted_gpus, allocated_gpus, unallocated_gpus;
    double waiting_jobs;
    int64_t waits, mean_wait_ms; /* As in waits_view. */
    double cores, wanted_cores, allocated_cores, unallocated_cores;
};

struct owed_view {
    const char *pool;
    /* Widened to quarters of an hour, and cut to the pool's life so far. */
    int64_t since_ms, until_ms;
    double capacity_gpu_hours;
    double demand_over_capacity, occupancy_pct, unallocated_pct;
    double owed_delivered_pct, worst_team_pct; /* Of the top-level budgets. */
    struct waits_view waits, debug_waits;
    int64_t preemptions;
    int64_t waiting_now;            /* Allocated jobs in the queue, whose waits are not over. */
    const struct owed_row *budgets; /* Sorted by path. */
    size_t n_budgets;
    const struct timeline_point *timeline;
    size_t n_timeline;
    int64_t unit; /* An enum unit. A CPU pool has its amounts in cores, and no GPUs. */
    double capacity_core_hours;
};

struct window_row {
    const char *pool, *budget, *user;
    int64_t budget_id;
    int64_t milli_gpu_ms; /* Or of cores, in a CPU pool. */
};

/* What each user has been charged within each pool's window, as of one line of the ledger. */
struct windows_view {
    int64_t seq;
    struct digest hash;
    int64_t now_ms;
    const struct window_row *rows;
    size_t n_rows;
};

struct workload_query {
    const char *pool;
    int64_t since_ms;
    int64_t after; /* 0, or the last page's `next`. */
};

struct workload_job {
    int64_t id;
    const char *budget;
    int64_t ready_ms; /* When it was submitted, or else released or freed by its dependencies. */
    int64_t milli_gpus, min_runtime_ms, priority;
    int64_t ran_ms; /* So far. */
    bool ended;
    int64_t milli_cpus, nodes; /* In a CPU pool. */
};

/* The jobs that became ready since then, and have run or are waiting to. */
struct workload_page {
    const struct workload_job *jobs;
    size_t n_jobs;
    int64_t next; /* 0 after the last page. */
    int64_t now_ms;
    int64_t kept_since_ms; /* Jobs from before this may have expired. */
};

extern const struct schema usage_query_schema, usage_row_schema, usage_view_schema,
    owed_query_schema, waits_view_schema, owed_row_schema, timeline_point_schema, owed_view_schema,
    window_row_schema, windows_view_schema, workload_query_schema, workload_job_schema,
    workload_page_schema;

#endif
