/* Plays a scenario through the real state machine and policy, with executors that obey simple
 * rules. */
#ifndef ALLOT_SIM_WORLD_H
#define ALLOT_SIM_WORLD_H

#include "sim/baselines.h"
#include "sim/scenario.h"

enum { EXIT_DELAY_DEFAULT_S = 20, RESTART_DEFAULT_S = 120 };

struct world_rules {
    enum discipline discipline;
    int64_t window_ms;
    int64_t exit_delay_s; /* From the stop notice until the GPUs are free. It is also every job's
                             grace. */
    int64_t restart_s; /* Each attempt after the first spends this long before it makes progress. */
    /* Optional, and called often. */
    void (*progress)(void *context, size_t completed, size_t jobs, int64_t now_s);
    void *context;
};

struct run_member {
    size_t node; /* In the scenario. */
    int64_t milli_gpus;
};

/* One attempt. */
struct run {
    size_t job; /* In the scenario. */
    int64_t attempt;
    int64_t start_s, stop_s, end_s; /* `stop_s` is -1 if it had no notice. */
    bool completed;
    const struct run_member *members;
    size_t n_members;
    int64_t rate; /* Of all of them, as in core/rate.h. */
};

/* Zero is empty. */
struct schedule {
    VECTOR(struct run) runs; /* In order of their start. */
    struct arena arena;
    struct booking_outcome *bookings; /* Those that have been asked for, as in the scenario. */
    size_t n_bookings;
    int64_t rented_node_s; /* -1 if the scenario has none to rent. */
};

/* Runs until every job has completed or expired. Close the schedule whether this succeeds or not.
 */
bool world_play(const struct scenario *scenario, const struct world_rules *rules,
                struct schedule *schedule, struct error *error);

void schedule_close(struct schedule *schedule);

/* Writes the runs file: one row for each node of each attempt. */
bool schedule_save(const struct schedule *schedule, const struct scenario *scenario,
                   const char *path, struct error *error);

#endif
