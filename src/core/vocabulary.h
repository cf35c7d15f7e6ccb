/* The enumerations and limits that every part of Allot shares. The numbers are stored and sent, so
 * new ones go at the end. docs/limits.md states the limits. */
#ifndef ALLOT_CORE_VOCABULARY_H
#define ALLOT_CORE_VOCABULARY_H

#include "base/units.h"

enum {
    NAME_BYTES_MAX = 64, /* Of a user, node, pool, replica or site. */
    JOB_NAME_BYTES_MAX = 256,
    REASON_BYTES_MAX = 512,
    REQUEST_ID_BYTES_MAX = 128,
    BUDGET_PATH_BYTES_MAX = 512,
    BUDGET_DEPTH_MAX = 16,
    BUDGETS_MAX = 50000,
    POOLS_MAX = 128,
    NODES_MAX = 100000,
    IDENTITIES_MAX = 200000,
    NODE_GPUS_MAX = 1024,
    NODE_CORES_MAX = 4096,  /* In a CPU pool. */
    POOL_GPUS_MAX = 250000, /* Or cores. Keeps the longest window of its use within 63 bits. */
    GANG_NODES_MAX = 8192,
    LAUNCH_BYTES_MAX = 1 << 20, /* A job's command, script and environment together. */
    PRIORITY_MAX = 1000000,     /* Either side of 0. */
    REQUEST_IDS_MAX = 1000000,  /* Remembered for each identity. */
    POOL_PROMISES_MAX = 8,
    RETRIES_MAX = 1000,
    NODE_FAILURES_TO_HOLD = 5, /* A job is held each time that this many nodes have failed it. */
    ARRAY_JOBS_MAX = 10000,
    DEPENDENCIES_MAX = 20000, /* Of one submission: its jobs times what each waits for. */
};

#define WHOLE_GPU THOUSAND /* GPUs and CPUs are counted in thousandths. */
#define WEIGHT_ONE MILLION /* Weights are counted in millionths. */
#define WEIGHT_MAX (100000000 * WEIGHT_ONE)
#define NODE_MILLI_CPUS_MAX (1000000 * THOUSAND)
#define NODE_MEMORY_MIB_MAX (INT64_C(1) << 32)

#define MIN_RUNTIME_MAX_MS (8 * HOUR_MS)
#define SHELL_RUNTIME_MAX_MS (30 * DAY_MS) /* Where a CPU pool allows more than that. */
#define GRACE_DEFAULT_MS MINUTE_MS
#define GRACE_MAX_MS (15 * MINUTE_MS)
#define UNALLOCATED_GRACE_MAX_MS (30 * SECOND_MS)
#define WINDOW_DEFAULT_MS (7 * DAY_MS)
#define WINDOW_MIN_MS SECOND_MS
#define WINDOW_MAX_MS (92 * DAY_MS)
#define DEBUG_MIN_RUNTIME_MAX_MS (15 * MINUTE_MS)
#define REQUEST_ID_KEPT_MS DAY_MS
#define CLUSTER_TIME_MAX_MS (INT64_C(1) << 50)
#define CONFIRM_INTERVAL_MS                                                                        \
    HOUR_MS /* An executor reports a running attempt at least this often.                          \
             */

/* The bits of a node's nonce that stay when its key is rotated, so that its spool knows it. */
#define NODE_LINEAGE (~INT64_C(0xffffffff))

enum identity_kind { IDENTITY_USER, IDENTITY_NODE, IDENTITY_REPLICA };
extern const char *const identity_kind_labels[];

/* What a pool counts: core/rate.h. */
enum unit { UNIT_GPUS, UNIT_CORES, UNITS };
extern const char *const unit_labels[];

/* Which of the nodes that fit a job takes: the fullest, or the emptiest. */
enum placement { PLACEMENT_USUAL, PLACEMENT_PACK, PLACEMENT_SPREAD };
extern const char *const placement_labels[];

/* A job's own, or else its pool's. Never PLACEMENT_USUAL. */
static inline int64_t placement_of(int64_t own, int64_t pools)
{
    return own ? own : pools ? pools : PLACEMENT_PACK;
}

enum job_state {
    JOB_QUEUED,
    JOB_STARTING,
    JOB_RUNNING,
    JOB_STOPPING,
    JOB_SUCCEEDED,
    JOB_FAILED,
    JOB_CANCELLED,
    JOB_PREEMPTED, /* Only a job that declined to be resumed. */
};
extern const char *const job_state_labels[];

static inline bool job_state_is_final(int64_t state)
{
    return state >= JOB_SUCCEEDED;
}

/* Why an attempt ended, or is being stopped. */
enum outcome {
    OUTCOME_NONE,
    OUTCOME_SUCCEEDED,
    OUTCOME_FAILED,
    OUTCOME_CANCELLED,
    OUTCOME_PREEMPTED,
    OUTCOME_DRAINED,
    OUTCOME_LOST,         /* Its node, or its record on the node, was lost. */
    OUTCOME_NOT_LAUNCHED, /* It had not fully started by the launch deadline. */
    OUTCOME_TIMED_OUT,    /* It reached its own time limit. */
    OUTCOME_REQUEUED,     /* By its owner. */
    OUTCOME_NODE_FAILED,  /* A fault of its node ended it. */
    OUTCOME_EVICTED,      /* Its node is being taken away. */
};
extern const char *const outcome_labels[];

/* The stops that must wait for the end of an attempt's protection. */
static inline bool outcome_awaits_protection(int64_t outcome)
{
    return outcome == OUTCOME_PREEMPTED || outcome == OUTCOME_DRAINED;
}

#endif
