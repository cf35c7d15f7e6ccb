/* A workload and the cluster that it runs on, from a folder of three tables: docs/simulator.md.
 * Everything is sorted as it is read, so the order of the rows makes no difference. Times are whole
 * seconds. */
#ifndef ALLOT_SIM_SCENARIO_H
#define ALLOT_SIM_SCENARIO_H

#include "base/arena.h"
#include "core/commands.h"

struct scenario_node {
    const char *name;
    int64_t gpus;
};

struct scenario_job {
    const char *name;
    const char *budget;
    int64_t submit_s, gpus, duration_s, min_runtime_s, priority;
};

/* Zero is empty. */
struct scenario {
    VECTOR(struct scenario_node) nodes;
    VECTOR(struct budget_weight) budgets;
    VECTOR(struct scenario_job) jobs; /* In order of submission; a job's id is its index + 1. */
    struct arena arena;
};

/* A job that the cluster would refuse, or could never run, is an error with its file, line and
 * column. Close the scenario whether this succeeds or not. */
bool scenario_read(struct scenario *scenario, const char *directory, struct error *error);

/* Creates the folder if need be, and replaces its three tables. */
bool scenario_write(const struct scenario *scenario, const char *directory, struct error *error);

void scenario_close(struct scenario *scenario);

void scenario_sort_jobs(struct scenario *scenario);
int64_t scenario_gpus(const struct scenario *scenario);

#endif
