/* The nodes that a blocked job could be promised. */
#ifndef ALLOT_POLICY_CLAIMS_H
#define ALLOT_POLICY_CLAIMS_H

#include "policy/pass.h"

/* Of those that it may claim, fills in the ones that come free soonest, and when. False if there
 * are too few. */
bool claims_find(struct pass *pass, const struct job *job, struct site *site);

#endif
