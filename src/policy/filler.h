/* Unallocated work, which gets what is left: placed so that few GPUs stay idle and few jobs are
 * stopped. */
#ifndef ALLOT_POLICY_FILLER_H
#define ALLOT_POLICY_FILLER_H

#include "policy/pass.h"

void fill_idle_gpus(struct pass *pass);

/* One unallocated job, by any means. True if it was placed. */
bool filler_find(struct pass *pass, const struct job *job);

#endif
