/* Ends an attempt whose shim died without recording an end. */
#ifndef ALLOT_EXECUTOR_SWEEP_H
#define ALLOT_EXECUTOR_SWEEP_H

#include "executor/record.h"

/* Kills what is left of the attempt, waits until that has gone, and marks the record lost. The
 * record must be of this boot. Saving it is up to the caller. */
void sweep_attempt(const char *root, struct attempt_id id, struct record *record);

#endif
