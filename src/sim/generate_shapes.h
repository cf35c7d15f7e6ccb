/* Divides a generated workload among pools and racks, and gives its jobs options. It draws nothing
 * at random, so workloads that differ only in their options have the same jobs. */
#ifndef ALLOT_SIM_GENERATE_SHAPES_H
#define ALLOT_SIM_GENERATE_SHAPES_H

#include "sim/generate.h"

bool recipe_check_shapes(const struct recipe *recipe, struct error *error);

/* In each pool, at least. */
int64_t recipe_pool_nodes(const struct recipe *recipe);

/* Call it once the jobs are sorted. */
void scenario_add_shapes(struct scenario *scenario, const struct recipe *recipe);

#endif
