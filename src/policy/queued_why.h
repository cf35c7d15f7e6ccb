/* `allot why` for a job in the queue: puts the finding of policy/inquiry.h into words. */
#ifndef ALLOT_POLICY_QUEUED_WHY_H
#define ALLOT_POLICY_QUEUED_WHY_H

#include "policy/telling.h"

void explain_queued(struct telling *telling, const struct outlook *outlook,
                    struct explanation *explanation);

#endif
