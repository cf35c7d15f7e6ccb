/* The leader's decisions, checked again: whatever it proposes, no node is overfilled, and no
 * contract or promise is broken. Whether a decision is fair is the policy's business, and goes in
 * the ledger. */
#ifndef ALLOT_CORE_DECISION_H
#define ALLOT_CORE_DECISION_H

#include "core/apply.h"

bool place_apply(struct call *call, const void *body);
bool stop_apply(struct call *call, const void *body);

#endif
