/* Founding a cluster, and its settings. */
#ifndef ALLOT_CORE_CLUSTER_H
#define ALLOT_CORE_CLUSTER_H

#include "core/apply.h"

bool cluster_init_check(const void *body, struct error *error);
bool cluster_init_apply(struct call *call, const void *body);
bool cluster_set_check(const void *body, struct error *error);
bool cluster_set_apply(struct call *call, const void *body);

#endif
