/* Everything that can change the replicated state: the bodies of requests and of log entries. */
#ifndef ALLOT_CORE_COMMANDS_H
#define ALLOT_CORE_COMMANDS_H

#include "base/schema.h"
#include "core/booking_model.h"
#include "core/budget_commands.h"
#include "core/node_commands.h"
#include "core/scaling_commands.h"
#include "core/user_commands.h"
#include "core/vocabulary.h"

/* Old logs hold these numbers, so none is ever used again. Each names its body. */
enum command_type {
    COMMAND_CLUSTER_INIT = 1,     /* cluster_init; from the leader */
    COMMAND_CLUSTER_SET = 2,      /* cluster_settings */
    COMMAND_USER_ADD = 3,         /* user_add */
    COMMAND_NODE_ADD = 4,         /* node_add */
    COMMAND_POOL_SET = 5,         /* pool_set */
    COMMAND_BUDGET_SET = 6,       /* budget_set */
    COMMAND_SUBMIT = 7,           /* submit */
    COMMAND_CANCEL = 8,           /* cancel */
    COMMAND_NODE_JOIN = 9,        /* node_join; from a node */
    COMMAND_NODE_REPORT = 10,     /* node_report; from a node */
    COMMAND_NODE_DRAIN = 11,      /* node_drain */
    COMMAND_NODE_RESUME = 12,     /* node_drain */
    COMMAND_NODE_LOST = 13,       /* node_lost; from the leader */
    COMMAND_PLACE = 14,           /* place; from the leader */
    COMMAND_STOP = 15,            /* stop; from the leader */
    COMMAND_PROMISE = 16,         /* promise; from the leader */
    COMMAND_HOLD = 17,            /* cancel */
    COMMAND_RELEASE = 18,         /* cancel */
    COMMAND_REQUEUE = 19,         /* cancel */
    COMMAND_UPDATE = 20,          /* update */
    COMMAND_NODE_CHECKUP = 21,    /* node_checkup; from the leader */
    COMMAND_NODE_TEND = 22,       /* node_tend; from the leader */
    COMMAND_NODE_GIVE_UP = 23,    /* node_give_up */
    COMMAND_NODE_REMOVE = 24,     /* node_remove */
    COMMAND_USER_SET = 25,        /* user_set */
    COMMAND_USER_REVOKE = 26,     /* user_revoke */
    COMMAND_KEY_ROTATE = 27,      /* key_rotate */
    COMMAND_KEY_CONFIRM = 28,     /* empty */
    COMMAND_LIMITS_SET = 29,      /* limits_set */
    COMMAND_BUDGET_MOVE = 30,     /* budget_move */
    COMMAND_BUDGET_REMOVE = 31,   /* budget_remove */
    COMMAND_LOAN_START = 32,      /* loan_start */
    COMMAND_LOAN_END = 33,        /* loan_end */
    COMMAND_REFUND = 34,          /* refund */
    COMMAND_UPKEEP = 35,          /* upkeep_step, in core/upkeep.h */
    COMMAND_UPKEEP_STEP = 36,     /* upkeep_step; from the leader */
    COMMAND_RECONCILE = 37,       /* reconcile, in core/claim.h; from the leader */
    COMMAND_DRILL_BEGIN = 38,     /* drill_plan, in core/drill.h */
    COMMAND_DRILL_CANARY = 39,    /* drill_step */
    COMMAND_DRILL_END = 40,       /* drill_result */
    COMMAND_REPLICA_ADD = 41,     /* replica_add, in core/seats.h */
    COMMAND_REPLICA_REMOVE = 42,  /* replica_choice */
    COMMAND_REPLICA_NOTE = 43,    /* replica_note; from the leader */
    COMMAND_LEADER_SITE = 44,     /* replica_choice */
    COMMAND_LEADER_TRANSFER = 45, /* replica_choice */
    COMMAND_NODE_LABEL = 46,      /* node_label */
    COMMAND_EXPIRE = 47,          /* expiry; from the leader */
    COMMAND_NODE_MARK = 48,       /* node_mark, in core/spot.h */
    COMMAND_NODE_EVICT = 49,      /* node_evict; also from the node */
    COMMAND_RESERVE = 50,         /* reserve */
    COMMAND_BOOKING_CANCEL = 51,  /* booking_cancel */
    COMMAND_BOOKINGS_TEND = 52,   /* bookings_tend; from the leader */
    COMMAND_TOKEN_CREATE = 53,    /* token_create, in core/token.h */
    COMMAND_TOKEN_REVOKE = 54,    /* token_revoke */
    COMMAND_POOL_SCALE = 55,      /* pool_scale */
    COMMAND_RENT = 56,            /* rent; from the leader */
    COMMAND_RENTAL_STEP = 57,     /* rental_step; from the leader */
    COMMAND_REFUSE = 58,          /* refusal, in core/request.h; from the leader */
};

