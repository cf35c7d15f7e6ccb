/* A pretend node of allot-fleet. Its connection is the executor's own (executor/uplink.h), and it
 * reports on its attempts as an executor does, but it starts no process. */
#ifndef ALLOT_BENCH_FLEET_NODE_H
#define ALLOT_BENCH_FLEET_NODE_H

#include "base/histogram.h"
#include "config/config.h"
#include "executor/uplink.h"

enum { RUNS_UNTIL_STOPPED = -1 };

/* Since the last mark. */
struct fleet_counts {
    int64_t hellos, welcomes, last_welcome_ms;
    int64_t started, ended, strays;
    struct histogram exit_ms; /* From an attempt's end to word that this is on record. */
    struct arena arena;
};

/* What the nodes share. */
struct fleet_setting {
    uv_loop_t *loop;
    struct network *network;
    const struct client_config *config; /* For its replicas. */
    const char *first_replica;
    int64_t gpus, run_ms;
    struct fleet_counts counts;
    int64_t attempts, unreleased; /* That the nodes hold, and of those that have ended. */
};

struct fleet_node {
    struct credential credential; /* The caller's to fill in. */
    struct uplink *uplink;
    int64_t welcomed_ms;

    /* Private. */
    struct fleet_setting *setting;
    struct node_join join;
    struct gpu_sample *samples;
    struct pretence *attempts;
    int64_t index;
    uv_idle_t reporting;
    struct arena arena;
};

/* It dials at once, and lasts as long as the process. */
void fleet_node_start(struct fleet_node *node, struct fleet_setting *setting);

#endif
