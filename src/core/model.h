/* What the replicated state is made of. In each struct the stored members come first, and own their
 * text and lists. Those under "Derived" are indexes, rebuilt on a restart and checked by
 * core/audit.h. Ids count from 1, and a time of 0 has not happened. */
#ifndef ALLOT_CORE_MODEL_H
#define ALLOT_CORE_MODEL_H

#include <uthash.h>

#include "core/commands.h"
#include "core/lane_summary.h"
#include "core/resources.h"
#include "core/sharing.h"
#include "core/window.h"

struct cluster {
    int64_t now_ms; /* Cluster time: the stamp of the last entry. */
    struct cluster_settings settings;
    int64_t last_job;
    int64_t last_turn;  /* Numbers the placements and promises, to order them. */
    int64_t settled_ms; /* The latest end of any attempt; no later attempt starts before it. */
    int64_t ledger_seq;
    struct digest ledger_hash;
    int64_t jobs_ended, jobs_expired; /* The two ends of the archive's line of ended jobs. */
    int64_t oldest_end_ms;            /* Of the first in that line. */
    struct user_limits user_limits;
    int64_t last_loan;
    int64_t seats_revision; /* Of RECORD_SEATS. */
    int64_t founded_ms;
    int64_t level;             /* Of features: level.h. */
    int64_t backup_ms;         /* What the last good backup is as of. */
    int64_t secret, rotation;  /* The newest secret's id, and an enum rotation. */
    int64_t epoch;             /* The time of the last restore: recovery.h. */
    bool reconciling;          /* Since then, so that nothing is scheduled. */
    int64_t reconcile_wait_ms; /* For nodes that are missing. */
    int64_t last_booking;
    int64_t swept_identity; /* The last that had no request ids to forget: request.h. */
};

struct identity {
    int64_t id;
    int64_t kind; /* An enum identity_kind. */
    char *name;
    int64_t nonce;
    bool administrator;
    char *unix_user;
    int64_t *budgets;
    size_t n_budgets;
    int64_t node;
    int64_t requests_made, requests_expired; /* The two ends of its line of request ids. */
    int64_t oldest_request_ms;               /* None in the first bundle of that line is later. */
    bool auditor;
    int64_t *manages; /* The budgets at the top of the subtrees that it manages. */
    size_t n_manages;
    bool revoked;
    int64_t next_nonce; /* Of a key that works too, and replaces the first once it is used. */
    int64_t sponsor;    /* The manager who added it, and so has seen its key. */
    struct user_limits limits;
    int64_t secret;            /* The id of the last new secret that it used a key under. */
    char *last_requests;       /* The ids in that line that do not yet fill a bundle. */
    struct digest environment; /* The last that was stored whole: core/recipe.h. */
    int64_t environment_holders;

    /* Derived. */
    bool changed;
    int64_t jobs;      /* Live ones. */
    int64_t demotion;  /* The state's `oustings` when it last ceased to be an administrator. */
    UT_hash_handle hh; /* By name. */
};

struct node_kind {
    struct resources capacity;
    int64_t count;
    int64_t interruptible; /* Of that count. */
    int64_t gpu_memory_mib;
};

struct pool {
    int64_t id;
    char *name, *site;
    int64_t window_ms, grace_ms;
    struct window capacity;    /* The GPU time that it has had, up to `capacity_ms`. */
    int64_t capacity_ms;       /* When its GPUs last changed. */
    int64_t first_capacity_ms; /* When it first had any. */
    int64_t auto_drain; /* The millionths of its nodes that may be drained automatically at once. */
    int64_t probation_ms;     /* How long such a node must stay healthy before it returns. */
    int64_t idle_after_ms;    /* A job whose GPUs have sat idle for this long is flagged. */
    int64_t unit;             /* An enum unit. */
    int64_t placement;        /* An enum placement, for jobs that give none. */
    int64_t shell_runtime_ms; /* The longest minimum runtime of a shell, if not the usual one. */
    char **topology;          /* The keys of its domains, if not the usual: core/labels.h. */
    size_t n_topology;
    int64_t most_gpu_memory_mib; /* Of any GPU that it has had. */
    struct scaling scaling;
    struct supply supply;

    /* Derived. */
    bool changed;
    uint64_t revision; /* Rises with every change that could alter a decision. */
    struct account *root;
    VECTOR(struct node *) nodes;
    VECTOR(struct node_kind) kinds; /* Of the nodes that have joined, in no particular order. */
    int64_t milli_gpus;             /* On the nodes that are not lost. */
    int64_t rate;                   /* Those nodes in the pool's unit: core/rate.h. */
    struct job *promised[POOL_PROMISES_MAX]; /* Earliest promise first. */
    size_t n_promised;
    int64_t ailing, auto_drained; /* Nodes; the first have a fault or are among the second. */
    bool has_labels;       /* Some node has had one, or some waiting job has asked for one. */
    int64_t interruptible; /* Nodes that have joined. */
    VECTOR(struct booking *) bookings; /* That are not over, by id. */
    uint64_t lengthenings; /* The revisions that only put a job last in a queue of its like. */
};

