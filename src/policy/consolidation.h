/* An unallocated job displaces smaller ones, when that leaves more GPUs busy. */
#ifndef ALLOT_POLICY_CONSOLIDATION_H
#define ALLOT_POLICY_CONSOLIDATION_H

#include "policy/pass.h"

/* True if the job was placed. */
bool consolidate(struct pass *pass, const struct job *job);

/* Whether this pass already knows that it would not be, whoever's it is. */
bool consolidation_is_hopeless(const struct pass *pass, const struct job *job);

#endif
