/* The commands and the stored parts of autoscaling: docs/elastic.md. */
#ifndef ALLOT_CORE_SCALING_COMMANDS_H
#define ALLOT_CORE_SCALING_COMMANDS_H

#include "core/resources.h"

/* How a pool grows and shrinks. The three counts are of all its nodes, rented or not. */
struct scaling {
    char *provider; /* Names commands in the replicas' own files; "" if the pool never scaled. */
    int64_t min_nodes, max_nodes, spare_nodes;
    struct resources node; /* The least that a rented one has. */
    int64_t shrink_after_ms;
    int64_t deadline_ms; /* For a node to join, and for a command to end. */
    int64_t retry_ms;    /* After a first failure. */
    bool allocated_only; /* Unallocated jobs neither bring a node nor keep one. */
    char **labels;       /* Set on each rented node. */
    size_t n_labels;
    bool interruptible;     /* Each is marked so: core/spot.h. */
    int64_t gpu_memory_mib; /* The least that each of its GPUs has. */
};

/* How its provider has been doing. */
struct supply {
    int64_t last_order;
    int64_t failures;                               /* In a row. */
    int64_t refused_ms, refused_nodes, retry_at_ms; /* No order so large is made until the last. */
    char *trouble;                                  /* The last failure of either command. */
    struct resources seen;                          /* What the last node to arrive had, */
    int64_t took_ms;                                /* and how long it took. */
    int64_t gpu_memory_mib;                         /* As set, or else of that node. */
};

enum rental_stage {
    RENTAL_NONE, /* An administrator added the node. */
    RENTAL_COMING,
    RENTAL_SERVING,
    RENTAL_LEAVING, /* Out of the cluster, and the provider has yet to confirm that it is gone. */
    RENTAL_GONE,    /* Its record and its name are free for another order. */
};

struct rental {
    int64_t stage; /* An enum rental_stage. */
    int64_t order, order_nodes;
    int64_t since_ms; /* When it was ordered, last used, lost or given back. */
    int64_t due_ms;   /* When it is given up on, or the shrink command is next run. */
    int64_t failures; /* Of that command. */
};

enum scale_field {
    SCALE_PROVIDER = 1 << 0,
    SCALE_MIN = 1 << 1,
    SCALE_MAX = 1 << 2,
    SCALE_SPARE = 1 << 3,
    SCALE_GPUS = 1 << 4,
    SCALE_CPUS = 1 << 5,
    SCALE_MEMORY = 1 << 6,
    SCALE_SHRINK_AFTER = 1 << 7,
    SCALE_DEADLINE = 1 << 8,
    SCALE_RETRY = 1 << 9,
    SCALE_ALLOCATED_ONLY = 1 << 10,
    SCALE_LABELS = 1 << 11,
    SCALE_INTERRUPTIBLE = 1 << 12,
    SCALE_GPU_MEMORY = 1 << 13,
    SCALE_ALL = (1 << 14) - 1,
};

struct pool_scale {
    const char *pool;
    int64_t fields; /* A bit for each enum scale_field to take from `values`. */
    struct scaling values;
};

/* Adds nodes that have yet to join. The leader that proposed it runs the grow command, and nobody
 * else ever does. Its receipt's id is the order's. */
struct rent {
    int64_t pool, nodes;
};

enum rental_event {
    RENTAL_REFUSED,    /* The grow command failed. */
    RENTAL_OVERDUE,    /* They never came. */
    RENTAL_RETIRE,     /* They leave the cluster, once drained of any unallocated work. */
    RENTAL_SHRINK,     /* The leader runs the shrink command. */
    RENTAL_SHRUNK,     /* It succeeded. */
    RENTAL_NOT_SHRUNK, /* It failed. */
};

/* About nodes of one order. A command's result passes over those that have moved on since. */
struct rental_step {
    int64_t event; /* An enum rental_event. */
    int64_t pool, order;
    const int64_t *nodes; /* Rising. */
    size_t n_nodes;
    const char *failure;
};

extern const struct schema scaling_schema, supply_schema, rental_schema, pool_scale_schema,
    rent_schema, rental_step_schema;

#endif