/* What an accepted command answers. A retry under the same request id gets the same. */
/* What the sender of a command knows of others under its request id. These travel on the wire. */
enum copies {
    COPIES_NONE = 0,
    COPIES_POSSIBLE = 1,   /* It was given the id, which may have been sent before. */
    COPIES_UNANSWERED = 2, /* It has sent one itself, which may yet arrive or have been accepted. */
};

struct receipt {
    int64_t id;       /* The new job, or the new identity. */
    int64_t at_ms;    /* When a draining node will be empty, at the latest. */
    const char *note; /* Something that the person should know, or "". */
    /* Of a new identity. The replica that answers adds these; they are never stored. */
    const char *identity, *key;
    int64_t nonce; /* That the key is made from, so that a retry never gives a later one. */
};

struct cluster_init {
    const char *administrator; /* The first user's name. */
    int64_t nonce;
    const char *unix_user;
};

/* In a command, 0 leaves a setting as it is. */
struct cluster_settings {
    int64_t job_retention_ms;   /* How long an ended job is kept. */
    int64_t node_silence_ms;    /* A node is lost after this much silence. */
    int64_t launch_deadline_ms; /* An attempt that has not fully started by then is requeued. */
};

struct user_add {
    const char *name;
    const char *unix_user;
    const char **budgets; /* The user may submit to these and below. */
    size_t n_budgets;
    bool administrator;
    bool auditor;
    const char **manages;
    size_t n_manages;
};

struct node_add {
    const char *name;
    const char *pool; /* "" is the default pool. */
};

/* Creates or changes a pool. 0 and "" leave a setting as it is. */
struct pool_set {
    const char *name;
    const char *site;
    int64_t window_ms;
    int64_t grace_ms;    /* For jobs that give none. */
    bool has_auto_drain; /* Since 0 turns them off. */
    int64_t auto_drain, probation_ms, idle_after_ms;
    const char **topology; /* As in core/labels.h. */
    size_t n_topology;
    bool has_unit;
    int64_t unit;      /* An enum unit. It can change only until the pool has had any of it. */
    int64_t placement; /* An enum placement. */
    int64_t shell_runtime_ms;
};

struct budget_weight {
    const char *budget;
    int64_t weight;    /* In millionths. */
    bool keeps_weight; /* As it is, or 1 for a new budget. */
    /* Without these, each stays as it is. Both are rates, and -1 is none: core/allowance.h. */
    bool has_guarantee, has_limit;
    int64_t guarantee, limit;
};

/* All or nothing. Missing parents are created with weight 1. */
struct budget_set {
    const struct budget_weight *budgets;
    size_t n_budgets;
    const char *pool; /* If not "", the weights override the usual ones in this pool. */
    bool prune;       /* Removes the budgets that are neither named nor above a named one. */
};

/* What to run. The scheduler only stores this and hands it to the executors. */
struct launch {
    const char **arguments; /* The program and its arguments; with a script, only the arguments. */
    size_t n_arguments;
    const char *directory;
    const char *output, *error; /* Files that also get its output: base/pattern.h. */
    bool terminal;              /* It runs on a terminal, of this size at first. */
    int64_t rows, columns;
    bool has_umask; /* Otherwise UMASK_DEFAULT. */
    int64_t umask;
    int64_t stop_signal; /* An index into stop_signal_labels. */
    int64_t warning_ms;  /* The notice of the time limit comes this long before it. */
    int64_t launcher;    /* An enum launcher. */
    /* With the launcher `once`: names under which the job's PATH offers the `allot` command. The
     * first is run in place of the job's own command, which it gets as its arguments. */
    const char **aliases;
    size_t n_aliases;
    bool warning_is_advice; /* That early signal begins no stop. The notice after it is SIGTERM. */
    int64_t truncation;     /* An enum truncation. */
};

/* How the other job must end. */
enum condition { AFTER_OK, AFTER_ANY, AFTER_FAILED, AFTER_STARTED };
extern const char *const condition_labels[];

