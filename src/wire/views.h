/* Queries and their answers. A view's members are also its JSON fields, which scripts rely on.
 * Times are milliseconds since the Unix epoch; 0 has not happened. */
#ifndef ALLOT_WIRE_VIEWS_H
#define ALLOT_WIRE_VIEWS_H

#include "core/commands.h"
#include "wire/scaling_view.h"

struct jobs_query {
    bool all;           /* Ended jobs too. */
    int64_t after;      /* The last page's `next`. */
    int64_t limit;      /* 0 is the server's. */
    const char *budget; /* This budget and below. */
    const char *user, *pool;
    int64_t states; /* A bit for each enum job_state wanted; 0 is any. */
    const char *name;
    int64_t array;      /* The id of its first job. */
    const char *search; /* An id, or a part of the name, user or budget in any case. */
    bool newest_first;
};

struct option_view {
    const char *pool;
    int64_t milli_gpus, nodes;
    int64_t milli_cores; /* In all, in a CPU pool. */
};

struct job_summary {
    int64_t id;
    const char *name;
    int64_t state;
    const char *budget, *user, *pool;
    int64_t milli_gpus, nodes, priority, min_runtime_ms;
    int64_t submit_ms;
    int64_t start_ms; /* Of its current or last attempt. */
    int64_t end_ms;
    int64_t protected_until_ms, promised_start_ms;
    int64_t exit_code; /* -1 until there is one. */
    int64_t preemptions;
    bool held;
    int64_t array,
        array_index;          /* The id of its array's first job, and its own index; or 0 and -1. */
    int64_t idle_ms;          /* How long all its GPUs have sat idle; -1 if not known. */
    bool idle;                /* That is at least its pool's `idle_after_ms`. */
    const char *awaited_node; /* A lost one, on which it may still be running. */
    int64_t begin_ms, start_by_ms;
    int64_t booking;                   /* That it runs in. */
    const struct option_view *options; /* In order of preference; none if it has no choice. */
    size_t n_options;
    int64_t milli_cores; /* In all, of a job in a CPU pool. */
};

/* In order of id. Each page is a linearizable read of its own. */
struct jobs_page {
    const struct job_summary *jobs;
    size_t n_jobs;
    int64_t next; /* 0 after the last page. */
    int64_t now_ms;
    int64_t last_job; /* The newest id in the cluster, whatever the filters. */
};

struct job_query {
    int64_t job;
    /* With either of these the answer waits. An ended job is always answered at once. */
    bool until_ended;
    int64_t after_version; /* Until the job's `version` is above this. */
};

struct attempt_view {
    int64_t attempt;
    const char **nodes; /* By rank. */
    size_t n_nodes;
    int64_t start_ms, stop_ms, end_ms;
    int64_t outcome; /* OUTCOME_NONE until it has ended. */
    int64_t exit_code;
    const char *reason;
    const char *pool;
    int64_t milli_gpus;
};

struct job_view {
    int64_t id;
    const char *name;
    int64_t state;
    const char *reason; /* Why it is in that state. */
    int64_t exit_code;
    const char *budget, *user, *pool;
    int64_t milli_gpus, nodes, milli_cpus, memory_mib, priority;
    int64_t min_runtime_ms, grace_ms, time_limit_ms;
    bool no_resume;
    int64_t submit_ms, end_ms, protected_until_ms, promised_start_ms;
    int64_t preemptions;
    const char **command; /* Empty unless the asker may see it. */
    size_t n_command;
    const char *directory;
    const struct attempt_view *attempts;
    size_t n_attempts;
    int64_t version; /* From 1; rises whenever its state or attempt changes. */
    int64_t now_ms;
    int64_t retries, failures;
    bool held;
    const struct dependency *after; /* Those that are not yet met. */
    size_t n_after;
    int64_t array, array_index; /* As in job_summary. */
    const char *output, *error; /* As submitted. These three are shown with the command. */
    bool terminal;
    int64_t idle_ms; /* These three as in job_summary. */
    bool idle;
    const char *awaited_node;
    const char *on_lost; /* "requeue" or "wait". */
    const char *signal;  /* The stop notice, as "TERM". These three are shown with the command. */
    int64_t warning_ms;
    const char *launcher;
    const char **require;
    size_t n_require;
    const char *within;
    int64_t begin_ms, start_by_ms;
    int64_t booking;                   /* That it runs in. */
    const struct option_view *options; /* As in job_summary. */
    size_t n_options;
    int64_t
        option; /* From 1: the one that it has, ended on or is promised; 0 while all are open. */
    int64_t gpu_memory_mib;    /* On each GPU, if it asked for that. */
    int64_t gpu_allowance_mib; /* What it may use of each, while it has a node that knows. */
    int64_t placement;         /* An enum placement: its own, or its pool's. */
};

