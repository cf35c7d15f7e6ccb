/* Each job on a draining node is requeued when its protection ends. */
#ifndef ALLOT_POLICY_DRAIN_H
#define ALLOT_POLICY_DRAIN_H

#include "policy/pass.h"

void drain_nodes(struct pass *pass);

#endif
