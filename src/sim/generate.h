/* Seeded workloads with the look of a research cluster: many short small jobs, a few long gangs
 * that take most of the time, teams whose demand comes and goes, and a quarter of the jobs
 * unallocated. */
#ifndef ALLOT_SIM_GENERATE_H
#define ALLOT_SIM_GENERATE_H

#include "sim/scenario.h"

/* Ways in which a team tries to get more than its share. */
enum gaming {
    GAMING_PRIORITY,     /* Every job has the top priority. */
    GAMING_PLACEHOLDERS, /* Idle jobs squat on twice its share. */
    GAMING_FULL_RUNTIME, /* Every job asks for the full 8 h. */
    GAMING_SPLIT,        /* Its jobs are cut into pieces that are each fit for the debug lane. */
    GAMING_COUNT,
};
extern const char *const gaming_labels[];

/* What a job leaves open: any pool, its own first; or half or a quarter of its GPUs. */
enum flexibility { FLEXIBLE_POOLS, FLEXIBLE_SIZES, FLEXIBLE_COUNT };
extern const char *const flexibility_labels[];

struct recipe {
    int64_t seed;
    int64_t days, teams, nodes, gpus_per_node;
    int64_t milli_load; /* Work submitted over capacity, in thousandths. */
    /* One more team for each, named after it. */
    bool gamers[GAMING_COUNT];
    /* Jobs that need only part of a GPU, and how much longer they take for sharing it. */
    int64_t small_pct, slowdown_pct;
    bool is_control; /* The same work, but the gamers play fair and the small jobs take whole GPUs.
                      */
    int64_t pools, rack_size; /* The second is 0 for no racks. */
    bool flexible[FLEXIBLE_COUNT];
};

/* Refuses a recipe that is out of range or would make too many jobs. Close the scenario either way.
 */
bool scenario_generate(struct scenario *scenario, const struct recipe *recipe, struct error *error);

#endif
