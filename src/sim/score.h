/* The figures of a schedule, as docs/simulator.md defines them. A team is a top-level budget. A
 * figure with nothing to measure is negative, and null in JSON. */
#ifndef ALLOT_SIM_SCORE_H
#define ALLOT_SIM_SCORE_H

#include "sim/world.h"

/* To the first start, of allocated jobs submitted after the warm-up. */
struct waits {
    int64_t jobs;
    int64_t p50_s, p90_s, p99_s, max_s;
};

struct team_score {
    const char *team;
    double share;
    double owed_gpu_hours;
    double delivered_gpu_hours; /* Allocated, and not cut off at what was owed. */
    double owed_delivered_pct;
    struct waits waits;
    int64_t preemptions;
};

struct size_score {
    int64_t from_gpus, to_gpus;
    struct waits waits;
};

/* Mean GPUs. */
struct hour_score {
    double demand, allocated, unallocated;
};

struct score {
    const char *policy;
    int64_t jobs, gpus;
    int64_t from_s, to_s; /* The whole hours that are scored. */
    double demand_over_capacity;
    double occupancy_pct, goodput_pct, unallocated_pct;
    double owed_delivered_pct, worst_team_pct;
    struct waits waits, debug_waits, half_pool_waits;
    int64_t preemptions;
    struct team_score *teams;
    size_t n_teams;
    struct size_score *sizes;
    size_t n_sizes;
    struct hour_score *hours; /* Not in JSON. */
    size_t n_hours;
    int64_t unit;             /* An enum unit. In a CPU pool, every figure of GPUs is of cores. */
    int64_t last_end_s;       /* When all the work was done. */
    struct waits turnarounds; /* As `waits`, but to the job's end. */
    struct booking_outcome *bookings;
    size_t n_bookings;
    double rented_node_hours; /* Negative if there are none to rent. */
    int64_t expired;          /* Jobs that missed their start_by_s. They have no wait. */
    struct waits
        recorded_waits; /* As `waits`, but those that the scenario says the jobs really had. */
};

extern const struct schema waits_schema, team_score_schema, size_score_schema, score_schema;

/* A `warm_up_s` below 0 is one window if the submissions span two, and otherwise none. */
struct score score_schedule(const struct scenario *scenario, const struct world_rules *rules,
                            const struct schedule *schedule, int64_t warm_up_s,
                            struct arena *arena);

#endif
