/* A job with --require or --within has only the rooms whose labels suit it. */
#ifndef ALLOT_POLICY_CONSTRAINTS_H
#define ALLOT_POLICY_CONSTRAINTS_H

#include "policy/filters.h"

extern const struct filter constraint_filter;

void constraints_init(struct rooms *rooms);

/* A node_test: it is in service, and large enough for a member with these `terms`. */
bool node_could_hold(const struct node *node, const void *terms);

#endif
