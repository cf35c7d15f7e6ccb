/* What --kill-jobs does. */
#ifndef ALLOT_EXECUTOR_KILL_JOBS_H
#define ALLOT_EXECUTOR_KILL_JOBS_H

#include "executor/spool.h"

/* Kills every job of the spool, and returns once they and their shims have gone. Each is left on
 * record as lost, unless it had already ended. */
bool kill_jobs(const struct spool *spool, struct error *error);

#endif
