/* A workload and the cluster that it runs on, from a folder of three tables: docs/simulator.md.
 * Everything is sorted as it is read, so the order of the rows makes no difference. Times are whole
 * seconds. */
#ifndef ALLOT_SIM_SCENARIO_H
#define ALLOT_SIM_SCENARIO_H

#include "base/arena.h"
#include "core/commands.h"
#include "sim/bookings.h"
#include "sim/provider.h"
#include "sim/shapes.h"

#define SCENARIO_SECONDS_MAX (DURATION_MAX_MS / SECOND_MS / 2)

struct scenario_node {
    const char *name;
    int64_t gpus;
    int64_t cpus, gpu_memory_mib; /* 0 if they are not given. */
    struct node_shape shape;
    bool interruptible;
};

struct scenario_job {
    const char *name;
    const char *budget;
    int64_t submit_s, milli_gpus, duration_s, min_runtime_s, priority;
    int64_t milli_cpus, nodes, gpu_memory_mib, placement; /* As in struct submit. */
    struct job_shape shape;
    size_t booking;              /* Its index in the scenario + 1, or 0. */
    int64_t begin_s, start_by_s; /* 0 is none. */
    bool has_recorded_wait;      /* Under the scheduler that it really ran on. */
    int64_t recorded_wait_s;
};

/* A node is evicted, or is back. */
struct absence {
    int64_t at_s;
    size_t node;
    bool is_back;
};

/* Zero is empty. */
struct scenario {
    VECTOR(struct scenario_node) nodes;
    VECTOR(struct budget_weight) budgets;
    VECTOR(struct scenario_job) jobs; /* In order of submission; a job's id is its index + 1. */
    struct arena arena;
    int64_t placement;                        /* The pool's. */
    VECTOR(struct scenario_booking) bookings; /* In order of submission. */
    struct scenario_scaling scaling;
    VECTOR(struct absence) absences; /* In order of time. */
};

/* A job that the cluster would refuse, or could never run, is an error with its file, line and
 * column. Close the scenario whether this succeeds or not. */
bool scenario_read(struct scenario *scenario, const char *directory, struct error *error);

/* Creates the folder if need be, and replaces its three tables. */
bool scenario_write(const struct scenario *scenario, const char *directory, struct error *error);

void scenario_close(struct scenario *scenario);

void scenario_sort_jobs(struct scenario *scenario);
int64_t scenario_gpus(const struct scenario *scenario);

/* An enum unit: nodes that have CPUs and no GPUs make a CPU pool. */
int64_t scenario_unit(const struct scenario *scenario);

/* Its GPUs, or the cores of a CPU pool. */
int64_t scenario_size(const struct scenario *scenario);

/* From when it wants its GPUs. */
static inline int64_t scenario_job_ready_s(const struct scenario_job *job)
{
    return max_i64(job->submit_s, job->begin_s);
}

/* As in core/rate.h. */
static inline int64_t scenario_job_rate(const struct scenario_job *job)
{
    return job->milli_gpus ? job->milli_gpus : job->milli_cpus * max_i64(job->nodes, 1);
}

#endif