struct dependency {
    int64_t job;
    int64_t condition; /* An enum condition. */
};

/* A time, or one that is reckoned from when the cluster hears of it, so that a retry is the same
 * request. Zero is none. */
struct moment {
    int64_t at_ms, in_ms;
};

struct job_size {
    int64_t milli_gpus, nodes; /* As in struct submit. */
};

struct submit {
    const char *name;
    const char *budget;
    const char *pool;   /* One, or "a,b"; "" is the first that could fit it, from the default on. */
    int64_t milli_gpus; /* In all: whole GPUs, a part of one, or none. */
    int64_t nodes;      /* 0 is the fewest that can hold it. */
    int64_t milli_cpus; /* On each node; 0 is in proportion to its GPUs there. */
    int64_t memory_mib; /* Likewise. */
    int64_t min_runtime_ms;
    bool has_grace; /* Otherwise the pool's. */
    int64_t grace_ms;
    int64_t time_limit_ms; /* Of each attempt; 0 is none. */
    int64_t priority;
    bool no_resume;
    struct launch launch;
    struct bytes environment; /* NAME=VALUE, each ended by a NUL. */
    struct bytes script;
    int64_t retries; /* After failures; preemptions and lost nodes spend none. */
    bool held;
    const struct dependency *after; /* It waits for all of these. */
    size_t n_after;
    const int64_t *array; /* Makes one job for each of these indexes, with consecutive ids. */
    size_t n_array;
    int64_t array_limit;    /* How many of those may be queued or running at once; 0 is all. */
    bool wait_if_lost;      /* It is not run again until its lost node is known to be rid of it. */
    int64_t gpu_memory_mib; /* On each GPU. With no `milli_gpus`, it sets the part of one GPU. */
    int64_t placement;      /* An enum placement. */
    const char **require;   /* These two as in struct constraint. */
    size_t n_require;
    const char *within;
    struct moment begin;     /* It does not start before then. */
    struct moment start_by;  /* It expires if it has not started by then. */
    const char *reservation; /* The id or name of the booking to run in. "none" is as "". */
    const struct job_size *other_sizes; /* That will do too: core/options.h. */
    size_t n_other_sizes;
    bool exclusive, all_memory; /* core/whole_nodes.h */
    bool singleton; /* It waits for every job of its user's that has its name and has not ended. */
};

enum update_field {
    UPDATE_NAME = 1 << 0,
    UPDATE_BUDGET = 1 << 1,
    UPDATE_POOL = 1 << 2,
    UPDATE_SHAPE = 1 << 3, /* GPUs and nodes. */
    UPDATE_CPUS = 1 << 4,
    UPDATE_MEMORY = 1 << 5,
    UPDATE_MIN_RUNTIME = 1 << 6,
    UPDATE_GRACE = 1 << 7,
    UPDATE_TIME_LIMIT = 1 << 8,
    UPDATE_PRIORITY = 1 << 9,
    UPDATE_RETRIES = 1 << 10,
    UPDATE_REQUIRE = 1 << 11,
    UPDATE_WITHIN = 1 << 12,
    UPDATE_BEGIN = 1 << 13,
    UPDATE_START_BY = 1 << 14,
    UPDATE_RESERVATION = 1 << 15,
    UPDATE_GPU_MEMORY = 1 << 16,
    UPDATE_PLACEMENT = 1 << 17,
    UPDATE_ALL = (1 << 18) - 1,
};

/* Changes a job that is waiting. The result is checked as a submission by its owner would be. */
struct update {
    int64_t job;
    int64_t fields; /* A bit for each enum update_field to take from `values`. */
    struct submit values;
};

/* The jobs to cancel, hold, release or requeue: all or none. One that has already ended is left
 * alone, with a note. */
struct cancel {
    const int64_t *jobs;
    size_t n_jobs;
    bool force; /* An administrator breaks someone else's protection; needs a reason. */
    const char *reason;
};

/* What a node has. Sent in its hello. */
struct node_join {
    int64_t gpus; /* Whole devices, numbered from 0. */
    int64_t milli_cpus;
    int64_t memory_mib;
    const char *host;               /* Where the other members of a gang can reach it. */
    const struct gpu_info *devices; /* By number; none if they are pretend. */
    size_t n_devices;
    const char *unenforced; /* Which of a job's limits it cannot enforce, or "". */
    int64_t instance; /* Differs between two executors that run at once, and survives a restart. */
    const char **labels; /* Each "KEY=VALUE". */
    size_t n_labels;
    bool interruptible;
    int64_t gpu_memory_mib; /* Of each, if there are no `devices`; 0 if that is not known. */
};