struct budgets_query {
    const char *pool; /* "" is the default pool. */
};

struct budget_view {
    const char *budget;
    int64_t weight;
    double share;
    double standing; /* Negative, and null in JSON, when the share is 0. */
    const char *pool;
    double used_gpu_hours;                                /* In the window. */
    double granted_gpu_hours;                             /* Protected, and not yet used. */
    int64_t milli_gpus_allocated, milli_gpus_unallocated; /* Held now. */
    int64_t queued;
    bool leaf;
    double share_on_loan; /* The part of `share` that is borrowed; negative if some is lent. */
    int64_t usual_weight; /* In a pool where it has no weight of its own. */
    const char **overridden_in; /* The pools where it has. */
    size_t n_overridden_in;
    /* Rates, or -1 for none. The first limit is the one that `budget set` changes, given the
     * query's pool or none; the second is the tighter of those that apply in this pool. */
    int64_t milli_guarantee, milli_limit, milli_limit_in_force;
    int64_t unit; /* An enum unit. In a CPU pool, these four take the place of those for GPUs. */
    double used_core_hours, granted_core_hours;
    int64_t milli_cores_allocated, milli_cores_unallocated;
};

struct loan_view {
    int64_t id;
    const char *from, *to;
    int64_t share;       /* Of the lender's. */
    const char *only_in; /* A pool; "" is every pool. */
    const char *pool;    /* That the next two are of. */
    double pool_share, gpu_hours_a_week;
    int64_t start_ms, until_ms;
    const char *by;
    double core_hours_a_week; /* In a CPU pool. */
};

struct budgets_view {
    const struct budget_view *budgets; /* Sorted by path. */
    size_t n_budgets;
    int64_t window_ms;
    const struct loan_view *loans; /* Oldest first. */
    size_t n_loans;
    int64_t now_ms;
    int64_t guarantees_short; /* The rate by which what is idle of them exceeds what is loose. */
};

struct pool_view {
    const char *name, *site;
    int64_t window_ms, grace_ms;
    int64_t nodes, milli_gpus, milli_gpus_used, queued;
    int64_t auto_drain, probation_ms, idle_after_ms;
    const char **topology;
    size_t n_topology;
    int64_t unit, placement;               /* An enum unit, and an enum placement. */
    int64_t milli_cores, milli_cores_used; /* Of a CPU pool. */
    int64_t shell_runtime_ms;              /* The longest minimum runtime of a shell. */
    struct scaling_view scaling;
};

struct pools_view {
    const struct pool_view *pools;
    size_t n_pools;
};

enum node_status {
    NODE_STATUS_NEW, /* Added, and its executor has never connected. */
    NODE_STATUS_UP,
    NODE_STATUS_DRAINING,
    NODE_STATUS_DRAINED,
    NODE_STATUS_UNREACHABLE, /* Not connected, and not yet lost. It gets no new work. */
    NODE_STATUS_LOST,
    NODE_STATUS_FAULTY, /* Not drained, and given no new work because of a fault. */
    NODE_STATUS_REPAIRING,
    NODE_STATUS_EVICTED,
    NODE_STATUS_MAINTENANCE,
};
extern const char *const node_status_labels[];

struct nodes_query {
    const char *name;  /* "" is all of them, without their `devices`. */
    const char *after; /* Only those whose names sort after this. */
    int64_t limit;     /* 0 is none. */
    const char *pool;
};
extern const struct schema nodes_query_schema;

/* A pretend GPU has only its number and its jobs. */
struct gpu_view {
    int64_t number;
    const char *uuid, *model;
    int64_t memory_mib;
    int64_t memory_mib_used, utilisation, idle_ms; /* -1 if not known. */
    bool broken;
    const int64_t *jobs;
    size_t n_jobs;
    int64_t milli_held; /* The part of it that they have. */
};

