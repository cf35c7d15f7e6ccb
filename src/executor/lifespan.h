/* A job's processes as its shim sees them: the launch, the notice, the grace, the kill, and the
 * end, which is recorded only once all of them have gone. */
#ifndef ALLOT_EXECUTOR_LIFESPAN_H
#define ALLOT_EXECUTOR_LIFESPAN_H

#include "executor/shim_state.h"

/* A failure to launch is recorded as the attempt's end. */
void lifespan_begin(struct shim *shim);

/* Learns whether the exec worked, if that is known yet. */
void lifespan_check_exec(struct shim *shim);

/* For when `signals` is readable. */
void lifespan_take_signals(struct shim *shim);

/* Neither changes a job that is already being killed. The second gives no notice, and the attempt
 * ends as lost. */
void lifespan_notice(struct shim *shim);
void lifespan_end_grace(struct shim *shim);
void lifespan_kill(struct shim *shim, const char *why);

/* When, by the monotonic clock, the next deadline is to be met; or NEVER. */
int64_t lifespan_due_ms(const struct shim *shim);
void lifespan_meet_deadlines(struct shim *shim);

/* Kills what a rank was running for rank 0, which has ended. That is no failure. */
void lifespan_finish(struct shim *shim);

#endif