/* How a member's process ended. */
enum ending {
    ENDING_NONE,       /* It is still running. */
    ENDING_EXITED,     /* By itself, after its notice, or by the kill. */
    ENDING_TIMED_OUT,  /* After the notice that its own time limit brought. */
    ENDING_CANNOT_RUN, /* Its program or directory could not be used. */
    ENDING_SKIPPED,    /* It was told to stop before it was launched. */
    ENDING_LOST,       /* The node no longer knows, as after a reboot. */
    ENDING_NODE_FAULT, /* A fault of the node killed it, or kept it from being launched. */
};

/* All that a node knows of its member of one attempt. Times are by the node's monotonic clock,
 * counted from the start of the process and rounded down. Sending one again, or late, does no harm.
 */
struct report {
    int64_t job, attempt;
    bool started;
    int64_t age_ms; /* To the sending of this report. */
    int64_t ran_ms; /* To the sending of this report, or to when its last process had gone. */
    bool noticed;   /* The top process was still there when the stop notice was sent. */
    int64_t notice_ms;
    int64_t ending;     /* An enum ending. */
    int64_t exit_code;  /* 128 + N after signal N; 126 or 127 if it could not run. */
    const char *detail; /* The system's reason, for the person. */
    int64_t port;       /* From rank 0, with its start: a free port for the gang's rendezvous. */
    bool suspect;       /* It was lost in a way that the job itself could have brought about. */
    /* Its top process has failed, as `exit_code` and `detail` say, and the rest are slow to die. */
    bool failing;
    bool out_of_memory; /* The kernel killed one of its processes, and that ended it. */
    bool unsure;        /* It is lost, and the node cannot tell that its processes have gone. */
    bool requeue;       /* The job has asked to be stopped and queued again. */
};

struct node_report {
    const struct report *reports;
    size_t n_reports;
};

struct node_drain {
    const char *name;
    const char *reason;
};

struct node_lost {
    int64_t node;
};

/* The rule under which an attempt is stopped for another job. */
enum ground {
    GROUND_UNALLOCATED,
    GROUND_STANDING,
    GROUND_PRIORITY,
    GROUND_PROMISE,
    GROUND_DEBUG,
    GROUND_CONSOLIDATION,
    GROUND_BOOKING,
    GROUND_GUARANTEE,
    GROUND_LIMIT, /* Only of a stop, never of a placement. */
};
extern const char *const ground_labels[];

struct victim {
    int64_t job, attempt;
    int64_t ground; /* An enum ground. */
};

/* Stops the victims, pins the room to the job, and launches it as soon as that room is free. */
struct place {
    int64_t job;
    const int64_t *nodes; /* By rank. */
    size_t n_nodes;
    const struct victim *victims;
    size_t n_victims;
    int64_t option; /* Of a job that has several. */
};

struct refund {
    int64_t job;
    int64_t attempt; /* 0 is each that has ended. */
    const char *reason;
};

struct stop {
    int64_t job, attempt;
    int64_t outcome; /* OUTCOME_DRAINED, OUTCOME_NOT_LAUNCHED or OUTCOME_PREEMPTED. */
    int64_t for_job; /* Of a preemption: the job that one of its nodes is promised to; or one that
                        waits under the same limit; or 0, if it is over a limit. */
};

/* Jobs that have missed their --start-by for one reason. Those that are not overdue are skipped. */
struct expiry {
    const int64_t *jobs;
    size_t n_jobs;
    const char *reason;
};

struct promise {
    int64_t job;
    const int64_t *nodes;
    size_t n_nodes;
    int64_t due_ms; /* Every protection on the nodes, and the grace after it, has ended by then. */
    int64_t option; /* As in struct place. */
};

extern const struct schema job_size_schema, refund_schema;
extern const struct schema receipt_schema, cluster_init_schema, cluster_settings_schema,
    user_add_schema, node_add_schema, pool_set_schema, budget_weight_schema, budget_set_schema,
    launch_schema, submit_schema, cancel_schema, node_join_schema, report_schema,
    node_report_schema, node_drain_schema, node_lost_schema, victim_schema, place_schema,
    stop_schema, promise_schema, dependency_schema, update_schema;

#endif
