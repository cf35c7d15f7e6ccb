/* Ends the jobs that have missed their --start-by, each with what `allot why` last says of it. */
#ifndef ALLOT_POLICY_DEADLINES_H
#define ALLOT_POLICY_DEADLINES_H

#include "policy/pass.h"

/* True while any job is overdue, since no other decision could then be sure of its place. They are
 * ended by the first pool's plan, whichever pool they wait for. */
bool expire_jobs(struct pass *pass, const struct outlook *outlook);

#endif