struct node_view {
    const char *name, *pool;
    int64_t state; /* An enum node_status. */
    int64_t milli_gpus, milli_gpus_used, milli_cpus, milli_cpus_used, memory_mib, memory_mib_used;
    int64_t jobs;
    const char *host;
    const char *reason;  /* Of a drain. */
    int64_t empty_by_ms; /* While draining. */
    int64_t promised_to; /* A job. */
    bool limits_enforced;
    const char *unenforced; /* Those that are not. */
    const char *fault;
    bool auto_drained;
    const char *outlook;        /* For people: what happens to it next. */
    int64_t suspected_until_ms; /* It went silent with many others, and is lost only then. */
    int64_t waiting_jobs;       /* With --on-lost wait, for word from it. */
    const char *gpu_model;      /* "" if they are pretend, or "mixed". */
    int64_t gpu_memory_mib;     /* Of the smallest. */
    int64_t gpu_utilisation;    /* Their mean, in per cent; -1 if not known. */
    const struct gpu_view *devices;
    size_t n_devices;
    const char **labels; /* Each "KEY=VALUE", sorted. */
    size_t n_labels;
    bool interruptible;
    int64_t evicted_ms;                               /* When it is, or was, to be taken away. */
    int64_t booking, booked_from_ms, booked_until_ms; /* The one that has it now, or the next. */
    const char *provider;                             /* That it is rented from, or "". */
};

struct nodes_view {
    const struct node_view *nodes; /* Sorted by name. */
    size_t n_nodes;
    int64_t now_ms;
    const char *next; /* The next page's `after`, or "". */
};

struct replica_view {
    const char *name, *address, *site;
    const char *role; /* "leader", "follower", "candidate" or "down". */
    int64_t applied_index, lag, checkpoint_index, transfers; /* -1 if never heard from. */
    int64_t id;
    const char *stage;     /* "founding", "joining", "voting" or "leaving". */
    bool voter;            /* It counts towards a quorum now. */
    int64_t round_trip_ms; /* From the replica that answers; -1 if not measured. */
    const char *http;      /* Its URL; "" if it has none, or was never heard from. */
};

struct cluster_view {
    const char *leader; /* Its name; "" only in a stale answer. */
    int64_t term;
    const struct replica_view *replicas;
    size_t n_replicas;
    const char *cluster;
    const char *answered_by;
    int64_t now_ms;
    struct cluster_settings settings;
    const char *leader_site;     /* Where the leader should be, or "". */
    int64_t election_timeout_ms; /* Of the replica that answers. */
};

struct ledger_query {
    int64_t after;              /* A `seq`. */
    int64_t until;              /* The last `seq` wanted; 0 is the head. */
    int64_t since_ms, until_ms; /* Only lines written from the first up to the second, if not 0. */
};

struct ledger_page {
    struct bytes lines; /* Each with its newline. */
    int64_t last;       /* The `seq` of the last of them, or `after` if there are none. */
    int64_t head;       /* The ledger's last `seq`. */
    struct digest head_hash;
    int64_t until; /* The last `seq` that the query covers. */
};

struct digest_query {
    const char *from; /* "", or the last page's `next`. */
};

/* Two replicas' pages with the same `index` and `from` are the same, unless they have diverged. */
struct digest_page {
    int64_t index;           /* Last applied; 0 if none has been since the records were loaded. */
    const char *from, *next; /* Keys, in hexadecimal. `next` is "" after the last page. */
    int64_t records;
    struct digest sha256;
};

struct why_view {
    int64_t id; /* 0 in a dry run. */
    int64_t state;
    const char *cause;  /* One word for scripts: see docs/policy.md. */
    const char *answer; /* For people. */
    int64_t promised_start_ms, estimated_start_ms;
};

extern const struct schema loan_view_schema;
extern const struct schema jobs_query_schema, job_summary_schema, jobs_page_schema,
    job_query_schema, attempt_view_schema, job_view_schema, budgets_query_schema,
    budget_view_schema, budgets_view_schema, pool_view_schema, pools_view_schema, node_view_schema,
    nodes_view_schema, replica_view_schema, cluster_view_schema, ledger_query_schema,
    ledger_page_schema, digest_query_schema, digest_page_schema, why_view_schema;

#endif
