/* Autoscaling: orders nodes for the demand, the minimum and the spares, gives up on those that do
 * not come, and gives back those that are not needed. */
#ifndef ALLOT_POLICY_GROWTH_H
#define ALLOT_POLICY_GROWTH_H

#include "policy/pass.h"

/* For a pool that scales, after every other rule. */
void growth_plan(struct pass *pass);

#endif
