/* A sitting at a job's own terminal: the wait for its start, the terminal, and its end. `locker` is
 * NULL unless the job may be a named shell, whose state is then carried too. */
#ifndef ALLOT_CLI_SITTING_H
#define ALLOT_CLI_SITTING_H

#include "client/cli/follow.h"
#include "client/cli/locker.h"

bool job_is_under_way(const struct job_view *job);

/* Call before a submission, so that an interrupt waits until there is a job to cancel. Returns the
 * descriptor for sitting_begin, which releases them, or -1. */
int sitting_hold_interrupts(struct cli *cli);
void sitting_release_interrupts(void);

/* For a job that was just submitted. It is cancelled if we stop waiting for it. */
bool sitting_begin(struct cli *cli, int64_t job, int signals, const struct locker *locker);

/* For one that was there already, and that `follow` has looked at. */
bool sitting_resume(struct cli *cli, struct follow *follow, const struct locker *locker);

#endif