struct pool_weight {
    int64_t pool, weight;
};

struct loan {
    int64_t id;
    int64_t to;    /* A budget. */
    int64_t pool;  /* 0 is every pool. */
    int64_t share; /* Millionths of the lender's. */
    int64_t start_ms, until_ms;
    int64_t by;
};

/* The root has id 0 and the path "". A removed budget is kept, and so is its usage. */
struct budget {
    int64_t id;
    char *path;
    int64_t weight;
    struct pool_weight *overrides;
    size_t n_overrides;
    bool removed;
    struct loan *loans; /* That it has made. */
    size_t n_loans;
    struct pool_weight *loaned; /* Its weight, in each pool where loans change that. */
    size_t n_loaned;
    struct pool_weight *guarantees, *limits; /* Rates: core/allowance.h. */
    size_t n_guarantees, n_limits;

    /* Derived. */
    bool changed;
    struct budget *parent;
    int64_t children;                  /* That are not removed. */
    int64_t jobs;                      /* Live ones, here or below. */
    VECTOR(struct account *) accounts; /* By pool id - 1. */
    UT_hash_handle hh;                 /* By path. */
};

/* What the live attempts under an account add to its usage. Rates are as in core/rate.h. */
struct holdings {
    int64_t allocated, unallocated, debug; /* Rates. */
    int64_t exposed;            /* The rate of allocated attempts past their protection. */
    int64_t unstarted;          /* Rate times minimum runtime, of those not yet running. */
    int64_t running, protected; /* Rates of allocated attempts. */
    __int128 charged_until;     /* Rate times the end of the last charge, over `running`. */
    __int128 protected_until;   /* Rate times the end of protection, over `protected`. */
    int64_t firm;    /* The rate of allocated attempts that are neither exposed nor stopping. */
    int64_t leaving; /* The rate of attempts that are stopping. */
    int64_t firm_rounding; /* What the fractions among the firm lack of whole GPUs. */
};

/* A budget's, or one user's, place in one pool. The accounts form the budget tree with the users of
 * each leaf below it. Only users' accounts are stored; those above are their sums. */
struct account {
    int64_t pool, budget, user; /* `user` is 0 for the budget itself. */
    struct window usage;
    int64_t turn; /* Of its last placement. */

    /* Derived. */
    bool changed;
    size_t index; /* Among all accounts. */
    int depth;    /* 0 at the root. */
    struct account *parent;
    VECTOR(struct account *) children;
    int64_t weight, children_weight; /* Users weigh 1 and are not counted in the second. */
    struct holdings holdings;
    int64_t waiting[2]; /* Queued jobs: [0] unallocated, [1] allocated. */
    /* Of a user, and indexed likewise. */
    VECTOR(struct lane) lanes[2]; /* One for each queue, in no particular order: core/queue.h. */
    struct job *stoppable[2];     /* Launched, unprotected and not stopping; by rising priority. */
    struct lane_summary summary;
    UT_hash_handle hh; /* Users, by the first three members. */
    /* For core/meter.h, of a budget's own jobs. */
    int64_t wanted[2]; /* Thousandths of a GPU, waiting or held; indexed as `waiting` is. */
    int64_t weighed_weight, weighed_parent;
    bool metered, weighed;
    /* For core/guarantee.h: its own, and the sum of account_guaranteed over its children. */
    int64_t guarantee, guaranteed_below;
};

/* All that the policy looks at in a waiting job, apart from its id. */
struct terms {
    int64_t milli_gpus; /* In all. */
    int64_t nodes;
    int64_t milli_cpus, memory_mib; /* On each node; 0 is in proportion. */
    int64_t min_runtime_ms, grace_ms, priority;
    int64_t gpu_memory_mib; /* The least that it may have of each GPU. */
    int64_t placement;      /* An enum placement. */
    int64_t constraint;     /* Stands for the job's, and is 0 for none. */
    int64_t booking;        /* That it runs in, until that is over. */
};

/* One user's waiting jobs with the same terms, oldest first: if the first cannot run, none can. */
struct queue {
    struct queue_key {
        struct account *account;
        struct terms terms;
        int64_t resuming; /* 1 if they have run before. */
        int64_t options;  /* Stands for all that they have, and is 0 for none. */
        int64_t proxies;  /* 1 if they are, so that their demand is counted elsewhere. */
    } key;
    struct job *jobs;
    int64_t length;
    int64_t highest;           /* Of the ids that it has had, to save reading its last job. */
    struct job *inserted;      /* Where a job last went in other than at the end, or NULL. */
    struct queue *prev, *next; /* In a booking. */
    size_t lane;               /* Or else its place among its account's, */
    struct form *form;         /* and what that has the number of, or NULL. */
    UT_hash_handle hh;         /* By key. */
};

