/* A scenario's optional scaling.csv, and the provider that rents its nodes: docs/elastic.md. */
#ifndef ALLOT_SIM_PROVIDER_H
#define ALLOT_SIM_PROVIDER_H

#include "policy/policy.h"

struct scenario;
struct stage;

/* Of the default pool. The nodes that it may rent are the last of the scenario's. */
struct scenario_scaling {
    size_t slots; /* How many those are; 0 if it does not scale. */
    struct scaling settings;
    int64_t boot_s, stock;
};

/* Does nothing if there is no such file. The scenario's own nodes have been read and sorted. */
bool sim_scaling_read(struct scenario *scenario, const char *path, struct error *error);

/* Zero has rented nothing. */
struct sim_provider {
    int64_t machines;
    int64_t counted_s, node_s; /* What has been rented up to the first. */
};

/* Adds up what is rented. Call it whenever time has passed. */
void sim_provider_count(struct sim_provider *provider, int64_t now_s);

/* Runs the commands that a plan calls for. As in a cluster, all of it has been applied first. */
bool sim_provider_follow(struct sim_provider *provider, const struct scenario *scenario,
                         struct stage *stage, const struct plan *plan, struct error *error);

/* When the next node has booted, or INT64_MAX. */
int64_t sim_provider_next_s(const struct scenario *scenario, const struct stage *stage);

/* Has those that have booted join. */
bool sim_provider_deliver(const struct scenario *scenario, struct stage *stage,
                          struct error *error);

#endif