/* Where a node stands in core/care.h. */
struct care {
    struct ailment ailment;
    bool automatic;      /* Its drain is not a person's. */
    int64_t order_ms;    /* Names an order to check itself again, until it has done so. */
    bool repairing;      /* That order is to run its repair command first. */
    int64_t since_ms;    /* When it last fell ill, recovered or carried out an order. */
    int64_t repairs;     /* In this drain. */
    int64_t strikes;     /* Recent drains and repeated repairs: each doubles its probation. */
    int64_t returned_ms; /* From its last automatic drain. */
    int64_t last_order_ms;
};

struct node {
    int64_t id;
    char *name;
    int64_t pool;
    struct resources capacity; /* Zero until it joins. */
    char *host;
    bool joined, lost, draining;
    char *reason;             /* Of the drain. */
    struct gpu_info *devices; /* These three as in node_join. */
    size_t n_devices;
    char *unenforced;
    struct care care;
    int64_t *awaited_by; /* The gangs that may have a stray here, and wait: core/loss.h. */
    size_t n_awaited_by;
    bool removed;                    /* Only its name is of use, for the jobs that ran on it. */
    int64_t epoch;                   /* The last restore after which it was reconciled. */
    char **own_labels, **set_labels; /* By its executor, and by an administrator. */
    size_t n_own_labels, n_set_labels;
    bool spot_configured, spot_marked; /* By its executor, and by command: core/spot.h. */
    int64_t evicted_ms;                /* When it is to be taken away. */
    int64_t gpu_memory_mib;            /* Of its smallest GPU; 0 if that is not known. */
    struct rental rental;

    /* Derived. */
    bool changed;
    size_t index;                    /* In its pool. */
    VECTOR(struct member *) members; /* In order of job id. */
    int64_t *device_use;             /* Thousandths, for each GPU. */
    struct resources held;           /* By launched attempts. */
    struct resources leaving;        /* The part of `held` that has been told to stop. */
    struct resources pinned;         /* For attempts that are waiting for their room. */
    int64_t unallocated, exposed;    /* Rates that the contract lets go now. */
    struct job *promised;
    VECTOR(struct berth *) berths; /* In those of its pool's bookings, earliest first. */
    int64_t maintenances;          /* Of those, the active ones for maintenance. */
    struct sharing sharing;
    /* What shared GPUs take beyond their tenants' parts: now, and once those leaving have gone. */
    int64_t slack_now, slack_soon;
    /* Of the allocated attempts that have started and are not stopping, the one whose protection
     * and grace end last: when, and whose it is. 0 and NULL if there is none. */
    int64_t held_until_ms;
    const struct account *holder;
    /* The allocated attempts that are not stopping, and the sum of their occupancy_anchor_ms. */
    int64_t anchors, anchors_ms;
};

struct member {
    int64_t node;
    struct resources share;
    int64_t *devices;
    size_t n_devices;
    int64_t start_ms;
    int64_t ran_ms; /* As far as its executor has confirmed. */
    int64_t ending; /* An enum ending. */
    bool noticed;
    int64_t shared; /* Of a fraction: the id of its GPU in core/sharing.h. */

    /* Derived. */
    struct job *job;
};

struct attempt {
    int64_t number;
    int64_t turn;
    int64_t room_by_ms;         /* The latest that its room comes free. */
    int64_t launch_ms;          /* 0 while it is pinned, waiting for that room. */
    int64_t start_ms;           /* Of its first member. */
    int64_t protected_until_ms; /* 0 until every member has started. */
    int64_t charged_until_ms;
    bool exposed; /* Allocated, and every member has confirmed its minimum runtime. */
    bool debug;   /* It came by the debug lane. */
    int64_t stop_ms, end_ms;
    int64_t outcome; /* Set when it is told to stop, and settled when it has ended. */
    int64_t for_job; /* That it was preempted for. */
    int64_t exit_code;
    char *reason;
    int64_t port;
    struct member *members; /* By rank. */
    size_t n_members;
    int64_t cancelled_by; /* A manager, whose cancellation waits for the protection to end. */
    int64_t booking, booked_until_ms; /* That it began in; and once that is over, its end. */
};

struct pledge {
    int64_t turn;
    int64_t due_ms;   /* The nodes are clear by then. */
    int64_t start_ms; /* And the job has started by then. */
    int64_t *nodes;
    size_t n_nodes;
    bool clearing; /* A job has been stopped for it. */
};

/* After a restore, attempt `to` follows attempt `from`. */
struct leap {
    int64_t from, to;
};

/* core/constraint.h */
struct constraint {
    char **require; /* Sorted; each "KEY=VALUE" or "KEY=A|B". */
    size_t n_require;
    char *within; /* A key, or "". */
};

struct job_option {
    int64_t pool;
    struct terms terms;
};

/* core/options.h */
struct choice {
    char *pools; /* These two as they were asked for. */
    struct job_size *sizes;
    size_t n_sizes;
    struct job_option *options; /* Those that could run, in order of preference. */
    size_t n_options;
};

struct job {
    int64_t id;
    char *name;
    int64_t pool, budget, user;
    struct terms terms;
    int64_t time_limit_ms;
    int64_t state;
    int64_t version;
    int64_t submit_ms;
    int64_t start_ms; /* Of the last attempt that has ended. */
    int64_t end_ms;
    int64_t attempts; /* The number of the last that was launched. */
    int64_t preemptions;
    int64_t exit_code;       /* -1 until there is one. */
    char *reason;            /* Why it ended, or was last requeued. */
    struct attempt *attempt; /* None or one; those that have ended are in the archive. */
    size_t n_attempt;
    struct pledge *pledge; /* None or one: the promise made to it. */
    size_t n_pledge;
    int64_t retries, failures;
    struct dependency *after; /* Those that are not yet met. */
    size_t n_after;
    int64_t array; /* The id of the first job of its array, or 0. */
    int64_t array_index;
    int64_t ready_ms; /* Since when it could have made its first start; 0 while it is parked. */
    int64_t first_start_ms;
    int64_t ran_ms;         /* Over the attempts that have ended. */
    int64_t awaited_nodes;  /* That have it in their `awaited_by`. */
    int64_t node_failures;  /* Attempts that a fault of their node killed. */
    int64_t suspect_losses; /* Attempts that were lost in a way that it could have caused. */
    struct leap *leaps;     /* In its attempts' numbers. */
    size_t n_leaps;
    int64_t doubted_attempt; /* The last that it was held for, since it might still be running. */
    struct constraint *constraint; /* None or one. */
    size_t n_constraint;
    int64_t begin_ms, start_by_ms; /* core/timetable.h; 0 is none. */
    struct choice *choice;         /* None or one. */
    size_t n_choice;
    int64_t option; /* Of those, the one that its pool and terms are. */
    bool no_resume;
    bool cancelled;
    bool held;
    bool array_limited;
    bool throttled; /* It waits for an earlier job of its array to end. */
    bool wait_if_lost;
    bool salvaged;        /* Found running after a restore. Its command is unknown. */
    bool is_shell;        /* It ends with rank 0, whose terminal a person holds. */
    bool early;           /* It waits for `begin_ms`. */
    bool sized_by_memory; /* Its part of a GPU follows from `terms.gpu_memory_mib`. */
    bool runs_once;       /* On rank 0, and its other nodes are held until that ends. */

    /* Derived. */
    bool changed;
    struct account *account;
    struct queue *queue;        /* While it has no attempt and is not parked. */
    VECTOR(int64_t) dependents; /* The ids, rising, of jobs that were submitted to wait for it. */
    struct job *prev, *next;    /* In its queue, or among its account's `stoppable`. */
    struct job *prev_namesake, *next_namesake; /* core/namesakes.h */
    struct timeline *timeline;                 /* That it is on, if any, */
    size_t timeline_index;                     /* and where. */
    struct job *proxy;           /* The next of those that wait for it in other pools. */
    const struct job *principal; /* Of a proxy or a view, the job that it stands for. */
};

extern const struct schema cluster_schema, identity_schema, pool_schema, pool_weight_schema,
    budget_schema, account_schema, terms_schema, node_schema, member_schema, attempt_schema,
    pledge_schema, constraint_schema, choice_schema, job_schema;

/* Whether it is kept out of the queue, and so from the policy, whenever it has no attempt. */
static inline bool job_is_parked(const struct job *job)
{
    return job->held || job->n_after || job->throttled || job->awaited_nodes || job->early;
}

static inline bool node_is_interruptible(const struct node *node)
{
    return node->spot_configured || node->spot_marked;
}

static inline int64_t account_guaranteed(const struct account *account)
{
    return max_i64(account->guarantee, account->guaranteed_below);
}

/* Guarantees are paid for by counting as used, throughout the window. */
static inline int64_t account_least_load(const struct account *account, const struct pool *pool)
{
    return account_guaranteed(account) * pool->window_ms;
}

static inline bool terms_allocated(const struct terms *terms)
{
    return terms->min_runtime_ms > 0;
}

#endif
